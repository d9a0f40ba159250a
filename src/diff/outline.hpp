#pragma once

// A graph reduced to what a diff compares: its function calls, free of names and numbers that vary between
// exports.

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "fxpart/graph.hpp"
#include "ops/operators.hpp"

namespace fxpart {

constexpr std::size_t no_unit = std::numeric_limits<std::size_t>::max();

/// The metadata that both graphs have.
struct Comparable {
  bool modules = true;
  bool functions = true;
};

Comparable metadata_of(const Graph& graph);

/// A result of a unit.
struct Port {
  std::size_t unit = no_unit;
  std::size_t result = 0;
  auto operator<=>(const Port&) const = default;
};

/// One function call, one input of the model, or the output of one graph.
struct Unit {
  /// Without getitem nodes, in graph order.
  std::vector<Node> nodes;
  /// Only units with equal keys can be the same call.
  std::size_t key = 0;
  /// The tensors that it reads from other units, once for each use.
  std::vector<Port> reads{};
};

/// Something about a unit that may differ, such as the value of one argument.
struct Fact {
  std::string subject;
  std::string value;
};

struct Facts {
  std::string operators;
  std::string module_class;
  std::string quantization;
  std::vector<Fact> arguments;
  std::vector<Fact> params;
  std::vector<Fact> dtypes;
  std::vector<Fact> shapes;

  /// Covers the operators and the arguments.
  [[nodiscard]] std::size_t hash() const;
};

/// Numbers keys alike in both graphs.
using KeyTable = std::unordered_map<std::string, std::size_t>;

class Outline {
 public:
  /// Borrows the context's schemas.
  Outline(const Graph& graph, Comparable comparable, KeyTable& keys, const Context& context);

  /// In the order in which they finish.
  [[nodiscard]] const std::vector<Unit>& units() const { return units_; }
  [[nodiscard]] Facts facts(std::size_t unit) const;
  [[nodiscard]] std::string source(std::size_t unit) const;

  [[nodiscard]] bool reads_state(std::string_view name) const { return read_state_.contains(name); }

 private:
  void mark_live(const Graph& graph);
  void trace(const Subgraph& subgraph);
  void group(const Graph& graph, const Context& context);
  void name_symbols(const Graph& graph);
  [[nodiscard]] std::string key_of(std::size_t unit) const;
  [[nodiscard]] bool is_compared(Node node) const;
  [[nodiscard]] Port port_of(Node node) const;
  [[nodiscard]] std::string shape_of(Node node) const;
  [[nodiscard]] std::string text_of(const Argument& argument, Node call) const;
  void add_argument(Node call, const std::string& name, const Argument& argument, Facts& facts) const;
  void add_arguments(Node call, const std::string& prefix, Facts& facts) const;
  void add_results(std::size_t unit, Facts& facts) const;

  Operators operators_;
  Comparable comparable_;
  std::vector<Unit> units_;
  /// Parallel to `units_`.
  std::vector<std::string> families_;
  /// By node. A getitem has none.
  std::vector<std::size_t> unit_of_;
  /// By node: where its value comes from, past quantize, dequantize and the placeholders of nested graphs.
  std::vector<Node> origin_;
  /// By node: whether it leads to an output or a write.
  std::vector<bool> is_live_;
  /// Each nested graph comes just before the first call that runs it.
  std::vector<Node> run_order_;
  std::unordered_set<std::string_view> read_state_;
  std::unordered_map<std::string_view, std::size_t> symbols_;
};

}  // namespace fxpart
