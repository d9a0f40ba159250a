#include "fxpart/graph.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/module_stack.hpp"
#include "graph/storage.hpp"
#include "graph/text.hpp"

namespace fxpart {
namespace {

/// The nodes that `name` could mean. A node of the top graph hides its namesakes in nested ones.
std::vector<Node> lookup(const Graph& graph, const detail::GraphStorage& storage, std::string_view name) {
  std::vector<Node> found;
  for (std::size_t i = 0; i < storage.subgraphs.size(); ++i) {
    std::string_view plain = name;
    const bool exact = i == 0 || text::consume(plain, storage.subgraphs[i].path + ':');
    const auto* entry = storage.names[i].find(plain);
    if (entry == nullptr || entry->second == detail::never_added) continue;
    if (exact) return {graph[entry->second]};
    found.push_back(graph[entry->second]);
  }
  return found;
}

}  // namespace

std::string_view to_string(Op op) {
  constexpr std::array names{"placeholder", "get_attr",    "call_function",
                             "call_method", "call_module", "output"};
  return names.at(static_cast<std::size_t>(op));
}

std::string Node::qualified_name() const {
  return subgraph().path.empty() ? std::string(name()) : fmt::format("{}:{}", subgraph().path, name());
}

std::string_view Node::module_path() const {
  const std::span<const ModuleFrame> stack = enclosing_modules(*this);
  if (!stack.empty()) return stack.back().path;
  return op() == Op::call_module ? target() : std::string_view();
}

Graph::Graph() : Graph(detail::assemble({}, {})) {}

Graph::Graph(std::shared_ptr<const detail::GraphStorage> storage)
    : storage_(std::move(storage)),
      nodes_(storage_->records.data(), std::span(storage_->ids).first(storage_->records.size())) {}

Node Graph::find(std::string_view name) const {
  const std::vector<Node> found = lookup(*this, *storage_, name);
  return found.size() == 1 ? found.front() : Node();
}

Node Graph::at(std::string_view name) const {
  const std::vector<Node> found = lookup(*this, *storage_, name);
  if (found.size() == 1) return found.front();
  std::vector<std::string> names;
  if (found.empty()) {
    for (const Node node : nodes()) names.push_back(node.qualified_name());
    throw QueryError(fmt::format("no node is named '{}'{}", name, text::did_you_mean(name, names)));
  }
  names.reserve(found.size());
  for (const Node node : found) names.push_back(node.qualified_name());
  throw QueryError(fmt::format("several graphs have a node '{}'; say {}", name, fmt::join(names, " or ")));
}

std::span<const Subgraph> Graph::subgraphs() const { return storage_->subgraphs; }
std::span<const std::string_view> Graph::targets() const { return storage_->targets; }
const Provenance& Graph::provenance() const { return storage_->provenance; }

}  // namespace fxpart
