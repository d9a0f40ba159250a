// Keeps every level of the outline small enough to lay out at once.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "view/outline.hpp"

namespace fxpart::view {
namespace {

constexpr std::size_t most_items = 150;
constexpr std::size_t shortest_chunk = 25;
constexpr std::size_t longest_chunk = 60;

/// Which item holds each node that has a box, at any depth.
std::unordered_map<Node, std::size_t> positions_of(const Outline& outline, std::span<const Item> items) {
  std::unordered_map<Node, std::size_t> positions;
  for (std::size_t position = 0; position < items.size(); ++position) {
    for (std::vector<Item> pending{items[position]}; !pending.empty();) {
      const Item item = pending.back();
      pending.pop_back();
      const Group& group = outline.groups[item.group];
      if (const Node node = item.node ? item.node : group.call) {
        positions[node] = position;
      } else {
        pending.insert(pending.end(), group.items.begin(), group.items.end());
      }
    }
  }
  return positions;
}

/// For each position, how many results made before it are read from there on.
std::vector<std::ptrdiff_t> crossings_of(const Outline& outline, std::span<const Item> items) {
  const auto positions = positions_of(outline, items);
  std::vector<std::ptrdiff_t> crossings(items.size() + 1);
  for (const auto& [node, made] : positions) {
    std::size_t last_read = made;
    for (std::vector<Node> pending{node}; !pending.empty();) {
      const Node value = pending.back();
      pending.pop_back();
      for (const Node user : value.users()) {
        if (const auto read = positions.find(user); read != positions.end()) {
          last_read = std::max(last_read, read->second);
        } else if (outline.hosts[user.index()] != user && user.inputs().front() == value) {
          pending.push_back(user);
        }
      }
    }
    ++crossings[made + 1];
    --crossings[last_read + 1];
  }
  std::partial_sum(crossings.begin(), crossings.end(), crossings.begin());
  return crossings;
}

/// What a chunk's label calls its first or last item.
std::string_view end_name(const Outline& outline, Item item, bool is_last) {
  while (!item.node && outline.groups[item.group].kind == Group::Kind::chunk) {
    const std::vector<Item>& items = outline.groups[item.group].items;
    item = is_last ? items.back() : items.front();
  }
  return item.node ? item.node.name() : outline.groups[item.group].label;
}

void cut_once(Outline& outline, std::size_t index) {
  const std::vector<Item> items = std::exchange(outline.groups[index].items, {});
  const std::vector<std::ptrdiff_t> crossings = crossings_of(outline, items);
  for (std::size_t start = 0, end = 0; start < items.size(); start = end) {
    end = items.size();
    if (end - start > longest_chunk) {
      end = std::min(start + longest_chunk, items.size() - shortest_chunk);
      for (std::size_t cut = end; cut >= start + shortest_chunk; --cut) {
        if (crossings[cut] < crossings[end]) end = cut;
      }
    }
    const std::span<const Item> members = std::span(items).subspan(start, end - start);
    Group chunk{.kind = Group::Kind::chunk,
                .label = fmt::format("{} … {}", end_name(outline, members.front(), false),
                                     end_name(outline, members.back(), true)),
                .path = outline.groups[index].path,
                .items = {members.begin(), members.end()}};
    outline.groups[index].items.push_back({.group = outline.groups.size()});
    outline.groups.push_back(std::move(chunk));
  }
}

}  // namespace

void cut_into_chunks(Outline& outline) {
  for (std::size_t index = 0, count = outline.groups.size(); index < count; ++index) {
    while (outline.groups[index].items.size() > most_items) cut_once(outline, index);
  }
}

}  // namespace fxpart::view
