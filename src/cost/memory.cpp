#include "cost/memory.hpp"

#include <algorithm>
#include <ranges>

#include "cost/turns.hpp"
#include "cost/views.hpp"
#include "graph/calls.hpp"
#include "graph/subgraphs.hpp"
#include "support/saturating.hpp"

namespace fxpart {
namespace {

/// The position that a getitem picks, or 0 for a call's only result.
std::size_t picked_position(Node result) {
  const auto* index = result.is_getitem() ? result.args().back().get_if<std::int64_t>() : nullptr;
  return index != nullptr && *index > 0 ? static_cast<std::size_t>(*index) : 0;
}

/// What a graph returns at `position`. Null if that is no node.
Node returned_at(const Subgraph& subgraph, std::size_t position) {
  const std::span<const Argument> outputs = outputs_of(subgraph);
  return position < outputs.size() ? subgraph.output.resolve(outputs[position]) : Node();
}

class MemoryTracker {
 public:
  MemoryTracker(const Graph& graph, const Shapes& shapes, const Context& context)
      : graph_(graph),
        shapes_(shapes),
        cancellation_(context.cancellation),
        views_(graph, context),
        use_{std::vector<std::int64_t>(graph.size()), std::vector<std::int64_t>(graph.size())},
        owner_(graph.size()),
        last_reader_(graph.size()),
        bytes_(graph.size()),
        peaks_(graph.subgraphs().size()) {}

  MemoryUse run() {
    // Backwards, a nested graph comes before its callers.
    for (const Subgraph& subgraph : std::views::reverse(graph_.subgraphs())) {
      find_storages(subgraph);
      sweep(subgraph);
    }
    use_.peak = std::move(peaks_.front());
    std::ranges::stable_sort(use_.peak.tensors, std::greater(), &LiveTensor::bytes);
    use_.undecided_views = views_.undecided();
    return std::move(use_);
  }

 private:
  MemoryUse::Peak& peak_of(const Subgraph& subgraph) { return peaks_[subgraph_index(graph_, subgraph)]; }

  /// A block's result lives where its graph made it, or in the operand that the graph viewed.
  void take_from_block(Node result, const Subgraph& block) {
    const Node inner = returned_at(block, picked_position(result));
    if (!inner) return;
    const Node owner = owner_[inner.index()];
    bytes_[result.index()] = bytes_[owner.index()];
    const auto call = std::ranges::find(block.calls, result.producer(), &Subgraph::Call::node);
    const auto placeholder = std::ranges::find(block.placeholders, owner);
    if (call == block.calls.end() || call->operands.empty() || placeholder == block.placeholders.end())
      return;
    if (const Node operand =
            call->operands[static_cast<std::size_t>(placeholder - block.placeholders.begin())])
      owner_[result.index()] = owner_[operand.index()];
  }

  void place_result(Node result) {
    const Node call = result.producer();
    const Turns turns = turns_of(call, shapes_);
    if (turns.kind == Turns::Kind::block) return take_from_block(result, *turns.graphs.front());
    if (const Node base = views_.base_of(call, picked_position(result))) {
      owner_[result.index()] = owner_[base.index()];
      return;
    }
    bytes_[result.index()] = shapes_[result].bytes.value_or(0);
    if (turns.kind != Turns::Kind::branches)
      use_.made[call.index()] = saturating_add(use_.made[call.index()], bytes_[result.index()]);
  }

  void find_storages(const Subgraph& subgraph) {
    for (const Node node : subgraph.nodes) {
      cancellation_.poll();
      owner_[node.index()] = node;
      last_reader_[node.index()] = node.producer();
      if (node.is_call() && !node.is_state() && node.value().kind == ValueKind::tensor) place_result(node);
      if (node.is_getitem()) continue;
      for (const Node input : node.inputs()) {
        last_reader_[owner_[input.index()].index()] = node;
        // Whatever reads a tuple whole reads all of its results.
        if (input.value().kind != ValueKind::unknown) continue;
        for (const Node item : input.users()) {
          if (item.is_getitem() && item < node) last_reader_[owner_[item.index()].index()] = node;
        }
      }
    }
  }

  /// The peak of the graph that holds most among those that the call runs. Null if it runs none.
  const MemoryUse::Peak* inner_peak(Node call) {
    const MemoryUse::Peak* highest = nullptr;
    for (const Subgraph* nested : turns_of(call, shapes_).graphs) {
      if (highest == nullptr || peak_of(*nested).bytes > highest->bytes) highest = &peak_of(*nested);
    }
    return highest;
  }

  void sweep(const Subgraph& subgraph) {
    if (subgraph.nodes.empty()) return;
    const std::size_t first = subgraph.nodes.front().index();
    std::vector<std::int64_t> born(subgraph.nodes.size());
    std::vector<std::int64_t> freed(subgraph.nodes.size());
    for (const Node node : subgraph.nodes) {
      for (std::int64_t* sum :
           {&born[node.producer().index() - first], &freed[last_reader_[node.index()].index() - first]})
        *sum = saturating_add(*sum, bytes_[node.index()]);
    }
    MemoryUse::Peak& peak = peak_of(subgraph);
    const MemoryUse::Peak* within = nullptr;
    std::int64_t live = 0;
    for (const Node node : subgraph.nodes) {
      if (!is_operation(node)) continue;
      const MemoryUse::Peak* inner = inner_peak(node);
      if (inner != nullptr && inner->bytes <= born[node.index() - first]) inner = nullptr;
      use_.live[node.index()] =
          saturating_add(live, inner != nullptr ? inner->bytes : born[node.index() - first]);
      if (use_.live[node.index()] > peak.bytes) {
        peak = {use_.live[node.index()], node};
        within = inner;
      }
      live = std::max<std::int64_t>(
          saturating_add(live, born[node.index() - first]) - freed[node.index() - first], 0);
    }
    if (peak.node) list_tensors(peak, within);
  }

  /// `within` is the peak of a graph that the peak's call runs, if that is more than the call's own results.
  void list_tensors(MemoryUse::Peak& peak, const MemoryUse::Peak* within) const {
    for (const Node node : peak.node.subgraph().nodes) {
      const bool is_made = within != nullptr ? node.producer() < peak.node : node.producer() <= peak.node;
      if (bytes_[node.index()] > 0 && is_made && last_reader_[node.index()] >= peak.node)
        peak.tensors.push_back({node, bytes_[node.index()], last_reader_[node.index()],
                                shapes_[node].sizes.value_or(std::vector<std::int64_t>())});
    }
    if (within == nullptr) return;
    peak.node = within->node;
    peak.tensors.insert(peak.tensors.end(), within->tensors.begin(), within->tensors.end());
  }

  const Graph& graph_;
  const Shapes& shapes_;
  const Cancellation& cancellation_;
  CertainViews views_;
  MemoryUse use_;
  /// By node, the first node of its storage.
  std::vector<Node> owner_;
  /// These two are by that first node. Inputs and state have no bytes.
  std::vector<Node> last_reader_;
  std::vector<std::int64_t> bytes_;
  /// By subgraph.
  std::vector<MemoryUse::Peak> peaks_;
};

}  // namespace

MemoryUse memory_use(const Graph& graph, const Shapes& shapes, const Context& context) {
  return MemoryTracker(graph, shapes, context).run();
}

}  // namespace fxpart
