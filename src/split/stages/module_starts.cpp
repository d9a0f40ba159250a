#include "split/stages/module_starts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Export gives the call of a `no_grad` or autocast block only the root, so the block's first call stands in.
std::span<const ModuleFrame> modules_at_start(Node call) {
  const std::span<const ModuleFrame> own = own_modules(call);
  if (own.size() > 1) return own;
  for (const Node input : call.inputs()) {
    if (input.nested() == nullptr) continue;
    const auto first = std::ranges::find_if(input.nested()->nodes, is_operation);
    if (first != input.nested()->nodes.end() && own_modules(*first).size() > own.size())
      return own_modules(*first);
  }
  return own;
}

bool fits_whole(std::string_view glob, std::string_view path) {
  const bool is_open = glob.ends_with("**");
  return glob_covers(glob, path) &&
         (is_open || path.find('.') == text::npos || !glob_covers(glob, text::qualifier(path)));
}

/// The call whose graph has a call in a module that the glob covers. Null if there is none.
Node block_holding(std::span<const Node> calls, std::string_view glob) {
  const auto is_covered = [&](Node node) { return glob_covers(glob, node.module_path()); };
  for (const Node call : calls) {
    for (const Node input : call.inputs()) {
      if (input.nested() != nullptr && std::ranges::any_of(input.nested()->nodes, is_covered)) return call;
    }
  }
  return {};
}

}  // namespace

std::vector<std::string_view> module_starts(std::span<const Node> calls, std::span<const std::string> globs) {
  struct Start {
    std::size_t position;
    std::string_view path;
  };
  std::vector<Start> starts;
  std::map<std::string_view, std::size_t> times_begun;
  std::span<const ModuleFrame> last;
  for (std::size_t position = 0; position < calls.size(); ++position) {
    const std::span<const ModuleFrame> stack = modules_at_start(calls[position]);
    if (stack.empty()) continue;
    for (const ModuleFrame& frame : std::span(std::ranges::mismatch(stack, last).in1, stack.end())) {
      if (!frame.path.empty() && ++times_begun[frame.path] == 1) starts.push_back({position, frame.path});
    }
    last = stack;
  }
  std::erase_if(starts, [&](const Start& start) { return times_begun.at(start.path) > 1; });
  if (starts.empty() && !calls.empty())
    throw QueryError("the graph records no module that is called once, so it cannot be cut at modules");
  for (const std::string& glob : globs) {
    if (std::ranges::any_of(starts, [&](const Start& start) { return fits_whole(glob, start.path); }))
      continue;
    if (const Node block = block_holding(calls, glob)) {
      throw QueryError(
          fmt::format("the modules that fit '{}' lie in the graph that {} runs, which cannot be cut{}", glob,
                      block.name(), how_to_inline_blocks));
    }
    std::vector<std::string> paths;
    paths.reserve(starts.size());
    for (const Start& start : starts) paths.emplace_back(start.path);
    throw QueryError(fmt::format("no module that is called once has a path that fits '{}'{}", glob,
                                 text::did_you_mean(glob, paths)));
  }
  std::vector<std::string_view> outermost(calls.size());
  for (const Start& start : starts) {
    const auto fits = [&](const std::string& glob) { return fits_whole(glob, start.path); };
    if (outermost[start.position].empty() && (globs.empty() || std::ranges::any_of(globs, fits)))
      outermost[start.position] = start.path;
  }
  return outermost;
}

}  // namespace fxpart
