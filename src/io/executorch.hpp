#pragma once

#include "io/export_document.hpp"

namespace fxpart::exported {

/// ExecuTorch packs the arguments of two of its calls into strings. This gives them the form that they have
/// in the live graph: a delegate's payload becomes a `get_attr`, and `memory.alloc` gets its shapes and
/// dtypes. Other calls stay as they are.
void unpack_executorch_call(StoredCall& call, Body& body);

}  // namespace fxpart::exported
