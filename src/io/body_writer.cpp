#include "io/body_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include "graph/calls.hpp"
#include "graph/subgraphs.hpp"
#include "graph/values.hpp"
#include "io/export_encoding.hpp"

namespace fxpart::exported {
namespace {

/// Nodes are the same if their names are. A nested graph never is, since its content may have changed.
bool is_same_argument(const Argument& was, Node old_owner, const Argument& is, Node owner) {
  if (was.variant().index() != is.variant().index()) return false;
  if (const Node node = owner.resolve(is)) {
    const Node old_node = old_owner.resolve(was);
    return node.nested() == nullptr && node.name() == old_node.name() &&
           node.value().kind == old_node.value().kind;
  }
  const auto same = [&](const Argument& a, const Argument& b) {
    return is_same_argument(a, old_owner, b, owner);
  };
  if (const auto* items = is.get_if<Argument::List>())
    return std::ranges::equal(std::get<Argument::List>(was.variant()), *items, same);
  if (const auto* entries = is.get_if<Argument::Dict>()) {
    return std::ranges::equal(
        std::get<Argument::Dict>(was.variant()), *entries,
        [&](const auto& a, const auto& b) { return a.first == b.first && same(a.second, b.second); });
  }
  if (const auto* real = is.get_if<double>())
    return std::bit_cast<std::uint64_t>(*real) ==
           std::bit_cast<std::uint64_t>(std::get<double>(was.variant()));
  return was == is;
}

bool has_same_arguments(Node was, Node is) {
  const auto same = [&](const Argument& a, const Argument& b) { return is_same_argument(a, was, b, is); };
  return std::ranges::equal(was.args(), is.args(), same) &&
         std::ranges::equal(was.kwargs(), is.kwargs(), [&](const auto& a, const auto& b) {
           return a.first == b.first && same(a.second, b.second);
         });
}

bool has_same_metadata(Node was, Node is) {
  const MetadataView a = was.meta_view();
  const MetadataView b = is.meta_view();
  return a.torch_fn == b.torch_fn && a.stack_trace == b.stack_trace && a.custom == b.custom &&
         std::ranges::equal(a.source_fn_stack, b.source_fn_stack) &&
         std::ranges::equal(a.nn_module_stack, b.nn_module_stack);
}

/// The getitem nodes of a call or of a list, by index.
std::vector<Node> picked_results(Node tuple) {
  std::vector<Node> results;
  for (const Node user : tuple.users()) {
    if (is_stored_as_result(user)) results.push_back(user);
  }
  const auto index_of = [](Node getitem) {
    const auto* index = getitem.args().size() == 2 ? getitem.args().back().get_if<std::int64_t>() : nullptr;
    return index != nullptr ? *index : -1;
  };
  std::ranges::stable_sort(results, {}, index_of);
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (index_of(results[index]) != static_cast<std::int64_t>(index))
      refuse_node(tuple, fmt::format("its result {} needs exactly one getitem node", index));
  }
  return results;
}

class BodyWriter {
 public:
  BodyWriter(JsonOutput& out, const std::string& home, const StoredDocument& document, const Context& context)
      : out_(out), path_(home), document_(document), context_(context), home_(document.body(home)) {}

  void write(const Subgraph& subgraph) {
    const std::span<const Argument> outputs = outputs_of(subgraph);
    const bool is_bare =
        outputs.size() == 1 && subgraph.output.args().front().get_if<Argument::List>() == nullptr;
    list_values(subgraph);
    const auto table = [&](std::string_view name) {
      return JsonOutput::Patch{name, [this, name] { write_table(name); }};
    };
    out_.patched(
        *home_.json,
        {{"inputs", [&] { out_.list(subgraph.placeholders, [&](Node node) { write_placeholder(node); }); }},
         {"outputs",
          [&] {
            out_.list(outputs, [&](const Argument& value) { write_argument(value, subgraph.output); });
          }},
         {"nodes", [&] { write_calls(subgraph); }},
         {"is_single_tensor_return", [&] { out_.raw(is_bare ? "true" : "false"); }},
         table("tensor_values"),
         table("sym_int_values"),
         table("sym_bool_values"),
         table("sym_float_values"),
         table("custom_obj_values")});
  }

 private:
  /// The call of that name and target in the original, else null.
  [[nodiscard]] const StoredNode* original_of(Node call) const {
    const StoredNode* stored = home_.find(call.name());
    return stored != nullptr && stored->node.is_call() && stored->node.target() == call.target() ? stored
                                                                                                 : nullptr;
  }

  /// Whether the original's `outputs` name all results that are picked now.
  [[nodiscard]] bool keeps_results(Node call) const {
    const StoredNode* stored = original_of(call);
    if (stored == nullptr || stored->node.value().kind != call.value().kind) return false;
    return std::ranges::all_of(call.users(), [&](Node user) {
      return !is_stored_as_result(user) ||
             (keeps_results(user) && has_same_arguments(original_of(user)->node, user));
    });
  }

  /// A stored call names all its results, also those whose getitem node has been erased.
  void list_values(const Subgraph& subgraph) {
    std::vector<Node> old_results;
    for (const Node node : subgraph.nodes) {
      if (node.op() == Op::call_method || node.op() == Op::call_module ||
          (node.op() == Op::get_attr && node.nested() == nullptr))
        refuse_node(node, fmt::format("an exported graph has no {} node", to_string(node.op())));
      if (is_stored_as_result(node) &&
          (node.inputs().empty() || node.inputs().front().value().kind != ValueKind::unknown))
        refuse_node(node, "an exported graph indexes a tensor with aten.select or aten.slice");
      if (node.op() == Op::get_attr || node.op() == Op::output) continue;
      values_.emplace_back(encoder_.table_of(node), node);
      if (node.is_call() && node.value().kind == ValueKind::unknown && !is_stored_as_result(node) &&
          keeps_results(node))
        append_with_getitems(original_of(node)->node, old_results);
    }
    if (old_results.empty()) return;
    std::unordered_set<std::string_view> names;
    for (const Node node : subgraph.nodes) names.insert(node.name());
    for (const Node result : old_results) {
      if (!names.contains(result.name())) values_.emplace_back(encoder_.table_of(result), result);
    }
  }

  void write_table(std::string_view name) {
    out_.raw("{");
    for (const auto& [table, node] : values_) {
      if (table == name) encoder_.value(out_.member(node.name()), node);
    }
    out_.raw("}");
  }

  void write_placeholder(Node placeholder) {
    const StoredNode* stored = encoder_.same_value(placeholder);
    if (stored != nullptr && stored->node.op() == Op::placeholder) {
      out_.raw(stored->entry);
    } else {
      encoder_.reference(out_, placeholder);
    }
  }

  void write_calls(const Subgraph& subgraph) {
    out_.raw("[");
    for (const Node node : subgraph.nodes) {
      if (!node.is_call() || is_stored_as_result(node)) continue;
      context_.cancellation.poll();
      out_.item();
      const StoredNode* stored = original_of(node);
      stored != nullptr ? write_old_call(node, *stored) : write_new_call(node);
    }
    out_.raw("]");
  }

  void write_old_call(Node call, const StoredNode& stored) {
    const bool has_its_results = keeps_results(call);
    const bool has_its_metadata = has_same_metadata(stored.node, call);
    if (has_its_results && has_its_metadata && has_same_arguments(stored.node, call)) {
      out_.borrow(stored.entry);
      return;
    }
    const RawJson entry = RawJson::cut(stored.entry, 3);
    // Copies the member, or else writes it anew.
    const auto unless = [&](bool is_kept, std::string_view key, const std::function<void()>& write_anew) {
      return JsonOutput::Patch{key,
                               is_kept ? [this, &entry, key] { out_.raw(entry[key].text); } : write_anew};
    };
    out_.patched(entry,
                 {{"inputs", [&] { write_inputs(call, stored.node, entry["inputs"]); }},
                  unless(has_its_results, "outputs", [&] { write_results(call); }),
                  unless(has_its_results, "is_hop_single_tensor_return", [&] { write_return_form(call); }),
                  unless(has_its_metadata, "metadata", [&] { encode_metadata(out_, call.meta_view()); })});
  }

  void write_new_call(Node call) {
    out_.raw("{").member("target").string(stored_target(call.target())).member("inputs");
    write_inputs(call, {}, {});
    out_.member("outputs");
    write_results(call);
    encode_metadata(out_.member("metadata"), call.meta_view());
    out_.member("is_hop_single_tensor_return");
    write_return_form(call);
    // A release that does not store the names of calls may refuse the member.
    if (stores_names_) out_.member("name").string(call.name());
    out_.raw("}");
  }

  /// `original` is null, and `stored` empty, for a new call.
  void write_inputs(Node call, Node original, const RawJson& stored) {
    std::vector<const RawJson*> by_position;
    std::unordered_map<std::string, std::pair<const RawJson*, const Argument*>> by_keyword;
    for (const RawJson& input : stored.parts) {
      const std::string name = input["name"].string();
      if (const Argument* given = find_keyword(original.kwargs(), name)) {
        by_keyword[name] = {&input, given};
      } else {
        by_position.push_back(&input);
      }
    }
    const auto write_again = [&](const RawJson& input, const Argument& was, const Argument& is) {
      if (is_same_argument(was, original, is, call)) {
        out_.item().raw(input.text);
      } else {
        out_.item().patched(input, {{"arg", [&] { write_argument(is, call); }}});
      }
    };
    const auto write_anew = [&](std::string_view name, const Argument& given, std::string_view kind) {
      out_.item().raw("{").member("name").string(name).member("arg");
      write_argument(given, call);
      out_.member("kind").raw(kind).raw("}");
    };

    out_.raw("[");
    for (std::size_t position = 0; position < call.args().size(); ++position) {
      const Argument& given = call.args()[position];
      if (position < by_position.size() && position < original.args().size()) {
        write_again(*by_position[position], original.args()[position], given);
      } else {
        write_anew(parameter_name(call, position), given, "1");
      }
    }
    for (const auto& [name, given] : call.kwargs()) {
      const auto old = by_keyword.find(name);
      old != by_keyword.end() ? write_again(*old->second.first, *old->second.second, given)
                              : write_anew(name, given, "2");
    }
    out_.raw("]");
  }

  static bool is_higher_order(Node call) { return call.target().starts_with("higher_order."); }

  const std::optional<Schema>& schema_of(Node call) {
    const auto [entry, is_new] = schemas_.try_emplace(call.target());
    if (is_new) entry->second = context_.schemas.find(call.target());
    if (entry->second && entry->second->name != call.target())
      refuse_node(call, fmt::format("{} needs an overload, as in {}", call.target(), entry->second->name));
    return entry->second;
  }

  /// PyTorch finds an operator's arguments by name, even those that are passed by position.
  std::string parameter_name(Node call, std::size_t position) {
    if (is_higher_order(call) || !stored_target(call.target()).starts_with("torch.ops.")) return "";
    if (position < call.arg_names().size()) return std::string(call.arg_names()[position]);
    const std::optional<Schema>& schema = schema_of(call);
    if (!schema)
      refuse_node(call, fmt::format("the names of its arguments need a schema for {}", call.target()));
    if (position >= schema->arguments.size() || schema->arguments[position].keyword_only)
      refuse_node(call, fmt::format("it has more positional arguments than {} takes", call.target()));
    return schema->arguments[position].name;
  }

  void write_argument(const Argument& given, Node owner) {
    const Node node = owner.resolve(given);
    const Subgraph* nested = node ? node.nested() : nullptr;
    if (nested == nullptr) return encoder_.argument(out_, given, owner);
    out_.raw(R"({"as_graph": {"name": )").string(nested->name).member("graph");
    write_body(out_, *nested, path_.empty() ? nested->name : path_ + '.' + nested->name, document_, context_);
    out_.raw("}}");
  }

  void write_return_form(Node call) {
    const std::string_view is_bare = call.value().kind != ValueKind::unknown ? "true" : "false";
    out_.raw(is_higher_order(call) ? is_bare : "null");
  }

  void write_results(Node call) {
    if (call.value().kind != ValueKind::unknown) {
      out_.list(std::array{call}, [&](Node only) { encoder_.reference(out_, only); });
      return;
    }
    std::vector<Node> results = picked_results(call);
    if (const std::optional<Schema>& schema = schema_of(call)) {
      const std::vector<SchemaArgument>& returns = schema->returns;
      if (returns.size() == 1 && returns.front().type.ends_with(']')) results = {call};
      if (results.size() != returns.size())
        refuse_node(call,
                    returns.size() == 1 ? "it has no value" : "each of its results needs a getitem node");
    }
    out_.list(results, [&](Node result) {
      if (result.value().kind != ValueKind::unknown) return encoder_.reference(out_, result);
      Argument::List items;
      for (const Node item : picked_results(result)) items.emplace_back(item.id());
      if (items.empty()) refuse_node(result, "it has no value");
      encoder_.argument(out_, Argument::list(std::move(items)), result);
    });
  }

  JsonOutput& out_;
  const std::string& path_;
  const StoredDocument& document_;
  const Context& context_;
  const StoredBody& home_;
  bool stores_names_ = document_.stores_call_names();
  Encoder encoder_{document_, home_};
  /// Each with the name of its table.
  std::vector<std::pair<std::string_view, Node>> values_;
  std::unordered_map<std::string_view, std::optional<Schema>> schemas_;
};

}  // namespace

void write_body(JsonOutput& out, const Subgraph& subgraph, const std::string& home,
                const StoredDocument& document, const Context& context) {
  BodyWriter(out, home, document, context).write(subgraph);
}

}  // namespace fxpart::exported
