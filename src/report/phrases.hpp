#pragma once

// How tables and the viewer word amounts, shares and names.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "fxpart/breakdown.hpp"
#include "fxpart/quant.hpp"
#include "fxpart/region.hpp"

namespace fxpart {

/// `512 B`, `44.6 MiB`.
std::string byte_size(std::int64_t bytes);
/// A sum that leaves out `unknown` values of unknown size: `512 B`, `512 B + unknown`, `unknown`.
std::string byte_size(std::int64_t bytes, std::size_t unknown);
/// `412 us`, `1.25 ms`.
std::string duration_text(double seconds);
/// `912`, `3.63 G`.
std::string large_count(double count);
std::string large_count(std::int64_t count);
/// As one of the three above, by what it measures.
std::string amount_text(double amount, Measure measure);
/// `3 of 4 (75%)`, never rounded to none or all.
std::string share(std::string_view part, std::string_view whole, double fraction);
std::string share(std::size_t part, std::size_t whole);
/// The quantized weights' bytes among all. There is no percentage if a size is unknown.
std::string weight_share(const QuantReport& report);
/// A bar of up to 12 characters, in steps of an eighth of one. Any fraction above 0 shows.
std::string bar(double fraction);

/// `nn.Linear`, `LlamaMLP`.
std::string short_class(std::string_view class_name);

/// The longest module path that holds all of a region.
std::string common_module(const Region& region);

}  // namespace fxpart
