#pragma once

// What a graph records about its nodes and about itself. In a Graph, every view below points into the
// graph's own strings. In a NodeSpec, a view need only last until the builder has taken the node.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// One size of a tensor.
struct Dim {
  /// The size, or the example value of a symbolic one. A size that depends on data has none.
  std::optional<std::int64_t> size{};
  /// A symbolic size, such as `2*s0`. Empty for a fixed one.
  std::string_view expression{};
  bool operator==(const Dim&) const = default;
};

enum class ValueKind : std::uint8_t {
  unknown,  ///< Not recorded, or not one value: a tuple, a nested graph, nothing.
  tensor,
  size,    ///< A symbolic integer.
  scalar,  ///< A symbolic float or bool, or a constant input.
  object,  ///< A TorchBind object.
};

/// The result of a node.
struct Value {
  ValueKind kind = ValueKind::unknown;
  /// PyTorch's name without `torch.`, such as `float32`. Empty if unknown.
  std::string_view dtype{};
  std::optional<std::vector<Dim>> shape{};

  /// A tensor of fixed shape.
  static Value tensor(std::string_view dtype, const std::vector<std::int64_t>& sizes);

  /// A tensor's size in memory, a symbolic size counting as its example value. 0 if unknown.
  [[nodiscard]] std::int64_t bytes() const;
  bool operator==(const Value&) const = default;
};

enum class StateKind : std::uint8_t {
  none,
  parameter,
  buffer,
  constant,
  attribute,  ///< A `get_attr` of which the graph says no more.
};

/// The part of the model that a node stands for.
struct State {
  StateKind kind = StateKind::none;
  /// Its name in the model, such as `layer1.0.conv1.weight`.
  std::string_view name{};
  bool operator==(const State&) const = default;
};

/// An entry of `source_fn_stack`, or the two halves of `torch_fn`.
struct SourceFrame {
  std::string_view name;
  std::string_view callable;
  bool operator==(const SourceFrame&) const = default;
};

/// An entry of `nn_module_stack`.
struct ModuleFrame {
  /// Opaque. From PyTorch 2.6 it differs between calls of one module.
  std::string_view key;
  /// As `named_modules()` gives it. Empty for the root.
  std::string_view path;
  std::string_view class_name;
  bool operator==(const ModuleFrame&) const = default;
};

/// Where a node came from, under PyTorch's names. Stacks run from the outermost entry inwards.
struct Metadata {
  std::vector<SourceFrame> source_fn_stack{};
  std::optional<SourceFrame> torch_fn{};
  std::vector<ModuleFrame> nn_module_stack{};
  std::string_view stack_trace{};
  /// The user's own annotations, as the JSON text that the file holds.
  std::string_view custom{};
  bool operator==(const Metadata&) const = default;
};

/// The signature's statement that the output `node` is the new value of `target`.
struct DeclaredMutation {
  std::string node;
  /// The name of a buffer or parameter in the model, or of an input in the graph.
  std::string target;
  bool operator==(const DeclaredMutation&) const = default;
};

/// What a file says about the graph as a whole. Text is empty where it says nothing.
struct Provenance {
  /// `pt2`, `export-json` or `graph-json`.
  std::string format{};
  /// The graph's name in its archive.
  std::string model{};
  /// Files from before 2.5 do not hold it; it is then the release that wrote their schema version.
  std::string torch_version{};
  std::string schema_version{};
  /// `TRAINING`, `ATEN` or `EDGE`.
  std::string dialect{};
  /// Unset if the graph has no signature.
  std::optional<std::vector<DeclaredMutation>> mutations{};

  /// Whether an earlier PyTorch than this release wrote the graph. Unset if that is unknown.
  [[nodiscard]] std::optional<bool> predates(int major_version, int minor_version) const;
};

std::string_view to_string(ValueKind kind);
std::string_view to_string(StateKind kind);
/// Such as `float32[s0, 4]` or `size`. Empty if nothing is known.
std::string to_string(const Value& value);

}  // namespace FXPART_EXPORT fxpart
