#include "split/layers.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"

namespace fxpart {
namespace {

/// The addresses of the two interned strings that identify a call of a module or function.
using LayerKey = std::pair<const void*, const void*>;

struct LayerKeyHash {
  std::size_t operator()(const LayerKey& key) const {
    const std::hash<const void*> hash;
    return (hash(key.first) * 1000003) ^ hash(key.second);
  }
};

void list_layers_around(Node call, std::vector<LayerKey>& keys) {
  keys.clear();
  for (const ModuleFrame& frame : own_modules(call)) keys.emplace_back(frame.key.data(), frame.path.data());
  const MetadataView meta = call.meta_view();
  if (meta.torch_fn) {
    // PyTorch gives the number 0 to every node that one of its passes inserts.
    if (!meta.torch_fn->name.ends_with("_0"))
      keys.emplace_back(meta.torch_fn->name.data(), meta.torch_fn->callable.data());
  } else if (!meta.source_fn_stack.empty()) {
    keys.emplace_back(meta.source_fn_stack.back().name.data(), meta.source_fn_stack.back().callable.data());
  }
}

/// The supported units of every layer.
Digraph all_layers(const Units& units, const Levels& levels) {
  std::unordered_map<LayerKey, Vertex, LayerKeyHash> numbers;
  std::vector<Vertex> latest_unit;
  std::vector<LayerKey> keys;
  std::vector<Arc> members;
  for (Vertex unit = 0; unit < units.size(); ++unit) {
    if (!levels.is_supported[unit]) continue;
    for (const Vertex member : units.members(unit)) {
      list_layers_around(units.dependencies().node(member), keys);
      for (const LayerKey& key : keys) {
        const Vertex layer = numbers.try_emplace(key, static_cast<Vertex>(numbers.size())).first->second;
        latest_unit.resize(numbers.size(), no_vertex);
        if (std::exchange(latest_unit[layer], unit) != unit) members.emplace_back(layer, unit);
      }
    }
  }
  return {numbers.size(), members};
}

bool may_be_whole_or_cut(std::span<const Vertex> layer, const Levels& levels) {
  Slot first = 0;
  Slot last = 2 * levels.partitions;
  bool can_move = false;
  for (const Vertex unit : layer) {
    first = std::max(first, levels.earliest[unit]);
    last = std::min(last, levels.latest[unit]);
    can_move = can_move || levels.can_move(unit);
  }
  return layer.size() > 1 && can_move && first <= last;
}

}  // namespace

Digraph layers_to_keep_whole(const Units& units, const Levels& levels) {
  const auto has_a_choice = [&](Vertex unit) { return levels.is_supported[unit] && levels.can_move(unit); };
  if (std::ranges::none_of(levels.order, has_a_choice)) return {};
  const Digraph layers = all_layers(units, levels);
  std::vector<Arc> members;
  Vertex count = 0;
  for (Vertex layer = 0; layer < layers.size(); ++layer) {
    if (!may_be_whole_or_cut(layers[layer], levels)) continue;
    for (const Vertex unit : layers[layer]) members.emplace_back(count, unit);
    ++count;
  }
  return {count, members};
}

bool cuts_a_layer(const std::vector<Slot>& slots, const Digraph& layers) {
  return std::ranges::any_of(layers.arcs(), [&](const Arc& member) {
    return slots[member.second] != slots[layers[member.first].front()];
  });
}

}  // namespace fxpart
