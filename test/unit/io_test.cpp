#include <fstream>
#include <sstream>

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

using Kind = InputError::Kind;

/// Export JSON with the input x and one call, whose second argument is `argument`.
std::string export_with(const std::string& argument, const std::string& metadata = "{}") {
  return R"({"graph_module": {"graph": {"inputs": [{"as_tensor": {"name": "x"}}], "outputs": [], "nodes": [
    {"target": "torch.ops.lib.f.default", "outputs": [{"as_tensor": {"name": "y"}}], "metadata": )" +
         metadata +
         R"(, "inputs": [{"name": "a", "arg": {"as_tensor": {"name": "x"}}}, {"name": "b", "kind": 1, "arg": )" +
         argument + R"(}]}]}}, "schema_version": {"major": 8, "minor": 20}})";
}

std::string read_back(const std::string& argument) {
  const Graph graph = load_buffer(export_with(argument));
  return to_string(graph.at("y").args().at(1), graph.at("y"));
}

std::string paths_in(const std::string& stack) {
  const Graph graph =
      load_buffer(export_with(R"({"as_none": true})", nlohmann::json{{"nn_module_stack", stack}}.dump()));
  std::string paths;
  for (const ModuleFrame& frame : graph.at("y").meta().nn_module_stack)
    paths.append("<").append(frame.path).append(">");
  return paths;
}

Kind kind_of_refusal(const std::string& bytes) {
  try {
    load_buffer(bytes);
  } catch (const InputError& error) {
    return error.kind();
  }
  FAIL("it loaded");
  return {};
}

void check_same(const Graph& a, const Graph& b) {
  REQUIRE(a.size() == b.size());
  for (const Node node : a.nodes()) {
    const Node other = b[node.id()];
    const auto fields = [](Node n) {
      return std::tuple(n.qualified_name(), n.op(), n.target(), n.args(), n.kwargs(), n.spec().arg_names,
                        n.value(), n.state(), n.meta());
    };
    INFO(node.qualified_name());
    CHECK((fields(node) == fields(other)));
  }
  CHECK(a.provenance().torch_version == b.provenance().torch_version);
  CHECK(a.provenance().dialect == b.provenance().dialect);
  CHECK((a.provenance().mutations == b.provenance().mutations));
}

Argument random_argument(Random& random, const Argument::List& earlier, int depth) {
  const std::vector<Argument> constants{{},
                                        true,
                                        0,
                                        -7,
                                        std::numeric_limits<std::int64_t>::max(),
                                        2.0,
                                        1e-30,
                                        -std::numeric_limits<double>::infinity(),
                                        "",
                                        "a\"\\\n\xC3\xA9",
                                        Literal{"torch.int8"}};
  const std::size_t kind = random.below(depth == 0 ? 2 : 4);
  if (kind < 2) return random.pick(kind == 0 ? constants : earlier);
  Argument::List items;
  Argument::Dict entries;
  for (std::size_t n = random.below(3); n > 0; --n) {
    items.push_back(random_argument(random, earlier, depth - 1));
    entries.emplace_back(random.pick<std::string>({"node", "z", "a"}), items.back());
  }
  return kind == 2 ? Argument::list(items) : Argument::dict(entries);
}

TEST_CASE("each kind of argument is read") {
  CHECK(read_back(R"({"as_int": 9223372036854775807})") == "9223372036854775807");
  CHECK(read_back(R"({"as_int": 9223372036854776000})") == "9223372036854775807");
  CHECK(read_back(R"({"as_floats": [2.0, -Infinity, "Infinity", NaN, 1e+22]})") ==
        "[2.0, -inf, inf, nan, 1e+22]");
  CHECK(read_back(R"({"as_int": null, "as_none": [], "as_tensor": null})") == "None");
  CHECK(read_back(R"({"as_optional_tensors": [{"as_none": []}, {"as_tensor": "x"}]})") == "[None, x]");
  CHECK(read_back(R"({"as_sym_ints": [{"as_name": "x"}, {"as_int": -1}]})") == "[x, -1]");
  CHECK(read_back(R"({"as_nested_tensors": [[{"name": "x"}], []]})") == "[[x], []]");
  CHECK(read_back(R"({"as_string_to_argument": {"k": {"as_int_lists": [[1], [2]]}}})") ==
        "{'k': [[1], [2]]}");
  CHECK(read_back(R"({"as_scalar_type": 13})") == "torch.bfloat16");
  CHECK(read_back(R"({"as_device": {"type": "cuda", "index": 1}})") == "cuda:1");
  CHECK(read_back(R"({"as_complex": {"real": 0.0, "imag": 2.0}})") == "2j");
  CHECK(read_back(R"({"as_string": "\u00e9\ud83d\ude00\ud83d"})") == "'\u00e9\U0001F600\uFFFD'");
  CHECK(read_back(R"({"as_quaternion": [1, 2]})") == "<as_quaternion>");
  CHECK(kind_of_refusal(export_with(R"({"as_tensor_tree": [{"name": "x"}]})")) == Kind::newer_version);
}

TEST_CASE("module paths come out as named_modules() gives them") {
  CHECK(paths_in("L__self__,,m.M;L__self__a,b,a,b,m.A;L__self__a,b.c;d,a,b.c;d,m.B") == "<><a,b><a,b.c;d>");
  CHECK(paths_in("1,p,q;r,m.A;2,d._modules['f(a,b)[0]'],m.B") == "<p,q;r><d.f(a,b)[0]>");
  CHECK(paths_in("k:(L['self'].b[2],m.A);j:(getattr(L['self'].seq, '1').fc,m.B)") == "<b.2><seq.1.fc>");
  CHECK(paths_in("k,layers.slice(1, None, 2).1.fc,m.A") == "<layers.3.fc>");
  CHECK(paths_in("1,seq.slice(1, None, None),m.S;k,seq.slice(1, None, None)._modules.1,m.A") ==
        "<seq><seq.1>");
  CHECK(paths_in("L__self__,,m.M;1,_export_root,m.M;2,_export_root.fc,m.A") == "<><fc>");
  for (const char* name : {"named.default.torch2.13", "named.strict.torch2.13", "named.strict.torch2.7"}) {
    const Graph graph = fixture(name);
    std::string paths;
    for (const Node call : calls_of(graph)) paths.append(call.module_path()).append(" ");
    CHECK(paths == "heads.a,b heads.c;d heads.e(f)[0] heads.größe stack.1 stack.2 ");
  }
}

TEST_CASE("where a file does not say which arguments are keywords, the schema does") {
  const Graph old_graph = fixture("classifier.strict.torch2.4");
  CHECK(old_graph.at("conv2d_1").args().size() == 2);
  CHECK(old_graph.at("conv2d_1").kwargs().back().first == "padding");
  const Graph new_graph = fixture("example");
  CHECK(new_graph.at("conv2d_1").args().size() == 5);
}

TEST_CASE("symbolic sizes are readable, and count as their example") {
  const Graph graph = fixture("dynamic.core.torch2.13");
  const Value& value = graph.at("input").value();
  CHECK(to_string(value).starts_with("float32[2*s"));
  CHECK(value.bytes() == 4 * 3 * 2 * 4);
}

TEST_CASE("a path, a buffer and a stream give the same graph") {
  std::ifstream file(fixture_path("example"), std::ios::binary);
  std::stringstream bytes;
  bytes << file.rdbuf();
  check_same(load_buffer(bytes.str()), fixture("example"));
  check_same(load_stream(bytes), fixture("example"));
  CHECK(kind_of_refusal(bytes.str().substr(0, 5000)) == Kind::truncated);
}

TEST_CASE("an archive with several graphs needs a name") {
  const auto path = fixture_path("two_models.torch2.13");
  CHECK(load(path, {.model = "first"}).find("relu_"));
  CHECK_FALSE(load(path, {.model = "second"}).find("relu_"));
  CHECK(message_of<InputError>([&] { return load(path); }) == Contains("first, second"));
  CHECK(message_of<InputError>([&] { return load(path, {.model = "third"}); }) ==
        Contains("no graph named 'third'"));
}

TEST_CASE("malformed JSON is refused, even where it is skipped") {
  for (const char* junk : {"tru", "nul", "nulll", "[1,]", "{\"a\" 1}", "01", "1.", "-", R"("\q")",
                           R"("\u12")", "Infinit", "[1 2]", R"({"\x": 1})", "\"a\"b", "truex", "[}"}) {
    INFO(std::string(junk));
    CHECK(kind_of_refusal(export_with(R"({"as_int": 1})", std::string(R"({"unknown": )") + junk + "}")) ==
          Kind::malformed);
  }
  CHECK(kind_of_refusal(export_with(R"({"as_int": 1})") + "{}") == Kind::malformed);
  CHECK(kind_of_refusal(export_with(
            R"({"as_int": 1})", R"({"deep": )" + std::string(9000, '[') + std::string(9000, ']') + "}")) ==
        Kind::too_large);
}

TEST_CASE("every prefix of a file is refused as cut short") {
  const std::string whole =
      export_with(R"({"as_floats": [1.5, -Infinity]})", R"({"torch_fn": "a\u00e9;b.c", "x": [true, null]})");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    INFO(whole.substr(0, size));
    CHECK(kind_of_refusal(whole.substr(0, size)) == Kind::truncated);
  }
}

TEST_CASE("an error names the file, the place and the cause") {
  const auto refusal = [](const std::string& bytes) {
    return message_of<InputError>([&] { return load_buffer(bytes, {.name = "m.json"}); });
  };
  CHECK(refusal(export_with(R"({"as_int": "one"})")) ==
        "m.json: graph_module.graph.nodes[0].inputs[1].arg.as_int: expected an integer");
  CHECK(refusal("{\n \"nodes\": [}") == Contains("m.json: line 2, column 12: malformed JSON"));
  CHECK(refusal(R"({"nodes": [{"name": "x", "op": "call"}]})") ==
        Contains("nodes[0].op: expected one of placeholder"));
  CHECK(refusal(R"({"nodes": [{"name": "x", "name": "y"}]})") ==
        "m.json: nodes[0].name: this key is given twice");
  CHECK(refusal(R"({"nodes": [], "version": 2})") == Contains("newer than this fxpart reads"));
  CHECK(refusal(R"({"graph_module": 7, "schema_version": {"major": 9, "minor": 0}})") ==
        Contains("schema version 9.0 is newer"));
}

TEST_CASE("graph JSON needs only names and ops") {
  const Graph graph = load_buffer(R"({"nodes": [
    {"name": "y", "op": "call_function", "target": "torch.ops.aten.mul.Tensor", "args": [{"node": "w"}, Infinity], "later": 1},
    {"name": "w", "op": "get_attr", "target": "fc.weight"}]})");
  CHECK(graph.nodes().back().target() == "aten.mul.Tensor");
  CHECK(to_string(graph.at("y").args().back()) == "inf");
  CHECK(graph.at("w").state() == State{StateKind::attribute, "fc.weight"});
}

TEST_CASE("graph JSON of version 1 opens whole") {
  const std::filesystem::path file =
      fixture_path("example").parent_path() / "../test/fixtures/version_1.json";
  std::ifstream stream(file);
  CHECK(nlohmann::json(load(file)) == nlohmann::json::parse(stream));
}

TEST_CASE("graph JSON keeps all of every fixture") {
  for (const auto& entry : std::filesystem::directory_iterator(fixture_path("any").parent_path())) {
    if (entry.path().extension() != ".pt2" || entry.path().filename().string().starts_with("two_models"))
      continue;
    const Graph graph = load(entry.path());
    check_same(load_buffer(to_graph_json(graph)), graph);
  }
}

TEST_CASE("graph JSON keeps all of random graphs, even once a tool has sorted its keys") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Random random(seed);
    GraphBuilder builder;
    Argument::List earlier{
        builder.placeholder("x", {ValueKind::tensor, "int8", {{{2}, {4, "s0"}, {std::nullopt, "u0"}, {}}}})};
    for (int n = 0; n < 6; ++n) {
      earlier.push_back(
          builder.add({.name = "n\"" + std::to_string(n),
                       .op = random.pick<Op>({Op::call_function, Op::call_method, Op::call_module}),
                       .target = "f",
                       .args = {random_argument(random, earlier, 3)},
                       .kwargs = {{random.pick<std::string>({"a", "z"}), random_argument(random, earlier, 2)},
                                  {"m", random.pick(earlier)}}}));
    }
    const Graph graph = builder.build();
    check_same(load_buffer(to_graph_json(graph)), graph);
    check_same(nlohmann::json(graph).get<Graph>(), graph);
  }
}

}  // namespace
}  // namespace fxpart::test
