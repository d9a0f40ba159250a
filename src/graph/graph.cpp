#include "fxpart/graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <mutex>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/module_stack.hpp"
#include "graph/storage.hpp"
#include "support/digraph.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The nodes that `name` could mean. A node of the top graph hides its namesakes in nested ones.
std::vector<Node> lookup(const detail::GraphStorage& storage, std::string_view name) {
  std::vector<Node> found;
  for (std::size_t i = 0; i < storage.subgraphs.size(); ++i) {
    std::string_view plain = name;
    const bool exact = i == 0 || text::consume(plain, storage.subgraphs[i].path + ':');
    const Node node = storage.find(i, plain);
    if (!node) continue;
    if (exact) return {node};
    found.push_back(node);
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

Graph Node::graph() const { return Graph(record_->graph->shared_from_this()); }

Metadata detail::copy_metadata(const MetadataView& meta) {
  return {.source_fn_stack = {meta.source_fn_stack.begin(), meta.source_fn_stack.end()},
          .torch_fn = meta.torch_fn,
          .nn_module_stack = {meta.nn_module_stack.begin(), meta.nn_module_stack.end()},
          .stack_trace = meta.stack_trace,
          .custom = meta.custom};
}

NodeSpec detail::spec_of(Node node) {
  const auto strides = node.strides();
  return {.name = node.name(),
          .op = node.op(),
          .target = node.target(),
          .args = node.args(),
          .kwargs = node.kwargs(),
          .arg_names = {node.arg_names().begin(), node.arg_names().end()},
          .value = node.value(),
          .state = node.state(),
          .meta = copy_metadata(node.meta_view()),
          .storage = node.storage(),
          .strides = strides ? std::optional(std::vector(strides->begin(), strides->end())) : std::nullopt};
}

const Metadata& Node::meta() const {
  const std::scoped_lock lock(record_->graph->copies_mutex_);
  auto& copies = record_->graph->metadata_;
  if (const auto known = copies.find(id()); known != copies.end()) return known->second;
  return copies.emplace(id(), detail::copy_metadata(meta_view())).first->second;
}

const NodeSpec& Node::spec() const {
  const std::scoped_lock lock(record_->graph->copies_mutex_);
  auto& copies = record_->graph->specs_;
  if (const auto known = copies.find(id()); known != copies.end()) return known->second;
  return copies.emplace(id(), detail::spec_of(*this)).first->second;
}

Node detail::GraphStorage::find(std::size_t subgraph, std::string_view name) const {
  const std::optional<std::uint32_t> number = names[subgraph].find(name, nodes->name_of());
  if (!number || id_by_number[*number] == no_vertex) return {};
  return Node(&records[id_by_number[*number]]);
}

const Argument& detail::GraphStorage::keep(const Argument& constant) const {
  const std::scoped_lock lock(copies_mutex_);
  return constants_.try_emplace(to_string(constant), constant).first->second;
}

Graph::Graph() : Graph(detail::assemble({}, {})) {}

Graph::Graph(std::shared_ptr<const detail::GraphStorage> storage)
    : storage_(std::move(storage)),
      nodes_(storage_->records.data(), std::span(storage_->ids).first(storage_->records.size())) {}

Owning<std::vector<Node>> Graph::user_inputs() const {
  std::vector<Node> inputs;
  std::ranges::copy_if(top().placeholders, std::back_inserter(inputs),
                       [](Node node) { return !node.is_state(); });
  return {std::move(inputs), keep_alive()};
}

void Graph::check_contains(std::span<const Node> nodes) const {
  for (const Node node : nodes) check_contains(node);
}

void Graph::refuse(Node node) {
  if (!node) throw QueryError("the node is null");
  throw QueryError(fmt::format("node '{}' belongs to another graph", node.qualified_name()));
}

Node Graph::find(std::string_view name) const {
  const std::vector<Node> found = lookup(*storage_, name);
  return found.size() == 1 ? found.front() : Node();
}

Node Graph::at(std::string_view name) const {
  const std::vector<Node> found = lookup(*storage_, name);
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

std::span<const Subgraph> Graph::subgraphs() const& { return storage_->subgraphs; }
std::span<const std::string_view> Graph::targets() const& { return storage_->targets; }
const Provenance& Graph::provenance() const { return storage_->provenance; }

}  // namespace fxpart
