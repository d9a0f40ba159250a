#pragma once

#include <cstddef>
#include <string_view>
#include <unordered_map>

#include "fxpart/sites.hpp"
#include "view/outline.hpp"
#include "view/page_json.hpp"

namespace fxpart::view {

/// The page's tables of stack traces, of their lines, and of source lines.
class Stacks {
 public:
  explicit Stacks(const Context& context) : context_(context) {}

  /// The position of the node's trace, which is kept line for line, whatever its form.
  std::size_t add_trace(Node node);
  /// Gives each group the innermost line of model code under which all of it runs, and the line below that at
  /// which it starts. `groups` is parallel to the outline's.
  void add_group_lines(const Outline& outline, std::span<Json> groups);
  void move_tables_to(Json& page);

 private:
  std::size_t add_frame(const Frame& frame);

  const Context& context_;
  Table frames_;
  Table lines_;
  Json traces_ = Json::array();
  std::unordered_map<std::string_view, std::size_t> trace_indices_;
};

}  // namespace fxpart::view
