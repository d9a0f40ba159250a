#include "edit/sharing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/values.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// A null node comes before all others.
void raise_to(Node& latest, Node node) {
  if (node && (!latest || latest < node)) latest = node;
}

bool is_at_or_after(Node node, Node other) { return node && node >= other; }

/// Calls `visit(argument, is_written, is_returned)` for each argument of a new call.
template <class Visit>
void for_each_access(const NewCall& call, const NewCallee& callee, const Visit& visit) {
  if (!callee.schema) {
    for_each_input(call, [&](NodeId id) { visit(Argument(id), false, true); });
    return;
  }
  const Observed nothing;
  const Observed& observed = callee.observed ? *callee.observed : nothing;
  const auto is_off = [&](const Observed::Parameter& parameter) {
    const Argument* given = callee.argument(call, parameter.name);
    return given != nullptr && *given == Argument(false);
  };
  const bool writes_unsaid = std::ranges::none_of(observed.write_switches, is_off);
  for (const SchemaArgument& parameter : callee.schema->arguments) {
    const Argument* given = callee.argument(call, parameter.name);
    if (given == nullptr) continue;
    const bool is_first = &parameter == &callee.schema->arguments.front();
    visit(*given,
          parameter.is_written || (writes_unsaid && std::ranges::count(observed.writes, parameter.name,
                                                                       &Observed::Parameter::name) > 0),
          !parameter.alias_sets.empty() || observed.aliases == Observed::Aliases::any_argument ||
              (is_first && observed.aliases == Observed::Aliases::first_argument));
  }
}

}  // namespace

Sharing::Sharing(const Graph& graph, const Context& context, NewCallees& callees)
    : graph_(graph),
      callees_(callees),
      ids_(graph),
      operators_(graph, context, Wrappers::keep),
      effects_(effect_tables_of(graph, context)),
      storages_(graph.size()),
      last_reader_(graph.size()) {
  for (const Effect& write : effects_->facts.writes)
    storages_[storage_of(write.input).index()].last_writer = write.node;
  for (const Node node : graph.nodes()) {
    context.cancellation.poll();
    const Node first = storage_of(node);
    Storage& storage = storages_[first.index()];
    storage.is_given |= !node.is_call();
    for (const Node user : node.users()) {
      if (user.op() == Op::output) ++storage.returned;
      const bool reads_no_element =
          operators_[user].role == Role::size || operators_[user].base == "_assert_tensor_metadata";
      if (!reads_no_element) last_reader_[node.index()] = user;
    }
    if (first == node) continue;
    std::vector<Node>& values = values_.try_emplace(first, 1, first).first->second;
    raise_to(last_reader_[node.index()], last_reader_[values.back().index()]);
    values.push_back(node);
  }
}

Node Sharing::merged_storage_of(Node node) const {
  Node storage = storage_of(node);
  while (const Node next = storages_[storage.index()].merged_into) {
    // Halving the path keeps a long chain of merges cheap.
    if (const Node after = storages_[next.index()].merged_into)
      storages_[storage.index()].merged_into = after;
    storage = next;
  }
  return storage;
}

bool Sharing::is_written_after(Node value, Node call) const {
  const Node writer = storages_[storage_of(value).index()].last_writer;
  return writer && writer > call;
}

bool Sharing::shows_whether_it_copies(Node call) const {
  const Operator& op = operators_[call];
  if (!may_be_view(call) ||
      (op.role != Role::cast && !text::is_one_of(op.base, {"reshape", "reshape_as", "flatten"})))
    return false;
  const Storage& storage = storages_[merged_storage_of(call).index()];
  return is_written_after(call) || storage.returned + (storage.is_given ? 1 : 0) > 1;
}

bool Sharing::draws(Node call) const {
  const auto own = std::ranges::equal_range(effects_->facts.side_effects, call, {}, &SideEffect::node);
  return std::ranges::count(own, Ordering::Kind::random, &SideEffect::kind) > 0;
}

std::vector<NodeId> Sharing::owners_of(NodeId value, const Footprint& footprint) const {
  return ids_.is_new(value) ? footprint.owners[ids_.position(value)] : std::vector{value};
}

void Sharing::add_call(const NewCall& call, Footprint& footprint) const {
  const NewCallee& callee = callees_[call.target];
  const bool is_number = is_size_or_scalar(call.value);
  const bool is_getitem = call.target == getitem_operator;
  if (!callee.schema && !is_number && !is_getitem) footprint.unknown_target = callee.target;
  std::vector<NodeId> own{ids_.at(footprint.owners.size())};
  const auto add_input = [&](NodeId input, bool is_written, bool is_returned) {
    for (const NodeId owner : owners_of(input, footprint)) {
      // The results of one call are apart, unless they are views of an argument.
      const bool is_own_tuple = is_getitem && owner == input && ids_.is_new(input);
      if (is_returned && !is_number && !is_own_tuple) own.push_back(owner);
      if (ids_.is_new(owner)) continue;
      footprint.read.push_back(graph_[owner]);
      if (is_written) footprint.written.push_back(graph_[owner]);
    }
  };
  for_each_access(call, callee, [&](const Argument& argument, bool is_written, bool is_returned) {
    argument.for_each_node([&](NodeId input) { add_input(input, is_written, is_returned); });
  });
  sort_unique(own);
  footprint.owners.push_back(std::move(own));
}

Sharing::Footprint Sharing::footprint_of(const Replacement& replacement) const {
  Footprint footprint;
  for (const NewCall& call : replacement.calls) add_call(call, footprint);
  std::unordered_map<NodeId, Node> output_by_owner;
  footprint.shared.resize(replacement.outputs.size());
  for (std::size_t i = 0; i < replacement.results.size(); ++i) {
    if (is_size_or_scalar(replacement.outputs[i].value())) continue;
    replacement.results[i].for_each_node([&](NodeId result) {
      for (const NodeId owner : owners_of(result, footprint)) {
        const Node other = ids_.is_new(owner)
                               ? output_by_owner.try_emplace(owner, replacement.outputs[i]).first->second
                               : graph_[owner];
        if (other != replacement.outputs[i]) footprint.shared[i].push_back(other);
      }
    });
  }
  return footprint;
}

std::vector<Effect> Sharing::writes_of(const Replacement& replacement) const {
  std::vector<Effect> writes;
  for (const Node member : replacement.erased) {
    const auto own = std::ranges::equal_range(effects_->facts.writes, member, {}, &Effect::node);
    writes.insert(writes.end(), own.begin(), own.end());
  }
  return writes;
}

/// Whether an erased call writes the storage of `value`.
bool Sharing::wrote_already(const Replacement& replacement, Node value) const {
  return std::ranges::any_of(writes_of(replacement), [&](const Effect& write) {
    return storage_of(write.input) == storage_of(value);
  });
}

/// Who could see that `written` was written at the node `at`, other than through that node's own result. The
/// text completes "..., which". Empty if nobody could.
std::string Sharing::who_sees(Node written, Node at, const Replacement& replacement) const {
  const Storage& storage = storages_[merged_storage_of(written).index()];
  if (storage.is_given) return "the caller can see";
  if (storage.is_merged) return "another replacement shares";
  Node latest = written;
  if (const auto found = values_.find(storage_of(written)); found != values_.end()) {
    const auto later = std::ranges::lower_bound(found->second, at);
    if (later != found->second.begin()) latest = later[-1];
  }
  const Node reader = last_reader_[latest.index()];
  if (!is_at_or_after(reader, at) || (reader == at && is_erased_by(replacement, at))) return {};
  return reader.op() == Op::output ? "the graph returns" : fmt::format("{} reads later", reader.name());
}

/// A call outside the replacement that writes the storage of `value` after the new calls have run.
Node Sharing::later_writer(Node value, const Replacement& replacement) const {
  const Storage& storage = storages_[merged_storage_of(value).index()];
  if (is_at_or_after(storage.last_new_write, replacement.before)) return storage.last_new_write;
  const Node writer = storage.last_writer;
  const bool is_own = writer == replacement.before && is_erased_by(replacement, writer);
  return is_at_or_after(writer, replacement.before) && !is_own ? writer : Node();
}

/// A view of the value's storage, made no later than the value, in which several elements may be one.
Node Sharing::repeating_view_before(Node value) const {
  const auto views = values_.find(storage_of(value));
  if (views == values_.end()) return {};
  const auto found = std::ranges::find_if(views->second, [&](Node view) {
    return view <= value && text::is_one_of(operators_[view.producer()].family,
                                            {"expand", "expand_as", "broadcast_to", "broadcast_tensors",
                                             "meshgrid", "unfold", "as_strided"});
  });
  return found != views->second.end() ? *found : Node();
}

std::string Sharing::object_to_writes(const Replacement& replacement, const Footprint& footprint) const {
  const auto storage = [&](Node value) { return storage_of(value); };
  for (const auto& [writer, value, basis] : writes_of(replacement)) {
    if (std::ranges::count(footprint.written, storage(value), storage) > 0) {
      const Node read = storages_[merged_storage_of(value).index()].last_new_read;
      if (!is_at_or_after(read, replacement.before) || read > writer) continue;
      return fmt::format("{} writes {}, which another replacement must read first", writer.name(),
                         value.name());
    }
    if (const std::string who = who_sees(value, writer, replacement); !who.empty())
      return fmt::format("{} writes {}, which {}, and the replacement does not", writer.name(), value.name(),
                         who);
  }
  for (const Node value : footprint.written) {
    if (wrote_already(replacement, value)) continue;
    if (const Node repeating = repeating_view_before(value))
      return fmt::format("the replacement writes {}, whose elements may overlap after {}", value.name(),
                         repeating.name());
    std::string who = who_sees(value, replacement.before, replacement);
    if (is_at_or_after(storages_[merged_storage_of(value).index()].last_new_read, replacement.before))
      who = "another replacement reads later";
    if (!who.empty()) return fmt::format("the replacement writes {}, which {}", value.name(), who);
  }
  const Node start = (replacement.erased.empty() ? replacement.outputs : replacement.erased).front();
  for (const Node value : footprint.read) {
    const Node write = storages_[merged_storage_of(value).index()].last_new_write;
    if (write && write > start) return fmt::format("another replacement writes {} first", value.name());
  }
  return {};
}

std::string Sharing::object_to_result(const Replacement& replacement, const Footprint& footprint,
                                      std::size_t position) const {
  const Node output = replacement.outputs[position];
  const Node own = merged_storage_of(output);
  // A call that works in place returns its argument for certain. A view or a cast may return a copy.
  const auto stays_in_place = [&](Node value) {
    return storage_of(value) == storage_of(output) && wrote_already(replacement, value);
  };
  if (std::ranges::any_of(footprint.written, stays_in_place) && !footprint.shared[position].empty())
    return {};

  const Node writer = later_writer(output, replacement);
  if (writer && (may_be_view(output) || !output.is_call())) {
    if (const std::string who = who_sees(output, output, replacement); !who.empty()) {
      return fmt::format(
          "{} writes the storage of {}, which {}, and the replacement may not share it as {} does",
          writer.name(), storage_of(output).name(), who, output.name());
    }
  }
  const std::string because =
      footprint.unknown_target.empty()
          ? ""
          : fmt::format(" (no schema of {} says otherwise)", footprint.unknown_target);
  for (const Node value : footprint.shared[position]) {
    const Node other = merged_storage_of(value);
    if (const Node any = writer ? writer : later_writer(value, replacement)) {
      return fmt::format("{} would share storage with {}{}, and {} writes one of them", output.name(),
                         value.name(), because, any.name());
    }
    const Storage& a = storages_[own.index()];
    const Storage& b = storages_[other.index()];
    const bool is_new_to_caller = other != own ? a.returned > 0 && (b.is_given || b.returned > 0)
                                               : std::ranges::any_of(replacement.erased, [&](Node call) {
                                                   return shows_whether_it_copies(call);
                                                 });
    if (is_new_to_caller && because.empty()) {
      return fmt::format("{} is returned, and would share storage with {}, which the caller also holds",
                         output.name(), value.name());
    }
  }
  return {};
}

std::string Sharing::objection(const Replacement& replacement) const {
  const Footprint footprint = footprint_of(replacement);
  std::string reason = object_to_writes(replacement, footprint);
  for (std::size_t i = 0; reason.empty() && i < replacement.outputs.size(); ++i)
    reason = object_to_result(replacement, footprint, i);
  return reason;
}

void Sharing::take(const Replacement& replacement) {
  const Footprint footprint = footprint_of(replacement);
  const auto storage_for = [&](Node value) -> Storage& {
    return storages_[merged_storage_of(value).index()];
  };
  for (const Node value : footprint.read) raise_to(storage_for(value).last_new_read, replacement.before);
  for (const Node value : footprint.written) {
    if (!wrote_already(replacement, value)) raise_to(storage_for(value).last_new_write, replacement.before);
  }
  for (std::size_t i = 0; footprint.unknown_target.empty() && i < footprint.shared.size(); ++i) {
    for (const Node value : footprint.shared[i]) {
      Storage& absorbed = storage_for(replacement.outputs[i]);
      Storage& kept = storage_for(value);
      if (&absorbed == &kept) continue;
      absorbed.merged_into = merged_storage_of(value);
      raise_to(kept.last_writer, absorbed.last_writer);
      raise_to(kept.last_new_read, absorbed.last_new_read);
      raise_to(kept.last_new_write, absorbed.last_new_write);
      kept.is_given |= absorbed.is_given;
      kept.returned += absorbed.returned;
      kept.is_merged = true;
    }
  }
}

}  // namespace fxpart
