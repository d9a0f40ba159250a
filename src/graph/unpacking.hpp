#pragma once

#include "fxpart/graph.hpp"

namespace fxpart {

/// Whether a call is a `getitem` that picks one result of another call, rather than indexing a tensor. The
/// nodes before it must be complete.
bool unpacks_result(Node call);

}  // namespace fxpart
