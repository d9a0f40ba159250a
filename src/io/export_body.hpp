#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "io/export_document.hpp"
#include "io/json_walker.hpp"

namespace fxpart::exported {

/// PyTorch's name for a scalar type code, such as `float32`.
std::string dtype_name(std::int64_t code);

/// Reads the graphs of export JSON: their calls, arguments and tensor descriptions.
class BodyParser {
 public:
  using Json = JsonWalker::Json;

  explicit BodyParser(JsonWalker& walker) : json_(walker) {}

  void read_body(Json& value, Body& body);
  /// These append a graph's `nodes` and its `tensor_values`.
  void read_calls(Json& value, Body& body);
  void read_tensors(Json& value, Body& body);
  /// The member `name` of an object, or the bare string that early releases write in its place.
  std::string_view read_name(Json& value);

 private:
  StoredCall read_call(Json& value, Body& body);
  Input read_input(Json& value, Body& body);
  void read_metadata(Json& value, StoredCall& call);

  Argument read_argument(Json& value, Body& body);
  Argument::List read_arguments(Json& value, Body& body);
  std::optional<Argument> read_mention(std::string_view kind, Json& value, Body& body);
  std::optional<Argument> read_constant(std::string_view kind, Json& value);
  Argument read_symbolic(Json& value, ValueKind kind, Body& body);
  Argument read_nested_graph(Json& value, Body& body);
  Argument read_custom_object(Json& value, Body& body);
  Argument read_whole_number(Json& value);
  Argument read_device(Json& value);
  Argument read_complex(Json& value);
  void skip_unknown_argument(Json& value);
  template <class Read>
  Argument read_list(Json& value, const Read& read);

  void read_tensor(Json& value, StoredValue& stored);
  Dim read_dim(Json& value);
  std::string_view read_expression(Json& value);
  std::string_view read_symbolic_value(Json& value);
  std::string_view keep(std::string text);

  JsonWalker& json_;
  std::unordered_map<std::string_view, std::string_view> expressions_;
  std::unordered_set<std::string> kept_;
};

}  // namespace fxpart::exported
