#include "fxpart/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "fxpart/error.hpp"
#include "graph/subgraphs.hpp"
#include "io/archive_writer.hpp"
#include "io/output_file.hpp"
#include "io/stored_program.hpp"

namespace fxpart {
namespace {

[[noreturn]] void refuse_graph(std::string_view cause) {
  throw QueryError(fmt::format("the edited graph does not fit its program: {}", cause));
}

void check_placeholders(const Graph& original, const Graph& edited) {
  const std::vector<Node>& kept = edited.top().placeholders;
  auto next = kept.begin();
  for (const Node input : original.top().placeholders) {
    if (next == kept.end() || next->name() != input.name()) {
      if (!input.is_state()) refuse_graph(fmt::format("the input {} is missing or has moved", input.name()));
      continue;
    }
    const bool is_same_tensor =
        next->value().dtype == input.value().dtype && next->value().shape == input.value().shape;
    if (next->state().name != input.state().name || (input.is_state() && !is_same_tensor))
      refuse_graph(fmt::format("{} stands for other state than it did", input.name()));
    ++next;
  }
  if (next != kept.end()) refuse_graph(fmt::format("the placeholder {} is new or has moved", next->name()));
}

void check_mutated_state(const Graph& original, const Graph& edited) {
  const auto& mutations = original.provenance().mutations;
  if (!mutations || mutations->empty()) return;
  std::unordered_map<std::string_view, Node> state;
  for (const Node input : original.top().placeholders) state.emplace(input.state().name, input);
  for (const Node input : edited.top().placeholders) state.erase(input.state().name);
  for (const DeclaredMutation& mutation : *mutations) {
    if (state.contains(mutation.target))
      refuse_graph(fmt::format("{} is missing, and the signature says that it is mutated", mutation.target));
  }
}

}  // namespace

Program Program::with_graph(Graph edited) const {
  check_placeholders(graph_, edited);
  check_mutated_state(graph_, edited);
  const std::size_t before = outputs_of(graph_.top()).size();
  if (const std::size_t after = outputs_of(edited.top()).size(); after != before)
    refuse_graph(fmt::format("the number of outputs is {}, not {}", after, before));
  Program result = *this;
  result.graph_ = std::move(edited);
  return result;
}

namespace detail {

Program ProgramAccess::load(const std::filesystem::path& file, const LoadOptions& options,
                            const Context& context) {
  Program program;
  program.stored_ = std::make_shared<const StoredProgram>(file, options.model, context);
  program.graph_ = program.stored_->graph;
  return program;
}

PieceFacts ProgramAccess::facts(const Program& program) {
  if (program.piece_) return *program.piece_;
  PieceFacts facts;
  for (const Node input : program.graph_.top().placeholders) {
    if (input.is_state()) continue;
    const std::string_view spec = program.stored_->document().body("").find(input.name())->spec;
    const RawJson kind = RawJson::cut(spec, 1);
    if (kind["token"]) facts.tokens.emplace_back(input.name());
    if (kind["custom_obj"]) facts.objects.emplace_back(input.name());
  }
  return facts;
}

CallingConvention ProgramAccess::calling_convention(const Program& program) {
  const RawJson& document = program.stored_->document().json();
  const std::vector<RawJson>& calls = document["graph_module"]["module_call_graph"].parts;
  if (program.piece_ || calls.empty()) return {};
  return {RawJson::cut(calls.front()["signature"].text, 1), document["guards_code"]};
}

Program ProgramAccess::make_piece(const Program& whole, Graph graph, PieceFacts facts) {
  Program piece = whole;
  piece.graph_ = std::move(graph);
  piece.piece_ = std::make_shared<const PieceFacts>(std::move(facts));
  return piece;
}

}  // namespace detail

Program load_program(const std::filesystem::path& file, const LoadOptions& options, const Context& context) {
  context.limits.check();
  try {
    return detail::ProgramAccess::load(file, options, context);
  } catch (const InputError& error) {
    throw error.in_file(file.string());
  }
}

std::vector<std::string> save(const Program& program, const std::filesystem::path& file,
                              const WriteOptions& options, const Context& context) {
  if (std::error_code ignored;
      std::filesystem::equivalent(detail::ProgramAccess::stored(program).file, file, ignored))
    throw QueryError(fmt::format("{} is the input; write to another file", file.string()));
  std::vector<std::string> notes;
  if (detail::ProgramAccess::piece(program) != nullptr) {
    const std::vector<RawJson>& guards =
        detail::ProgramAccess::stored(program).document().json()["guards_code"].parts;
    if (!guards.empty()) {
      notes.push_back(
          fmt::format("the program holds only for inputs that pass its guards, such as {}, and a piece does "
                      "not check those",
                      guards.front().string()));
    }
  }
  stream_file(file, [&](int descriptor) { write_program(descriptor, program, notes, context); }, options);
  return notes;
}

}  // namespace fxpart
