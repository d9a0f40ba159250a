#pragma once

#include <algorithm>
#include <string_view>

namespace fxpart {

/// The text of a data file that the build compiled in, by its name without folders. Empty if there is none.
std::string_view embedded_file(std::string_view name);

/// In a table of sorted lines, the first line that is not less than `key`. Empty past the end.
inline std::string_view first_line_from(std::string_view table, std::string_view key) {
  std::string_view best;
  while (!table.empty()) {
    const std::size_t start = table.substr(0, table.size() / 2).rfind('\n') + 1;
    const std::string_view line = table.substr(start, table.find('\n', start) - start);
    if (line < key) {
      table.remove_prefix(std::min(table.size(), start + line.size() + 1));
    } else {
      best = line;
      table = table.substr(0, start);
    }
  }
  return best;
}

}  // namespace fxpart
