#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/source_partition.hpp"
#include "ops/operators.hpp"
#include "source/call_key.hpp"
#include "source/source_index.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {

/// The nodes of one call in one subgraph.
struct FoundCall {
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
      : graph_(graph), operators_(operators), context_(context), index_(graph, operators) {}

  SourceIndex& index() { return index_; }

  /// By first node, without the leftovers that are no calls.
  std::vector<FoundCall> find(const Wanted& wanted);

  /// The calls of a family that do not end in an operator of that family. The answer is remembered.
  std::vector<FoundCall> find_decomposed(const Wanted& wanted);

  /// The answer of `get_source_partitions`, without its notes.
  SourcePartitions partitions(const std::vector<Source>& sources, const NodeFilter& filter);

  /// What the file lacks for these sources. Call it after looking for them.
  [[nodiscard]] std::vector<std::string> notes(const std::vector<Source>& sources) const;

  /// Each family of the graph, with its nodes in graph order.
  const std::map<std::string, std::vector<Node>, std::less<>>& families();

 private:
  std::vector<FoundCall> find_class(const Wanted& wanted);
  std::vector<FoundCall> find_family(const Wanted& wanted);
  std::vector<FoundCall> find_foreign_function(const Wanted& wanted);
  std::vector<FoundCall> find_operator(const Wanted& wanted);
  void drop_leftovers(std::vector<FoundCall>& calls, const Wanted& wanted) const;
  [[nodiscard]] std::string family_of(Node node) const;
  [[nodiscard]] bool is_inside_builtin_layer(Node node) const;

  const Graph& graph_;
  const Operators& operators_;
  const Context& context_;
  SourceIndex index_;
  /// The `model_clock`, once a file whose keys do not count calls has needed it.
  std::vector<std::size_t> clock_;
  std::optional<std::map<std::string, std::vector<Node>, std::less<>>> families_;
  std::map<std::string, std::vector<FoundCall>> decomposed_by_family_;
  /// Whether a class was grouped by keys that do not count calls.
  bool used_uncounted_keys_ = false;
};

}  // namespace fxpart
