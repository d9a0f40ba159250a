#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/operator_info.hpp"
#include "ops/renamer.hpp"
#include "ops/wrappers.hpp"
#include "support/once.hpp"
#include "support/prefix_index.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {

/// As `Schema::argument`, but a default points into `schema`.
const Argument* find_argument(const Schema& schema, Node call, std::size_t position);

/// Whether the first two arguments of a family's operators may change places.
bool is_commutative_family(std::string_view family);

/// What is known of one target, after renaming.
struct Operator {
  /// The target after renaming.
  std::string name;
  /// `aten.add` for `aten.add.Tensor`.
  std::string packet;
  /// `add_` for `aten.add_.Tensor`.
  std::string base;
  std::string family;
  Role role = Role::compute;
  bool is_commutative = false;
  /// Null for a Python callable, which has no schema.
  const Schemas* schemas = nullptr;
  /// `auto_functionalized`, `auto_functionalized_v2` or `with_effects`, if that is how the operator is
  /// called. Its wrapped calls and its direct calls have an Operator each. A wrapped call's role is
  /// `compute`.
  std::shared_ptr<const Operator> wrapper;
  Node first_wrapped_call;

  /// What is worked out on first use, by any thread.
  struct Memo {
    Once<std::optional<Schema>> schema;
    std::mutex arguments_mutex;
    std::unordered_map<Node, WrappedArguments> arguments;
  };
  std::shared_ptr<Memo> memo = std::make_shared<Memo>();

  /// Null if there is none. It is parsed on first use, since most questions need few.
  [[nodiscard]] const Schema* schema() const;

  [[nodiscard]] bool is_qdq() const { return role >= Role::quantize; }
  [[nodiscard]] bool is_assertion_or_size() const { return role == Role::assertion || role == Role::size; }
  [[nodiscard]] bool is_view_or_cast() const { return role == Role::view || role == Role::cast; }
  /// Whether its result is its first argument in another form: rearranged, cast, quantized or dequantized.
  [[nodiscard]] bool only_changes_form() const {
    return is_view_or_cast() || role == Role::quantize || role == Role::dequantize;
  }
  /// Whether a bare name is its family, or a qualified one names it. A wrapper's name counts too.
  [[nodiscard]] bool answers_to(std::string_view wanted) const;
  /// What `call` passes for a parameter, or its default. Null if there is no such parameter.
  [[nodiscard]] const Argument* argument(Node call, std::size_t position) const;
  [[nodiscard]] const Argument* argument(Node call, std::string_view parameter) const;
  /// For a call that has a wrapper. They are unpacked on first use.
  [[nodiscard]] const WrappedArguments& wrapped_arguments(Node call) const;
};

/// The values under each name for which `is_operator(name, wanted)` holds, ascending.
template <class Value>
std::vector<Value> find_operator_name(const PrefixIndex<Value>& index, std::string_view wanted) {
  constexpr std::string_view default_overload = ".default";
  std::vector<Value> found = index.under(wanted);
  if (!wanted.ends_with(default_overload)) return found;
  wanted.remove_suffix(default_overload.size());
  for (const Value& value : index.at(wanted)) found.push_back(value);
  sort_unique(found);
  return found;
}

/// Whether a wrapped call counts as a call of the operator inside, or of the wrapper as the graph has it.
enum class Wrappers : std::uint8_t { look_inside, keep };

/// Each of a graph's targets, looked up once.
struct OperatorTable {
  struct Lookup {
    PrefixIndex<std::size_t> by_name;
    PrefixIndex<std::size_t> by_family;
    PrefixIndex<std::size_t> by_namespace;
  };

  Renamer renamer;
  std::vector<Operator> all{};
  /// Used only where a target may read differently from node to node: under renaming rules, for `call_module`
  /// and for wrappers.
  std::vector<std::uint32_t> index_by_node{};
  std::unique_ptr<Once<Lookup>> lookup = std::make_unique<Once<Lookup>>();
};

/// A handle on the table that all questions about a graph and context share, so it is cheap to make. A node
/// that is no call has an Operator with an empty name. Any number of threads may use it.
class Operators {
 public:
  /// Borrows the graph.
  Operators(const Graph& graph, const Context& context, Wrappers wrappers = Wrappers::look_inside);

  [[nodiscard]] std::size_t index(Node node) const {
    return table_->index_by_node.empty() ? node.target_index() : table_->index_by_node[node.index()];
  }
  const Operator& operator[](Node node) const { return table_->all[index(node)]; }
  /// The operator that takes the node's own arguments: the wrapper, for a wrapped call.
  [[nodiscard]] const Operator& outer(Node node) const {
    const Operator& op = (*this)[node];
    return op.wrapper ? *op.wrapper : op;
  }
  [[nodiscard]] std::span<const Operator> all() const { return table_->all; }
  [[nodiscard]] const Renamer& renamer() const { return table_->renamer; }

  /// The indices, ascending, of the operators that `wanted` names in any overload. A wrapper's name counts
  /// too.
  [[nodiscard]] std::vector<std::size_t> named(std::string_view wanted) const;
  /// The indices, ascending, of the operators of a family. A wrapper's family counts too.
  [[nodiscard]] std::vector<std::size_t> in_family(std::string_view family) const;
  /// The indices, ascending, of the operators for which `answers_to(wanted)` holds.
  [[nodiscard]] std::vector<std::size_t> answering_to(std::string_view wanted) const;
  /// Whether some operator's name starts with `space` and a dot.
  [[nodiscard]] bool has_namespace(std::string_view space) const;

 private:
  /// Built on first use.
  [[nodiscard]] const OperatorTable::Lookup& lookup() const;

  std::shared_ptr<const OperatorTable> table_;
};

}  // namespace fxpart
