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

constexpr std::size_t no_element = std::numeric_limits<std::size_t>::max();

/// The metadata that both graphs have.
struct Comparable {
  bool modules = true;
  bool functions = true;
  /// Before 2.4 a file gives every dynamic size a least value of 2 or more, whatever the user allowed.
  bool small_sizes = true;

  /// What both have.
  [[nodiscard]] Comparable shared_with(const Comparable& other) const {
    return {modules && other.modules, functions && other.functions, small_sizes && other.small_sizes};
  }
};

Comparable metadata_of(const Graph& graph);

/// A result of an element.
struct Port {
  std::size_t element = no_element;
  std::size_t result = 0;
  auto operator<=>(const Port&) const = default;
};

/// One function call, one input of the model, or the output of one graph.
struct Element {
  /// Without getitem nodes, in graph order.
  std::vector<Node> nodes;
  /// Only elements with equal keys can be the same call.
  std::size_t key = 0;
  /// The tensors that it reads from other elements, once for each use.
  std::vector<Port> reads{};
};

/// Something about an element that may differ, such as the value of one argument.
struct Fact {
  std::string subject;
  std::string value;
};

struct Facts {
  std::string operators;
  std::string module_class;
  std::string quantization;
  std::vector<Fact> arguments;
  /// The expressions of the arguments that are symbolic sizes.
  std::vector<Fact> sizes;
  /// The arguments that are state, with its name unless PyTorch made that up.
  std::vector<Fact> params;
  std::vector<Fact> dtypes;
  std::vector<Fact> shapes;
  /// Of the symbolic sizes in its results, by expression.
  std::vector<Fact> ranges;

  /// Covers the operators and the arguments.
  [[nodiscard]] std::size_t hash() const;
};

/// Numbers keys alike in both graphs.
using KeyTable = std::unordered_map<std::string, std::size_t>;

class Digest {
 public:
  /// Borrows the context's schemas.
  Digest(const Graph& graph, Comparable comparable, KeyTable& keys, const Context& context);

  /// In the order in which they finish.
  [[nodiscard]] const std::vector<Element>& elements() const { return elements_; }
  [[nodiscard]] Facts facts(std::size_t element) const;
  [[nodiscard]] std::string source(std::size_t element) const;

  [[nodiscard]] bool reads_state(std::string_view name) const { return read_state_.contains(name); }

 private:
  void mark_live(const Graph& graph);
  void trace(const Subgraph& subgraph);
  void group(const Graph& graph, const Context& context);
  void name_symbols(const Graph& graph);
  [[nodiscard]] std::string key_of(std::size_t element) const;
  [[nodiscard]] bool is_compared(Node node) const;
  [[nodiscard]] Port port_of(Node node) const;
  [[nodiscard]] const std::string& renamed(std::string_view expression) const;
  [[nodiscard]] std::string shape_of(Node node) const;
  [[nodiscard]] std::string text_of(const Argument& argument, Node call) const;
  void add_argument(Node call, const std::string& name, const Argument& argument, Facts& facts) const;
  void add_arguments(Node call, const std::string& prefix, Facts& facts) const;
  void add_ranges(const Value& value, Facts& facts) const;
  void add_results(std::size_t element, Facts& facts) const;

  Cancellation cancellation_;
  Operators operators_;
  Comparable comparable_;
  std::vector<Element> elements_;
  /// Parallel to `elements_`.
  std::vector<std::string> families_;
  /// By node. A getitem has none.
  std::vector<std::size_t> element_of_;
  /// By node: where its value comes from, past quantize, dequantize and the placeholders of nested graphs.
  std::vector<Node> origin_;
  /// By node: whether it leads to an output or a write.
  std::vector<bool> is_live_;
  /// Each nested graph comes just before the first call that runs it.
  std::vector<Node> run_order_;
  std::unordered_set<std::string_view> read_state_;
  /// Each expression of the graph, with its symbols numbered by first appearance.
  std::unordered_map<std::string_view, std::string> renamed_;
  /// By renamed expression.
  std::unordered_map<std::string, std::string> ranges_;
};

}  // namespace fxpart
