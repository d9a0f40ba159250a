#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// An empty filter passes every node.
using NodeFilter = std::function<bool(Node)>;

/// Selects nodes by the modules that hold them, at any depth. With no `modules` and no `classes`, it selects
/// all that are not excluded.
struct ModuleSelection {
  /// Globs over module paths: `*` stands for any text within one part, `**` for any number of parts.
  std::vector<std::string> modules{};
  std::vector<std::string> excluded_modules{};
  /// Spelled as class sources are.
  std::vector<std::string> classes{};
  std::vector<std::string> excluded_classes{};

  /// Empty if the selection is.
  [[nodiscard]] NodeFilter filter(const Context& context = {}) const;
  /// The calls that pass, in graph order.
  [[nodiscard]] std::vector<Node> select(const Graph& graph, const Context& context = {}) const;
  [[nodiscard]] Owning<std::vector<Node>> select(const Graph&& graph, const Context& context = {}) const {
    return {select(graph, context), graph.keep_alive()};
  }
  /// A message for each glob or class that no call of the graph lies in, with near spellings.
  [[nodiscard]] std::vector<std::string> warnings(const Graph& graph, const Context& context = {}) const;
};

}  // namespace FXPART_EXPORT fxpart
