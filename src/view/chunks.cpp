// Keeps every level of the outline small enough to read and to lay out at once.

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
constexpr std::size_t shortest_glue = 6;
/// Glue is at most one part in this many of its group.
constexpr std::size_t glue_ratio = 4;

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
    // A call that an earlier export had is of another graph, and no value of this one.
    if (node.index() >= outline.hosts.size() || outline.hosts[node.index()] != node) continue;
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

void append_chunk(Outline& outline, std::size_t index, std::span<const Item> members) {
  Group chunk{.kind = Group::Kind::chunk,
              .label = fmt::format("{} … {}", end_name(outline, members.front(), false),
                                   end_name(outline, members.back(), true)),
              .path = outline.groups[index].path,
              .items = {members.begin(), members.end()}};
  outline.groups[index].items.push_back({.group = outline.groups.size()});
  outline.groups.push_back(std::move(chunk));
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
    append_chunk(outline, index, std::span(items).subspan(start, end - start));
  }
}

}  // namespace

void tuck_away_glue(Outline& outline) {
  const auto is_module = [&](const Item& item) {
    const Group::Kind kind = outline.groups[item.group].kind;
    return !item.node && (kind == Group::Kind::module || kind == Group::Kind::repeat);
  };
  const auto ends_glue = [&](const Item& item) {
    return item.node ? !item.node.is_call() : outline.groups[item.group].kind != Group::Kind::source;
  };
  for (std::size_t index = 0, count = outline.groups.size(); index < count; ++index) {
    if (outline.groups[index].items.size() <= shortest_glue) continue;
    const std::vector<Item> items = std::exchange(outline.groups[index].items, {});
    const auto positions = positions_of(outline, items);
    const auto own_nodes = static_cast<std::size_t>(
        std::ranges::count_if(positions, [&](const auto& entry) { return !is_module(items[entry.second]); }));
    const bool has_glue = own_nodes * glue_ratio <= positions.size();
    for (auto start = items.begin(); start != items.end();) {
      const std::span<const Item> run(start, has_glue ? std::find_if(start, items.end(), ends_glue) : start);
      if (run.size() < shortest_glue) {
        outline.groups[index].items.push_back(*start++);
        continue;
      }
      append_chunk(outline, index, run);
      start += std::ssize(run);
    }
  }
}

void cut_into_chunks(Outline& outline) {
  for (std::size_t index = 0, count = outline.groups.size(); index < count; ++index) {
    while (outline.groups[index].items.size() > most_items) cut_once(outline, index);
  }
}

}  // namespace fxpart::view
