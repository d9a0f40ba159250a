// Described results as JSON.

#include "fxpart/json.hpp"

#include <algorithm>

#include "io/graph_json.hpp"
#include "io/json_value.hpp"

namespace fxpart {
namespace fields {
namespace {

class JsonWriter {
 public:
  explicit JsonWriter(const std::function<void(std::string_view)>& write) : write_(write) {}

  void add(const Datum& value) {
    std::visit(*this, value.held);
    constexpr std::size_t piece_size = std::size_t{64} << 10U;
    if (text_.size() >= piece_size) flush();
  }

  void flush() {
    write_(text_);
    text_.clear();
  }

  void operator()(std::monostate /*null*/) { text_ += "null"; }
  void operator()(bool flag) { text_ += flag ? "true" : "false"; }
  void operator()(std::int64_t number) { text_ += std::to_string(number); }
  void operator()(double number) { text_ += nlohmann::json(number).dump(); }
  /// Escaping all that is not ASCII keeps a terminal from acting on any name.
  void operator()(std::string_view text) { append_json_string(text_, text, /*ensure_ascii=*/true); }
  void operator()(NodeName name) { (*this)(name.text); }
  void operator()(SourceName name) { (*this)(name.text); }
  void operator()(Node node) { add(node ? Datum(node.name()) : Datum()); }
  void operator()(std::span<const Node> nodes) { (*this)(list_of(nodes)); }

  void operator()(const List& list) {
    text_ += '[';
    bool is_first = true;
    list.for_each([&](const Datum& item) {
      if (!is_first) text_ += ',';
      is_first = false;
      add(item);
    });
    text_ += ']';
  }

  void operator()(const std::shared_ptr<const Record>& record) {
    std::vector<const Field*> members;
    members.reserve(record->fields.size());
    for (const Field& field : record->fields) {
      if (field.audience != Field::Audience::python) members.push_back(&field);
    }
    // Of the fields with one name, the last comes first and is kept.
    std::ranges::sort(members, [](const Field* a, const Field* b) {
      return a->name != b->name ? a->name < b->name : a > b;
    });
    members.erase(std::ranges::unique(members, {}, &Field::name).begin(), members.end());
    text_ += '{';
    for (const Field* member : members) {
      if (member != members.front()) text_ += ',';
      (*this)(member->name);
      text_ += ':';
      add(member->value);
    }
    text_ += '}';
  }

 private:
  const std::function<void(std::string_view)>& write_;
  std::string text_;
};

}  // namespace

void write_json(const Datum& value, const std::function<void(std::string_view)>& write) {
  JsonWriter writer(write);
  writer.add(value);
  writer.flush();
}

std::string to_json_text(const Datum& value) {
  std::string text;
  write_json(value, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace fields

void to_json(nlohmann::json& json, Node node) {
  json = node ? nlohmann::json(node.name()) : nlohmann::json();
}

nlohmann::json describe_nodes(std::span<const Node> nodes) {
  return nlohmann::json::parse(fields::to_json_text(fields::describe_listing(nodes)));
}

void to_json(nlohmann::json& json, const Graph& graph) { json = nlohmann::json::parse(to_graph_json(graph)); }
void from_json(const nlohmann::json& json, Graph& graph) { graph = read_graph_json(JsonDocument(json)); }

}  // namespace fxpart
