#include "graph/module_globs.hpp"

#include <utility>

#include "graph/module_stack.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::vector<std::string_view> parts_of_path(std::string_view path) {
  return path.empty() ? std::vector<std::string_view>() : text::split(path, '.');
}

}  // namespace

ModuleGlobs::ModuleGlobs(std::span<const std::string> globs) {
  for (const std::string& glob : globs) add(glob);
}

std::size_t& ModuleGlobs::link(std::size_t state, std::string_view part) {
  State& from = states_[state];
  if (part == "**") return from.after_any_parts;
  const std::size_t wildcard = part.find_first_of("*?");
  auto& links = wildcard == text::npos ? from.after_literal
                                       : from.after_wildcard[std::string(part.substr(0, wildcard))];
  return links.try_emplace(std::string(part), none).first->second;
}

std::size_t ModuleGlobs::add(std::string_view glob) {
  std::size_t state = 0;
  for (const std::string_view part : parts_of_path(glob)) {
    std::size_t& next = link(state, part);
    if (next == none) next = states_.size();
    state = next;
    if (state == states_.size()) states_.emplace_back().repeats = part == "**";
  }
  if (states_[state].glob == none) states_[state].glob = size_++;
  return states_[state].glob;
}

/// A `**` may stand for no part at all, so the states behind one are entered too.
void ModuleGlobs::enter(std::size_t state, std::vector<std::size_t>& states) const {
  for (; state != none; state = states_[state].after_any_parts) states.push_back(state);
}

void ModuleGlobs::follow(std::size_t state, std::string_view part, std::vector<std::size_t>& states) const {
  const State& from = states_[state];
  if (from.repeats) enter(state, states);
  if (const auto found = from.after_literal.find(part); found != from.after_literal.end())
    enter(found->second, states);
  for (std::size_t length = 0; length <= part.size() && !from.after_wildcard.empty(); ++length) {
    const auto found = from.after_wildcard.find(part.substr(0, length));
    if (found == from.after_wildcard.end()) continue;
    for (const auto& [glob, next] : found->second) {
      if (part_fits(glob, part)) enter(next, states);
    }
  }
}

void ModuleGlobs::append_covering(std::string_view path, std::vector<std::size_t>& globs) const {
  const std::vector<std::string_view> parts = parts_of_path(path);
  std::vector<std::size_t> states;
  std::vector<std::size_t> next;
  enter(0, states);
  for (std::size_t depth = 0; !states.empty(); ++depth) {
    next.clear();
    for (const std::size_t state : states) {
      if (states_[state].glob != none) globs.push_back(states_[state].glob);
      if (depth < parts.size()) follow(state, parts[depth], next);
    }
    sort_unique(next);
    std::swap(states, next);
  }
}

std::vector<std::size_t> ModuleGlobs::covering(Node node) const {
  std::vector<std::size_t> globs;
  if (size_ == 0) return globs;
  const std::string_view innermost = innermost_path(node);
  append_covering(innermost, globs);
  // A shared module keeps its first path wherever it is called, so outer frames count too.
  for (const ModuleFrame& frame : enclosing_modules(node)) {
    if (!frame.path.empty() && !text::has_dotted_prefix(innermost, frame.path))
      append_covering(frame.path, globs);
  }
  sort_unique(globs);
  return globs;
}

}  // namespace fxpart
