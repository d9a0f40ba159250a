#pragma once

// The numbers by which export JSON gives dtypes, layouts and memory formats.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace fxpart::exported {

using Code = std::pair<std::int64_t, std::string_view>;

inline constexpr auto dtypes = std::to_array<Code>({
    {1, "uint8"},
    {2, "int8"},
    {3, "int16"},
    {4, "int32"},
    {5, "int64"},
    {6, "float16"},
    {7, "float32"},
    {8, "float64"},
    {9, "complex32"},
    {10, "complex64"},
    {11, "complex128"},
    {12, "bool"},
    {13, "bfloat16"},
    // ExecuTorch's codes. PyTorch uses none from 14 to 27.
    {14, "uint16"},
    {15, "float8_e5m2"},
    {16, "float8_e4m3fn"},
    {28, "uint16"},
    {29, "float8_e4m3fn"},
    {30, "float8_e5m2"},
    {31, "float8_e4m3fnuz"},
    {32, "float8_e5m2fnuz"},
    {33, "float8_e8m0fnu"},
    {34, "uint32"},
    {35, "uint64"},
});
inline constexpr auto layouts = std::to_array<Code>({
    {1, "sparse_coo"},
    {2, "sparse_csr"},
    {3, "sparse_csc"},
    {4, "sparse_bsr"},
    {5, "sparse_bsc"},
    {6, "_mkldnn"},
    {7, "strided"},
});
inline constexpr auto memory_formats = std::to_array<Code>({
    {1, "contiguous_format"},
    {2, "channels_last"},
    {3, "channels_last_3d"},
    {4, "preserve_format"},
});

inline std::string name_of(std::span<const Code> codes, std::int64_t code) {
  const auto found = std::ranges::find(codes, code, &Code::first);
  return found != codes.end() ? std::string(found->second) : fmt::format("unknown_{}", code);
}

/// Of a name's two codes, PyTorch's is the later.
inline std::optional<std::int64_t> code_of(std::span<const Code> codes, std::string_view name) {
  const auto found = std::ranges::find(codes.rbegin(), codes.rend(), name, &Code::second);
  return found != codes.rend() ? std::optional(found->first) : std::nullopt;
}

}  // namespace fxpart::exported
