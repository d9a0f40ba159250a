#pragma once

// How a command declares its options and its help, in the file that runs it.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "options.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace fxpart::cli {

using Strings = std::vector<std::string>;

/// An option that has been declared. Each function adds to it, and returns it.
class Option {
 public:
  Option(CLI::Option* option) : option_(option) {}

  // NOLINTBEGIN(modernize-use-nodiscard): the result is only for chaining.
  Option required() const;
  Option needs(Option other) const;
  Option excludes(Option other) const;
  Option one_of(const Strings& choices) const;
  /// The heading under which the help lists it.
  Option group(const char* title) const;
  // NOLINTEND(modernize-use-nodiscard)

 private:
  friend class Command;
  CLI::Option* option_;
};

/// What a command is for. `--help` lists the commands under these.
enum class Task : std::uint8_t { inspect, find, quantize, cut, change, measure };

/// Declares one command and its options.
class Command {
 public:
  Command(CLI::App& app, Options& options, Task task, const char* name, void (*run)(Session&),
          const char* summary, const char* examples);

  /// The graph file, and the options that all commands on one share.
  Command& reads_graph();
  /// Those of these options that need no graph.
  Command& reports();
  Command& selects_modules();
  /// `-s`, with what the command does with the sources.
  Option takes_sources(const char* help);
  /// `--pattern` or a spelling of the command's own, with what it does with the matches.
  Option takes_pattern(const char* help, const char* name = "--pattern");
  /// The flags that say how all the patterns of a command line are matched. Without `can_relax`, only those
  /// that cannot make a match unsafe to replace.
  Command& tunes_matching(bool can_relax = true);
  /// `--preset`, with `--mode`.
  Option takes_preset(const char* help);
  Command& takes_support();
  /// The part of those options that says which calls stay together.
  Command& keeps_together();
  /// The options of `partitions`, `match`, `quant` and `split`, for a command that shows what those find.
  Command& takes_marks(const char* sources_help = "Mark the partitions of a source",
                       const char* pattern_help = "Mark the matches of a pattern",
                       const char* preset_help = "Mark what a quantizer would annotate");
  Command& takes_frame_rules();
  /// `--expect`.
  Command& counts(const std::string& what);

  /// The file to write, and the permission to replace a model with it.
  Option output(const char* name = "-o,--output",
                const char* help = "The file to write, atomically; standard output by default");
  /// As `output`, for a command that writes a program if the file is named `.pt2`, and else graph JSON.
  Option graph_output(const char* name = "-o,--output",
                      const char* help =
                          "The file to write, atomically: a program if it is named .pt2, else graph JSON; "
                          "standard output by default");
  /// `--emit`.
  Option emits_plan();
  Option flag(const char* name, bool& value, const char* help);
  Option text(const char* name, std::string& value, const char* type, const char* help);
  /// An option that takes one value each time it is given.
  Option each(const char* name, Strings& values, const char* type, const char* help);
  /// As `each`, and one value may hold several with commas between.
  Option commas(const char* name, Strings& values, const char* type, const char* help);
  Option number(const char* name, std::optional<std::size_t>& value, const std::string& help);
  Option number(const char* name, std::size_t& value, const std::string& help);

 private:
  CLI::App* command_;
  Options& options_;
};

/// Each declares the commands of one file.
void add_inspection(CLI::App& app, Options& options);
void add_matching(CLI::App& app, Options& options);
void add_splitting(CLI::App& app, Options& options);
void add_editing(CLI::App& app, Options& options);
void add_writing(CLI::App& app, Options& options);
void add_viewing(CLI::App& app, Options& options);
void add_exploring(CLI::App& app, Options& options);
void add_costing(CLI::App& app, Options& options);
void add_timing(CLI::App& app, Options& options);

}  // namespace fxpart::cli
