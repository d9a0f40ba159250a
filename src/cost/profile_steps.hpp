#pragma once

// The operator events that one run of a graph gives, as an automaton: its calls in order, with nested graphs
// written out between forks and jumps.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cost/trace_operators.hpp"
#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace fxpart {

struct RunStep {
  enum class Kind : std::uint8_t {
    jump,       ///< Goes on at `next`, or at `other` if that is set.
    minor,      ///< A view, a cast, a check or the making of a mask. Eager code and exports differ in these.
    essential,  ///< Arithmetic on activations or parameters, which every run has.
    glue,       ///< Any number of further events of a call, such as a loop's tests of its condition.
  };
  /// A tensor argument with dimensions.
  struct Operand {
    std::span<const Dim> shape;
    /// Set for the first activation and for weights. Eager code may make a mask of other sizes, or none.
    bool must_fit = false;
  };
  /// How far a trace can tell the branch of a `cond` that holds the step from the others.
  enum class Branch : std::uint8_t { distinct, distinct_by_shapes, alike };

  Kind kind = Kind::jump;
  Node node{};
  std::uint32_t next = 0;
  std::optional<std::uint32_t> other{};
  /// The numbers of the families whose events it takes. A call has one.
  std::vector<std::uint32_t> families{};
  /// The number of its operator's own name, which tells `relu_` from `relu`.
  std::uint32_t spelling = 0;
  /// Set if the call has no schema, so that any operator under its name or marker is its own.
  bool is_opaque = false;
  /// For the glue of a higher-order call whose own operators are not known.
  bool takes_anything = false;
  /// Whether it applies a weight matrix, as a convolution does.
  bool is_layer = false;
  /// Unset if they are not all known.
  std::optional<std::vector<Operand>> operands{};
  /// The glue step of the higher-order call that runs it.
  std::optional<std::uint32_t> caller{};
  /// Of a `cond`'s glue step.
  Branch branches = Branch::distinct;
};

enum class ShapeFit : std::uint8_t {
  different,  ///< An operand that must fit has other sizes.
  possible,
  same,
};

/// A symbolic size fits any.
bool fits_operand(const RunStep::Operand& operand, std::span<const std::int64_t> sizes);
ShapeFit fit_shapes(const RunStep& step, const ArgumentShapes& shapes);

class RunSteps {
 public:
  /// A step that can take the next event, or the end, which is `size()`.
  struct Ahead {
    std::uint32_t step = 0;
    /// Whether an essential step lies before it. No way passes two.
    bool passes_essential = false;
  };

  /// Throws BudgetError if the nested graphs, written out, pass the limit on nodes.
  RunSteps(const Graph& graph, const Context& context);

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(steps_.size()); }
  const RunStep& operator[](std::uint32_t step) const { return steps_[step]; }
  /// The nearest first.
  std::span<const Ahead> ahead_of(std::uint32_t position);

  /// An event's name, in the numbers that the steps have.
  struct Name {
    std::uint32_t family = 0;
    std::uint32_t spelling = 0;
    /// False for a stretch that no graph runs, such as a backward node.
    bool is_operator = false;
  };
  Name name_of_event(std::string_view name, const SourceRules& rules);
  /// Whether some step that is a layer has that family.
  [[nodiscard]] bool is_layer_family(std::uint32_t family) const;
  [[nodiscard]] bool has_layers() const { return !layer_families_.empty(); }

 private:
  Numbering<std::string> families_;
  std::vector<RunStep> steps_;
  std::vector<std::uint32_t> layer_families_;
  std::vector<std::vector<Ahead>> ahead_;
};

}  // namespace fxpart
