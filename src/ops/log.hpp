#pragma once

#include <fmt/format.h>

#include <utility>

#include "fxpart/context.hpp"

namespace fxpart {

template <class... Args>
void write_log(const Log& log, LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (log.wants(level)) log.sink(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace fxpart
