// Tells the framework's source files from the model's, by their paths alone.

#include <algorithm>
#include <array>

#include "fxpart/rules.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Parts = std::vector<std::string>;

constexpr std::array<std::string_view, 4> framework_packages{"torch", "torch_npu", "megatron", "deepspeed"};

bool is_windows_path(std::string_view path) {
  return path.find('\\') != text::npos || (path.size() > 2 && path[1] == ':' && path[2] == '/');
}

/// An absolute POSIX path starts with an empty part.
Parts parts_of(std::string path, bool ignore_case) {
  std::ranges::replace(path, '\\', '/');
  if (ignore_case) std::ranges::transform(path, path.begin(), text::to_lower);
  Parts parts(path.starts_with('/') ? 1 : 0);
  for (const std::string_view part : text::split(path, '/')) {
    if (part == ".." && !parts.empty() && !parts.back().empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.emplace_back(part);
    }
  }
  return parts;
}

bool starts_with(std::span<const std::string> parts, const Parts& start) {
  return !start.empty() && parts.size() >= start.size() &&
         std::ranges::equal(parts.first(start.size()), start);
}

bool holds(std::span<const std::string> parts, const Parts& run) {
  return !std::ranges::search(parts, run).empty();
}

/// `lib/python3.11/...`, or on Windows `Lib\...`, where the capital tells it from a project's own folder.
bool is_standard_library(const Parts& parts, bool is_windows) {
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    std::string_view next = parts[i + 1];
    const bool is_versioned = text::consume(next, "python") && !next.empty() && text::is_digit(next.front());
    if (text::is_one_of(parts[i], {"lib", "lib64"}) && is_versioned) return true;
    if (is_windows && parts[i] == "Lib") return true;
  }
  return false;
}

}  // namespace

bool FrameRules::is_framework(std::string_view file) const {
  const bool is_windows = is_windows_path(file);
  const auto split = [&](std::string_view path) { return parts_of(std::string(path), is_windows); };
  Parts parts = split(file);
  if (std::ranges::any_of(allowed_files, [&](const std::string& path) { return holds(parts, split(path)); }))
    return false;
  if (std::ranges::any_of(skipped_paths,
                          [&](const std::string& path) { return starts_with(parts, split(path)); }))
    return true;
  // Python names code without a file in angle brackets. What was typed at a prompt is still the user's.
  if (file.starts_with('<'))
    return file != "<stdin>" && !file.starts_with("<ipython-input") && !file.starts_with("<python-input");
  if (parts.empty()) return false;

  if (parts.back().ends_with(".py")) parts.back().resize(parts.back().size() - 3);
  const auto inside = std::find_if(parts.rbegin(), parts.rend(), [](const std::string& part) {
                        return text::is_one_of(part, {"site-packages", "dist-packages"});
                      }).base();
  const bool is_installed = inside != parts.begin();
  // An installed file's package is known. In a checkout it may be any folder of the path.
  const auto lies_in = [&](std::string_view package) {
    std::string path(package);
    std::ranges::replace(path, '.', '/');
    return is_installed ? starts_with({inside, parts.end()}, split(path))
                        : holds(std::span(parts).first(parts.size() - 1), split(path));
  };
  return std::ranges::any_of(framework_packages, lies_in) || std::ranges::any_of(skipped_packages, lies_in) ||
         (!is_installed && is_standard_library(parts_of(std::string(file), false), is_windows));
}

}  // namespace fxpart
