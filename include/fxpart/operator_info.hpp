#pragma once

// What a call's operator says about it. Both functions apply the context's renaming rules and schemas.

#include <cstdint>
#include <optional>
#include <string_view>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// The kinds of operator that analyses treat specially.
enum class Role : std::uint8_t {
  compute,         ///< Any other call.
  assertion,       ///< Checks its arguments and returns nothing.
  size,            ///< Reads a size, or is one of Python's `math` and `sym_` functions on sizes.
  view,            ///< Rearranges or selects the elements of its first argument.
  cast,            ///< Changes at most the dtype, device or memory layout of its first argument.
  quantize,        ///< Fake quantization too.
  dequantize,      ///< Turns a quantized tensor back into floats.
  choose_qparams,  ///< Computes the scale and zero point of a dynamic quantization.
};

std::string_view to_string(Role role);

/// A getitem has the role of its producer. Unset for a node that is no call.
std::optional<Role> role_of(Node node, const Context& context = {});

/// What `call` passes for a parameter, by position or by keyword, or else the schema's default. A call in
/// `auto_functionalized` or `with_effects` has the arguments of the operator inside. Unset if the operator is
/// not known to have such a parameter. `call.resolve` turns an argument into the node that it names.
///
///     const bool is_dense = argument_of(conv, "groups") == Argument(1);
std::optional<Argument> argument_of(Node call, std::string_view parameter, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart
