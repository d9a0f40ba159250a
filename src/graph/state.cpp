#include "graph/state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "graph/calls.hpp"
#include "graph/node_pool.hpp"
#include "support/saturating.hpp"

namespace fxpart {
namespace {

bool is_state_node(Node node) { return node && node.is_state(); }

/// What each call of a nested graph feeds its placeholder with: null for a constant, and where the call's
/// arguments do not tell. Empty for any other node.
std::vector<Node> feeds_of(Node node) {
  std::vector<Node> feeds;
  if (node.op() != Op::placeholder) return feeds;
  const Subgraph& subgraph = node.subgraph();
  const auto position = static_cast<std::size_t>(std::ranges::lower_bound(subgraph.placeholders, node) -
                                                 subgraph.placeholders.begin());
  for (const Subgraph::Call& call : subgraph.calls)
    feeds.push_back(call.operands.empty() ? Node() : call.operands[position]);
  return feeds;
}

/// The name under which a call fetches an inner tensor. Null if it does something else.
const std::string* inner_tensor_name(Node call) {
  if (call.target() != inner_tensor_operator || call.args().size() + call.kwargs().size() != 2)
    return nullptr;
  return (call.kwargs().empty() ? call.args().back() : call.kwargs().back().second).get_if<std::string>();
}

class StateDeriver {
 public:
  StateDeriver(std::span<detail::NodeRecord> records, detail::NodePool& pool)
      : records_(records), pool_(pool) {}

  void run() {
    // A nested graph follows its parent, so state reaches any depth in one pass.
    for (const detail::NodeRecord& record : records_) {
      const Node node(&record);
      if (node.op() == Op::placeholder) derive_placeholder(node);
      if (node.is_call()) derive_inner_tensor(node);
    }
    if (inner_bytes_.empty()) return;
    for (const detail::NodeRecord& record : records_) {
      if (record.is_state) size_subclass(Node(&record));
    }
  }

 private:
  void set_state(Node node, State state) {
    pool_.own_extras(*records_[node.index()].data).state = state;
    records_[node.index()].is_state = state.kind != StateKind::none;
  }

  /// The placeholder takes the name of the first caller's operand.
  void derive_placeholder(Node node) {
    const std::vector<Node> feeds = feeds_of(node);
    if (std::ranges::none_of(feeds, is_state_node)) return;
    const bool is_state = std::ranges::all_of(feeds, is_state_node);
    set_state(node, is_state ? feeds.front().state() : State{});
  }

  void derive_inner_tensor(Node call) {
    // Each level lengthens the name, so an absurdly long chain is cut.
    constexpr std::size_t longest_name = 4096;
    const std::string* name = inner_tensor_name(call);
    const Node outer = name != nullptr ? first_operand(call) : Node();
    if (!is_state_node(outer) || outer.state().name.size() > longest_name) return;
    const auto extended = [&](std::string_view prefix) {
      return prefix.empty() ? prefix : pool_.copy(fmt::format("{}.{}", prefix, *name));
    };
    set_state(call, {outer.state().kind, extended(outer.state().name), extended(outer.state().tied_to)});

    const std::vector<Node> origins = state_origins(call);
    const std::string_view path = call.state().name.substr(origins.front().state().name.size());
    for (const Node origin : origins)
      inner_bytes_.try_emplace(std::string(stored_name(origin.state())).append(path),
                               call.value().known_bytes());
  }

  /// The entries for what lies inside the tensor of that name, at any depth.
  [[nodiscard]] auto inside(std::string_view name) const {
    // A slash is the character after a dot.
    return std::ranges::subrange(inner_bytes_.lower_bound(std::string(name) + '.'),
                                 inner_bytes_.lower_bound(std::string(name) + '/'));
  }

  void size_subclass(Node node) {
    const auto inner = inside(stored_name(node.state()));
    if (inner.empty()) return;
    Value value = node.value();
    value.is_subclass = true;
    value.inner_bytes = 0;
    for (const auto& [name, bytes] : inner) {
      if (!inside(name).empty()) continue;
      value.inner_bytes = bytes ? saturating_add(value.inner_bytes, *bytes) : 0;
      if (!bytes) break;
    }
    records_[node.index()].data->value = pool_.share(std::move(value));
  }

  std::span<detail::NodeRecord> records_;
  detail::NodePool& pool_;
  /// By the stored name of each inner tensor.
  std::map<std::string, std::optional<std::int64_t>> inner_bytes_;
};

}  // namespace

std::vector<Node> state_origins(Node state) {
  if (!state.is_call() && state.subgraph().calls.empty()) return {state};
  std::vector<Node> origins;
  std::unordered_set<Node> seen;
  for (std::vector<Node> pending{state}; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    const std::vector<Node> earlier = node.is_call() ? std::vector{first_operand(node)} : feeds_of(node);
    if (!earlier.empty() && std::ranges::all_of(earlier, is_state_node)) {
      pending.insert(pending.end(), earlier.rbegin(), earlier.rend());
    } else {
      origins.push_back(node);
    }
  }
  return origins;
}

void StateSum::add(Node state) {
  if (!added_.insert(state).second) return;
  for (const Node origin : state_origins(state)) {
    if (!names_.insert(stored_name(origin.state())).second) continue;
    const std::optional<std::int64_t> bytes = origin.value().known_bytes();
    bytes_ = saturating_add(bytes_, bytes.value_or(0));
    if (!bytes) ++unknown_;
  }
}

void detail::derive_state(std::span<NodeRecord> records, NodePool& pool) {
  StateDeriver(records, pool).run();
}

}  // namespace fxpart
