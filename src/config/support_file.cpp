#include "config/config_file.hpp"
#include "fxpart/json.hpp"
#include "io/json_text.hpp"
#include "match/operand.hpp"

namespace fxpart {
namespace {

std::int64_t read_count(const JsonField& field) {
  if (field.integer() < 0) field.expected("0 or more");
  return field.integer();
}

CallSelector read_selector(const JsonField& field, const std::vector<std::string>& definitions) {
  if (field.is_string()) return {.operators = {read_source(field).text()}};
  field.allow_only({"operator", "dtype", "rank", "module", "pattern", "reason", "where"});
  CallSelector selector{.dtypes = read_dtypes(field, "dtype"),
                        .modules = field.strings_of("module"),
                        .reason = std::string(field.string_of("reason"))};
  for (const JsonField& name : field.items_of("operator"))
    selector.operators.push_back(read_source(name).text());
  for (const JsonField& rank : field.items_of("rank")) selector.ranks.push_back(read_count(rank));
  if (const auto pattern = field.find("pattern")) selector.pattern = read_pattern(*pattern, definitions);
  for (const JsonField& text : field.items_of("where")) {
    at_field(text, [&] {
      for (const Condition& condition : Condition::parse(text.string()))
        selector.conditions.push_back(checked_tensor_condition(condition));
    });
  }
  // An empty list would silently select everything.
  for (const JsonField& value : field.members()) {
    if (value.is_array() && value.size() == 0) value.expected("one value or more");
  }
  if (selector.operators.empty() && selector.dtypes.empty() && selector.ranks.empty() &&
      selector.modules.empty() && !selector.pattern && selector.conditions.empty()) {
    field.expected("an operator, dtype, rank, where, module or pattern");
  }
  return selector;
}

SupportRules read_support(const JsonField& root) {
  root.check_format("fxpart.support", 2);
  root.allow_only({"format", "version", "definitions", "supported", "unsupported", "keep_together",
                   "min_size", "connected", "must_compute", "tensor_boundaries", "edge_names"});
  const std::vector<std::string> definitions = read_definitions(root);
  const auto read_selectors = [&](std::string_view key) {
    std::vector<CallSelector> selectors;
    for (const JsonField& field : root.items_of(key)) selectors.push_back(read_selector(field, definitions));
    return selectors;
  };
  SupportRules read{.unsupported = read_selectors("unsupported"),
                    .connected = flag_of(root, "connected"),
                    .must_compute = flag_of(root, "must_compute"),
                    .tensor_boundaries = flag_of(root, "tensor_boundaries"),
                    .edge_names = flag_of(root, "edge_names")};
  if (root.find("supported")) read.supported = read_selectors("supported");
  if (const auto min_size = root.find("min_size"))
    read.min_size = static_cast<std::size_t>(read_count(*min_size));
  if (const auto keep = root.find("keep_together")) {
    keep->allow_only({"sources", "patterns", "qdq"});
    for (const JsonField& field : keep->items_of("sources")) read.keep_sources.push_back(read_source(field));
    for (const JsonField& field : keep->items_of("patterns"))
      read.keep_patterns.push_back(read_pattern(field, definitions));
    read.keep_qdq = flag_of(*keep, "qdq");
  }
  return read;
}

}  // namespace

void from_json(const nlohmann::json& json, SupportRules& rules) {
  rules = read_support(JsonDocument(json).root());
}

SupportRules parse_support(std::string_view json) { return read_support(parse_json(json).root()); }

SupportRules load_support(const std::filesystem::path& file) { return with_file_text(file, parse_support); }

}  // namespace fxpart
