#include "edit/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "fxpart/builder.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/state.hpp"
#include "graph/storage.hpp"
#include "ops/names.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// `rms_norm` for `aten.rms_norm.default`.
std::string stem_of_target(std::string_view target) {
  const OperatorName name = parse_operator_name(target);
  std::string stem(is_python_callable(name) ? text::last_part(target) : name.base);
  std::ranges::replace_if(stem, [](char c) { return !text::is_word(c); }, '_');
  return stem.empty() || text::is_digit(stem.front()) ? "call" + stem : stem;
}

/// PyTorch turns a graph into Python, where a node of such a name would hide something or not parse.
bool is_python_name(std::string_view name) {
  return text::is_one_of(
      name, {"abs",   "all",   "any",   "and",  "bool", "complex", "device", "divmod", "float", "getattr",
             "inf",   "int",   "len",   "list", "max",  "min",     "nan",    "not",    "or",    "pow",
             "print", "range", "round", "self", "set",  "slice",   "sum",    "torch",  "type"});
}

class Committer {
 public:
  Committer(const Graph& graph, const Changes& changes, const Context& context,
            std::span<const Graph> earlier)
      : graph_(graph),
        changes_(changes),
        context_(context),
        ids_(graph),
        made_(graph.size() + changes.calls.size()),
        order_(changes.placed),
        names_(changes.calls.size()) {
    std::ranges::stable_sort(order_, {},
                             [&](std::size_t position) { return changes.calls[position].before; });
    for (const Subgraph& subgraph : graph.subgraphs()) children_[subgraph.parent].push_back(&subgraph);
    const auto remember = [&](const Graph& one) {
      for (std::size_t i = 0; i < one.subgraphs().size(); ++i)
        namesakes_[one.subgraphs()[i].path].emplace_back(&one, i);
    };
    remember(graph);
    std::ranges::for_each(earlier, remember);
  }

  Committed run() {
    GraphBuilder builder(context_.limits, context_.cancellation);
    copy_subgraph(graph_.top(), builder);
    const Graph made = builder.build(follow_signature());
    const std::vector<std::uint32_t>& final_ids = detail::GraphStorage::of(made).id_by_number;
    NodeMap<Node> nodes(graph_);
    for (const Node node : graph_.nodes()) {
      const Argument now = forwarded(node.id());
      const auto* id = now.get_if<NodeId>();
      const auto* drafted = id != nullptr ? made_[static_cast<std::size_t>(*id)].get_if<NodeId>() : nullptr;
      if (drafted != nullptr) nodes[node] = made[NodeId{final_ids[static_cast<std::size_t>(*drafted)]}];
    }
    return {{made, std::move(nodes)}, std::move(names_)};
  }

 private:
  [[nodiscard]] std::string_view name_of(NodeId id) const {
    if (!ids_.is_new(id)) return graph_[id].name();
    const std::size_t position = ids_.position(id);
    return names_[position].empty() ? changes_.calls[position].call.target : names_[position];
  }

  /// Steps over nodes that are replaced and erased.
  Argument forwarded(Argument argument) {
    std::vector<Node> passed;
    for (const NodeId* id = nullptr; (id = argument.get_if<NodeId>()) != nullptr && !ids_.is_new(*id);) {
      const Node node = graph_[*id];
      if (!changes_.is_erased[node.index()]) break;
      if (const auto known = forwards_.find(node); known != forwards_.end()) {
        argument = known->second;
        break;
      }
      const auto next = changes_.replaced.find(node);
      if (next == changes_.replaced.end()) break;
      if (passed.size() > changes_.replaced.size())
        refuse(node.subgraph(), node.name(), "it is replaced by itself");
      passed.push_back(node);
      argument = next->second;
    }
    for (const Node node : passed) forwards_.emplace(node, argument);
    return argument;
  }

  /// What an old node reads in place of one of its inputs.
  Argument read_by(Node reader, Node input) {
    if (const auto one = changes_.redirected.find({input, reader}); one != changes_.redirected.end())
      return forwarded(one->second);
    const auto all = changes_.replaced.find(input);
    return all != changes_.replaced.end() ? forwarded(all->second) : input.id();
  }

  [[noreturn]] static void refuse(const Subgraph& subgraph, std::string_view node, std::string cause) {
    throw InputError(InputError::Kind::invalid, detail::place_of(subgraph.path, node), std::move(cause));
  }

  /// Makes the spec's arguments name the builder's nodes. `reader` is null for a new call.
  void connect(NodeSpec& spec, Node reader, const Subgraph& subgraph) {
    detail::NamedReference::for_each(spec.args, spec.kwargs, [&](Argument& argument, NodeId id) {
      argument = reader ? read_by(reader, graph_[id]) : forwarded(id);
      const auto* input = argument.get_if<NodeId>();
      if (input == nullptr) return;
      const auto index = static_cast<std::size_t>(*input);
      // The builder would move a reader behind its input, and that could break an ordering.
      if (made_[index].is_none()) {
        const bool is_erased = !ids_.is_new(*input) && changes_.is_erased[index];
        refuse(subgraph, spec.name,
               fmt::format("it reads '{}', which {}", name_of(*input),
                           is_erased ? "is erased" : "does not come before it"));
      }
      argument = made_[index];
    });
  }

  std::string fresh_name(std::string_view target, const Subgraph& subgraph, const GraphBuilder& builder) {
    const std::string stem = stem_of_target(target);
    const auto had = [&](const std::string& name) {
      return std::ranges::any_of(namesakes_[subgraph.path], [&](const auto& namesake) {
        return static_cast<bool>(detail::GraphStorage::of(*namesake.first).find(namesake.second, name));
      });
    };
    for (std::size_t& count = counts_[{&subgraph, stem}];;) {
      std::string name = count++ == 0 ? stem : fmt::format("{}_{}", stem, count - 1);
      if (!is_python_name(name) && !builder.contains(name) && !had(name)) return name;
    }
  }

  void add_call(std::size_t position, const Subgraph& subgraph, GraphBuilder& builder) {
    const auto& [call, before, origin] = changes_.calls[position];
    names_[position] = fresh_name(call.target, subgraph, builder);
    NodeSpec spec{.name = names_[position],
                  .target = call.target,
                  .args = call.args,
                  .kwargs = call.kwargs,
                  .value = call.value,
                  .meta = detail::copy_metadata(source_metadata(origin))};
    connect(spec, {}, subgraph);
    made_[static_cast<std::size_t>(ids_.at(position))] = builder.add(std::move(spec));
  }

  /// If the first name of a tied tensor is erased, the next takes its part.
  void retie(State& state) {
    if (state.kind == StateKind::none) return;
    const std::string_view stored = stored_name(state);
    if (!erased_state_.contains(stored)) return;
    const std::string_view first = heirs_.try_emplace(stored, state.name).first->second;
    state.tied_to = first == state.name ? "" : first;
  }

  void copy_subgraph(const Subgraph& subgraph, GraphBuilder& builder) {
    // By nested graph, whether a `get_attr` of it remains.
    std::unordered_map<const Subgraph*, bool> is_named;
    auto call = subgraph.nodes.empty()
                    ? order_.end()
                    : std::ranges::lower_bound(order_, subgraph.nodes.front(), {}, [&](std::size_t position) {
                        return changes_.calls[position].before;
                      });
    for (const Node node : subgraph.nodes) {
      for (; call != order_.end() && changes_.calls[*call].before == node; ++call)
        add_call(*call, subgraph, builder);
      const bool is_erased = changes_.is_erased[node.index()];
      if (node.nested() != nullptr) is_named[node.nested()] |= !is_erased;
      if (is_erased) {
        if (node.is_state()) erased_state_.insert(node.state().name);
        continue;
      }
      NodeSpec spec = detail::spec_of(node);
      retie(spec.state);
      connect(spec, node, subgraph);
      made_[node.index()] = builder.add(std::move(spec));
    }
    for (const Subgraph* child : children_[&subgraph]) {
      if (const auto named = is_named.find(child); named != is_named.end() && !named->second) continue;
      GraphBuilder inner = builder.nested(child->name);
      copy_subgraph(*child, inner);
    }
  }

  /// The signature names outputs, and those names follow what the output node now reads.
  Provenance follow_signature() {
    Provenance provenance = graph_.provenance();
    const auto follow = [&](std::string& name) {
      const Node old = detail::GraphStorage::of(graph_).find(0, name);
      if (!old) return;
      const Argument now = read_by(graph_.top().output, old);
      if (const auto* id = now.get_if<NodeId>()) name = name_of(*id);
    };
    if (provenance.mutations) {
      for (DeclaredMutation& mutation : *provenance.mutations) follow(mutation.node);
    }
    for (TrainingOutput& output : provenance.training_outputs) follow(output.node);
    return provenance;
  }

  const Graph& graph_;
  const Changes& changes_;
  const Context& context_;
  NewIds ids_;
  /// By old id, what the builder calls the node. None until it is added.
  std::vector<Argument> made_;
  /// The positions of the placed calls, by place.
  std::vector<std::size_t> order_;
  std::vector<std::string> names_;
  std::unordered_map<const Subgraph*, std::vector<const Subgraph*>> children_;
  std::unordered_map<Node, Argument> forwards_;
  std::map<std::pair<const Subgraph*, std::string>, std::size_t> counts_;
  /// By path, that subgraph in the old graph and in each earlier one: the graph, and its position there.
  std::unordered_map<std::string_view, std::vector<std::pair<const Graph*, std::size_t>>> namesakes_;
  std::unordered_set<std::string_view> erased_state_;
  std::unordered_map<std::string_view, std::string_view> heirs_;
};

}  // namespace

Committed commit_changes(const Graph& graph, const Changes& changes, const Context& context,
                         std::span<const Graph> earlier) {
  return Committer(graph, changes, context, earlier).run();
}

}  // namespace fxpart
