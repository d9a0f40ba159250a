// Parsing, and the options that commands share. This is the one file that includes CLI11, which is slow to
// compile.

#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <iostream>
#include <span>

#include "fxpart/error.hpp"
#include "fxpart/fields.hpp"

namespace fxpart::cli {
namespace {

std::size_t whole_number(const std::string& option, const std::string& digits) {
  constexpr std::size_t most_digits = 18;
  if (digits.empty() || digits.size() > most_digits ||
      digits.find_first_not_of("0123456789") != std::string::npos)
    throw CLI::ValidationError(option, "expected a whole number, found '" + digits + "'");
  return std::stoull(digits);
}

void set_limit(Limits& limits, const std::string& setting) {
  Strings names;
  bool is_known = false;
  fields::for_each_option(limits, [&](const std::string& name, std::size_t& limit) {
    names.push_back(name);
    if (!setting.starts_with(name + '=')) return;
    limit = whole_number("--limit", setting.substr(name.size() + 1));
    is_known = true;
  });
  if (!is_known)
    throw CLI::ValidationError("--limit", "expected NAME=N for one of " + CLI::detail::join(names, ", ") +
                                              ", found '" + setting + "'");
}

/// An empty value is most often a shell variable that was never set. CLI11 would take it for an absent
/// option, or after `--option=`, take the next word for the value.
void refuse_empty_values(std::span<const char* const> words) {
  const auto is_empty = [](std::string_view value) {
    return value.find_first_not_of(',') == std::string::npos;
  };
  std::string previous;
  for (const std::string word : words) {
    const std::size_t equals = word.find('=');
    if (word.starts_with("--") && equals != std::string::npos && is_empty(word.substr(equals + 1)))
      throw QueryError(word.substr(0, equals) + ": the value is empty");
    if (is_empty(word))
      throw QueryError(previous.starts_with('-') && previous != "-"
                           ? previous + ": the value is empty"
                           : "the argument after '" + previous + "' is empty");
    previous = word;
  }
}

template <class Target>
CLI::Option* add_number(CLI::App& command, const char* name, Target& value, const std::string& help) {
  const auto store = [&value, name](const std::string& digits) { value = whole_number(name, digits); };
  return command.add_option_function<std::string>(name, store, help)->type_name("N");
}

const char* heading_of(Task task) {
  constexpr std::array headings{"Look at a model",   "Find calls and patterns",
                                "Plan quantization", "Cut a model for backends and devices",
                                "Change a model",    "Count costs and time"};
  return headings.at(static_cast<std::size_t>(task));
}

constexpr const char* matching_group = "Matching patterns";

/// A flag of matching that has no pattern to act on is a mistake.
void refuse_idle_matching_flags(const CLI::App& command, const Options& options) {
  if (!options.pattern.empty() || !options.keep_patterns.empty() || !options.support.empty() ||
      !options.backends.empty())
    return;
  for (const CLI::Option* option : command.parse_order()) {
    const bool serves_recipes = !options.recipes.empty() && option->get_name() == "--budget";
    if (option->get_group() == matching_group && !serves_recipes)
      throw QueryError(option->get_name() +
                       " says how to match a pattern, and none is given; see 'fxpart help " +
                       command.get_name() + "'");
  }
}

Strings command_names(const CLI::App& app) {
  Strings names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

[[noreturn]] void refuse_command(const CLI::App& app, const std::string& problem) {
  throw QueryError(problem + "; there are " + CLI::detail::join(command_names(app), ", ") +
                   "; see 'fxpart --help'");
}

/// Reads `fxpart help COMMAND` as `fxpart COMMAND --help`.
std::vector<const char*> with_help_as_flag(const CLI::App& app, std::span<const char* const> words) {
  if (words.size() < 2 || words[1] != std::string_view("help")) return {words.begin(), words.end()};
  if (words.size() == 2 || words[2][0] == '-' || words[2] == std::string_view("help"))
    return {words[0], "--help"};
  if (std::ranges::count(command_names(app), words[2]) == 0)
    refuse_command(app, "'" + std::string(words[2]) + "' is no command");
  return {words[0], words[2], "--help"};
}

}  // namespace

Option Option::required() const { return option_->required(); }
Option Option::needs(Option other) const { return option_->needs(other.option_); }
Option Option::excludes(Option other) const { return option_->excludes(other.option_); }
Option Option::group(const char* title) const { return option_->group(title); }

Option Option::one_of(const Strings& choices) const {
  const auto check = [choices](const std::string& value) {
    return std::ranges::count(choices, value) > 0
               ? ""
               : "expected " + CLI::detail::join(choices, " or ") + ", found '" + value + "'";
  };
  return option_->check(CLI::Validator(check, ""));
}

Command::Command(CLI::App& app, Options& options, Task task, const char* name, void (*run)(Session&),
                 const char* summary, const char* examples)
    : command_(app.add_subcommand(name, summary)), options_(options) {
  command_->group(heading_of(task));
  command_->footer(std::string("Examples:\n") + examples);
  command_->callback([&options, run] { options.command = run; });
}

Command& Command::reads_graph() {
  constexpr const char* group = "Input and output";
  text("FILE", options_.file, "", "A .pt2 archive, export JSON or graph JSON; - for standard input")
      .required();
  text("--model", options_.model, "NAME", "The graph to read from an archive that holds several")
      .group(group);
  each("--schemas", options_.schemas, "FILE", "Schemas of custom operators, one a line").group(group);
  return reports();
}

Command& Command::reports() {
  constexpr const char* group = "Input and output";
  text("--rules", options_.rules, "FILE", "Source rules, which make other names read as PyTorch's")
      .group(group);
  const auto set_limits = [&limits = options_.limits](const Strings& settings) {
    for (const std::string& setting : settings) set_limit(limits, setting);
    limits.check();
  };
  command_
      ->add_option_function<Strings>("--limit", set_limits,
                                     "Change a limit on inputs, such as nodes=50000000")
      ->type_name("NAME=N")
      ->allow_extra_args(false)
      ->group(group);
  flag("--json", options_.json, "Print one JSON object").group(group);
  flag("--full", options_.full, "Do not shorten long lists in tables").group(group);
  text("--color", options_.color, "WHEN", "auto (on a terminal), always or never")
      .one_of({"auto", "always", "never"})
      .group(group);
  return *this;
}

Command& Command::selects_modules() {
  constexpr const char* group = "Selection";
  ModuleSelection& selection = options_.selection;
  each("--module", selection.modules, "GLOB", "Only nodes inside these modules, such as 'layers.*.mlp'")
      .group(group);
  each("--exclude-module", selection.excluded_modules, "GLOB", "No nodes inside these modules").group(group);
  commas("--class", selection.classes, "CLASS", "Only nodes inside modules of these classes").group(group);
  commas("--exclude-class", selection.excluded_classes, "CLASS", "No nodes inside modules of these classes")
      .group(group);
  return *this;
}

Option Command::takes_sources(const char* help) {
  return commas("-s,--source", options_.sources, "SOURCE", help);
}

Option Command::takes_pattern(const char* help, const char* name) {
  return text(name, options_.pattern, "PATTERN", help);
}

Command& Command::tunes_matching(bool can_relax) {
  MatchOptions& match = options_.match;
  if (can_relax) {
    flag("--non-overlapping", match.non_overlapping, "Skip a match that shares a node with an earlier one")
        .group(matching_group);
    flag("--allow-escapes", match.allow_escapes, "Let nodes outside a match read its inner values")
        .group(matching_group);
    flag("--allow-non-convex", match.allow_non_convex, "Let a path or an ordering leave a match and return")
        .group(matching_group);
  }
  commas("--through", options_.through, "KIND", "Step over qdq (quantize and dequantize) between two calls")
      .one_of({"qdq"})
      .group(matching_group);
  command_
      ->add_flag_callback(
          "--exact-order", [&match] { match.commutative = false; },
          "Do not swap the operands of add, mul and their like")
      ->group(matching_group);
  const Option operators_only =
      flag("--operators-only", match.operators_only,
           can_relax ? "Do not let a bare name match a decomposed call"
                     : "Do not let a bare name match a decomposed call (the default here)")
          .group(matching_group);
  flag("--decomposed", options_.decomposed,
       can_relax ? "Let a bare name match a decomposed call too (the default here)"
                 : "Let a bare name match a decomposed call too, whose arguments are guessed")
      .excludes(operators_only)
      .group(matching_group);
  number("--budget", match.budget,
         "Give up after N steps (default " + std::to_string(MatchOptions::default_budget) + ")")
      .group(matching_group);
  return *this;
}

Option Command::takes_preset(const char* help) {
  const Option preset = text("--preset", options_.preset, "PRESET", help);
  text("--mode", options_.mode, "MODE",
       "Plan for static, qat, dynamic or dynamic_qat quantization, even on a graph that is quantized already")
      .one_of({"static", "qat", "dynamic", "dynamic_qat"})
      .needs(preset);
  return preset;
}

Command& Command::takes_support() {
  commas("--unsupported", options_.unsupported, "OP", "An operator that falls back, such as aten.gelu");
  commas("--supported", options_.supported, "OP",
         "An operator that the backend takes, or core_aten; all others then fall back");
  text("--support", options_.support, "FILE", "Support by operator, dtype, rank, module and pattern");
  keeps_together();
  number("--min-size", options_.min_size, "Let partitions of fewer than N calls fall back");
  flag("--connected", options_.connected, "Cut partitions into their connected pieces");
  flag("--must-compute", options_.must_compute,
       "Let partitions of only Q/DQ, views, copies and sizes fall back");
  flag("--tensor-boundaries", options_.tensor_boundaries, "Let only tensors enter or leave a partition");
  return *this;
}

Command& Command::keeps_together() {
  commas("--keep", options_.keep_sources, "SOURCE", "Keep each partition of this source together");
  each("--keep-pattern", options_.keep_patterns, "PATTERN", "Keep each match together");
  flag("--keep-qdq", options_.keep_qdq,
       "Keep each quantized operator with its quantize and dequantize nodes");
  return *this;
}

Command& Command::takes_marks(const char* sources_help, const char* pattern_help, const char* preset_help) {
  takes_sources(sources_help);
  takes_pattern(pattern_help);
  takes_preset(preset_help);
  return takes_support().tunes_matching();
}

Command& Command::takes_frame_rules() {
  constexpr const char* group = "Framework code";
  FrameRules& frames = options_.frames;
  commas("--skip-package", frames.skipped_packages, "NAME", "Count this package as framework too")
      .group(group);
  each("--skip-path", frames.skipped_paths, "PATH", "Count files under this path as framework").group(group);
  each("--allow-file", frames.allowed_files, "PATH",
       "Count this file or folder as model code, whatever skips it")
      .group(group);
  return *this;
}

Option Command::output(const char* name, const char* help) {
  const Option file = text(name, options_.output, "FILE", help);
  flag("--force", options_.force, "Replace the file even if it holds a model");
  return file;
}

Option Command::graph_output(const char* name, const char* help) {
  command_->parse_complete_callback([&options = options_] { options.may_write_program = true; });
  return output(name, help);
}

Option Command::emits_plan() {
  const Option emit = text("--emit", options_.emit, "FOLDER",
                           "Write each step as a program into this new folder, with plan.json");
  flag("--force", options_.force, "Replace the plan that the folder holds").needs(emit);
  return emit;
}

Command& Command::counts(const std::string& what) {
  number("--expect", options_.expect, "Exit with 1 unless there are exactly N " + what);
  return *this;
}

Option Command::flag(const char* name, bool& value, const char* help) {
  return command_->add_flag(name, value, help);
}

Option Command::text(const char* name, std::string& value, const char* type, const char* help) {
  return command_->add_option(name, value, help)->type_name(type);
}

Option Command::each(const char* name, Strings& values, const char* type, const char* help) {
  return command_->add_option(name, values, help)->type_name(type)->allow_extra_args(name[0] != '-');
}

Option Command::commas(const char* name, Strings& values, const char* type, const char* help) {
  return each(name, values, type, help).option_->delimiter(',');
}

Option Command::number(const char* name, std::optional<std::size_t>& value, const std::string& help) {
  return add_number(*command_, name, value, help);
}

Option Command::number(const char* name, std::size_t& value, const std::string& help) {
  return add_number(*command_, name, value, help);
}

std::optional<Options> parse_command_line(int argc, const char* const* argv) {
  refuse_empty_values({argv, static_cast<std::size_t>(argc)});
  Options options;
  CLI::App app("Answers structural questions about PyTorch FX graphs, without PyTorch.", "fxpart");
  app.set_version_flag("--version", "fxpart " FXPART_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  add_inspection(app, options);
  add_matching(app, options);
  add_splitting(app, options);
  add_editing(app, options);
  add_writing(app, options);
  add_viewing(app, options);
  add_exploring(app, options);
  add_costing(app, options);
  add_timing(app, options);
  app.footer(
      "Examples:\n"
      "  fxpart sources model.pt2\n"
      "  fxpart partitions model.pt2 -s nn.Linear -s nn.ReLU\n"
      "  fxpart help partitions\n\n"
      "The exit status is 0 on success, also when nothing is found; 1 when an expectation fails; 2 for bad "
      "usage or\n"
      "input. FXPART_LOG=info or debug explains the work on standard error.");
  const std::vector<const char*> words = with_help_as_flag(app, {argv, static_cast<std::size_t>(argc)});
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) {
      // CLI11 lists the arguments that it does not expect backwards.
      const std::string problem = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr
                                      ? "unexpected: " + CLI::detail::join(app.remaining(true), " ")
                                      : error.what();
      throw QueryError(problem + "; see 'fxpart " + app.get_subcommands().front()->get_name() + " --help'");
    }
    refuse_command(app, argc > 1 ? "'" + std::string(argv[1]) + "' is no command" : "a command is needed");
  }
  refuse_idle_matching_flags(*app.get_subcommands().front(), options);
  return options;
}

}  // namespace fxpart::cli
