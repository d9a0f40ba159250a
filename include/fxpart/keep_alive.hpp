#pragma once

// How results keep their graph alive. Programs seldom need to name anything here.

#include <cstddef>
#include <memory>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// A share in the ownership of a graph, as `Graph::keep_alive()` gives it. It never makes two results
/// unequal.
class KeepAlive {
 public:
  KeepAlive() = default;
  explicit KeepAlive(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}
  bool operator==(const KeepAlive& /*other*/) const { return true; }

 private:
  std::shared_ptr<const void> owner_;
};

/// A range taken from a temporary, which it keeps alive: what `load(path).nodes()` returns.
template <class Range>
class Owning : public Range {
 public:
  Owning(Range range, KeepAlive owner) : Range(std::move(range)), owner_(std::move(owner)) {}
  using Range::operator=;

 private:
  KeepAlive owner_;
};

/// A result with a KeepAlive. Its `bound_fields()` lists the members that a structured binding names.
template <class Result>
concept HasBoundFields =
    std::is_same_v<Result, std::remove_cvref_t<Result>> && requires { Result::bound_fields(); };

template <std::size_t Index, class Result>
  requires HasBoundFields<std::remove_cvref_t<Result>>
constexpr auto&& get(Result&& result) {
  return std::forward<Result>(result).*std::get<Index>(std::remove_cvref_t<Result>::bound_fields());
}

}  // namespace FXPART_EXPORT fxpart

template <class Range>
inline constexpr bool std::ranges::enable_borrowed_range<fxpart::Owning<Range>> =
    std::ranges::enable_borrowed_range<Range>;

// NOLINTBEGIN(bugprone-std-namespace-modification): the concept admits only fxpart's own types.
template <fxpart::HasBoundFields Result>
struct std::tuple_size<Result> : std::tuple_size<decltype(Result::bound_fields())> {};

template <std::size_t Index, fxpart::HasBoundFields Result>
struct std::tuple_element<Index, Result>
    : std::remove_reference<decltype(fxpart::get<Index>(std::declval<Result>()))> {};
// NOLINTEND(bugprone-std-namespace-modification)
