#pragma once

// PyTorch binds a program's symbols from the sizes of its inputs. A piece may get only `(s0 - 1)//2 + 1`,
// from which `s0` cannot be worked out, and PyTorch would refuse every call. Such a size becomes a symbol of
// its own.

#include <string>

#include "io/stored_program.hpp"

namespace fxpart::exported {

/// Renames sizes in `body`, the export JSON of `piece`, and returns the piece's `range_constraints`.
std::string rebind_sizes(std::string& body, const Graph& piece, const StoredDocument& document);

}  // namespace fxpart::exported
