#include "io/stored_document.hpp"

#include <fmt/format.h>

#include <vector>

#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart::exported {
namespace {

/// The document, its `graph_module`, its `graph`, and a list or table of that.
constexpr int levels_to_calls = 4;

[[noreturn]] void refuse_layout(const Subgraph& subgraph, std::string_view what) {
  throw InputError(InputError::Kind::invalid, subgraph.path.empty() ? "" : "graph " + subgraph.path,
                   fmt::format("{}, so it cannot be written as a program", what));
}

}  // namespace

const StoredNode* StoredBody::find(std::string_view name) const {
  const auto found = nodes.find(name);
  return found != nodes.end() ? &found->second : nullptr;
}

StoredDocument::StoredDocument(const PaddedText& text, const Graph& graph)
    : stores_call_names_(!graph.provenance().predates(2, 12).value_or(true)) {
  no_body_.json = &trees_.emplace_back(RawJson::cut(text.view(), levels_to_calls))["graph_module"]["graph"];
  index(graph.top(), *no_body_.json);
  index_signature(graph.top());
}

void StoredDocument::index(const Subgraph& subgraph, const RawJson& graph) {
  StoredBody& body = bodies_[subgraph.path];
  body.json = &graph;
  body.nodes.reserve(subgraph.nodes.size());
  const std::vector<RawJson>& inputs = graph["inputs"].parts;
  const std::vector<RawJson>& calls = graph["nodes"].parts;
  auto next_input = inputs.begin();
  auto next_call = calls.begin();
  for (const Node node : subgraph.nodes) {
    StoredNode& stored = body.nodes[node.name()] = {.node = node};
    if (node.op() == Op::placeholder && next_input != inputs.end()) stored.entry = (next_input++)->text;
    if (!node.is_call() || is_stored_as_result(node)) continue;
    // The reader sorts calls that precede their inputs, and an entry would then go to the wrong node.
    if (next_call == calls.end() || next_call->text.find(text::last_part(node.target())) == text::npos ||
        next_call->text.find(text::qualifier(node.target())) == text::npos)
      refuse_layout(subgraph, "its calls are not listed as PyTorch lists them");
    stored.entry = (next_call++)->text;
    index_nested(node, stored.entry);
  }
  if (next_call != calls.end()) refuse_layout(subgraph, "its calls are not listed as PyTorch lists them");

  for (const RawJson& table : graph.parts) {
    if (!table.key.ends_with("_values")) continue;
    for (const RawJson& value : table.parts) {
      const auto found = body.nodes.find(value.key);
      if (found == body.nodes.end()) continue;
      StoredNode& stored = found->second;
      stored.table = table.key;
      stored.value = value.text;
      index_expressions(stored);
    }
  }
}

void StoredDocument::index_expressions(const StoredNode& stored) {
  const Value& described = stored.node.value();
  if (!described.expression.empty()) {
    numbers_.try_emplace(described.expression, &stored);
    expressions_.try_emplace(described.expression, &stored, 0);
  }
  if (!described.shape) return;
  std::size_t axis = 0;
  for (const Dim& dim : *described.shape) {
    if (!dim.expression.empty()) expressions_.try_emplace(dim.expression, &stored, axis);
    ++axis;
  }
}

void StoredDocument::index_nested(Node call, std::string_view entry) {
  for (const Node input : call.inputs()) {
    const Subgraph* nested = input.nested();
    if (nested == nullptr || bodies_.contains(nested->path)) continue;
    // The call, its inputs, one of them, its argument, and that argument's `as_graph`.
    constexpr int levels_to_graph = 5;
    const RawJson stored = RawJson::cut(entry, levels_to_graph);
    for (const RawJson& stored_input : stored["inputs"].parts) {
      const RawJson& argument = stored_input["arg"]["as_graph"];
      if (argument["name"].string() == nested->name && !bodies_.contains(nested->path))
        index(*nested, trees_.emplace_back(RawJson::cut(argument["graph"].text, 2)));
    }
  }
}

void StoredDocument::index_signature(const Subgraph& top) {
  const std::vector<RawJson>& specs = signature()["input_specs"].parts;
  if (specs.size() != top.placeholders.size() ||
      signature()["output_specs"].parts.size() != (*no_body_.json)["outputs"].parts.size())
    refuse_layout(top, "its signature does not list the graph's inputs and outputs");
  for (std::size_t position = 0; position < specs.size(); ++position) {
    const Node placeholder = top.placeholders[position];
    StoredNode& stored = bodies_.at("").nodes.at(placeholder.name());
    stored.spec = specs[position].text;
    if (placeholder.is_state()) state_.emplace(placeholder.state().name, &stored);
  }
}

const StoredBody& StoredDocument::body(const std::string& path) const {
  const auto found = bodies_.find(path);
  return found != bodies_.end() ? found->second : no_body_;
}

const StoredNode* StoredDocument::state(std::string_view name) const {
  const auto found = state_.find(name);
  return found != state_.end() ? found->second : nullptr;
}

const StoredNode* StoredDocument::number_like(const Value& value) const {
  const auto found = numbers_.find(value.expression);
  return found != numbers_.end() && found->second->node.value().kind == value.kind ? found->second : nullptr;
}

std::string StoredDocument::spelling(std::string_view expression) const {
  const auto found = expressions_.find(expression);
  if (found == expressions_.end()) return "";
  const auto [stored, axis] = found->second;
  const RawJson value = RawJson::cut(stored->value, 4);
  const std::vector<RawJson>& sizes = value["sizes"].parts;
  return (axis < sizes.size() ? sizes[axis] : value)["as_expr"]["expr_str"].string();
}

}  // namespace fxpart::exported
