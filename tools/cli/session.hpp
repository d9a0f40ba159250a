#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/fields.hpp"
#include "fxpart/fxpart.hpp"
#include "options.hpp"
#include "progress.hpp"

namespace fxpart::cli {

/// Writes "fxpart: LABEL: message" on standard error.
void diagnose(std::string_view label, std::string_view message);

/// Whether an argument names a file. A built-in name wins over a file called the same, which `./` can still
/// reach.
bool names_file(const std::string& argument, const std::vector<std::string>& builtin_names);

/// One run of a command. Bad input or usage must leave no output, so a command prints only after all that can
/// fail.
class Session {
 public:
  explicit Session(Options options);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] TextStyle style() const { return style_; }

  /// Loads the file on first use, so that a mistake in the other arguments shows at once.
  const Graph& graph();
  /// The file as a program, whose graph `graph()` then is. Only if the options name a program or a plan to
  /// write.
  const Program& program();
  Graph load_graph(const std::string& file);
  [[nodiscard]] std::vector<Source> sources() const {
    return {options_.sources.begin(), options_.sources.end()};
  }
  /// Warns of each glob or class that selects nothing, and notes the subclasses that a class leaves out.
  NodeFilter filter();
  /// The calls inside some modules. Throws QueryError if a glob selects nothing.
  std::vector<Node> calls_in(const std::vector<std::string>& globs);
  /// Each name is a node's, or else a module's path.
  std::vector<Node> nodes_named(const std::vector<std::string>& names);

  [[nodiscard]] MatchOptions match_options(NodeFilter filter = {}) const;
  [[nodiscard]] Preset preset() const;
  /// What `--mode` plans for.
  [[nodiscard]] std::vector<QuantConfig> quant_configs() const;
  /// Whether any option of `split` was given.
  [[nodiscard]] bool wants_split() const;
  /// The support file, with what the options add to it.
  [[nodiscard]] SupportRules support_rules() const { return support_rules(options_.support); }
  [[nodiscard]] SupportRules support_rules(const std::string& file) const;

  [[nodiscard]] bool has_output_file() const { return !options_.output.empty() && options_.output != "-"; }
  /// To the file of --output, atomically and never over an input, or else to standard output.
  void write_output(std::string_view content);
  /// As `write_output`. With --json it prints the file's name, or if there is no file, the content under
  /// `key`.
  void write_document(std::string_view content, const char* key);
  /// Whether the file of --output is named as a program.
  [[nodiscard]] bool writes_program() const;
  /// To the file of --output.
  void write_program(const Program& written);
  /// `graph()` after an edit, to the file of --output: as a program if it is named so, else as graph JSON.
  void write_edited(const Graph& edited);
  /// To the folder of --emit.
  void write_plan(std::span<const PlanStep> steps, Routing routing = Routing::direct);
  /// The file of --trace. It is read once from start to end, so `-` for a pipe will do.
  [[nodiscard]] std::string trace_path() const;
  /// The file of --partitions.
  std::vector<std::vector<Node>> given_partitions();
  void print(std::string_view text);
  /// Prints it piece by piece, so that the text is never in memory whole.
  void print_json(const fields::Datum& value);
  /// As JSON or as a table, whichever was asked for. `extras` are for `to_text`.
  template <class Result, class... Extras>
  void report(const Result& result, Extras... extras) {
    options_.json ? print_json(result) : print(to_text(result, style_, extras...));
  }

  static void note(std::span<const std::string> notes);
  static void warn(std::span<const std::string> warnings);
  /// Applies --expect.
  void count(std::size_t found, std::string_view what);
  void fail_expectation() { status_ = exit_expectation_failed; }

  /// Reports a failed write or expectation, and returns the exit status.
  int finish();

 private:
  template <class Load>
  auto read_file(const std::string& file, const Load& load);
  void refuse_to_replace_input() const;

  Options options_;
  Context context_;
  TextStyle style_;
  std::optional<Graph> graph_;
  std::optional<Program> program_;
  Progress progress_;
  /// The `errno` of a failed write to standard output.
  int write_error_ = 0;
  std::string failed_expectation_;
  int status_ = exit_success;
};

}  // namespace fxpart::cli
