#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// One way in which calls differ between two graphs, with all the calls that differ so.
struct Change {
  enum class Kind : std::uint8_t {
    removed,
    added,
    module_class,   ///< The module at that path is of another class.
    decomposition,  ///< The call is made of other operators.
    quantization,   ///< Other tensors of the call are quantized, or to other types.
    argument,
    wiring,  ///< The call reads something else, other than through an added or removed call.
    dtype,
    shape,
    range,  ///< A dynamic size, which this call or input is the first to have, allows other values.
  };

  /// The first node of one call in each graph. One is null if the call was added or removed.
  struct Call {
    Node before;
    Node after;
  };

  Kind kind = Kind::removed;
  /// The layer's class, else the function's family; or `input` or `output`.
  std::string source;
  /// The argument, param or result that differs. Empty if the whole call does.
  std::string subject;
  /// What it was and what it is, for people to read.
  std::string before;
  std::string after;
  /// In graph order.
  std::vector<Call> calls;
};

std::string_view to_string(Change::Kind kind);

struct Diff {
  /// By kind, then by first call. Empty if the graphs are alike.
  std::vector<Change> changes;
  /// What could not be compared, for want of metadata.
  std::vector<std::string> notes;
  KeepAlive keep_before_alive{};
  KeepAlive keep_after_alive{};

  static constexpr auto bound_fields() { return std::tuple(&Diff::changes, &Diff::notes); }
};

/// Compares two exports, call by call of each module, in near-linear time. These are no changes: the names
/// and order of nodes and of symbolic sizes, module keys, unused placeholders, assertions, arithmetic on
/// sizes, and whether an argument is passed by position, by keyword or as its default. Weights are never
/// read.
Diff diff(const Graph& before, const Graph& after, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart
