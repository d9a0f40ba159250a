#pragma once

// Results and options as named fields. `fields::describe` in report.hpp states a result's fields once. The
// command's JSON, json.hpp and the Python package all read that description, and so can another binding.
//
//     Record describe(const Miss& miss) {
//       return {"Miss", {graph_of(miss.node), {"node", miss.node}, {"reason", miss.reason}}};
//     }
//
// A description borrows its result. Its lists are described item by item while they are read, so it is small
// however large the result is.

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "fxpart/report.hpp"

namespace FXPART_EXPORT fxpart {
namespace fields {

template <class Result>
concept Described = requires(const Result& result) { fields::describe(result); };

struct Datum;

struct List {
  using Visit = std::function<void(const Datum&)>;

  /// Calls its argument with each item in turn. An item is valid during that call only.
  std::function<void(const Visit&)> for_each;
  /// Whether Python has a tuple in place of a list.
  bool is_tuple = false;
};

/// Text in JSON. Python has the node of that name, or None.
struct NodeName {
  std::string_view text;
};

/// Text in JSON. Python has the class, function or text that was asked for.
struct SourceName {
  std::string_view text;
};

/// The value of a field. A node is its name in JSON. Temporary strings and vectors are kept, and all
/// else is borrowed.
struct Datum {
  Datum() = default;
  Datum(bool flag) : held(flag) {}
  template <std::integral Number>
  Datum(Number number) : held(static_cast<std::int64_t>(number)) {}
  Datum(double number) : held(number) {}
  Datum(const char* text) : held(std::string_view(text)) {}
  Datum(std::string_view text) : held(text) {}
  Datum(const std::string& text) : held(std::string_view(text)) {}
  Datum(std::string&& text) : held(std::move(text)) {}
  Datum(Node node) : held(node) {}
  Datum(const std::vector<Node>& nodes) : held(std::span<const Node>(nodes)) {}
  Datum(NodeName name) : held(name) {}
  Datum(SourceName name) : held(name) {}
  Datum(List list) : held(std::move(list)) {}
  Datum(Record record);
  template <Described Result>
  Datum(const Result& result);
  template <class Item>
  Datum(const std::vector<Item>& items);
  template <class Item>
  Datum(std::vector<Item>&& items);
  template <class Item>
  Datum(const std::optional<Item>& item) : Datum(item ? Datum(*item) : Datum()) {}

  std::variant<std::monostate, bool, std::int64_t, double, std::string_view, std::string, Node,
               std::span<const Node>, NodeName, SourceName, List, std::shared_ptr<const Record>>
      held;
};

struct Field {
  enum class Audience : std::uint8_t {
    all,
    json,
    python,
    group,  ///< The value is a record. JSON nests it, and Python has its fields in place of this one.
  };

  std::string_view name;
  Datum value;
  Audience audience = Audience::all;
  /// Set only if Python's name is not `name`.
  std::string_view python_name{};
};

inline Field json_only(std::string_view name, Datum value) {
  return {name, std::move(value), Field::Audience::json};
}
inline Field python_only(std::string_view name, Datum value) {
  return {name, std::move(value), Field::Audience::python};
}
inline Field renamed(std::string_view json_name, std::string_view python_name, Datum value) {
  return {json_name, std::move(value), Field::Audience::all, python_name};
}
/// The JSON key `graph`: the path of the subgraph that holds `node`. In Python the node itself tells.
inline Field graph_of(Node node) { return json_only("graph", node.subgraph().path); }

/// An object in JSON. In Python it is an instance of `python_class`, or a dict if that is empty. In JSON
/// and in a dict, the last field of a name hides the others.
struct Record {
  std::string_view python_class;
  std::vector<Field> fields;
  /// Whether Python has only the value of the first field that is not for JSON alone.
  bool is_annotation = false;
};

inline Datum::Datum(Record record) : held(std::make_shared<const Record>(std::move(record))) {}

inline Record object(std::initializer_list<Field> fields = {}) { return {"", fields}; }
inline Field json_group(std::string_view name, std::initializer_list<Field> fields) {
  return {name, object(fields), Field::Audience::group};
}

/// One value, which JSON puts in an object with some `json_only` fields.
inline Record annotated(std::initializer_list<Field> fields) { return {"", fields, true}; }
inline Record located_node(Node node) { return annotated({graph_of(node), {"node", node}}); }
inline Record located_group(const std::vector<Node>& nodes) {
  return annotated({graph_of(nodes.front()), {"nodes", nodes}});
}

/// `base` with more fields.
inline Record extended(Record base, std::initializer_list<Field> more) {
  base.fields.insert(base.fields.end(), more);
  return base;
}
/// The same, as an instance of another class.
inline Record extended(Record base, std::string_view python_class, std::initializer_list<Field> more) {
  base.python_class = python_class;
  return extended(std::move(base), more);
}

/// A list of `describe_item(item)` for each of `items`, which is borrowed unless it is a temporary.
template <class Items, class Describe = std::identity>
List list_of(Items&& items, Describe describe_item = {}) {
  const auto over = [&](const auto& pointer) -> List {
    return {[pointer, describe_item](const List::Visit& visit) {
      for (const auto& item : *pointer) visit(describe_item(item));
    }};
  };
  if constexpr (std::is_lvalue_reference_v<Items>) {
    return over(&items);
  } else {
    return over(std::make_shared<Items>(std::forward<Items>(items)));
  }
}

inline List as_tuple(List list) { return {std::move(list.for_each), true}; }

template <Described Result>
Datum::Datum(const Result& result) : Datum(fields::describe(result)) {}
template <class Item>
Datum::Datum(const std::vector<Item>& items) : Datum(list_of(items)) {}
template <class Item>
Datum::Datum(std::vector<Item>&& items) : Datum(list_of(std::move(items))) {}

/// Gives `write` the JSON in pieces, as it is made: one line of ASCII with sorted keys. Bytes that are not
/// UTF-8 become U+FFFD.
void write_json(const Datum& value, const std::function<void(std::string_view)>& write);
/// The same text, whole.
std::string to_json_text(const Datum& value);

/// Each calls `visit(name, member)` for the options that are plain values.
template <class Visit>
void for_each_option(Limits& limits, const Visit& visit) {
  visit("unpacked_bytes", limits.unpacked_bytes);
  visit("inflation", limits.inflation);
  visit("json_depth", limits.json_depth);
  visit("graph_depth", limits.graph_depth);
  visit("nodes", limits.nodes);
  visit("pattern_size", limits.pattern_size);
  visit("matches", limits.matches);
}

template <class Visit>
void for_each_option(ModuleSelection& selection, const Visit& visit) {
  visit("modules", selection.modules);
  visit("excluded_modules", selection.excluded_modules);
  visit("classes", selection.classes);
  visit("excluded_classes", selection.excluded_classes);
}

template <class Visit>
void for_each_option(SequenceOptions& options, const Visit& visit) {
  visit("fusible", options.fusible);
  visit("through_qdq", options.through_qdq);
  visit("through_views", options.through_views);
  visit("non_overlapping", options.non_overlapping);
}

template <class Visit>
void for_each_option(MatchOptions& options, const Visit& visit) {
  visit("allow_escapes", options.allow_escapes);
  visit("allow_non_convex", options.allow_non_convex);
  visit("commutative", options.commutative);
  visit("operators_only", options.operators_only);
  visit("non_overlapping", options.non_overlapping);
  visit("budget", options.budget);
  visit("through_qdq", options.through_qdq);
}

template <class Visit>
void for_each_option(QuantConfig& config, const Visit& visit) {
  visit("is_dynamic", config.is_dynamic);
  visit("is_qat", config.is_qat);
  visit("inputs", config.inputs);
  visit("outputs", config.outputs);
  visit("weights", config.weights);
  visit("biases", config.biases);
}

}  // namespace fields
}  // namespace FXPART_EXPORT fxpart
