#pragma once

// A replacement may hold the same numbers under other strides, and a later `view` may then fail. A graph
// records strides at most for its example sizes, and a new call has none. So this works out from the
// operators which results are sure to be contiguous, and which strides matter.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "edit/callees.hpp"
#include "edit/replacement.hpp"
#include "edit/sharing.hpp"
#include "ops/operators.hpp"

namespace fxpart {

class Layouts {
 public:
  /// Borrows everything.
  Layouts(const Graph& graph, const Context& context, const Sharing& sharing, NewCallees& callees);

  /// Makes a result contiguous by one more call, if a reader needs that. Returns why the strides that a
  /// reader depends on cannot be kept, or nothing.
  std::string keep_strides(Replacement& replacement);

  /// How the strides of a call's result follow from those of its tensor arguments.
  enum class Flow : std::uint8_t {
    contiguous,   ///< They do not: it is always contiguous.
    elementwise,  ///< It is dense, with its axes in the order of its operands'.
    regroups,     ///< `reshape` and its like: contiguous if its argument is.
    views,        ///< `view`: the same, but it fails on some strides.
    rearranges,   ///< `permute`, `slice` and their like: not contiguous even if its argument is.
    inspects,     ///< `as_strided` and its like: its result depends on them.
    other,        ///< Unknown. It is taken to do nothing worse with contiguous arguments than with others.
  };

 private:
  enum class Need : std::uint8_t { none, contiguous_or_same, same };

  /// What the readers of a value need of its strides, and the node for whose sake.
  struct Demand {
    Need need = Need::none;
    Node reader{};
  };

  [[nodiscard]] Flow flow_of(Node call) const;
  void find_contiguous();
  void find_demands(const Subgraph& subgraph, Demand of_results);
  Demand demand_of_call(Node call);
  [[nodiscard]] bool has_same_operands(const Replacement& replacement, std::size_t output,
                                       const std::vector<Flow>& flows) const;

  const Graph& graph_;
  const Context& context_;
  const Sharing& sharing_;
  NewCallees& callees_;
  Operators operators_;
  NewIds ids_;
  /// By operator.
  std::vector<Flow> flows_;
  std::map<const NewCallee*, Flow> new_flows_;
  /// These two are by node.
  std::vector<bool> is_contiguous_;
  std::vector<Demand> demands_;
  /// By subgraph.
  std::vector<bool> has_demands_;
};

}  // namespace fxpart
