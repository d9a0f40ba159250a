#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace fxpart {

/// The kinds of operator that analyses treat specially.
enum class Role : std::uint8_t {
  compute,
  /// Checks its arguments and returns nothing.
  assertion,
  /// Python's arithmetic on sizes, and the operators that read a size.
  size,
  /// Rearranges or selects the elements of its first argument.
  view,
  /// Changes at most the dtype, device or memory layout of its first argument.
  cast,
  quantize,
  dequantize,
  /// Computes the scale and zero point of a dynamic quantization.
  choose_qparams,
};

/// What is known of one target, after renaming.
struct Operator {
  /// The target as the rules make it read.
  std::string name;
  /// `aten.add` for `aten.add.Tensor`.
  std::string packet;
  /// `add_` for `aten.add_.Tensor`.
  std::string base;
  std::string family;
  Role role = Role::compute;
  /// Null for a Python callable, which has no schema.
  const Schemas* schemas = nullptr;
  mutable std::optional<std::optional<Schema>> found_schema;

  /// Null if there is none. It is parsed on first use, since most questions need few.
  [[nodiscard]] const Schema* schema() const;

  [[nodiscard]] bool is_qdq() const { return role >= Role::quantize; }
  /// Whether a bare name is its family, or a qualified one names it.
  [[nodiscard]] bool answers_to(std::string_view wanted) const;
  /// What `call` passes for a parameter, or its default. Null if there is no such parameter.
  [[nodiscard]] const Argument* argument(Node call, std::size_t position) const;
  [[nodiscard]] const Argument* argument(Node call, std::string_view parameter) const;
};

/// Looks each of a graph's targets up once. A node that is no call has an Operator with an empty name.
class Operators {
 public:
  /// Borrows the context's schemas. Not for several threads at once.
  Operators(const Graph& graph, const Context& context);

  [[nodiscard]] std::size_t index(Node node) const {
    return index_by_node_.empty() ? node.target_index() : index_by_node_[node.index()];
  }
  const Operator& operator[](Node node) const { return all_[index(node)]; }
  [[nodiscard]] std::span<const Operator> all() const { return all_; }

 private:
  std::vector<Operator> all_;
  /// Used only under renaming rules and for `call_module`, where a target may read differently from node to
  /// node.
  std::vector<std::uint32_t> index_by_node_;
};

}  // namespace fxpart
