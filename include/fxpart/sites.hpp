#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// One entry of a Python stack trace. It points into the trace's text.
struct Frame {
  std::string_view file;
  std::size_t line = 0;
  std::string_view function;
  /// The text of the line. Empty if the trace does not hold it.
  std::string_view code;
  bool operator==(const Frame&) const = default;
};

/// The frames, outermost first. Text that is no frame is skipped.
std::vector<Frame> parse_stack_trace(std::string_view trace);

/// The node's innermost frame outside the framework, if it has one.
std::optional<Frame> call_site(Node node, const FrameRules& rules = {});

struct Site {
  /// One way in which the line was reached, and by how many of the nodes.
  struct Stack {
    std::vector<Frame> frames;
    std::size_t count = 0;
  };

  Frame frame;
  /// In the order given.
  std::vector<Node> nodes{};
  /// By first node.
  std::vector<Stack> stacks{};
};

/// Each node that was given is in exactly one of these.
struct Sites {
  /// The one with most nodes first, then by file and line.
  std::vector<Site> sites;
  std::vector<Node> no_stack;
  std::vector<Node> framework_only;
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&Sites::sites, &Sites::no_stack, &Sites::framework_only);
  }
};

/// Groups nodes by their `call_site`. To count regions, give the first node of each. The nodes may come
/// from several graphs. Throws QueryError for a null node.
Sites find_sites(std::span<const Node> nodes, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart
