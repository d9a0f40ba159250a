#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "fxpart/cancellation.hpp"
#include "fxpart/limits.hpp"
#include "fxpart/rules.hpp"
#include "fxpart/schema.hpp"

namespace FXPART_EXPORT fxpart {

enum class LogLevel : std::uint8_t { info, debug };

/// Where fxpart explains its work. Without a sink it is silent.
struct Log {
  std::function<void(LogLevel, std::string_view)> sink{};
  /// The most detailed level that the sink gets.
  LogLevel level = LogLevel::info;

  [[nodiscard]] bool wants(LogLevel wanted) const { return sink && wanted <= level; }
};

/// What the caller knows beyond the graph. fxpart has no global settings; the default suits plain PyTorch.
struct Context {
  SourceRules rules{};
  Schemas schemas{};
  Log log{};
  Limits limits{};
  Cancellation cancellation{};
};

}  // namespace FXPART_EXPORT fxpart
