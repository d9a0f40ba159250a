// Summaries, listings of nodes and regions as tables and as fields.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::string typed_names(const Page& page, std::span<const Node> nodes) {
  std::vector<std::string> items;
  for (const Node node : nodes) {
    const std::string type = to_string(node.value());
    items.push_back(type.empty() ? std::string(node.name()) : fmt::format("{}: {}", node.name(), type));
  }
  return page.list(std::move(items));
}

std::string definition_of(Node node) {
  if (node.is_state() && !node.is_call()) {
    const auto& [kind, name, tied_to] = node.state();
    return fmt::format("{} {}{}{}", to_string(kind), name, tied_to.empty() ? "" : ", tied to ", tied_to);
  }
  if (node.nested() != nullptr) return "graph " + node.nested()->path;
  if (node.op() == Op::placeholder) return "input";
  std::vector<std::string> arguments;
  for (const Argument& argument : node.args()) arguments.push_back(to_string(argument, node));
  for (const auto& [key, argument] : node.kwargs())
    arguments.push_back(key + "=" + to_string(argument, node));
  if (node.op() == Op::output) return fmt::format("return {}", fmt::join(arguments, ", "));
  const std::string_view kind = node.op() == Op::call_module ? "self." : "";
  return fmt::format("{}{}({})", node.op() == Op::call_method ? "Tensor." : kind, node.target(),
                     fmt::join(arguments, ", "));
}

/// The loss, or else the gradients.
std::vector<std::string> training_outputs(const Provenance& provenance, bool is_loss) {
  std::vector<std::string> items;
  for (const auto& [node, gradient_of] : provenance.training_outputs) {
    if (gradient_of.empty() == is_loss)
      items.push_back(is_loss ? node : fmt::format("{} of {}", node, gradient_of));
  }
  return items;
}

std::vector<std::string> bounded_ranges(const Provenance& provenance) {
  std::vector<std::string> items;
  for (const SizeRange& range : provenance.ranges) {
    if (range.min || range.max) items.push_back(to_string(range));
  }
  return items;
}

}  // namespace

std::string to_text(const Summary& summary, TextStyle style) {
  Page page(style);
  const Provenance& provenance = summary.provenance;
  std::vector<Row> facts;
  const auto fact = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) facts.push_back({std::string(name), value});
  };
  page.heading("Graph");
  fact("format", provenance.format +
                     (provenance.schema_version.empty() ? "" : ", schema " + provenance.schema_version));
  fact("model", provenance.model);
  fact("PyTorch", provenance.torch_version);
  fact("dialect", provenance.dialect);
  fact("nodes", fmt::format("{} in {}", summary.nodes, text::counted(summary.graphs, "graph")));
  fact("calls", fmt::format("{} of {}", summary.calls, text::counted(summary.operators, "operator")));
  fact("inputs", typed_names(page, summary.inputs));
  fact("outputs", typed_names(page, summary.outputs));
  fact("loss", page.list(training_outputs(provenance, true)));
  fact("gradients", page.list(training_outputs(provenance, false)));
  fact("ranges", page.list(bounded_ranges(provenance)));
  for (const auto& [kind, total] : summary.state)
    fact(fmt::format("{}s", to_string(kind)),
         fmt::format("{}, {}", total.count, byte_size(total.bytes, total.unknown)));
  std::vector<std::string> ties;
  ties.reserve(summary.tied.size());
  for (const Node node : summary.tied)
    ties.push_back(fmt::format("{} = {}", node.state().name, node.state().tied_to));
  fact("tied", page.list(std::move(ties)));
  for (const std::string& note : summary.notes) fact("note", note);
  page.table({"", ""}, std::move(facts));

  page.heading("Metadata");
  std::vector<Row> rows;
  for (const auto& [key, calls, consequence] : summary.metadata) {
    const std::string some =
        calls == summary.calls ? "all calls" : fmt::format("{} of {} calls", calls, summary.calls);
    rows.push_back({key, calls == 0 ? "absent" : some, consequence});
  }
  page.table({"", "", ""}, std::move(rows));
  return page.take();
}

std::string to_text(std::span<const Node> nodes, TextStyle style) {
  Page page(style);
  if (nodes.empty()) page.heading("0 nodes");
  for (auto node = nodes.begin(); node != nodes.end();) {
    const Subgraph& subgraph = node->subgraph();
    std::vector<Row> rows;
    for (; node != nodes.end() && &node->subgraph() == &subgraph; ++node) {
      rows.push_back({std::string(node->name()), to_string(node->value()),
                      node->is_call() ? std::string(node->module_path()) : "", definition_of(*node)});
    }
    page.heading((subgraph.path.empty() ? "" : subgraph.path + ": ") + text::counted(rows.size(), "node"));
    page.table({"node", "value", "module", "definition"}, std::move(rows));
  }
  return page.take();
}

namespace fields {
namespace {

Datum text_or_null(std::string_view text) { return text.empty() ? Datum() : Datum(text); }

/// A symbolic size is its expression.
Datum describe_dim(const Dim& dim) {
  return dim.expression.empty() && dim.size ? Datum(*dim.size) : text_or_null(dim.expression);
}

Record describe_value_of(Node node) {
  Record record = annotated({{"node", node}});
  for (const Field& field : describe(node.value()).fields)
    record.fields.push_back(json_only(field.name, field.value));
  return record;
}

Record describe_param(Node param) {
  return extended(describe_value_of(param),
                  {json_only("name", param.state().name), json_only("kind", to_string(param.state().kind))});
}

Record describe_listed_node(Node node) {
  Record record = extended(describe(node.value()), {graph_of(node),
                                                    {"name", node},
                                                    {"op", to_string(node.op())},
                                                    {"target", node.target()},
                                                    {"inputs", list_of(node.inputs())},
                                                    {"module_path", node.module_path()}});
  if (node.is_state()) record.fields.push_back({"state", node.state()});
  return record;
}

Record describe_provenance(const Provenance& provenance) {
  return {"Provenance",
          {{"format", provenance.format},
           {"model", provenance.model},
           {"torch_version", provenance.torch_version},
           {"schema_version", provenance.schema_version},
           {"dialect", provenance.dialect}}};
}

/// JSON has every kind, and Python only those that the graph has.
Record describe_totals(const std::map<StateKind, StateTotal>& totals) {
  Record kinds = object();
  for (const StateKind kind :
       {StateKind::parameter, StateKind::buffer, StateKind::constant, StateKind::attribute}) {
    const bool is_present = totals.contains(kind);
    const StateTotal total = is_present ? totals.at(kind) : StateTotal{};
    kinds.fields.push_back(
        {to_string(kind), describe(total), is_present ? Field::Audience::all : Field::Audience::json});
  }
  return kinds;
}

Record describe_coverage(const std::vector<MetadataCoverage>& metadata) {
  Record keys = object();
  for (const auto& [key, calls, consequence] : metadata) {
    keys.fields.push_back(
        json_only(key, object({{"calls", calls}, {"consequence", text_or_null(consequence)}})));
    keys.fields.push_back(python_only(key, calls));
  }
  return keys;
}

/// Adds `ranges`, `loss` and `gradients`. JSON has lists where Python has dicts.
Record with_signature(Record summary, const Provenance& provenance) {
  std::vector<Datum> range_list;
  Record range_dict = object();
  for (const auto& [expression, min, max] : provenance.ranges) {
    range_list.emplace_back(object({{"expression", expression}, {"min", min}, {"max", max}}));
    range_dict.fields.push_back({expression, as_tuple(list_of(std::vector<Datum>{min, max}))});
  }
  Datum loss;
  std::vector<Datum> gradient_list;
  Record gradient_dict = object();
  for (const auto& [node, gradient_of] : provenance.training_outputs) {
    if (gradient_of.empty()) {
      loss = NodeName{node};
    } else {
      gradient_list.emplace_back(object({{"node", node}, {"of", gradient_of}}));
      gradient_dict.fields.push_back({gradient_of, NodeName{node}});
    }
  }
  return extended(std::move(summary), {json_only("ranges", std::move(range_list)),
                                       python_only("ranges", std::move(range_dict)),
                                       {"loss", loss},
                                       json_only("gradients", std::move(gradient_list)),
                                       python_only("gradients", std::move(gradient_dict))});
}

}  // namespace

Record describe(const Value& value) {
  Record record{"Value",
                {{"kind", to_string(value.kind)},
                 {"dtype", text_or_null(value.dtype)},
                 {"shape", value.shape ? as_tuple(list_of(*value.shape, describe_dim)) : Datum()},
                 {"bytes", value.bytes()},
                 {"bytes_known", value.known_bytes().has_value()}}};
  if (!value.expression.empty()) record.fields.push_back({"expression", value.expression});
  if (value.is_subclass) record.fields.push_back(renamed("subclass", "is_subclass", true));
  return record;
}

Record describe(const State& state) {
  Record record{"State", {{"kind", to_string(state.kind)}, {"name", state.name}}};
  if (!state.tied_to.empty()) record.fields.push_back({"tied_to", state.tied_to});
  return record;
}

Record describe_listing(std::span<const Node> nodes) {
  return object({{"nodes", list_of(std::span(nodes), describe_listed_node)}});
}

Record describe(const StateTotal& total) {
  return {
      "StateTotal",
      {{"count", total.count}, {"bytes", total.bytes}, renamed("unknown_sizes", "unknown", total.unknown)}};
}

Record describe(const Summary& summary) {
  Record tied = object();
  for (const Node node : summary.tied) tied.fields.push_back({node.state().name, node.state().tied_to});
  const Record provenance = describe_provenance(summary.provenance);
  Record record{"Summary",
                {python_only("provenance", provenance),
                 {"graphs", summary.graphs},
                 {"nodes", summary.nodes},
                 {"calls", summary.calls},
                 {"operators", summary.operators},
                 {"inputs", list_of(summary.inputs, describe_value_of)},
                 {"outputs", list_of(summary.outputs, describe_value_of)},
                 {"state", describe_totals(summary.state)},
                 {"metadata", describe_coverage(summary.metadata)},
                 {"tied", std::move(tied)},
                 {"notes", summary.notes}}};
  // JSON has the provenance at the top, with null for empty text.
  for (const Field& field : provenance.fields)
    record.fields.push_back(
        json_only(field.name, text_or_null(std::get<std::string_view>(field.value.held))));
  return with_signature(std::move(record), summary.provenance);
}

Record describe(const Region& region) {
  const List size_inputs{[&region](const List::Visit& visit) {
    for (const Node input : region.input_nodes) {
      if (input.value().kind == ValueKind::size) visit(input);
    }
  }};
  return {"Region",
          {region.nodes.empty() ? json_only("graph", "") : graph_of(region.nodes.front()),
           {"nodes", region.nodes},
           renamed("inputs", "input_nodes", region.input_nodes),
           renamed("outputs", "output_nodes", region.output_nodes),
           {"params", region.params},
           json_only("size_inputs", size_inputs),
           json_only("param_details", list_of(region.params, describe_param))}};
}

}  // namespace fields
}  // namespace fxpart
