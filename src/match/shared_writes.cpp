#include "match/shared_writes.hpp"

#include <algorithm>
#include <utility>

#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// Those of `writers` that come between a value of the storage and one of that value's readers. Both lists
/// are in graph order.
std::vector<Node> seen_writers(const std::vector<Node>& values, std::vector<Node> writers,
                               const Operators& operators) {
  if (!std::ranges::all_of(values, &Node::is_call)) return writers;
  auto value = values.begin();
  std::size_t last_read = 0;
  std::vector<Node> seen;
  for (const Node writer : writers) {
    for (; value != values.end() && *value < writer; ++value) {
      for (const Node user : value->users()) {
        if (!operators[user].is_assertion_or_size()) last_read = std::max(last_read, user.index());
      }
    }
    if (last_read > writer.index()) seen.push_back(writer);
  }
  return seen;
}

}  // namespace

SharedWrites::SharedWrites(const Effects& effects, const Operators& operators) {
  std::unordered_map<Node, std::vector<Node>> writers_of;
  for (const Effect& write : effects.writes()) writers_of[write.input].push_back(write.node);
  if (writers_of.empty()) return;
  const auto add_storage = [&](const std::vector<Node>& values) {
    std::vector<Node> writers;
    for (const Node value : values) {
      if (auto entry = writers_of.extract(value))
        writers.insert(writers.end(), entry.mapped().begin(), entry.mapped().end());
    }
    sort_unique(writers);
    writers = seen_writers(values, std::move(writers), operators);
    if (writers.empty()) return;
    for (const Node value : values) storage_of_.emplace(value, writers_.size());
    writers_.push_back(std::move(writers));
  };
  for (const std::vector<Node>& values : effects.storage_groups()) add_storage(values);
  while (!writers_of.empty()) add_storage({writers_of.begin()->first});
}

Node SharedWrites::hidden_by(const QuantEdge& edge) const {
  const auto storage = storage_of_.find(edge.tensor);
  if (storage == storage_of_.end()) return {};
  const std::vector<Node>& writers = writers_[storage->second];
  const auto writer = std::ranges::upper_bound(writers, edge.tensor);
  if (writer == writers.end()) return {};
  // A copy is harmless to a call that is done with it before the write, and hands on no view of it.
  const auto of_reader = storage_of_.find(edge.reader);
  const bool hands_on_view = of_reader != storage_of_.end() && of_reader->second == storage->second;
  return edge.reader && edge.reader < *writer && !hands_on_view ? Node() : *writer;
}

}  // namespace fxpart
