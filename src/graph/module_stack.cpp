#include "graph/module_stack.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace fxpart {
namespace {

/// Wildcard matching over any sequence. Going back only to the latest star keeps it quadratic at worst.
template <class Sequence, class IsStar, class Fits>
bool wildcard_match(const Sequence& glob, const Sequence& items, const IsStar& is_star, const Fits& fits) {
  std::size_t g = 0;
  std::size_t after_star = text::npos;
  std::size_t resume = 0;
  for (std::size_t i = 0; i < items.size();) {
    if (g < glob.size() && is_star(glob[g])) {
      after_star = ++g;
      resume = i;
    } else if (g < glob.size() && fits(glob[g], items[i])) {
      ++g;
      ++i;
    } else if (after_star != text::npos) {
      g = after_star;
      i = ++resume;
    } else {
      return false;
    }
  }
  while (g < glob.size() && is_star(glob[g])) ++g;
  return g == glob.size();
}

}  // namespace

bool part_fits(std::string_view glob, std::string_view part) {
  return wildcard_match(
      glob, part, [](char c) { return c == '*'; }, [](char g, char c) { return g == '?' || g == c; });
}

bool glob_covers(std::string_view glob, std::string_view path) {
  if (glob.empty()) return true;
  if (glob.find_first_of("*?") == text::npos) return text::has_dotted_prefix(path, glob);
  std::vector<std::string_view> parts = text::split(glob, '.');
  parts.emplace_back("**");
  const auto path_parts = path.empty() ? std::vector<std::string_view>() : text::split(path, '.');
  return wildcard_match(parts, path_parts, [](std::string_view part) { return part == "**"; }, part_fits);
}

bool in_modules(Node node, std::span<const std::string> globs) {
  const std::span<const ModuleFrame> stack = enclosing_modules(node);
  const std::string_view innermost = innermost_path(node);
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    // A shared module keeps its first path wherever it is called, so outer frames count too.
    return glob_covers(glob, innermost) || std::ranges::any_of(stack, [&](const ModuleFrame& frame) {
             return !text::has_dotted_prefix(innermost, frame.path) && glob_covers(glob, frame.path);
           });
  });
}

}  // namespace fxpart
