#pragma once

// `operator<<` for nodes, regions, and the types that have a `to_string`. Each is a template, so that an
// overload of the program's own takes precedence.

#include <concepts>
#include <ostream>
#include <type_traits>

#include "fxpart/effects.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

namespace detail {
template <class T, class... Types>
concept OneOf = (std::same_as<T, Types> || ...);

template <class T>
concept NamedEnum = std::is_enum_v<T> && !std::same_as<T, NodeId> && requires(T value) { to_string(value); };

template <class T>
concept PrintedByToString = NamedEnum<T> || OneOf<T, Argument, Value, SizeRange, Ordering>;
}  // namespace detail

template <detail::PrintedByToString T>
std::ostream& operator<<(std::ostream& out, const T& value) {
  return out << to_string(value);
}

/// The qualified name, or `<null>`.
template <std::same_as<Node> T>
std::ostream& operator<<(std::ostream& out, const T& node) {
  return out << (node ? node.qualified_name() : "<null>");
}

/// The members, such as `{conv2d, relu}`.
template <std::derived_from<Region> T>
std::ostream& operator<<(std::ostream& out, const T& region) {
  out << '{';
  for (const Node node : region.nodes) out << (node == region.nodes.front() ? "" : ", ") << node;
  return out << '}';
}

}  // namespace FXPART_EXPORT fxpart
