#include "view/page_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "fxpart/sites.hpp"
#include "fxpart/summary.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/state.hpp"
#include "io/json_value.hpp"
#include "ops/operators.hpp"
#include "report/page.hpp"
#include "source/vocabulary.hpp"
#include "support/text.hpp"
#include "view/outline.hpp"
#include "view/overlays.hpp"

namespace fxpart::view {
namespace {

using Json = JsonValue;

/// Holds each distinct entry once. The layers of a model differ in little but their names.
class Table {
 public:
  std::size_t add(Json entry) {
    const auto [known, is_new] = indices_.try_emplace(entry.dump(), entries_.size());
    if (is_new) entries_.push_back(std::move(entry));
    return known->second;
  }

  Json take() { return std::move(entries_); }

 private:
  std::unordered_map<std::string, std::size_t> indices_;
  Json entries_ = Json::array();
};

void set_text(Json& object, const char* key, std::string_view text) {
  if (!text.empty()) object[key] = printable(text);
}

template <class Nodes>
Json ids(const Nodes& nodes) {
  Json list = Json::array();
  for (const Node node : nodes) list.push_back(node.index());
  return list;
}

Json facts_json(const Facts& facts) {
  Json list = Json::array();
  for (const auto& [label, value] : facts) list.push_back(Json::array({printable(label), printable(value)}));
  return list;
}

/// Appends an argument as pieces of text and, for nodes, positions among the owner's inputs.
void append_pieces(Json& pieces, const Argument& argument, Node owner,
                   const std::unordered_map<Node, std::size_t>& positions) {
  const auto append = [&](std::string_view text) {
    if (std::string* last = pieces.size() > 0 ? pieces.back().if_string() : nullptr) {
      *last += printable(text);
    } else {
      pieces.push_back(printable(text));
    }
  };
  if (const Node node = owner.resolve(argument)) {
    pieces.push_back(positions.at(node));
  } else if (const auto* items = argument.get_if<Argument::List>()) {
    append("[");
    for (const Argument& item : *items) {
      if (&item != items->data()) append(", ");
      append_pieces(pieces, item, owner, positions);
    }
    append("]");
  } else {
    append(to_string(argument, owner));
  }
}

class NodeWriter {
 public:
  NodeWriter(const Outline& outline, const Operators& operators, const Context& context)
      : outline_(outline), operators_(operators), context_(context) {}

  Json describe(Node node) {
    Json json{{"name", printable(node.name())}, {"traits", traits_.add(traits_of(node))}};
    if (!node.inputs().empty()) json["inputs"] = ids(node.inputs());
    const Node host = outline_.hosts[node.index()];
    if (host && host != node) json["host"] = host.index();
    if (host != node && node.is_call() && !node.is_state())
      json["operand"] = (node.is_getitem() ? node.inputs().front() : first_operand(node)).index();
    if (node.is_state()) describe_state(json, node);
    return json;
  }

  void move_tables_to(Json& page) {
    page["traits"] = traits_.take();
    page["frames"] = frames_.take();
    page["traces"] = std::move(traces_);
  }

 private:
  void describe_state(Json& json, Node node) {
    set_text(json, "state", node.state().name);
    std::vector<Node> stored = state_origins(node);
    for (Node& origin : stored)
      origin = first_stored_.try_emplace(stored_name(origin.state()), origin).first->second;
    if (stored != std::vector{node}) json["stored"] = ids(stored);
  }

  [[nodiscard]] std::string_view role_of(Node node) const {
    constexpr std::array roles{"compute", "assertion", "size",       "view",
                               "cast",    "quantize",  "dequantize", "choose_qparams"};
    if (node.is_getitem()) return "getitem";
    if (node.is_state()) return "state";
    if (node.is_call()) return roles.at(static_cast<std::size_t>(operators_[node].role));
    if (node.nested() != nullptr) return "graph";
    return node.op() == Op::output ? "output" : "input";
  }

  [[nodiscard]] std::string_view label_of(Node node) const {
    if (node.op() == Op::call_module) return node.target();
    if (node.is_call()) return operators_[node].base.empty() ? node.target() : operators_[node].base;
    return node.is_state() ? to_string(node.state().kind) : role_of(node);
  }

  [[nodiscard]] Json arguments_of(Node node) const {
    std::unordered_map<Node, std::size_t> positions;
    for (const Node input : node.inputs()) positions.emplace(input, positions.size());
    Json arguments = Json::array();
    const auto add = [&](std::string_view name, const Argument& argument) {
      Json pieces = Json::array();
      append_pieces(pieces, argument, node, positions);
      arguments.push_back(Json::array({printable(name), std::move(pieces)}));
    };
    const Schema* schema = operators_.outer(node).schema();
    for (std::size_t i = 0; i < node.args().size(); ++i) {
      if (i < node.arg_names().size()) {
        add(node.arg_names()[i], node.args()[i]);
      } else {
        add(schema != nullptr && i < schema->arguments.size() ? schema->arguments[i].name : std::to_string(i),
            node.args()[i]);
      }
    }
    for (const auto& [name, argument] : node.kwargs()) add(name, argument);
    return arguments;
  }

  static void describe_value(Json& traits, const Value& value) {
    if (!value.shape) return set_text(traits, "dtype", to_string(value));
    set_text(traits, "dtype", value.dtype.empty() ? to_string(value.kind) : value.dtype);
    Json& shape = traits["shape"] = Json::array();
    for (const auto& [size, expression] : *value.shape) {
      const std::string fixed = size ? std::to_string(*size) : "?";
      shape.push_back(expression.empty() ? fixed : printable(expression));
    }
    if (const std::optional<std::int64_t> bytes = value.known_bytes()) traits["bytes"] = *bytes;
  }

  Json traits_of(Node node) {
    Json traits{
        {"role", role_of(node)}, {"label", printable(label_of(node))}, {"arguments", arguments_of(node)}};
    if (node.op() != Op::placeholder && node.op() != Op::output) set_text(traits, "target", node.target());
    set_text(traits, "graph", node.subgraph().path);
    set_text(traits, "custom", node.meta_view().custom == "{}" ? "" : node.meta_view().custom);
    describe_value(traits, node.value());
    if (const std::string& family = outline_.families[node.index()]; !family.empty()) {
      set_text(traits, "family", family);
      set_text(traits, "function", function_spelling(family));
    }
    if (!node.meta_view().source_fn_stack.empty())
      set_text(traits, "callable", node.meta_view().source_fn_stack.back().callable);
    if (!node.meta_view().stack_trace.empty()) traits["trace"] = trace_of(node);
    return traits;
  }

  std::size_t add_frame(const Frame& frame) {
    return frames_.add({{"file", printable(frame.file)},
                        {"line", frame.line},
                        {"function", printable(frame.function)},
                        {"code", printable(frame.code)}});
  }

  std::size_t trace_of(Node node) {
    const auto [known, is_new] = trace_indices_.try_emplace(node.meta_view().stack_trace, traces_.size());
    if (!is_new) return known->second;
    Json trace{{"frames", Json::array()}};
    for (const Frame& frame : parse_stack_trace(node.meta_view().stack_trace))
      trace["frames"].push_back(add_frame(frame));
    if (const std::optional<Frame> site = call_site(node, context_.rules.frames))
      trace["site"] = add_frame(*site);
    traces_.push_back(std::move(trace));
    return known->second;
  }

  const Outline& outline_;
  const Operators& operators_;
  const Context& context_;
  Table traits_;
  Table frames_;
  Json traces_ = Json::array();
  std::unordered_map<std::string_view, std::size_t> trace_indices_;
  /// The first node of each stored tensor.
  std::unordered_map<std::string_view, Node> first_stored_;
};

Json group_json(const Group& group) {
  constexpr std::array kinds{"graph", "module", "source", "repeat", "chunk"};
  Json json{{"kind", kinds.at(static_cast<std::size_t>(group.kind))},
            {"label", printable(group.label)},
            {"items", Json::array()}};
  set_text(json, "path", group.path);
  set_text(json, "class", group.class_name);
  set_text(json, "source", short_class(group.class_name));
  if (group.call) json["call"] = group.call.index();
  if (group.repeats > 0) json["repeats"] = group.repeats;
  for (const auto& [node, inner] : group.items)
    json["items"].push_back(node ? static_cast<std::int64_t>(node.index())
                                 : -static_cast<std::int64_t>(inner));
  return json;
}

Json lists_json(const std::vector<NodeList>& lists) {
  Json json = Json::array();
  for (const auto& [label, nodes, note] : lists) {
    if (nodes.empty()) continue;
    json.push_back({{"label", printable(label)}, {"nodes", ids(nodes)}});
    set_text(json.back(), "note", note);
  }
  return json;
}

Json overlay_json(const Overlay& overlay) {
  constexpr std::array tones{"own", "by_region", "inherited", "alert"};
  Json json{{"id", overlay.id},
            {"title", overlay.title},
            {"noun", Json::array({overlay.noun.first, overlay.noun.second})},
            {"summary", facts_json(overlay.summary)},
            {"question", overlay.question},
            {"findings", lists_json(overlay.findings)},
            {"findingsTitle", overlay.findings_title}};
  for (const char* list : {"notes", "categories", "regions", "reasons"}) json[list] = Json::array();
  for (const std::string& note : overlay.notes) json["notes"].push_back(printable(note));
  for (const auto& [label, tone, nodes] : overlay.categories) {
    json["categories"].push_back({{"label", printable(label)},
                                  {"tone", tones.at(static_cast<std::size_t>(tone))},
                                  {"nodes", ids(nodes)}});
  }
  for (const auto& [region, category, title, tag, facts, roles, continues] : overlay.regions) {
    json["regions"].push_back({{"title", printable(title)},
                               {"tag", printable(tag)},
                               {"category", category},
                               {"nodes", ids(region.nodes)},
                               {"inputs", ids(region.input_nodes)},
                               {"outputs", ids(region.output_nodes)},
                               {"params", ids(region.params)},
                               {"facts", facts_json(facts)},
                               {"roles", lists_json(roles)}});
    if (continues) json["regions"].back()["continues"] = *continues;
  }
  for (const auto& [reason, nodes] : overlay.reasons)
    json["reasons"].push_back({{"label", printable(reason)}, {"nodes", ids(nodes)}});
  return json;
}

std::string_view root_class(const Graph& graph) {
  for (const Node node : graph.top().nodes) {
    const std::span<const ModuleFrame> frames = own_modules(node);
    if (!frames.empty() && frames.front().path.empty()) return frames.front().class_name;
  }
  return {};
}

Facts graph_facts(const Graph& graph) {
  const Summary summary = summarize(graph);
  Facts facts{{"Class", short_class(root_class(graph))},
              {"PyTorch", summary.provenance.torch_version},
              {"Dialect", summary.provenance.dialect},
              {"Calls", std::to_string(summary.calls)},
              {"Graphs", summary.graphs > 1 ? std::to_string(summary.graphs) : ""}};
  for (const auto& [kind, total] : summary.state) {
    std::string label = fmt::format("{}s", to_string(kind));
    label.front() = static_cast<char>(label.front() - 'a' + 'A');
    facts.emplace_back(label, fmt::format("{}, {}", total.count, byte_size(total.bytes, total.unknown)));
  }
  std::vector<std::string> ranges;
  for (const SizeRange& range : summary.provenance.ranges) {
    if (range.min || range.max) ranges.push_back(to_string(range));
  }
  facts.emplace_back("Ranges", Page(TextStyle{}).list(std::move(ranges)));
  for (const std::string& note : summary.notes) facts.emplace_back("Note", note);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace

std::string page_data(const Graph& graph, const ViewOptions& options, const Context& context) {
  const std::string& title = options.title.empty() ? graph.provenance().model : options.title;
  Json page{{"title", title.empty() ? "Graph" : printable(title)}, {"facts", facts_json(graph_facts(graph))}};
  for (const char* list : {"overlays", "groups", "nodes"}) page[list] = Json::array();
  for (const Overlay& overlay : make_overlays(graph, options, context))
    page["overlays"].push_back(overlay_json(overlay));

  const Operators operators(graph, context);
  const Outline outline = make_outline(graph, operators, context);
  for (const Group& group : outline.groups) {
    context.cancellation.poll();
    page["groups"].push_back(group_json(group));
  }
  NodeWriter writer(outline, operators, context);
  for (const Node node : graph.nodes()) {
    context.cancellation.poll();
    page["nodes"].push_back(writer.describe(node));
  }
  writer.move_tables_to(page);

  // A `<` can only be within a string, where its escape means the same.
  return fmt::format(
      "{}", fmt::join(text::split(page.dump(/*ensure_ascii=*/true, context.cancellation), '<'), "\\u003c"));
}

}  // namespace fxpart::view
