#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// A parameter or a result of an operator.
struct SchemaArgument {
  std::string name{};
  /// Without its alias annotation: `Tensor?`, `int[2]`.
  std::string type{};
  std::optional<Argument> default_value{};
  bool keyword_only = false;
  /// `a` in `Tensor(a)`. A result may alias the arguments with which it shares a set.
  std::vector<std::string> alias_sets{};
  /// The `!` in `Tensor(a!)`.
  bool is_written = false;
  bool operator==(const SchemaArgument&) const = default;
};

/// An operator's signature.
struct Schema {
  /// Spelled as a node's target: `aten.add.Tensor`, `aten.relu.default`.
  std::string name{};
  std::vector<SchemaArgument> arguments{};
  std::vector<SchemaArgument> returns{};
  /// Whether a call draws random numbers. The notation cannot say so, and it is unset for built-in operators,
  /// whose draws `Effects` knows.
  bool is_random = false;

  /// Reads PyTorch's notation, such as `aten::relu_(Tensor(a!) self) -> Tensor(a!)`. Throws InputError.
  static Schema parse(std::string_view text);

  /// What `call` passes for the parameter, by position or by keyword, or else its default, or else null.
  /// It lives as long as the call's graph, even if the schema is a temporary. `argument_of` is simpler.
  [[nodiscard]] const Argument* argument(Node call, std::size_t position) const;
  [[nodiscard]] const Argument* argument(Node call, std::string_view parameter) const;
  bool operator==(const Schema&) const = default;
};

/// The built-in schemas of ATen's and the quantization operators, and any that the user adds.
class Schemas {
 public:
  /// Takes the place of any schema of the same name.
  void add(Schema schema);
  /// For a target without an overload, the default overload or else the first by name.
  [[nodiscard]] std::optional<Schema> find(std::string_view target) const;
  /// The schemas that a call of `target` may follow: every overload, if it names none.
  [[nodiscard]] std::vector<Schema> overloads(std::string_view target) const;
  bool operator==(const Schemas&) const = default;

 private:
  std::map<std::string, Schema, std::less<>> added_;
};

}  // namespace FXPART_EXPORT fxpart
