#pragma once

// How PyTorch's many spellings of one function reduce to a single name, its family.

#include <string>
#include <string_view>

namespace fxpart {

/// `aten.add.Tensor` in parts. A name without dots is all `base`; `overload` may be empty.
struct OperatorName {
  std::string_view space;
  std::string_view base;
  std::string_view overload;
};

OperatorName parse_operator_name(std::string_view name);

/// Python callables, unlike operators, have packages in front and no overload behind.
bool is_python_callable(const OperatorName& name);

/// Whether `target` is the operator `wanted`, in any overload if `wanted` gives none.
bool is_operator(std::string_view target, std::string_view wanted);

/// Whether a bare name says by its trailing underscore that it works in place.
bool is_in_place_name(std::string_view name);

/// `add` for `add`, `add_`, `__add__`, `__radd__` and `__iadd__`.
std::string family_of_name(std::string_view name);

/// The same for a qualified callable: `_operator.iadd`, `torch._C._nn.linear`, `torch.ops.aten.add.Tensor`.
std::string family_of_callable(std::string_view callable);

/// Whether a family changes at most a tensor's dtype, device or layout, in ATen or in another dialect.
bool is_cast_family(std::string_view family);

/// Whether `name` is spelled as PyTorch's dtypes are: `float32`, `int8`, `float8_e4m3fn`.
bool is_dtype_name(std::string_view name);

/// Whether a qualified callable belongs to PyTorch or to Python's operators, rather than to a user's package.
bool is_framework_callable(std::string_view callable);

}  // namespace fxpart
