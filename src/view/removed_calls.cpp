// Finds places in the later export's outline for the calls that only the earlier one has.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/module_stack.hpp"
#include "view/comparison.hpp"

namespace fxpart::view {
namespace {

class Restorer {
 public:
  explicit Restorer(Outline& outline) : groups_(outline.groups), parents_(groups_.size()) {
    first_calls_[""] = 0;
    for (std::size_t index = 0; index < groups_.size(); ++index) {
      const Group& group = groups_[index];
      if (group.kind == Group::Kind::module) first_calls_.try_emplace(group.path, index);
      if (group.call) places_[group.call] = {.group = index};
      for (const Item& item : group.items) {
        if (item.node) {
          places_[item.node] = item;
          holders_[item.node] = index;
        } else {
          parents_[item.group] = index;
        }
      }
    }
  }

  void put_back(const RemovedCall& call) {
    std::span<const ModuleFrame> gone = enclosing_modules(call.node);
    const auto kept = std::find_if(gone.rbegin(), gone.rend(), [&](const ModuleFrame& frame) {
      return first_calls_.contains(frame.path);
    });
    const std::string_view path = kept != gone.rend() ? kept->path : "";
    gone = gone.last(static_cast<std::size_t>(kept - gone.rbegin()));

    Slot slot = slot_for(call, path);
    for (const ModuleFrame& frame : gone) {
      const auto [entry, is_new] = removed_modules_.try_emplace(frame.key, groups_.size());
      if (is_new) {
        Group module{.kind = Group::Kind::module,
                     .label = module_label(frame.path, groups_[slot.group].path),
                     .path = frame.path,
                     .class_name = std::string(frame.class_name)};
        insert(slot, {.group = groups_.size()});
        parents_.push_back(slot.group);
        groups_.push_back(std::move(module));
      }
      slot = {entry->second, groups_[entry->second].items.size()};
    }
    insert(slot, {call.node});
    places_[call.node] = {call.node};
    holders_[call.node] = slot.group;
  }

 private:
  struct Slot {
    std::size_t group = 0;
    std::size_t position = 0;
  };

  void insert(Slot slot, Item item) {
    std::vector<Item>& items = groups_[slot.group].items;
    items.insert(items.begin() + static_cast<std::ptrdiff_t>(slot.position), item);
  }

  /// Where the call of the module at `path` that holds `neighbour` has it. Unset if none holds it.
  [[nodiscard]] std::optional<Slot> slot_of(Node neighbour, std::string_view path) const {
    const auto place = places_.find(neighbour);
    if (place == places_.end()) return std::nullopt;
    Item item = place->second;
    std::size_t group = item.node ? holders_.at(item.node) : parents_[item.group];
    const auto is_level = [&](const Group& one) {
      return one.path == path && one.kind != Group::Kind::source && one.kind != Group::Kind::repeat;
    };
    for (; !is_level(groups_[group]); group = parents_[group]) {
      if (group == 0) return std::nullopt;
      item = {.group = group};
    }
    const std::vector<Item>& items = groups_[group].items;
    const auto after = std::find_if(items.rbegin(), items.rend(), [&](const Item& one) {
      return one.node == item.node && one.group == item.group;
    });
    return Slot{group, static_cast<std::size_t>(items.rend() - after) - 1};
  }

  /// After the last of its inputs, or else before a reader, or else at the start of its module.
  [[nodiscard]] Slot slot_for(const RemovedCall& call, std::string_view path) const {
    std::optional<Slot> last;
    for (const Node input : call.inputs) {
      const std::optional<Slot> slot = slot_of(input, path);
      if (slot && (!last || std::tie(slot->group, slot->position) > std::tie(last->group, last->position)))
        last = slot;
    }
    if (last) return {last->group, last->position + 1};
    for (const Node reader : call.readers) {
      if (const std::optional<Slot> slot = slot_of(reader, path)) return *slot;
    }
    return {first_calls_.at(path), 0};
  }

  std::vector<Group>& groups_;
  /// By group.
  std::vector<std::size_t> parents_;
  /// The item that each node with a box is, and for one that is no group, the group that holds it.
  std::unordered_map<Node, Item> places_;
  std::unordered_map<Node, std::size_t> holders_;
  /// The later export's modules by path, and the groups of those that it lacks by key.
  std::map<std::string_view, std::size_t> first_calls_;
  std::map<std::string_view, std::size_t> removed_modules_;
};

}  // namespace

void put_back(Outline& outline, std::span<const RemovedCall> removed) {
  Restorer restorer(outline);
  for (const RemovedCall& call : removed) restorer.put_back(call);
  cut_into_chunks(outline);
}

}  // namespace fxpart::view
