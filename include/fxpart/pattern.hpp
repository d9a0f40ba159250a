#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/argument.hpp"
#include "fxpart/node_filter.hpp"

namespace FXPART_EXPORT fxpart {

namespace detail {
struct PatternNode;
}

enum class Comparison : std::uint8_t { equal, not_equal, less, less_equal, greater, greater_equal };

/// A test on whatever a pattern matched. In text it stands in braces: `x{dtype=float32, rank>=2, !state}`.
struct Condition {
  enum class Subject : std::uint8_t {
    dtype,         ///< Against names such as "float32".
    module,        ///< Against module globs.
    sole_user,     ///< The node's one user, against operators.
    rank,          ///< Against numbers.
    users,         ///< How many nodes read it.
    value,         ///< A constant argument, against constants.
    state,         ///< It is a parameter, buffer or constant tensor.
    from_state,    ///< It is state, perhaps quantized, dequantized, cast or rearranged.
    literal,       ///< It is a constant argument, not a node.
    shared,        ///< No test: it lets nodes outside the match read this one.
    size,          ///< The size along `axis`, or else along every axis, against integers.
    numel,         ///< The number of elements, against integers.
    static_shape,  ///< No size is symbolic.
    user,          ///< Any of the node's users, against operators.
    broadcasts,    ///< One of the call's tensor inputs has another shape than its result.
    earliest,      ///< No other input of the call that reads it comes before it in the graph.
  };

  /// From what stands between the braces. Throws PatternError.
  static std::vector<Condition> parse(std::string_view text);

  Subject subject = Subject::state;
  /// `not_equal` negates the subjects that take no values.
  Comparison comparison = Comparison::equal;
  /// `equal` holds if it holds for one of these, and `not_equal` if it holds for all.
  Argument::List values{};
  /// For `size`. A negative one counts from the end.
  std::optional<std::int64_t> axis{};
  /// Unless it is 0, `size` and `numel` compare their remainder.
  std::int64_t modulus = 0;
};

/// A read-only tree that describes a piece of a graph, from its outputs back to its inputs. These are equal:
///
///     Pattern::parse("relu(conv: conv2d(x, weight, bias?))")
///     Pattern::call({"relu"}, {Pattern::call({"conv2d"}, {x, weight, bias.or_none()}).named("conv")})
///
/// A function that cannot make sense of its arguments throws QueryError.
class Pattern {
 public:
  using Keywords = std::vector<std::pair<std::string, Pattern>>;

  /// `definitions` are written `name(a, b) = body`, and each may use those before it. Throws PatternError.
  static Pattern parse(std::string_view text, const std::vector<std::string>& definitions = {});

  /// `_`: any argument at all.
  static Pattern any();
  /// `x`: any node. Every use of one name is the same node.
  static Pattern capture(std::string name);
  /// `6`, `"tanh"`, `None`. A number also matches a list that holds nothing else.
  static Pattern literal(Argument value);
  /// `conv1d|conv2d(x, groups=1)`: a call of one of the sources. Arguments left out are free.
  static Pattern call(std::vector<std::string> sources, std::vector<Pattern> args = {},
                      Keywords keywords = {});
  /// `[a, b]`.
  static Pattern list(std::vector<Pattern> items);
  /// `[a, b, rest...]`: any further items, each of which matches `rest`.
  static Pattern list(std::vector<Pattern> items, Pattern rest);
  /// `a | b`: the first that leads to a match.
  static Pattern either(std::vector<Pattern> alternatives);
  /// `a; b`: a match with several outputs. It cannot be part of a larger pattern.
  static Pattern outputs(std::vector<Pattern> roots);

  /// `name: pattern`. On `_` or a list it captures any argument, and otherwise a node.
  [[nodiscard]] Pattern named(std::string name) const;
  /// `bias?`: an argument that may also be None or left out.
  [[nodiscard]] Pattern or_none() const;
  /// `f?(x)`: the call, or else its first argument alone.
  [[nodiscard]] Pattern optional() const;
  /// `f*(x)`: any number of such calls, each the first argument of the next.
  [[nodiscard]] Pattern repeated() const;
  [[nodiscard]] Pattern where(Condition condition) const;
  /// `description` completes "the node is not ..." in explanations.
  [[nodiscard]] Pattern where(NodeFilter test, std::string description) const;

  /// For the library itself, like everything in `detail`.
  [[nodiscard]] const detail::PatternNode& node() const { return *node_; }

 private:
  explicit Pattern(detail::PatternNode node);

  std::shared_ptr<const detail::PatternNode> node_;
};

}  // namespace FXPART_EXPORT fxpart
