#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "fxpart/cancellation.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/limits.hpp"

namespace FXPART_EXPORT fxpart {

namespace detail {
struct Draft;
}

/// Makes a Graph, and is the one place that checks its invariants. Each function that adds a node returns
/// an Argument that names it. A broken invariant throws InputError.
///
///     GraphBuilder builder;
///     auto x = builder.placeholder("x");
///     auto w = builder.parameter("w", "fc.weight");
///     auto y = builder.call("y", "aten.linear.default", {x, w});
///     builder.output({y});
///     Graph graph = builder.build();
class GraphBuilder {
 public:
  GraphBuilder();
  explicit GraphBuilder(const Limits& limits, Cancellation cancellation = {});

  /// Gives what a copy reads in place of one input of the original.
  using InputMap = std::function<Argument(Node)>;

  /// Refuses an argument from another graph or builder whose id means a node of another name here, as those
  /// of `node.spec()` usually do. A bare NodeId is taken to be this builder's.
  Argument add(NodeSpec node);
  /// Adds a copy of another graph's node. It reads this graph's nodes of the same names, or else what
  /// `inputs` gives. A `get_attr` brings its nested graph along, unless one of that name has been begun.
  Argument copy(Node node, const InputMap& inputs = {});
  /// The spec that `copy` would add, for a caller who changes it first. Its text points into `node`'s graph.
  NodeSpec spec_for(Node node, const InputMap& inputs = {});
  Argument placeholder(std::string_view name, Value value = {});
  Argument parameter(std::string_view name, std::string_view name_in_model, Value value = {});
  Argument call(std::string_view name, std::string_view target, Argument::List args, Metadata meta = {});
  /// Adds the output node, which returns the tuple of `values`.
  void output(Argument::List values);

  /// Names a node of this graph, which may be added later.
  Argument reference(std::string_view name);
  /// Whether this graph has a node of that name.
  [[nodiscard]] bool contains(std::string_view name) const;

  /// A builder for the nested graph that a `get_attr` with the target `name` stands for.
  GraphBuilder nested(std::string_view name);

  /// Finishes the whole graph, and leaves the builder empty. Nodes keep the order in which they were
  /// added, except that none precedes its inputs and the output comes last.
  Graph build(Provenance provenance = {});

 private:
  GraphBuilder(std::shared_ptr<detail::Draft> draft, std::size_t scope);

  std::shared_ptr<detail::Draft> draft_;
  std::size_t scope_ = 0;
};

}  // namespace FXPART_EXPORT fxpart
