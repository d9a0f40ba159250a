#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// From the most exact to the least.
enum class SourceKind : std::uint8_t {
  module_class,  ///< `nn.Linear`, `LlamaMLP`: each call of such a module, with all that ran inside it.
  function,  ///< `F.linear`, `torch.cat`: each call that the model's own code made, not a `torch.nn` layer.
  family,    ///< `relu`, `add`: each call of the function in any spelling, inside a layer or not.
  op,        ///< `aten.cat`, `aten.add.Tensor`: each node with that target, with its getitem nodes.
};

/// `class`, `function`, `family` or `operator`.
std::string_view to_string(SourceKind kind);

/// What to look for. Text is read as an operator if its namespace is `aten` or one of the graph's, else as a
/// class if its last part is capitalized, else as a function if it has a dot, else as a family. The prefixes
/// `op:`, `class:`, `fn:` and `family:` say the kind outright, as the named constructors do.
class Source {
 public:
  /// Throws QueryError if the text cannot be a name.
  Source(std::string text);
  Source(const char* text) : Source(std::string(text)) {}

  static Source module_class(std::string name) { return {SourceKind::module_class, std::move(name)}; }
  static Source function(std::string name) { return {SourceKind::function, std::move(name)}; }
  static Source family(std::string name) { return {SourceKind::family, std::move(name)}; }
  static Source op(std::string name) { return {SourceKind::op, std::move(name)}; }

  /// As it was given. Results are filed under it.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// The text without its prefix.
  [[nodiscard]] std::string_view name() const { return std::string_view(text_).substr(prefix_size_); }
  /// Unset if the kind is left to the spelling.
  [[nodiscard]] std::optional<SourceKind> kind() const { return kind_; }

 private:
  Source(SourceKind kind, std::string name);

  std::string text_;
  std::size_t prefix_size_ = 0;
  std::optional<SourceKind> kind_;
};

}  // namespace FXPART_EXPORT fxpart
