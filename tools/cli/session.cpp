#include "session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <system_error>

#include "source_advice.hpp"
#include "system/interrupts.hpp"
#include "system/streams.hpp"

namespace fxpart::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Log log_from_environment() {
  const std::string_view level = environment("FXPART_LOG");
  if (level.empty()) return {};
  if (level != "info" && level != "debug") {
    diagnose("warning", fmt::format("FXPART_LOG is '{}', and should be info or debug", level));
    return {};
  }
  const auto sink = [](LogLevel at, std::string_view message) {
    diagnose(at == LogLevel::info ? "info" : "debug", message);
  };
  return {sink, level == "debug" ? LogLevel::debug : LogLevel::info};
}

/// Unset for a text that is no name. A selection takes any, and warns that no module has that class.
std::optional<Source> as_class(const std::string& name) {
  try {
    return Source(name.starts_with("class:") ? name : "class:" + name);
  } catch (const QueryError&) {
    return std::nullopt;
  }
}

bool wants_color(const std::string& when) {
  if (when != "auto") return when == "always";
  return is_terminal(stdout) && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
}

}  // namespace

void diagnose(std::string_view label, std::string_view message) {
  std::cerr << fmt::format("{}fxpart: {}: {}\n", clear_progress_line(), label, printable(message));
}

bool names_file(const std::string& argument, const std::vector<std::string>& builtin_names) {
  std::error_code ignored;
  return std::ranges::count(builtin_names, argument) == 0 &&
         (argument.find_first_of("./") != std::string::npos || std::filesystem::exists(argument, ignored));
}

Session::Session(Options options)
    : options_(std::move(options)), style_{wants_color(options_.color), options_.full} {
  context_.log = log_from_environment();
  if (!options_.rules.empty()) context_.rules = load_rules(options_.rules);
  for (const auto list :
       {&FrameRules::skipped_packages, &FrameRules::skipped_paths, &FrameRules::allowed_files})
    std::ranges::copy(options_.frames.*list, std::back_inserter(context_.rules.frames.*list));
  context_.limits = options_.limits;
  for (const std::string& file : options_.schemas) {
    for (Schema& schema : load_schemas(file)) context_.schemas.add(std::move(schema));
  }
}

template <class Load>
auto Session::read_file(const std::string& file, const Load& load) {
  if (file != "-" || !is_terminal(stdin)) progress_.stage("reading the graph");
  try {
    return load(LoadOptions{.model = options_.model, .name = "standard input"});
  } catch (const InputError& error) {
    if (error.kind() != InputError::Kind::unknown_model || !options_.model.empty()) throw;
    throw InputError(error.kind(), error.place(), error.cause() + " (use --model)", error.file());
  }
}

const Graph& Session::graph() {
  if (writes_program() || !options_.emit.empty()) return program().graph();
  return graph_ ? *graph_ : graph_.emplace(load_graph(options_.file));
}

const Program& Session::program() {
  if (program_) return *program_;
  if (options_.file == "-")
    throw QueryError("a program's weights are copied from a file, so it cannot come from standard input");
  const Program& loaded = program_.emplace(read_file(options_.file, [&](const LoadOptions& load_options) {
    return load_program(options_.file, load_options, context_);
  }));
  progress_.stage(fmt::format("working on {} nodes", loaded.graph().size()));
  return loaded;
}

Graph Session::load_graph(const std::string& file) {
  Graph loaded = read_file(file, [&](const LoadOptions& load_options) {
    return file == "-" ? load_stream(std::cin, load_options, context_) : load(file, load_options, context_);
  });
  progress_.stage(fmt::format("working on {} nodes", loaded.size()));
  return loaded;
}

NodeFilter Session::filter() {
  const ModuleSelection& selection = options_.selection;
  warn(selection.warnings(graph(), context_));
  std::vector<Source> classes;
  for (const auto* names : {&selection.classes, &selection.excluded_classes}) {
    for (const std::string& name : *names) {
      if (std::optional<Source> source = as_class(name)) classes.push_back(std::move(*source));
    }
  }
  note_subclasses(*this, classes, {});
  return selection.filter(context_);
}

std::vector<Node> Session::calls_in(const std::vector<std::string>& globs) {
  if (globs.empty()) return {};
  const ModuleSelection selection{.modules = globs};
  if (const auto warnings = selection.warnings(graph(), context_); !warnings.empty())
    throw QueryError(warnings.front());
  return selection.select(graph(), context_);
}

std::vector<Node> Session::nodes_named(const std::vector<std::string>& names) {
  std::vector<Node> nodes;
  for (const std::string& name : names) {
    const bool may_be_module = !graph().find(name) && !name.empty();
    const std::vector<Node> calls =
        may_be_module ? ModuleSelection{.modules = {name}}.select(graph()) : std::vector<Node>();
    nodes.insert(nodes.end(), calls.begin(), calls.end());
    if (calls.empty()) nodes.push_back(graph().at(name));
  }
  return nodes;
}

MatchOptions Session::match_options(NodeFilter filter) const {
  MatchOptions match = options_.match;
  match.through_qdq = !options_.through.empty();
  match.filter = std::move(filter);
  return match;
}

Preset Session::preset() const {
  const std::string& name = options_.preset;
  return names_file(name, builtin_preset_names()) ? load_preset(name) : builtin_preset(name);
}

std::vector<QuantConfig> Session::quant_configs() const {
  const std::string& mode = options_.mode;
  if (mode.empty()) return {};
  const bool is_dynamic = mode.starts_with("dynamic");
  return {{.is_dynamic = is_dynamic, .is_qat = mode.ends_with("qat"), .outputs = !is_dynamic}};
}

bool Session::wants_split() const {
  return !options_.support.empty() || !options_.supported.empty() || !options_.unsupported.empty() ||
         !options_.keep_sources.empty() || !options_.keep_patterns.empty() || options_.keep_qdq ||
         options_.min_size || options_.connected || options_.must_compute || options_.tensor_boundaries;
}

SupportRules Session::support_rules(const std::string& file) const {
  SupportRules rules = file.empty() ? SupportRules() : load_support(file);
  if (!options_.unsupported.empty()) rules.unsupported.push_back({.operators = options_.unsupported});
  if (!options_.supported.empty())
    (rules.supported ? *rules.supported : rules.supported.emplace())
        .push_back({.operators = options_.supported});
  rules.keep_sources.insert(rules.keep_sources.end(), options_.keep_sources.begin(),
                            options_.keep_sources.end());
  for (const std::string& pattern : options_.keep_patterns)
    rules.keep_patterns.push_back(Pattern::parse(pattern));
  rules.keep_qdq = rules.keep_qdq || options_.keep_qdq;
  rules.connected = rules.connected || options_.connected;
  rules.must_compute = rules.must_compute || options_.must_compute;
  rules.tensor_boundaries = rules.tensor_boundaries || options_.tensor_boundaries;
  rules.min_size = options_.min_size.value_or(rules.min_size);
  rules.match = match_options();
  return rules;
}

void Session::refuse_to_replace_input() const {
  std::vector<std::string> inputs = options_.schemas;
  inputs.insert(inputs.end(), options_.formulas.begin(), options_.formulas.end());
  inputs.insert(inputs.end(), {options_.file, options_.rules, options_.preset, options_.support,
                               options_.partitions, options_.trace, options_.times});
  std::ranges::replace(inputs, std::string("-"), std::string("/dev/stdin"));
  for (const std::string& input : inputs) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(input, ignored) &&
        std::filesystem::equivalent(input, options_.output, ignored))
      throw QueryError(options_.output + " is the input; write to another file");
  }
}

void Session::write_output(std::string_view content) {
  if (!has_output_file()) return print(content);
  refuse_to_replace_input();
  progress_.stage("writing the file");
  write_file(options_.output, content, {.force = options_.force});
}

bool Session::writes_program() const {
  const auto lower = [](unsigned char c) { return static_cast<char>(std::tolower(c)); };
  return options_.may_write_program &&
         std::ranges::equal(std::string_view(options_.output)
                                .substr(std::min(options_.output.rfind('.'), options_.output.size())),
                            std::string_view(".pt2"), {}, lower);
}

void Session::write_program(const Program& written) {
  refuse_to_replace_input();
  progress_.stage("writing the program");
  with_clean_exit(context_, [&](const Context& context) {
    note(save(written, options_.output, {.force = options_.force}, context));
  });
}

void Session::write_edited(const Graph& edited) {
  writes_program() ? write_program(program().with_graph(edited)) : write_output(to_graph_json(edited));
}

void Session::write_plan(std::span<const PlanStep> steps, Routing routing) {
  progress_.stage("writing the plan");
  with_clean_exit(context_, [&](const Context& context) {
    note(save_plan(program(), steps, options_.emit, {.force = options_.force}, context, routing).notes);
  });
}

void Session::write_document(std::string_view content, const char* key) {
  if (options_.json && !has_output_file()) return print_json(fields::object({{key, content}}));
  write_output(content);
  if (options_.json) print_json(fields::object({{"output", options_.output}}));
}

std::string Session::trace_path() const {
  if (options_.trace != "-") return options_.trace;
  if (options_.file == "-") throw QueryError("only one of the two files can be standard input");
  return "/dev/stdin";
}

std::vector<std::vector<Node>> Session::given_partitions() {
  if (options_.partitions != "-") return load_partitions(options_.partitions, graph());
  if (options_.file == "-") throw QueryError("only one of the two files can be standard input");
  return load_partitions(std::cin, graph(), "standard input");
}

void Session::print(std::string_view text) {
  progress_.stop();
  if (write_error_ != 0) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    write_error_ = errno;
}

void Session::print_json(const fields::Datum& value) {
  fields::write_json(value, [this](std::string_view piece) { print(piece); });
  print("\n");
}

void Session::note(std::span<const std::string> notes) {
  for (const std::string& message : notes) diagnose("note", message);
}

void Session::warn(std::span<const std::string> warnings) {
  for (const std::string& message : warnings) diagnose("warning", message);
}

void Session::count(std::size_t found, std::string_view what) {
  if (!options_.expect || *options_.expect == found) return;
  failed_expectation_ = fmt::format("the number of {} is {}, not {}", what, found, *options_.expect);
  fail_expectation();
}

int Session::finish() {
  progress_.stop();
  // A reader that closes the pipe, as `head` does, has all that it wants.
  if (write_error_ != 0 && write_error_ != EPIPE) {
    throw OutputError("standard output: cannot write: " + std::generic_category().message(write_error_));
  }
  if (!failed_expectation_.empty()) diagnose("expectation failed", failed_expectation_);
  return status_;
}

}  // namespace fxpart::cli
