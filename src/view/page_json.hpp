#pragma once

// What the writers of the page's data share.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "fxpart/report.hpp"
#include "io/json_value.hpp"
#include "view/comparison.hpp"

namespace fxpart::view {

using Json = JsonValue;

/// Holds each distinct entry once. The layers of a model differ in little but their names.
class Table {
 public:
  std::size_t add(Json entry) {
    const auto [known, is_new] = indices_.try_emplace(entry.dump(), entries_.size());
    if (is_new) entries_.push_back(std::move(entry));
    return known->second;
  }

  Json take() { return std::move(entries_); }

 private:
  std::unordered_map<std::string, std::size_t> indices_;
  Json entries_ = Json::array();
};

inline void set_text(Json& object, const char* key, std::string_view text) {
  if (!text.empty()) object[key] = printable(text);
}

/// Numbers the page's nodes: the graph's own, and then the calls that an earlier export had.
class NodeIds {
 public:
  NodeIds(const Graph& graph, std::span<const RemovedCall> removed) : graph_(graph) {
    for (const RemovedCall& call : removed) removed_.emplace(call.node, graph.size() + removed_.size());
  }

  [[nodiscard]] std::size_t of(Node node) const {
    return graph_.contains(node) ? node.index() : removed_.at(node);
  }

  template <class Nodes>
  [[nodiscard]] Json list(const Nodes& nodes) const {
    Json ids = Json::array();
    for (const Node node : nodes) ids.push_back(of(node));
    return ids;
  }

 private:
  const Graph& graph_;
  std::unordered_map<Node, std::size_t> removed_;
};

}  // namespace fxpart::view
