#pragma once

// What a graph records about its nodes and about itself. In a Graph, every view below points into the
// graph's own strings. In a NodeSpec, a view need only last until the builder has taken the node.

#include <cstdint>
#include <optional>
#include <span>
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
  /// What a size or a symbolic scalar equals, such as `2*s0` or `u0 >= 1`. Empty if unknown.
  std::string_view expression{};
  /// Whether it is a tensor subclass, such as a torchao weight. `dtype` and `shape` are then those of the
  /// tensor that it stands for, and its memory is that of its inner tensors: `inner_bytes`, or 0 if unknown.
  bool is_subclass = false;
  std::int64_t inner_bytes = 0;

  /// A tensor of fixed shape.
  static Value tensor(std::string_view dtype, const std::vector<std::int64_t>& sizes);

  /// A tensor's size in memory, a symbolic size counting as its example value; 0 for a size or a scalar.
  /// Unset if a size depends on data, if the dtype or shape is not recorded, and for any other kind of value.
  [[nodiscard]] std::optional<std::int64_t> known_bytes() const;
  /// `known_bytes()`, or 0 if that is unset.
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
  /// Its name in the model, such as `layer1.0.conv1.weight`. An inner tensor of a tensor subclass adds its
  /// own name to the outer one's: `fc.weight.qdata`.
  std::string_view name{};
  /// For tied weights, the first of the names that stand for the same stored tensor. Empty for that first
  /// one.
  std::string_view tied_to{};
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

/// A Metadata that borrows its stacks. Within one Graph, equal stacks have the same `data()`.
struct MetadataView {
  std::span<const SourceFrame> source_fn_stack{};
  std::optional<SourceFrame> torch_fn{};
  std::span<const ModuleFrame> nn_module_stack{};
  std::string_view stack_trace{};
  std::string_view custom{};
};

/// Where a node came from, under PyTorch's names. Stacks run from the outermost entry inwards.
struct Metadata {
  std::vector<SourceFrame> source_fn_stack{};
  std::optional<SourceFrame> torch_fn{};
  std::vector<ModuleFrame> nn_module_stack{};
  std::string_view stack_trace{};
  /// The user's own annotations, as the JSON text that the file holds.
  std::string_view custom{};

  operator MetadataView() const { return {source_fn_stack, torch_fn, nn_module_stack, stack_trace, custom}; }
  bool operator==(const Metadata&) const = default;
};

/// The signature's statement that the output `node` is the new value of `target`.
struct DeclaredMutation {
  std::string node;
  /// The name of a buffer or parameter in the model, or of an input in the graph.
  std::string target;
  bool operator==(const DeclaredMutation&) const = default;
};

/// The signature's statement that the output `node` of a training graph is the loss or a gradient.
struct TrainingOutput {
  std::string node;
  /// The parameter in the model, or the input in the graph, whose gradient it is. Empty for the loss.
  std::string gradient_of;
  bool operator==(const TrainingOutput&) const = default;
};

/// The values that a program allows for a symbolic size. Both ends are included, and an open one is unset.
struct SizeRange {
  /// A symbol, or an expression such as `2*s0`.
  std::string expression;
  std::optional<std::int64_t> min{};
  std::optional<std::int64_t> max{};
  bool operator==(const SizeRange&) const = default;
};

/// What a file says about the graph as a whole. Text is empty where it says nothing.
struct Provenance {
  /// `pt2`, `etrecord`, `export-json` or `graph-json`.
  std::string format{};
  /// The graph's name in its archive.
  std::string model{};
  /// Files from before 2.5 do not hold it; it is then the release that wrote their schema version.
  /// ExecuTorch's files never tell it.
  std::string torch_version{};
  std::string schema_version{};
  /// `TRAINING`, `ATEN` or `EDGE`.
  std::string dialect{};
  /// Unset if the graph has no signature.
  std::optional<std::vector<DeclaredMutation>> mutations{};
  std::vector<TrainingOutput> training_outputs{};
  /// Sorted by expression.
  std::vector<SizeRange> ranges{};
  /// Further conditions on the inputs, in Python: `L['x'].size()[0] % 2 == 0`.
  std::vector<std::string> guards{};

  /// Whether an earlier PyTorch than this release wrote the graph. Unset if that is unknown.
  [[nodiscard]] std::optional<bool> predates(int major_version, int minor_version) const;
};

std::string_view to_string(ValueKind kind);
std::string_view to_string(StateKind kind);
/// Such as `float32[s0, 4]` or `size 2*s0`. Empty if nothing is known.
std::string to_string(const Value& value);
/// Such as `2 <= s0 <= 4096` or `u0 >= 0`.
std::string to_string(const SizeRange& range);

/// The one spelling of a symbolic expression, from either way that SymPy prints it: `s0 - 1` for `-1 + s0`
/// and for `Add(Symbol('s0'), Integer(-1))`. Text that is no such expression stays as it is.
std::string normalize_expression(std::string_view text);

}  // namespace FXPART_EXPORT fxpart
