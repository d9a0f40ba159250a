// Reads the outer parts of export JSON: its versions and its signature.

#include <cmath>

#include "io/export_document.hpp"

#include "io/export_body.hpp"
#include "io/export_pieces.hpp"
#include "ops/log.hpp"

namespace fxpart::exported {
namespace {

using Json = JsonWalker::Json;

constexpr std::int64_t newest_major_schema = 8;

/// Files from before 2.5 name no release, but their schema version tells it. ExecuTorch has gone on
/// counting from 5.3, and writes that schema for the graphs of every release.
std::string release_of_schema(std::int64_t major_version, std::int64_t minor_version) {
  if (major_version <= 1) return "2.1";
  if (major_version < 5) return "2.2";
  if (major_version == 5 && minor_version > 3) return "";
  if (major_version == 5) return minor_version <= 1 ? "2.3" : "2.4";
  return major_version < 8 ? "2.5" : "";
}

class DocumentParser {
 public:
  explicit DocumentParser(const Context& context) : json_(context.limits, context.cancellation) {}

  /// False if the document is no exported program. With `version_only`, all else is merely checked.
  bool read(const PaddedText& text, bool version_only = false) {
    simdjson::ondemand::parser parser;
    json_.read_document(parser, text.view(), [&](simdjson::ondemand::document& root) {
      simdjson::ondemand::object object;
      if (root.get_object().get(object) != simdjson::SUCCESS) json_.expected("an object");
      json_.members(object, [&](std::string_view key, Json& member) {
        if (key != "schema_version") return !version_only && read_member(key, member);
        read_schema_version(member);
        return true;
      });
      json_.expect_end(root);
    });
    // PyTorch added the verifiers together with its release. A file that has them alone is ExecuTorch's.
    Provenance& provenance = document_.provenance;
    if (provenance.torch_version.empty() && !has_verifiers_) provenance.torch_version = release_;
    return has_graph_;
  }

  Document& document() { return document_; }

 private:
  bool read_member(std::string_view key, Json& member) {
    Provenance& provenance = document_.provenance;
    if (key == "graph_module") {
      read_module(member);
    } else if (key == "torch_version") {
      provenance.torch_version = json_.string(member);
    } else if (key == "dialect") {
      // ExecuTorch leaves it empty beside its verifiers.
      if (const std::string_view dialect = json_.string(member); !dialect.empty())
        provenance.dialect = dialect;
    } else if (key == "verifiers") {
      json_.items(member, [&](Json& item) { provenance.dialect = json_.string(item); });
      has_verifiers_ = true;
    } else if (key == "range_constraints") {
      read_ranges(member);
    } else if (key == "guards_code" && JsonWalker::first_character(member) == '[') {
      json_.items(member, [&](Json& item) { provenance.guards.emplace_back(json_.string(item)); });
    } else {
      return false;
    }
    return true;
  }

  void read_schema_version(Json& value) {
    std::int64_t major_version = 0;
    std::int64_t minor_version = 0;
    Provenance& provenance = document_.provenance;
    if (JsonWalker::first_character(value) == '{') {
      json_.members(value, [&](std::string_view key, Json& member) {
        if (key != "major" && key != "minor") return false;
        (key == "major" ? major_version : minor_version) = json_.integer(member);
        return true;
      });
      provenance.schema_version = fmt::format("{}.{}", major_version, minor_version);
    } else {
      major_version = json_.integer(value);
      provenance.schema_version = std::to_string(major_version);
    }
    if (major_version > newest_major_schema) {
      throw InputError(
          InputError::Kind::newer_version, "schema_version",
          fmt::format(
              "schema version {} is newer than this fxpart reads (up to major version {}); upgrade fxpart",
              provenance.schema_version, newest_major_schema));
    }
    release_ = release_of_schema(major_version, minor_version);
  }

  /// Unset for an open end: null, an infinity, or the largest integer that a release could count to.
  std::optional<std::int64_t> read_bound(Json& value) {
    if (JsonWalker::first_character(value) == 't' || JsonWalker::first_character(value) == 'f')
      return json_.boolean(value) ? 1 : 0;
    constexpr double open = 0x1p63;
    const std::string_view token = text::trim(value.raw_json_token());
    const double rounded = json_.real(value);
    if (!(std::abs(rounded) < open) || std::trunc(rounded) != rounded) return std::nullopt;
    return text::to_integer<std::int64_t>(token).value_or(static_cast<std::int64_t>(rounded));
  }

  void read_ranges(Json& value) {
    std::vector<SizeRange>& ranges = document_.provenance.ranges;
    json_.members(value, [&](std::string_view expression, Json& bounds) {
      if (JsonWalker::first_character(bounds) != '{') return false;
      SizeRange range{normalize_expression(expression)};
      json_.members(bounds, [&](std::string_view key, Json& member) {
        if (key != "min_val" && key != "max_val") return false;
        (key == "min_val" ? range.min : range.max) = read_bound(member);
        return true;
      });
      ranges.push_back(std::move(range));
      return true;
    });
  }

  void read_module(Json& value) {
    json_.members(value, [&](std::string_view key, Json& member) {
      if (key == "graph") {
        bodies_.read_body(member, document_.body);
        has_graph_ = true;
      }
      if (key == "signature") read_signature(member, document_.signature.emplace());
      return key == "graph" || key == "signature";
    });
    if (!has_graph_) json_.expected(R"(a "graph")");
  }

  void read_signature(Json& value, Signature& signature) {
    const auto each_pair = [&](Json& map, const auto& take) {
      json_.members(map, [&](std::string_view name, Json& target) {
        take(name, json_.string(target));
        return true;
      });
    };
    json_.members(value, [&](std::string_view key, Json& member) {
      if (key == "input_specs") {
        json_.items(member, [&](Json& item) { read_input_spec(item, signature); });
      } else if (key == "output_specs") {
        json_.items(member, [&](Json& item) { read_output_spec(item, signature); });
      } else if (key == "inputs_to_parameters" || key == "inputs_to_buffers") {
        const StateKind kind = key == "inputs_to_buffers" ? StateKind::buffer : StateKind::parameter;
        each_pair(member,
                  [&](auto name, auto target) { signature.state.emplace_back(name, State{kind, target}); });
      } else if (key == "backward_signature") {
        read_backward_signature(member, signature.training_outputs);
      } else if (key == "buffers_to_mutate") {
        each_pair(member, [&](auto name, auto target) {
          signature.mutations.push_back({std::string(name), std::string(target)});
        });
      } else {
        return false;
      }
      return true;
    });
  }

  /// 2.1's form of the loss and gradient outputs.
  void read_backward_signature(Json& value, std::vector<TrainingOutput>& outputs) {
    json_.members(value, [&](std::string_view key, Json& member) {
      if (key == "loss_output") {
        outputs.insert(outputs.begin(), {std::string(json_.string(member)), ""});
        return true;
      }
      if (!key.starts_with("gradients_to_")) return false;
      json_.members(member, [&](std::string_view name, Json& target) {
        outputs.push_back({std::string(name), std::string(json_.string(target))});
        return true;
      });
      return true;
    });
  }

  /// A spec's value, and the name that it has outside the graph.
  std::pair<std::string_view, std::string_view> read_spec(Json& value) {
    std::pair<std::string_view, std::string_view> names;
    json_.members(value, [&](std::string_view key, Json& member) {
      const bool is_outer_name = text::is_one_of(
          key, {"name", "parameter_name", "buffer_name", "tensor_constant_name", "user_input_name"});
      if (key == "arg") names.first = bodies_.read_name(member);
      if (is_outer_name) names.second = json_.string(member);
      return key == "arg" || is_outer_name;
    });
    return names;
  }

  void read_input_spec(Json& value, Signature& signature) {
    signature.constant_names.emplace_back();
    json_.members(value, [&](std::string_view key, Json& member) {
      if (key == "constant_input") {
        signature.constant_names.back() = read_spec(member).second;
        return true;
      }
      StateKind kind = StateKind::none;
      if (key == "parameter") kind = StateKind::parameter;
      if (key == "buffer") kind = StateKind::buffer;
      if (key == "tensor_constant") kind = StateKind::constant;
      if (kind == StateKind::none) return false;
      const auto [name, name_in_model] = read_spec(member);
      signature.state.emplace_back(name, State{kind, name_in_model});
      return true;
    });
  }

  void read_output_spec(Json& value, Signature& signature) {
    json_.members(value, [&](std::string_view key, Json& member) {
      const bool is_mutation =
          text::is_one_of(key, {"buffer_mutation", "parameter_mutation", "user_input_mutation"});
      if (!is_mutation &&
          !text::is_one_of(key, {"loss_output", "gradient_to_parameter", "gradient_to_user_input"}))
        return false;
      const auto [name, target] = read_spec(member);
      if (is_mutation) {
        signature.mutations.push_back({std::string(name), std::string(target)});
      } else {
        signature.training_outputs.push_back({std::string(name), std::string(target)});
      }
      return true;
    });
  }

  JsonWalker json_;
  BodyParser bodies_{json_};
  Document document_;
  bool has_graph_ = false;
  bool has_verifiers_ = false;
  /// The release that the schema version tells.
  std::string release_;
};

/// Unset if the text has no bulk to cut, or if anything is wrong with it. Reading it in one pass then gives
/// the graph, or the error with its place.
std::optional<Graph> parse_in_pieces(PaddedText& text, const Context& context,
                                     const std::function<Graph(Document&)>& build) {
  const std::optional<BulkLayout> layout = BulkLayout::find(text.view());
  if (!layout) return std::nullopt;
  const PaddedText outline = layout->outline(text.view());
  try {
    BulkReader bulk(text, *layout, context);
    DocumentParser parser(context);
    Document& document = parser.document();
    if (!parser.read(outline) || document.body.calls_text != &outline.view()[layout->nodes.open] ||
        !document.body.tensors.empty())
      return std::nullopt;
    bulk.read_tensors(document.body);
    document.next_calls = [&] { return bulk.next_calls(); };
    Graph graph = build(document);
    write_log(context.log, LogLevel::debug, "parsed the JSON in {} pieces", bulk.piece_count());
    return graph;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<Graph> parse(PaddedText& text, const Context& context,
                           const std::function<Graph(Document&)>& build) {
  if (std::optional<Graph> graph = parse_in_pieces(text, context, build)) return graph;
  DocumentParser parser(context);
  try {
    if (!parser.read(text)) return std::nullopt;
  } catch (const InputError& error) {
    if (error.kind() == InputError::Kind::too_large) throw;
    if (replace_lone_surrogates({text.data(), text.size()})) return parse(text, context, build);
    // Broken syntax, and then a newer schema, each explain a surprise better than the surprise itself does.
    check_json(text.view(), context);
    DocumentParser(context).read(text, /*version_only=*/true);
    throw;
  }
  return build(parser.document());
}

}  // namespace fxpart::exported
