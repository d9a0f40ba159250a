#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "fxpart/context.hpp"

namespace FXPART_EXPORT fxpart {

/// A Python frame in a trace. For a function that was called while recording, `line` is where it is defined.
struct TimelineFrame {
  std::string file;
  std::size_t line = 0;
  std::string function;
  bool operator==(const TimelineFrame&) const = default;
};

/// Some runs of the operators, with the sums of their operators' times.
struct TimelineTotal {
  std::size_t count = 0;
  /// On the host.
  double seconds = 0;
  /// Of the work that they launched on devices.
  double device_seconds = 0;
};

struct TimelineSite {
  /// One way in which the site was reached, outermost frame first.
  struct Stack {
    std::vector<TimelineFrame> frames;
    TimelineTotal total{};
  };

  TimelineFrame frame;
  TimelineTotal total{};
  /// The most frequent first.
  std::vector<Stack> stacks{};
};

/// Each run is in exactly one of these.
struct Timeline {
  /// The most frequent first, then by file, line and function.
  std::vector<TimelineSite> sites;
  TimelineTotal no_stack;
  TimelineTotal framework_only;
  std::vector<std::string> notes;
};

/// Finds where outermost operators with these names follow one another on a thread, in a Chrome trace of
/// `torch.profiler`. Runs do not overlap, and each goes to its first operator's innermost frame outside the
/// framework. `mul` or `torch.mul` stands for its family, with `mul_`; `aten.mul` and `aten::mul` are
/// exact. Throws InputError for a broken trace, and QueryError if there is no name or an empty one.
Timeline timeline(const std::filesystem::path& trace, const std::vector<std::string>& operators,
                  const Context& context = {});

}  // namespace FXPART_EXPORT fxpart
