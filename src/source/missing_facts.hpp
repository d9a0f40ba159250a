#pragma once

#include "fxpart/metadata.hpp"
#include "graph/calls.hpp"
#include "io/release_quirks.hpp"

namespace fxpart {

/// What a call's metadata does not say.
struct MissingFacts {
  bool module = false;
  bool function = false;
  /// Whether it has only the metadata of the block that it was inlined from.
  bool is_inlined = false;
};

inline MissingFacts missing_facts(const MetadataView& meta) {
  const bool is_inlined = names_only_wrapper(meta);
  if (has_source(meta)) return {.is_inlined = is_inlined};
  return {meta.nn_module_stack.empty(), !meta.torch_fn, is_inlined};
}

}  // namespace fxpart
