// The commands, their options and their help. This is the one file that includes CLI11, which is slow to
// compile.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "commands.hpp"
#include "fxpart/error.hpp"
#include "options.hpp"

namespace fxpart::cli {
namespace {

using Strings = std::vector<std::string>;

constexpr const char* output_help = "The file to write, atomically; standard output by default";

std::size_t whole_number(const std::string& option, const std::string& digits) {
  constexpr std::size_t most_digits = 18;
  if (digits.empty() || digits.size() > most_digits ||
      digits.find_first_not_of("0123456789") != std::string::npos)
    throw CLI::ValidationError(option, "expected a whole number, found '" + digits + "'");
  return std::stoull(digits);
}

void set_limit(Limits& limits, const std::string& setting) {
  constexpr auto fields = std::to_array<std::pair<std::string_view, std::size_t Limits::*>>({
      {"unpacked_bytes", &Limits::unpacked_bytes},
      {"inflation", &Limits::inflation},
      {"json_depth", &Limits::json_depth},
      {"graph_depth", &Limits::graph_depth},
      {"nodes", &Limits::nodes},
      {"pattern_size", &Limits::pattern_size},
      {"matches", &Limits::matches},
  });
  std::string names;
  for (const auto& [name, field] : fields) {
    if (setting.starts_with(std::string(name) + '=')) {
      limits.*field = whole_number("--limit", setting.substr(name.size() + 1));
      return;
    }
    names.append(names.empty() ? "" : ", ").append(name);
  }
  throw CLI::ValidationError("--limit", "expected NAME=N for one of " + names + ", found '" + setting + "'");
}

/// Declares one command's options.
class Command {
 public:
  Command(CLI::App& app, Options& options, const char* name, void (*run)(Session&), const char* summary,
          const char* examples)
      : command_(app.add_subcommand(name, summary)), options_(options) {
    command_->footer(std::string("Examples:\n") + examples);
    command_->callback([&options, run] { options.command = run; });
  }

  /// The graph file, and the options that all commands on one share.
  Command& reads_graph() {
    constexpr const char* group = "Input and output";
    text("FILE", options_.file, "", "A .pt2 archive, export JSON or graph JSON; - for standard input")
        ->required();
    text("--model", options_.model, "NAME", "The graph to read from an archive that holds several")
        ->group(group);
    text("--rules", options_.rules, "FILE", "Source rules, which make other names read as PyTorch's")
        ->group(group);
    each("--schemas", options_.schemas, "FILE", "Schemas of custom operators, one a line")->group(group);
    const auto set_limits = [&limits = options_.limits](const Strings& settings) {
      for (const std::string& setting : settings) set_limit(limits, setting);
    };
    command_
        ->add_option_function<Strings>("--limit", set_limits,
                                       "Change a limit on inputs, such as nodes=50000000")
        ->type_name("NAME=N")
        ->allow_extra_args(false)
        ->group(group);
    flag("--json", options_.json, "Print one JSON object")->group(group);
    flag("--full", options_.full, "Do not shorten long lists in tables")->group(group);
    text("--color", options_.color, "WHEN", "auto (on a terminal), always or never")
        ->check(one_of({"auto", "always", "never"}))
        ->group(group);
    return *this;
  }

  Command& selects_modules() {
    constexpr const char* group = "Selection";
    ModuleSelection& selection = options_.selection;
    each("--module", selection.modules, "GLOB", "Only nodes inside these modules, such as 'layers.*.mlp'")
        ->group(group);
    each("--exclude-module", selection.excluded_modules, "GLOB", "No nodes inside these modules")
        ->group(group);
    commas("--class", selection.classes, "CLASS", "Only nodes inside modules of these classes")->group(group);
    commas("--exclude-class", selection.excluded_classes, "CLASS", "No nodes inside modules of these classes")
        ->group(group);
    return *this;
  }

  Command& takes_support() {
    commas("--unsupported", options_.unsupported, "OP", "An operator that falls back, such as aten.gelu");
    commas("--supported", options_.supported, "OP",
           "An operator that the backend takes; all others then fall back");
    text("--support", options_.support, "FILE", "Support by operator, dtype, rank, module and pattern");
    commas("--keep", options_.keep_sources, "SOURCE", "Keep each partition of this source together");
    each("--keep-pattern", options_.keep_patterns, "PATTERN", "Keep each match together");
    flag("--keep-qdq", options_.keep_qdq,
         "Keep each quantized operator with its quantize and dequantize nodes");
    number("--min-size", options_.min_size, "Let partitions of fewer than N calls fall back");
    flag("--connected", options_.connected, "Cut partitions into their connected pieces");
    return *this;
  }

  /// What to mark in a graph, under the options of the commands that find it.
  Command& takes_marks() {
    commas("-s,--source", options_.sources, "SOURCE", "The partitions of a source");
    text("--pattern", options_.pattern, "PATTERN", "The matches of a pattern");
    text("--preset", options_.preset, "PRESET", "What a quantizer would annotate");
    return takes_support();
  }

  Command& takes_frame_rules() {
    constexpr const char* group = "Framework code";
    FrameRules& frames = options_.frames;
    commas("--skip-package", frames.skipped_packages, "NAME", "Count this package as framework too")
        ->group(group);
    each("--skip-path", frames.skipped_paths, "PATH", "Count files under this path as framework")
        ->group(group);
    each("--allow-file", frames.allowed_files, "PATH",
         "Count this file or folder as model code, whatever skips it")
        ->group(group);
    return *this;
  }

  Command& counts(const std::string& what) {
    number("--expect", options_.expect, "Exit with 1 unless there are exactly N " + what);
    return *this;
  }

  CLI::Option* flag(const char* name, bool& value, const char* help) {
    return command_->add_flag(name, value, help);
  }

  CLI::Option* text(const char* name, std::string& value, const char* type, const char* help) {
    return command_->add_option(name, value, help)->type_name(type);
  }

  /// An option that takes one value each time it is given.
  CLI::Option* each(const char* name, Strings& values, const char* type, const char* help) {
    return command_->add_option(name, values, help)->type_name(type)->allow_extra_args(name[0] != '-');
  }

  CLI::Option* commas(const char* name, Strings& values, const char* type, const char* help) {
    return each(name, values, type, help)->delimiter(',');
  }

  template <class Target>
  CLI::Option* number(const char* name, Target& value, const std::string& help) {
    const auto store = [&value, name](const std::string& digits) { value = whole_number(name, digits); };
    return command_->add_option_function<std::string>(name, store, help)->type_name("N");
  }

  static CLI::Validator one_of(const Strings& choices) {
    const auto check = [choices](const std::string& value) {
      return std::ranges::count(choices, value) > 0
                 ? ""
                 : "expected " + CLI::detail::join(choices, " or ") + ", found '" + value + "'";
    };
    return {check, ""};
  }

 private:
  CLI::App* command_;
  Options& options_;
};

void add_inspection(CLI::App& app, Options& options) {
  Command(app, options, "info", run_info, "Show the release, the sizes and the metadata of a graph",
          "  fxpart info model.pt2")
      .reads_graph();

  Command nodes(app, options, "nodes", run_nodes, "List the nodes",
                "  fxpart nodes model.pt2 --module layer1\n"
                "  fxpart nodes model.pt2 --descendants conv2d_3 --ancestors add_1");
  nodes.reads_graph().selects_modules().counts("nodes");
  nodes.commas("--ancestors", options.ancestors, "NODES", "Only nodes that lead to these");
  nodes.commas("--descendants", options.descendants, "NODES", "Only nodes that these lead to");

  Command sources(app, options, "sources", run_sources, "List what can be asked for, with counts",
                  "  fxpart sources model.pt2");
  sources.reads_graph();
  sources.text("--compat", options.compat, "RELEASE", "What PyTorch 2.4 or 2.14 would find")
      ->check(Command::one_of({"2.4", "2.14"}));

  Command partitions(app, options, "partitions", run_partitions,
                     "Group nodes by the call of a module or function that made them",
                     "  fxpart partitions model.pt2 -s nn.Linear -s nn.ReLU\n"
                     "  fxpart partitions model.pt2 -s linear --module 'layers.*.mlp' --expect 96\n"
                     "  fxpart partitions model.pt2 -s nn.Linear --compat 2.4 --json");
  partitions.reads_graph().selects_modules().counts("partitions");
  partitions
      .commas("-s,--source", options.sources, "SOURCE",
              "A class (nn.Linear), function (F.relu), family (relu) or operator (aten.cat)")
      ->required();
  partitions
      .text("--compat", options.compat, "RELEASE", "Give the answer of PyTorch 2.4 or 2.14, faults and all")
      ->check(Command::one_of({"2.4", "2.14"}));
  partitions.flag("--edges", options.edges, "Also give the graph of the partitions");

  Command connected(app, options, "connected", run_connected,
                    "Say how two sets of nodes are connected, and whether they can merge",
                    "  fxpart connected model.pt2 --from conv2d,batch_norm --to relu\n"
                    "  fxpart connected model.pt2 --from-module layer1.0 --to-module layer2");
  connected.reads_graph();
  connected.commas("--from", options.from, "NODES", "Node names or module paths, with commas between");
  connected.commas("--to", options.to, "NODES", "The same");
  connected.each("--from-module", options.from_modules, "GLOB", "All calls inside these modules");
  connected.each("--to-module", options.to_modules, "GLOB", "The same");
}

void add_matching(CLI::App& app, Options& options) {
  Command sequence(app, options, "sequence", run_sequence,
                   "Find chains of source partitions, each read by the next",
                   "  fxpart sequence model.pt2 nn.Conv2d nn.BatchNorm2d nn.ReLU --fusible\n"
                   "  fxpart sequence quantized.pt2 linear relu linear --through qdq");
  sequence.reads_graph().selects_modules().counts("chains");
  sequence.each("SOURCE", options.sources, "", "The sources, in order; they may repeat")->required();
  CLI::Option* fusible =
      sequence.flag("--fusible", options.fusible,
                    "Only chains whose inner values nothing else reads, and that no in-place write crosses");
  sequence.commas("--through", options.through, "KIND", "Step over qdq (quantize and dequantize) or views")
      ->check(Command::one_of({"qdq", "views"}));
  sequence.flag("--non-overlapping", options.non_overlapping,
                "Skip a chain that shares a node with an earlier one");
  sequence.flag("--explain", options.explain_rejections, "Say why chains are not fusible")->needs(fusible);

  Command match(app, options, "match", run_match, "Find a pattern, or learn why it is not there",
                "  fxpart match model.pt2 'relu(batch_norm?(conv: conv1d|conv2d(x, weight, bias?)))'\n"
                "  fxpart match model.pt2 'hardtanh(x, min_val=0, max_val=6)'\n"
                "  fxpart match model.pt2 'relu(conv2d(x))' --explain conv2d_3");
  match.reads_graph().selects_modules().counts("matches");
  match.text("PATTERN", options.pattern, "", "See docs/patterns.md")->required();
  match.text("--explain", options.explain, "NODE", "Say where the match that would hold this node fails");
  match.flag("--non-overlapping", options.match.non_overlapping,
             "Skip a match that shares a node with an earlier one");
  match.flag("--allow-escapes", options.match.allow_escapes,
             "Let nodes outside a match read its inner values");
  match.flag("--allow-non-convex", options.match.allow_non_convex,
             "Let a path or an in-place ordering leave a match and return");
  match.flag("--exact-order", options.exact_order, "Do not swap the operands of add, mul and their like");
  match.flag("--operators-only", options.match.operators_only,
             "Do not let a bare name match a decomposed call");
  match.number("--budget", options.match.budget,
               "Give up after N steps (default " + std::to_string(MatchOptions::default_budget) + ")");

  Command quant(app, options, "quant", run_quant,
                "Show what a quantizer would annotate, and what it would leave",
                "  fxpart quant model.pt2 --preset xnnpack\n"
                "  fxpart quant model.pt2 --preset my_npu.json --exclude-module head");
  quant.reads_graph().selects_modules().counts("matches");
  quant.text("--preset", options.preset, "PRESET", "xnnpack, transformer, or the path of a preset file")
      ->required();

  Command presets(app, options, "presets", run_presets, "List the built-in presets, or print one",
                  "  fxpart presets xnnpack > my_npu.json");
  presets.text("NAME", options.preset, "", "The preset to print");
  presets.flag("--json", options.json, "Print one JSON object");
}

void add_splitting(CLI::App& app, Options& options) {
  Command(app, options, "effects", run_effects,
          "Show what in-place operators write, what aliases, and the order that follows",
          "  fxpart effects model.pt2 --schemas my_ops.txt")
      .reads_graph();

  Command split(app, options, "split", run_split,
                "Cut the graph into what a backend takes and what falls back",
                "  fxpart split model.pt2 --unsupported aten.scaled_dot_product_attention\n"
                "  fxpart split model.pt2 --support backend.json --keep nn.Linear --min-size 3");
  split.reads_graph().counts("partitions").takes_support();

  Command validate(app, options, "validate", run_validate,
                   "Check partitions made elsewhere; exit with 1 if they cannot run",
                   "  echo '[[\"linear\", \"tanh\"]]' > mine.json\n"
                   "  fxpart validate model.pt2 --partitions mine.json");
  validate.reads_graph();
  validate
      .text("--partitions", options.partitions, "FILE",
            "A JSON list of lists of node names, or a command's --json result; - for standard input")
      ->required();
}

void add_writing(CLI::App& app, Options& options) {
  Command extract(app, options, "extract", run_extract, "Write a region as a graph of its own, in graph JSON",
                  "  fxpart extract model.pt2 --module layers.0.mlp -o mlp.json\n"
                  "  fxpart extract model.pt2 -s nn.Linear --index 3\n"
                  "  fxpart extract model.pt2 --partitions split.json --index 0");
  extract.reads_graph().selects_modules();
  const std::vector<CLI::Option*> ways{
      extract.commas("--nodes", options.nodes, "NODES", "These nodes, with their getitem nodes"),
      extract.commas("-s,--source", options.sources, "SOURCE", "A source partition"),
      extract.text("--pattern", options.pattern, "PATTERN", "A match"),
      extract.text("--partitions", options.partitions, "FILE",
                   "A region of a command's --json result; - for standard input"),
  };
  for (std::size_t i = 0; i < ways.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) ways[i]->excludes(ways[j]);
  }
  extract.number("--index", options.index, "Which region, counted from 0, if there are several");
  extract.text("-o,--output", options.output, "FILE", output_help);

  Command convert(app, options, "convert", run_convert, "Write the graph as graph JSON",
                  "  fxpart convert model.pt2 -o model.json");
  convert.reads_graph();
  convert.text("-o,--output,OUTPUT", options.output, "FILE", output_help);
}

void add_viewing(CLI::App& app, Options& options) {
  Command view(app, options, "view", run_view, "Write a page that shows the graph, and works offline",
               "  fxpart view model.pt2 -o graph.html\n"
               "  fxpart view model.pt2 -s nn.Linear --preset xnnpack --unsupported aten.gelu -o graph.html");
  view.reads_graph().selects_modules().takes_marks().takes_frame_rules();
  view.text("-o,--output", options.output, "FILE", "The page to write, atomically; - for standard output")
      ->required();

  Command draw(app, options, "draw", run_draw, "Draw the graph or a part of it, as DOT or SVG",
               "  fxpart draw model.pt2 --module layer1 -s BasicBlock -o layer1.svg\n"
               "  fxpart draw model.pt2 --around add_3 --radius 3 --preset xnnpack | dot -Tpng > add.png");
  draw.reads_graph().selects_modules().takes_marks();
  draw.commas("--around", options.around, "NODES", "Only these nodes and their neighbours");
  draw.number("--radius", options.radius, "How many edges away a neighbour may be (default 2)");
  draw.text("--format", options.format, "FORMAT",
            "dot, or svg, which needs Graphviz and is the default for -o NAME.svg")
      ->check(Command::one_of({"dot", "svg"}));
  draw.text("-o,--output", options.output, "FILE", output_help);

  Command sites(app, options, "sites", run_sites,
                "Count partitions, matches or fallbacks by the line of model code that made them",
                "  fxpart sites model.pt2 -s nn.Linear --stack\n"
                "  fxpart sites model.pt2 --preset xnnpack          (what stays unquantized)\n"
                "  fxpart sites model.pt2 --unsupported aten.gelu   (what falls back)");
  sites.reads_graph().selects_modules().takes_marks().takes_frame_rules().counts("lines");
  sites.flag("--stack", options.stack, "Also show the whole stacks");

  Command diff(app, options, "diff", run_diff,
               "Show what changed between two exports; exit with 1 if anything did",
               "  fxpart diff before.pt2 after.pt2");
  diff.reads_graph();
  diff.text("OTHER", options.other_file, "", "The later export")->required();
}

}  // namespace

std::optional<Options> parse_command_line(int argc, const char* const* argv) {
  Options options;
  CLI::App app("Answers structural questions about PyTorch FX graphs, without PyTorch.", "fxpart");
  app.set_version_flag("--version", "fxpart " FXPART_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("Commands");
  add_inspection(app, options);
  add_matching(app, options);
  add_splitting(app, options);
  add_writing(app, options);
  add_viewing(app, options);
  app.footer(
      "Examples:\n"
      "  fxpart sources model.pt2\n"
      "  fxpart partitions model.pt2 -s nn.Linear -s nn.ReLU\n"
      "  fxpart partitions --help\n\n"
      "The exit status is 0 on success, also when nothing is found; 1 when an expectation fails; 2 for bad "
      "usage or\n"
      "input. FXPART_LOG=info or debug explains the work on standard error.");
  try {
    app.parse(argc, argv);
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
    Strings names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    const std::string problem =
        argc > 1 ? "'" + std::string(argv[1]) + "' is no command" : "a command is needed";
    throw QueryError(problem + "; there are " + CLI::detail::join(names, ", ") + "; see 'fxpart --help'");
  }
  return options;
}

}  // namespace fxpart::cli
