#pragma once

// Profiler traces for tests, written from the fields that `torch.profiler` documents.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "support.hpp"

namespace fxpart::test {

/// A file that is gone again with the object.
class TraceFile {
 public:
  explicit TraceFile(std::string_view content) { std::ofstream(path, std::ios::binary) << content; }
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("fxpart-trace-{}-{}", ::getpid(), fmt::ptr(this));
};

/// Times are in microseconds.
struct TraceText {
  std::vector<std::string> events{};
  int now = 0;
  int thread = 1;

  void add(std::string_view category, std::string_view name, int start, int duration,
           std::string_view args = "") {
    events.push_back(fmt::format(
        R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": 1, "tid": {}, "ts": {}, "dur": {}, "args": {{{}}}}})",
        category, name, thread, start, duration, args));
  }

  /// An operator that starts after the last.
  void run(std::string_view name, int duration, std::string_view args = "") {
    add("cpu_op", fmt::format("aten::{}", name), ++now, duration, args);
    now += duration + 1;
  }

  /// Operators as in `relu=5 linear=20:[2,4],[8,4] add`. One takes 1 unless told, and has the shapes given.
  TraceText& run_all(const std::string& operators) {
    std::istringstream words(operators);
    for (std::string word; words >> word;) {
      const std::size_t equals = word.find('=');
      const std::size_t colon = word.find(':');
      run(word.substr(0, std::min(equals, colon)),
          equals == std::string::npos ? 1 : std::stoi(word.substr(equals + 1)),
          colon == std::string::npos ? "" : fmt::format(R"("Input Dims": [{}])", word.substr(colon + 1)));
    }
    return *this;
  }

  /// An event around all that `inside` adds.
  template <class Inside>
  void around(std::string_view category, std::string_view name, const Inside& inside) {
    const int start = ++now;
    inside();
    add(category, name, start, ++now - start);
  }

  void shuffle(Random& random) {
    for (std::size_t i = events.size(); i > 1; --i) std::swap(events[i - 1], events[random.below(i)]);
  }

  [[nodiscard]] std::string list() const { return fmt::format("[{}]", fmt::join(events, ",\n")); }
  [[nodiscard]] TraceFile file() const { return TraceFile(R"({"traceEvents": )" + list() + "}"); }
};

/// `a=5 b=2.5`, in microseconds.
inline std::string listed_times(const Profile& measured, double NodeTime::* time = &NodeTime::seconds) {
  std::vector<std::string> items;
  items.reserve(measured.nodes.size());
  for (const NodeTime& node : measured.nodes)
    items.push_back(fmt::format("{}={:.6g}", node.node.qualified_name(), node.*time * 1e6));
  return fmt::format("{}", fmt::join(items, " "));
}

inline std::string notes_of(const std::vector<std::string>& notes) {
  return fmt::format("{}", fmt::join(notes, "\n"));
}

}  // namespace fxpart::test
