#include "view/stacks.hpp"

#include <algorithm>
#include <optional>

#include "support/text.hpp"

namespace fxpart::view {
namespace {

/// What the stacks of some nodes have in common. Nodes without a stack have no say.
struct SharedStack {
  /// The stack of the first node that has one, and how many of its frames all the others start with.
  std::span<const Frame> first{};
  std::size_t shared = 0;

  void add(const SharedStack& other) {
    if (other.first.empty()) return;
    if (first.empty()) *this = other;
    const auto same = std::ranges::mismatch(first.first(shared), other.first.first(other.shared));
    shared = static_cast<std::size_t>(same.in1 - first.begin());
  }
};

const Frame* last_model_frame(std::span<const Frame> frames, const FrameRules& rules) {
  const auto found = std::find_if(frames.rbegin(), frames.rend(),
                                  [&](const Frame& frame) { return !rules.is_framework(frame.file); });
  return found != frames.rend() ? &*found : nullptr;
}

}  // namespace

std::size_t Stacks::add_frame(const Frame& frame) {
  return frames_.add({{"file", printable(frame.file)},
                      {"line", frame.line},
                      {"function", printable(frame.function)},
                      {"code", printable(frame.code)}});
}

std::size_t Stacks::add_trace(Node node) {
  const std::string_view whole = node.meta_view().stack_trace;
  const auto [known, is_new] = trace_indices_.try_emplace(whole, traces_.size());
  if (!is_new) return known->second;
  Json trace{{"lines", Json::array()}, {"frames", parse_stack_trace(whole).size()}};
  for (std::string_view line : text::split(whole, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!text::trim(line).empty()) trace["lines"].push_back(lines_.add(printable(line)));
  }
  if (const std::optional<Frame> site = call_site(node, context_.rules.frames))
    trace["site"] = add_frame(*site);
  traces_.push_back(std::move(trace));
  return known->second;
}

void Stacks::add_group_lines(const Outline& outline, std::span<Json> groups) {
  // Traces are interned, and few differ.
  std::unordered_map<const char*, std::vector<Frame>> parsed;
  const auto stack_of = [&](Node node) -> SharedStack {
    const std::string_view trace = node.is_call() ? node.meta_view().stack_trace : "";
    if (trace.empty()) return {};
    const auto [entry, is_new] = parsed.try_emplace(trace.data());
    if (is_new) entry->second = parse_stack_trace(trace);
    return {entry->second, entry->second.size()};
  };
  std::vector<SharedStack> stacks(outline.groups.size());
  for (const std::size_t index : inner_groups_first(outline)) {
    context_.cancellation.poll();
    const Group& group = outline.groups[index];
    SharedStack& stack = stacks[index];
    if (group.call) {
      stack = stack_of(group.call);
    } else {
      for (const Item& item : group.items) stack.add(item.node ? stack_of(item.node) : stacks[item.group]);
    }
    const FrameRules& rules = context_.rules.frames;
    if (const Frame* site = last_model_frame(stack.first.first(stack.shared), rules))
      groups[index]["site"] = add_frame(*site);
    const std::span<const Frame> inner = stack.first.subspan(stack.shared);
    const auto start =
        std::ranges::find_if(inner, [&](const Frame& frame) { return !rules.is_framework(frame.file); });
    if (start != inner.end()) groups[index]["start"] = add_frame(*start);
  }
}

void Stacks::move_tables_to(Json& page) {
  page["frames"] = frames_.take();
  page["traceLines"] = lines_.take();
  page["traces"] = std::move(traces_);
}

}  // namespace fxpart::view
