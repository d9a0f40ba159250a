#pragma once

// Small questions about recorded values and about arguments.

#include <algorithm>
#include <span>
#include <string_view>

#include "fxpart/argument.hpp"
#include "fxpart/metadata.hpp"

namespace fxpart {

inline bool is_size_or_scalar(const Value& value) {
  return value.kind == ValueKind::size || value.kind == ValueKind::scalar;
}

/// A tensor, or a value of which nothing is recorded.
inline bool may_be_tensor(const Value& value) {
  return value.kind == ValueKind::tensor || value.kind == ValueKind::unknown;
}

/// Whether the argument is a node, or holds one at any depth.
inline bool mentions_node(const Argument& argument) {
  bool found = false;
  argument.for_each_node([&](NodeId /*id*/) { found = true; });
  return found;
}

/// A list's items. Anything else counts as a list of one, as `kernel_size=3` does in Python.
inline std::span<const Argument> items_of(const Argument& argument) {
  const auto* list = argument.get_if<Argument::List>();
  return list != nullptr ? std::span(*list) : std::span(&argument, 1);
}

/// Null if there is no such keyword.
inline const Argument* find_keyword(const Argument::Dict& kwargs, std::string_view name) {
  const auto found = std::ranges::find(kwargs, name, &Argument::Dict::value_type::first);
  return found != kwargs.end() ? &found->second : nullptr;
}

}  // namespace fxpart
