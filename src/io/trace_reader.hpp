#pragma once

// The Chrome traces that `torch.profiler` writes.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"

namespace fxpart {

/// The sizes of an operator's tensor arguments, in order. Lists of tensors are left out, and so are tensors
/// without dimensions, which a trace cannot tell from other arguments.
using ArgumentShapes = std::vector<std::vector<std::int64_t>>;

/// Its text lasts while it is being visited.
struct TraceEvent {
  /// In the order in which they enclose each other.
  enum class Kind : std::uint8_t {
    function,      ///< A Python frame.
    graph_marker,  ///< One pass through a graph's code.
    node_marker,   ///< `## N ##`.
    operation,     ///< An operator, or a stretch that is no model's: a backward node, or Dynamo compiling.
    launch,        ///< The host's call that starts work on a device.
    device_work,   ///< A kernel, a copy or a fill.
  };

  Kind kind = Kind::operation;
  /// An operator's is `aten::add`, without the overload.
  std::string_view name;
  /// Tells the process too.
  std::string thread;
  /// In nanoseconds.
  std::int64_t start = 0;
  std::int64_t duration = 0;
  /// The N of a node's marker.
  std::uint32_t node_index = 0;
  bool has_shapes = false;
  ArgumentShapes shapes;
  std::string_view node_name;
  /// For `frames_of_call_stack`.
  std::string_view call_stack;
  /// Shared by a launch and its work. 0 if there is none.
  std::int64_t correlation = 0;
  /// Shared by an operator and the work that it launched. 0 if there is none.
  std::int64_t external_id = 0;
};

/// Visits the events of those kinds, in the file's order. Throws InputError without the file's name.
void read_trace(const std::filesystem::path& file, const Context& context,
                const std::function<void(const TraceEvent&)>& visit);

struct TracedFrame {
  std::string_view file;
  std::size_t line = 0;
  std::string_view function;
};

/// Reads `model.py(12): forward`. Unset for a built-in function, and for the entry of a module's call.
std::optional<TracedFrame> parse_traced_frame(std::string_view name);
/// The frames' names, outermost first.
std::vector<std::string_view> frames_of_call_stack(std::string_view call_stack);

}  // namespace fxpart
