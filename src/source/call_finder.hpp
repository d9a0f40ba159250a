#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/source_partition.hpp"
#include "ops/operators.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {

/// What tells one call from another: the addresses of interned strings, a subgraph or a node.
using CallKey = std::array<const void*, 3>;

struct CallKeyHash {
  std::size_t operator()(const CallKey& key) const {
    std::size_t hash = 0;
    for (const void* part : key) hash = (hash * 1000003) ^ std::hash<const void*>()(part);
    return hash;
  }
};

/// The nodes of one call in one subgraph.
struct Call {
  CallKey key;
  std::string_view module_path;
  /// The class or callable, as the metadata spells it.
  std::string_view spelling;
  std::vector<Node> nodes;
};

/// Groups a graph's nodes into calls, by their metadata.
class CallFinder {
 public:
  /// The finder borrows all three.
  CallFinder(const Graph& graph, const Operators& operators, const Context& context)
      : graph_(graph), operators_(operators), context_(context) {}

  /// By first node, without the leftovers that are no calls.
  std::vector<Call> find(const Wanted& wanted);

  /// The answer of `get_source_partitions`, without its notes.
  SourcePartitions partitions(const std::vector<Source>& sources, const NodeFilter& filter);

  /// What the file lacks for these sources. Call it after looking for them.
  [[nodiscard]] std::vector<std::string> notes(const std::vector<Source>& sources) const;

  /// Each family of the graph, with its nodes in graph order.
  const std::map<std::string, std::vector<Node>, std::less<>>& families();

 private:
  std::vector<Call> find_class(const Wanted& wanted);
  std::vector<Call> find_family(const Wanted& wanted);
  std::vector<Call> find_foreign_function(const Wanted& wanted);
  std::vector<Call> find_operator(const Wanted& wanted);
  void drop_leftovers(std::vector<Call>& calls, const Wanted& wanted) const;
  [[nodiscard]] std::string family_of(Node node) const;
  [[nodiscard]] bool is_inside_builtin_layer(Node node) const;

  const Graph& graph_;
  const Operators& operators_;
  const Context& context_;
  std::optional<std::map<std::string, std::vector<Node>, std::less<>>> families_;
  /// Whether a class was grouped by keys that do not count calls.
  bool used_uncounted_keys_ = false;
};

}  // namespace fxpart
