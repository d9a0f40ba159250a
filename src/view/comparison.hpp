#pragma once

// Two exports in one drawing: the later one, with the calls that only the earlier one has put back in.

#include <string>
#include <vector>

#include "view/outline.hpp"
#include "view/overlays.hpp"

namespace fxpart::view {

/// A call of the earlier graph that the later one lacks. It is drawn as one box.
struct RemovedCall {
  /// Its first node stands for it.
  Node node;
  Node result;
  /// Its source if it has several operators, and else empty.
  std::string label{};
  /// The nodes of the later graph that take the place of its inputs, and other removed calls.
  std::vector<Node> inputs{};
  /// The nodes of the later graph that take the place of its readers.
  std::vector<Node> readers{};
};

struct ExportComparison {
  Overlay overlay;
  /// Each follows those that it reads.
  std::vector<RemovedCall> removed;
};

ExportComparison compare_exports(const Graph& before, const Graph& after, const Context& context);

/// Gives each removed call a place in its module, next to what it read. Modules that are gone get groups.
void put_back(Outline& outline, std::span<const RemovedCall> removed);

}  // namespace fxpart::view
