#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// How to count the calls of one operator. Both counts are arithmetic over its parameters and its result,
/// such as `2 * numel(out) * size(weight, -1)`; docs/costs.md has the functions.
struct Formula {
  /// `mylib.fused_mlp` in any overload, or one overload. It takes the place of a built-in formula.
  std::string op;
  std::string flops = "0";
  std::string other = "0";
};

struct CostOptions {
  /// By the name of an input, the sizes at which to count a dynamic export. A size that this leaves open
  /// keeps its example value. A symbol, such as `u0` for a size that depends on data, may be given one number
  /// too.
  std::map<std::string, std::vector<std::int64_t>, std::less<>> shapes{};
  std::vector<Formula> formulas{};
};

/// Which figures leave out something that is unknown.
struct Unknowns {
  bool arithmetic = false;
  bool weights = false;
  bool activations = false;

  [[nodiscard]] bool any() const { return arithmetic || weights || activations; }
};

/// What one call, with its getitem nodes, adds to a run of the whole graph. A call in a loop's body counts
/// once for each turn, and one in the cheaper branch of a `cond` not at all.
struct CallCost {
  Node node;
  /// These three leave out the graphs that the call runs, so they sum to the totals.
  std::int64_t flops = 0;
  std::int64_t other_ops = 0;
  std::int64_t activation_bytes = 0;
  /// Those of the graphs that it runs.
  std::int64_t nested_flops = 0;
  /// The state that it reads, also through views, casts and quantization.
  std::int64_t weight_bytes = 0;
  /// The most that the results of its own graph's calls hold while it runs, its nested graphs included.
  std::int64_t live_bytes = 0;
  /// A CostGap gives the reason.
  Unknowns unknown{};
};

/// Calls of which some cost is unknown, and is missing from the totals.
struct CostGap {
  enum class Kind : std::uint8_t {
    no_formula,      ///< `subject` is an operator that has none, or whose formula does not fit these calls.
    data_dependent,  ///< `subject` is a size that depends on data.
    unknown_shape,   ///< The graph does not record a shape or a dtype.
    unknown_turns,   ///< `subject` runs a graph an unknown number of times, which counts as once.
    hidden_weights,  ///< A `call_module` holds its weights outside the graph.
  };

  Kind kind = Kind::no_formula;
  std::string subject{};
  /// In graph order.
  std::vector<Node> nodes{};
};

std::string_view to_string(CostGap::Kind kind);

/// The storage that a call made.
struct LiveTensor {
  Node node;
  std::int64_t bytes = 0;
  /// The last node that reads it or a view of it.
  Node last_reader;
  /// Those of `node`, as numbers. Empty if they are unknown.
  std::vector<std::int64_t> sizes{};
};

/// One run of a graph. It keeps the graph alive. A count that would overflow stops at the largest value.
struct Cost {
  Graph graph;
  /// Two for each multiply-add of matrix products, convolutions and attention, in full and without biases.
  std::int64_t flops = 0;
  /// All other arithmetic, roughly: one for each element that a call computes or reduces.
  std::int64_t other_ops = 0;
  /// The state that calls read. Tied names count once.
  std::int64_t weight_bytes = 0;
  /// All storage that calls make.
  std::int64_t activation_bytes = 0;
  /// The most of it that lives at once in graph order. A storage lives from the call that makes it to its
  /// last reader, both included. Inputs and state do not count, and only what certainly is a view counts as
  /// one.
  std::int64_t peak_bytes = 0;
  /// The first call at which it is reached, which may lie in a nested graph. Null if no call makes a tensor.
  Node peak_node{};
  /// What lives then, the largest first.
  std::vector<LiveTensor> peak_tensors{};
  /// Every call other than getitem, in graph order.
  std::vector<CallCost> calls{};
  /// By kind, then by subject.
  std::vector<CostGap> gaps{};
  /// The value that each symbolic size was given.
  std::map<std::string, std::int64_t, std::less<>> sizes{};
  std::vector<std::string> notes{};

  [[nodiscard]] bool is_lower_bound() const { return !gaps.empty(); }
  /// That of a call, or of a getitem's producer. Throws QueryError for any other node.
  [[nodiscard]] const CallCost& operator[](Node call) const;
};

/// Counts from the recorded shapes, in linear time. Throws QueryError for a formula that breaks the syntax,
/// and for a shape that the program would refuse.
Cost cost(const Graph& graph, const CostOptions& options = {}, const Context& context = {});

/// The share of a run's flops that some calls make.
struct FlopShare {
  std::int64_t flops = 0;
  std::int64_t total_flops = 0;
  /// Either may be more, so the share is uncertain.
  bool is_lower_bound = false;
};

/// A call counts once, however often it is listed, and with the graphs that it runs.
FlopShare flop_share(const Cost& cost, std::span<const Node> nodes);

}  // namespace FXPART_EXPORT fxpart
