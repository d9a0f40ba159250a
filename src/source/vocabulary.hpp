#pragma once

// What the text of a source means.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/source.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// A source with its kind settled and its short forms written out.
struct Wanted {
  SourceKind kind;
  /// `torch.nn.Linear`, `torch.nn.functional.linear`, `linear`, `aten.linear`.
  std::string name;
  /// Of a family, or of a function that PyTorch owns. Any other function goes by its name.
  std::string family{};
};

/// One entry, or one for each member of a family that the rules define.
std::vector<Wanted> resolve(const Source& source, const Operators& operators, const SourceRules& rules);

/// Whether the name would be an operator's in a graph that has its namespace.
bool may_name_operator(std::string_view name);

/// Writes out `nn.`, `F.` and `operator.`.
std::string expand_short_form(std::string_view name);

/// How metadata spells what PyTorch exports as `name`: `torch._C._nn.linear` for `F.linear`.
std::string metadata_spelling(std::string_view name);

/// The spelling that a user would write for a function of this family: `F.relu`, `torch.cat`, `Tensor.view`.
std::string function_spelling(std::string_view family);

/// Whether PyTorch has a function of that name.
bool is_torch_function(std::string_view family);

bool looks_like_class(std::string_view name);

/// Whether the last parts are equal, and any qualifier of `wanted` is a prefix of the class's module.
bool class_matches(std::string_view wanted, std::string_view class_name);

/// `Linear.torch.nn` for `torch.nn.Linear`. A name matches a class if its key is a dotted prefix of the key
/// of the class's full name.
std::string class_key(std::string_view name);

/// A class of `torch.nn` that computes something itself, unlike a container.
bool is_builtin_layer(std::string_view class_name);

/// The family of the one function that a `torch.nn` class calls: `batch_norm` for `BatchNorm2d`.
std::optional<std::string> family_of_layer(std::string_view class_name);

/// The family of the class or function in a `source_fn_stack` entry. Empty if it has none.
std::string family_of_source(std::string_view callable);

/// `linear` of `builtin_function_or_method.linear`, `mul` of `OpOverload.mul.Tensor`.
std::string_view torch_fn_name(const SourceFrame& torch_fn);

}  // namespace fxpart
