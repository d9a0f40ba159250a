// Reads the outer parts of export JSON: its versions and its signature.

#include "io/export_document.hpp"

#include "io/export_body.hpp"

namespace fxpart::exported {
namespace {

using Json = JsonWalker::Json;

static_assert(PaddedText::padding >= simdjson::SIMDJSON_PADDING);

constexpr std::int64_t newest_major_schema = 8;

/// Files from before 2.5 name no release, but their schema version tells it.
std::string release_of_schema(std::int64_t major_version, std::int64_t minor_version) {
  if (major_version <= 1) return "2.1";
  if (major_version < 5) return "2.2";
  if (major_version == 5) return minor_version <= 1 ? "2.3" : "2.4";
  return major_version < 8 ? "2.5" : "";
}

class DocumentParser {
 public:
  explicit DocumentParser(const Limits& limits) : json_(limits) {}

  /// False if the document is no exported program. With `version_only`, all else is merely checked.
  bool read(PaddedText& text, bool version_only) {
    simdjson::ondemand::document root =
        parser_.iterate(text.data(), text.size(), text.size() + PaddedText::padding);
    simdjson::ondemand::object object;
    if (root.get_object().get(object) != simdjson::SUCCESS) json_.expected("an object");
    json_.members(object, [&](std::string_view key, Json& member) {
      if (key == "schema_version") return read_schema_version(member), true;
      return !version_only && read_member(key, member);
    });
    if (root.current_location().error() != simdjson::OUT_OF_BOUNDS) json_.expected("the end of the text");
    return has_graph_;
  }

  Document& document() { return document_; }
  [[nodiscard]] std::string path() const { return json_.path(); }

 private:
  bool read_member(std::string_view key, Json& member) {
    Provenance& provenance = document_.provenance;
    if (key == "graph_module") {
      read_module(member);
    } else if (key == "torch_version") {
      provenance.torch_version = json_.string(member);
    } else if (key == "dialect") {
      provenance.dialect = json_.string(member);
    } else if (key == "verifiers") {
      json_.items(member, [&](Json& item) { provenance.dialect = json_.string(item); });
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
    if (provenance.torch_version.empty())
      provenance.torch_version = release_of_schema(major_version, minor_version);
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
      json_.members(
          map, [&](std::string_view name, Json& target) { return take(name, json_.string(target)), true; });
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
      if (!text::is_one_of(key, {"buffer_mutation", "parameter_mutation", "user_input_mutation"}))
        return false;
      const auto [name, target] = read_spec(member);
      signature.mutations.push_back({std::string(name), std::string(target)});
      return true;
    });
  }

  simdjson::ondemand::parser parser_;
  JsonWalker json_;
  BodyParser bodies_{json_};
  Document document_;
  bool has_graph_ = false;
};

bool read_document(DocumentParser& parser, PaddedText& text, bool version_only) {
  try {
    return parser.read(text, version_only);
  } catch (const simdjson::simdjson_error& error) {
    throw InputError(InputError::Kind::malformed, parser.path(),
                     fmt::format("malformed JSON: {}", error.what()));
  }
}

}  // namespace

std::optional<Graph> parse(PaddedText& text, const Limits& limits,
                           const std::function<Graph(Document&)>& build) {
  DocumentParser parser(limits);
  try {
    if (!read_document(parser, text, /*version_only=*/false)) return std::nullopt;
  } catch (const InputError& error) {
    if (error.kind() == InputError::Kind::too_large) throw;
    if (replace_lone_surrogates({text.data(), text.size()})) return parse(text, limits, build);
    // Broken syntax, and then a newer schema, each explain a surprise better than the surprise itself does.
    check_json(text.view(), limits);
    DocumentParser again(limits);
    read_document(again, text, /*version_only=*/true);
    throw;
  }
  return build(parser.document());
}

}  // namespace fxpart::exported
