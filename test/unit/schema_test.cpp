#include <cstdint>
#include <fstream>

#include "support.hpp"

namespace fxpart::test {
namespace {

Schema builtin(std::string_view target) { return Schemas().find(target).value_or(Schema{}); }

std::string default_of(std::string_view target, std::string_view parameter) {
  const Graph graph = graph_of("y = relu()");
  const Schema schema = builtin(target);
  const Argument* value = schema.argument(graph.at("y"), parameter);
  return value != nullptr ? to_string(*value) : "no default";
}

TEST_CASE("a schema gives names, types, defaults, writes and aliases") {
  const Schema schema = Schema::parse(
      R"s(lib::f.x(Tensor(a!) self, Tensor(b -> *)[] rest, Dict(str, int)? d=None, *, str s="a, b)", float e=1e-05) -> (Tensor(a!) one, Tensor(b)[]))s");
  CHECK(schema.name == "lib.f.x");
  REQUIRE(schema.arguments.size() == 5);
  CHECK(schema.arguments[0].is_written);
  CHECK(schema.arguments[1].type == "Tensor[]");
  CHECK(schema.arguments[1].alias_sets == std::vector<std::string>{"b"});
  CHECK(schema.arguments[2].type == "Dict(str, int)?");
  CHECK_FALSE(schema.arguments[2].keyword_only);
  CHECK(schema.arguments[3].keyword_only);
  CHECK(schema.arguments[3].default_value == Argument("a, b)"));
  CHECK(schema.arguments[4].default_value == Argument(1e-5));
  REQUIRE(schema.returns.size() == 2);
  CHECK(schema.returns[0].name == "one");
  CHECK(Schema::parse("lib::g() -> ()").name == "lib.g.default");
}

TEST_CASE("a default that is too large for an integer keeps its magnitude") {
  const Schema schema =
      Schema::parse("lib::f(int end=9223372036854775807, Scalar max=100000000000000000000) -> Tensor");
  CHECK(schema.arguments.at(0).default_value == Argument(INT64_MAX));
  CHECK(schema.arguments.at(1).default_value == Argument(1e20));
}

TEST_CASE("a bad schema is refused at its column") {
  const auto refusal = [](const char* text) {
    return message_of<InputError>([&] { return Schema::parse(text); });
  };
  CHECK(refusal("f(Tensor x) -> Tensor") == Contains("column 2 of the schema: expected '::'"));
  CHECK(refusal("a::f(Tensor) -> Tensor") == Contains("column 12 of the schema: expected an argument name"));
  CHECK(refusal("a::f(Tensor x)") == Contains("expected '->'"));
  CHECK(refusal("a::f(Dict x) -> ()") == Contains("column"));
  CHECK(refusal("a::f(str s='x) -> ()") == Contains("closing quote"));
}

TEST_CASE("built-in defaults read as the values that graphs hold") {
  CHECK(default_of("aten.hardtanh.default", "max_val") == "1");
  CHECK(default_of("aten.max_pool2d.default", "dilation") == "[1, 1]");
  CHECK(default_of("aten.gelu.default", "approximate") == "'none'");
  CHECK(default_of("aten.contiguous.default", "memory_format") == "torch.contiguous_format");
  CHECK(default_of("aten.randperm.default", "dtype") == "torch.int64");
  CHECK(default_of("aten.linear.default", "weight") == "no default");
  CHECK(default_of("quantized_decomposed.dequantize_per_tensor.default", "out_dtype") == "None");
}

TEST_CASE("every line of the built-in table parses and can be found") {
  std::ifstream table(std::filesystem::path(FXPART_SOURCE_DIR) / "src/ops/schemas.txt");
  std::size_t count = 0;
  std::string lost;
  for (std::string line; std::getline(table, line);) {
    if (line.starts_with('#')) continue;
    const std::string name = Schema::parse(line).name;
    if (builtin(name).name != name) lost += name + ' ';
    ++count;
  }
  CHECK(lost == "");
  CHECK(count > 3000);
}

TEST_CASE("lookup takes whole names, and added schemas win") {
  CHECK(builtin("aten.relu").name == "aten.relu.default");
  CHECK(builtin("aten.add").name == "aten.add.Scalar");
  CHECK_FALSE(Schemas().find("aten.rel"));
  CHECK_FALSE(Schemas().find("aten.add.default"));
  Schemas schemas;
  schemas.add(Schema::parse("aten::relu(Tensor mine) -> Tensor"));
  CHECK(schemas.find("aten.relu.default").value_or(Schema{}).arguments.at(0).name == "mine");
}

}  // namespace
}  // namespace fxpart::test
