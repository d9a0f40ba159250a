// Several backends, partitions that compute nothing, boundaries of tensors only, and Core ATen.

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "splits.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

Backend backend_from(const Graph& graph, const char* name, const char* text) {
  const SplitRequest request = parse_support(text).for_graph(graph);
  return {name, request.support, request.options};
}

std::string reason_for(const Split& split, std::string_view name) {
  const auto found = std::ranges::find(
      split.fallbacks, name, [](const Fallback& fallback) { return fallback.node.qualified_name(); });
  return found == split.fallbacks.end() ? "no fallback" : found->reason;
}

std::set<Node> delegated_nodes(const Split& split) {
  std::set<Node> delegated;
  for (const Region& region : split.partitions) delegated.insert(region.nodes.begin(), region.nodes.end());
  return delegated;
}

/// Whether the schedule runs every call once, and after all that must precede it.
bool keeps_order(const Graph& graph, const Split& split, const Matrix& edges) {
  const std::vector<Node> order = running_order(split);
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (std::size_t j = i + 1; j < order.size(); ++j) {
      if (edges[order[j].index()][order[i].index()]) return false;
    }
  }
  return std::ranges::is_permutation(order, calls_of(graph));
}

/// The fewest partitions that hold `supported`, if each of `together` must run in one step. It delays calls
/// until nothing is out of order, and gives up if that never ends. Partitions run at odd times.
std::optional<std::size_t> fewest_by_delaying(const Graph& graph, const Matrix& edges,
                                              const std::set<Node>& supported,
                                              const std::vector<std::vector<Node>>& together) {
  const std::vector<Node> calls = calls_of(graph);
  std::map<Node, std::size_t> time;
  for (const Node call : calls) time[call] = supported.contains(call) ? 1 : 0;
  for (std::size_t latest = 0; latest <= (2 * calls.size()) + 1;) {
    const auto before = time;
    for (const Node a : calls) {
      for (const Node b : calls) {
        while (edges[a.index()][b.index()] && time[b] < time[a]) time[b] += 2;
      }
    }
    for (const std::vector<Node>& group : together) {
      std::size_t last = 0;
      for (const Node node : group) last = std::max(last, time[node]);
      for (const Node node : group) time[node] = last;
    }
    for (const auto& [call, at] : time) latest = std::max(latest, at);
    if (time == before) return (latest + 1) / 2;
  }
  return std::nullopt;
}

Support member_of(const std::set<Node>& supported) {
  return [supported](Node node) { return supported.contains(node); };
}

/// A third of the calls give a size.
Graph graph_with_sizes(Random& random, std::size_t calls) {
  std::ostringstream text;
  text << "n0 = input\nn1 = input" << (random.one_in(4) ? " : size\n" : "\n");
  for (std::size_t n = 2; n < calls + 2; ++n) {
    const auto earlier = [&] { return random.one_in(3) ? random.below(n) : n - 1 - random.below(2); };
    const std::size_t first = earlier();
    const std::size_t second = earlier();
    text << 'n' << n << " = " << (random.one_in(2) ? "add" : "mul") << ".Tensor(n" << first << ", n" << second
         << ')' << (random.one_in(3) ? " : size\n" : "\n");
  }
  text << "return n" << calls + 1;
  return graph_of(text.str());
}

/// Each size that is read, with its readers.
std::vector<std::vector<Node>> sizes_and_readers(const Graph& graph) {
  std::vector<std::vector<Node>> groups;
  for (const Node node : graph.nodes()) {
    if (node.value().kind != ValueKind::size || node.users().empty()) continue;
    groups.emplace_back(node.users().begin(), node.users().end()).push_back(node);
  }
  return groups;
}

/// `supported` without the groups that are only partly in it.
std::set<Node> whole_groups_only(std::set<Node> supported, const std::vector<std::vector<Node>>& groups) {
  for (std::size_t round = 0; round < groups.size(); ++round) {
    for (const std::vector<Node>& group : groups) {
      if (std::ranges::all_of(group, [&](Node node) { return supported.contains(node); })) continue;
      for (const Node node : group) supported.erase(node);
    }
  }
  return supported;
}

bool has_only_tensors_on_boundaries(const Split& split) {
  const auto is_tensor = [](Node node) { return node.value().kind == ValueKind::tensor; };
  return std::ranges::all_of(split.partitions, [&](const Region& region) {
    return std::ranges::all_of(region.input_nodes, is_tensor) &&
           std::ranges::all_of(region.output_nodes, is_tensor);
  });
}

TEST_CASE("a partition that computes nothing falls back") {
  const Graph graph = graph_of(R"(
    x = input
    n = sym_size.int(x, 0) : size
    twice = operator.mul(n, 2) : size
    v = view(x, [twice])
    c = clone(v)
    q = quantized_decomposed.quantize_per_tensor.default(c) : int8[4]
    a = erf(q)
    half = _to_copy(a) : float16[4]
    b = erf(half)
    t = permute(b, [0])
    y = relu(t)
    return y)");
  CHECK(split_with_file(graph, R"({"unsupported": "erf"})").partitions.size() == 3);
  const Split result = split_with_file(graph, R"({"unsupported": "erf", "must_compute": true})");
  CHECK(members(result.partitions) == "half | t y");
  CHECK(reason_for(result, "twice") == "its partition would compute nothing");
  CHECK(result.delegated_calls == 3);
}

TEST_CASE("no option refuses a call in the graphs of a delegated call") {
  const Graph graph = fixture("branching.strict.torch2.13");
  for (const char* file : {R"({"min_size": 3})", R"({"must_compute": true, "tensor_boundaries": true})"})
    CHECK(split_with_file(graph, file).fallbacks.empty());
  const char* on_host = R"({"min_size": 2, "unsupported": "relu"})";
  CHECK(reason_for(split_with_file(graph, on_host), "false_graph_0:cos") ==
        Contains("fewer than the minimum"));

  const Backend backend = backend_from(graph, "", on_host);
  const std::vector<Suggestion> suggestions = suggest_operators(graph, backend.support, backend.options);
  REQUIRE(suggestions.size() == 1);
  CHECK(suggestions.front().partitions == split_with_file(graph, R"({"min_size": 2})").partitions.size());
}

TEST_CASE("a size stays with its readers, or they all fall back and say why") {
  const Graph graph = graph_of(R"(
    x = input
    m = input : size
    n = sym_size.int(x, 0) : size
    a = view(x, [n])
    b = relu(a)
    c = erf(b)
    d = view(c, [n])
    e = neg(d)
    f = expand(e, [m])
    k = sym_size.int(f, 0) : size
    return f, k)");
  const Split whole = split_with_file(graph, R"({"tensor_boundaries": true})");
  CHECK(members(whole.partitions) == "n a b c d e");
  CHECK(reason_for(whole, "f") ==
        "m is no tensor and would cross a boundary, since it is an input of the graph");
  CHECK(reason_for(whole, "k") == Contains("since the graph returns it"));

  const Split cut = split_with_file(graph, R"({"tensor_boundaries": true, "unsupported": "erf"})");
  CHECK(members(cut.partitions) == "b | e");
  CHECK(reason_for(cut, "d") ==
        Contains("n is no tensor and would cross a boundary, since c falls back between"));
  CHECK(reason_for(split_with_file(graph, R"({"tensor_boundaries": true, "unsupported": "view"})"), "n") ==
        Contains("since its reader a falls back"));
}

TEST_CASE("a tuple that is read whole may not cross, and an assertion goes with its condition") {
  const Graph tuple = graph_of("x = input\ns = split.Tensor(x, 2) : tuple\ny = cat(s)\nreturn y");
  CHECK(reason_for(split_with_file(tuple, R"({"tensor_boundaries": true, "unsupported": "cat"})"), "s") ==
        Contains("s is not known to be a tensor"));

  const Graph checked = graph_of(R"(
    x = input
    y = relu(x)
    n = sym_size.int(y, 0) : size
    check = _assert_scalar(n) : tuple
    return y)");
  CHECK(members(split_with_file(checked, R"({"tensor_boundaries": true})").partitions) == "y n check");
  const Split result =
      split_with_file(checked, R"({"tensor_boundaries": true, "unsupported": "aten._assert_scalar"})");
  CHECK(members(result.partitions) == "y");
}

TEST_CASE("a size that cannot stay with its readers spares those that can") {
  std::ostringstream text;
  text << "v0 = input\nn = sym_size.int(v0, 0) : size\n";
  constexpr int layers = 100;
  for (int i = 0; i < layers; ++i) {
    text << 'a' << i << " = view(v" << i << ", [n])\nb" << i << " = relu(a" << i << ")\n"
         << 'k' << i << " = sym_size.int(b" << i << ", 0) : size\nc" << i << " = expand(b" << i << ", [k" << i
         << "])\n"
         << 'v' << i + 1 << " = erf(c" << i << ")\n";
  }
  const Split result =
      split_with_file(graph_of(text.str()), R"({"tensor_boundaries": true, "unsupported": "erf"})");
  CHECK(result.delegated_calls == 3 * layers);
}

TEST_CASE("more entangled sizes than are taken one by one all fall back") {
  std::ostringstream text;
  constexpr int sizes = 300;
  text << "x = input\na0 = relu(x)\n";
  for (int i = 0; i < sizes; ++i)
    text << 'n' << i << " = sym_size.int(x, 0) : size\na" << i + 1 << " = view(a" << i << ", [n" << i
         << "])\n";
  text << "b0 = erf(a" << sizes << ")\n";
  for (int i = 0; i < sizes; ++i) text << 'b' << i + 1 << " = view(b" << i << ", [n" << i << "])\n";
  text << "y = relu(b" << sizes << ")\nreturn y";
  const Split result =
      split_with_file(graph_of(text.str()), R"({"tensor_boundaries": true, "unsupported": "erf"})");
  CHECK(members(result.partitions) == "a0 | y");
  CHECK(reason_for(result, "n0") == Contains("falls back among many entangled calls"));
}

TEST_CASE("boundaries of tensors cost no call and no partition that slow delaying would save") {
  std::map<bool, int> outcomes;
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = graph_with_sizes(random, 6 + random.below(20));
    const Matrix edges = edge_matrix(graph);
    const std::set<Node> supported = some_calls(random, graph, 6);
    const Split result = split(graph, member_of(supported), {.tensor_boundaries = true});
    CHECK(has_only_tensors_on_boundaries(result));
    CHECK(keeps_order(graph, result, edges));

    const auto fewest_for = [&](const std::set<Node>& calls) {
      std::vector<std::vector<Node>> groups = sizes_and_readers(graph);
      std::erase_if(groups, [&](const std::vector<Node>& group) { return !calls.contains(group.front()); });
      return fewest_by_delaying(graph, edges, calls, groups);
    };
    const std::set<Node> most = whole_groups_only(supported, sizes_and_readers(graph));
    const bool all_fit = fewest_for(most).has_value();
    CHECK((delegated_nodes(result) == most) == all_fit);
    CHECK(fewest_for(delegated_nodes(result)) == result.partitions.size());
    ++outcomes[all_fit];
  }
  CHECK(std::min(outcomes[true], outcomes[false]) > 20);
}

TEST_CASE("suggestions count as a split does under every option") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = graph_with_sizes(random, 6 + random.below(20));
    const std::set<Node> supported = some_calls(random, graph, 5);
    const SplitOptions options{.keep_together = {make_region(random_calls(random, graph, 10))},
                               .min_size = random.below(3),
                               .connected = random.one_in(2),
                               .must_compute = random.one_in(2),
                               .tensor_boundaries = !random.one_in(3)};
    const Split result = split(graph, member_of(supported), options);
    CHECK(keeps_order(graph, result, edge_matrix(graph)));
    if (options.tensor_boundaries) CHECK(has_only_tensors_on_boundaries(result));
    for (const Suggestion& suggestion : suggest_operators(graph, member_of(supported), options)) {
      const Support more = [&](Node node) {
        return supported.contains(node) || node.target().starts_with(suggestion.op + '.');
      };
      CHECK(suggestion.partitions == split(graph, more, options).partitions.size());
    }
  }
}

TEST_CASE("each backend takes what the earlier ones leave, and a fallback has every reason") {
  const Graph graph =
      graph_of("x = input\na = relu(x)\nb = neg(a)\nc = sin(b)\nd = relu(c)\ne = erf(d)\nreturn e");
  const std::vector backends{backend_from(graph, "npu", R"({"supported": ["relu", "neg"], "min_size": 2})"),
                             backend_from(graph, "dsp", R"({"unsupported": "erf"})")};
  const Split result = split(graph, backends);
  CHECK(members(result.partitions) == "a b | c d");
  CHECK(result.backend_of == std::vector<std::string>{"npu", "dsp"});
  CHECK(result.delegated_calls == 4);
  CHECK(reason_for(result, "e") ==
        "npu: aten.erf.default is not listed as supported; dsp: aten.erf.default is unsupported");
  CHECK(to_text(result) == Contains("partition 1 on dsp"));

  CHECK(message_of<QueryError>([&] { return split(graph, std::vector{backends[0], backends[0]}); }) ==
        "two backends are named 'npu'");
  CHECK(message_of<QueryError>([&] { return split(graph, std::vector{backend_from(graph, "", "{}")}); }) ==
        "backend 0 has no name");
  CHECK(message_of<QueryError>([&] { return split(graph, std::vector<Backend>()); }) ==
        Contains("at least one"));
}

TEST_CASE("a higher-order call stays on the host if its graphs go to different backends") {
  const Graph graph = fixture("branching.strict.torch2.13");
  const Split result = split(graph, std::vector{backend_from(graph, "npu", R"({"supported": "cos"})"),
                                                backend_from(graph, "cpu", "{}")});
  CHECK(result.fallbacks.size() == 1);
  CHECK(reason_for(result, "cond") == Contains("cpu: it runs false_graph_0:cos, which goes to npu"));
}

TEST_CASE("a later backend gets the fewest partitions that the earlier ones allow") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph =
        random_graph(random, 6 + random.below(25), {"relu", "view", "add.Tensor", "add_.Tensor"});
    const Matrix edges = edges_and_orderings(graph);
    const std::set<Node> first = some_calls(random, graph, 2);
    std::set<Node> second = some_calls(random, graph, 4);
    const Split result =
        split(graph, std::vector<Backend>{{"a", member_of(first)}, {"b", member_of(second)}});
    CHECK(keeps_order(graph, result, edges));

    std::map<std::string, std::vector<Region>> regions;
    for (std::size_t i = 0; i < result.partitions.size(); ++i)
      regions[result.backend_of[i]].push_back(result.partitions[i]);
    CHECK(members(regions["a"]) == members(split(graph, member_of(first)).partitions));
    std::erase_if(second, [&](Node node) { return first.contains(node); });
    CHECK(result.delegated_calls == first.size() + second.size());
    std::vector<std::vector<Node>> fixed;
    for (const Region& region : regions["a"]) fixed.push_back(region.nodes);
    CHECK(fewest_by_delaying(graph, edges, second, fixed) == regions["b"].size());
  }
}

TEST_CASE("the regions of a later backend give way to the partitions of an earlier one") {
  // The cycle passes the region forwards, and goes back within the first backend's partition.
  const Graph graph = graph_of("x = input\na = relu(x)\nb = neg(a)\nc = neg(x)\nd = relu(c)\nreturn b, d");
  const auto only = [](const char* name) -> Support {
    return [name](Node node) { return node.target().find(name) != std::string::npos; };
  };
  const std::vector<Backend> backends{
      {"one", only("relu"), {.keep_together = {make_region(nodes(graph, "a"))}}},
      {"two", only("neg"), {.keep_together = {make_region(nodes(graph, "b c"))}}}};
  const Split result = split(graph, backends);
  CHECK(members(result.partitions) == "a d");
  CHECK(result.conflicts.at(0).regions == std::vector<std::size_t>{1});
}

TEST_CASE("three backends with any options give a split that can run") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = seed % 2 == 0
                            ? graph_with_sizes(random, 6 + random.below(30))
                            : random_graph(random, 30, {"relu", "view", "add.Tensor", "add_.Tensor"});
    std::vector<Backend> backends;
    for (const char* name : {"a", "b", "c"}) {
      const std::set<Node> supported = some_calls(random, graph, 2 + (3 * backends.size()));
      backends.push_back({name,
                          member_of(supported),
                          {.keep_together = {make_region(random_calls(random, graph, 15)),
                                             make_region(random_calls(random, graph, 15))},
                           .min_size = random.below(3),
                           .connected = random.one_in(2),
                           .must_compute = random.one_in(2),
                           .tensor_boundaries = true}});
    }
    const Split result = split(graph, backends);
    CHECK(keeps_order(graph, result, seed % 2 == 0 ? edge_matrix(graph) : edges_and_orderings(graph)));
    CHECK(has_only_tensors_on_boundaries(result));
    CHECK(result.delegated_calls + result.fallbacks.size() == calls_of(graph).size());
    for (std::size_t i = 0; i < result.partitions.size(); ++i) {
      const Backend& backend = *std::ranges::find(backends, result.backend_of[i], &Backend::name);
      for (const Node node : result.partitions[i].nodes) CHECK(backend.support(node).supported);
    }
  }
}

TEST_CASE("core_aten is what decomposition leaves, in either dialect") {
  const char* file = R"({"supported": "core_aten"})";
  for (const char* name :
       {"classifier.core", "classifier.edge", "decoder.core", "dynamic.core", "branching.core"}) {
    INFO(name);
    const Graph graph = fixture(std::string(name) + ".torch2.13");
    CHECK(split_with_file(graph, file).fallbacks.empty());
    CHECK(parse_support(file).for_graph(graph).warnings.empty());
  }
  CHECK(reason_for(split_with_file(fixture("example"), file), "linear") ==
        Contains("not listed as supported"));

  const Graph traced = graph_of(R"(
    x = input
    n = sym_size.int(x, 0) : size
    k = operator.mul(n, 2) : size
    y = operator.mul(x, k)
    z = relu(y) : float16[4])");
  CHECK(members(split_with_file(traced, file).partitions) == "n k | z");
  CHECK(members(split_with_file(traced, R"({"supported": {"operator": "core_aten", "dtype": "float32"}})")
                    .partitions) == "n k");
}

TEST_CASE("with edge_names, an operator answers to its name in the other dialect") {
  const Graph graph = graph_of(R"(
    x = input
    a = view_copy(x, [4])
    b = dim_order_ops._clone_dim_order.default(a)
    c = permute(b, [0])
    d = slice_copy.Tensor(c)
    e = index_copy(d))");
  const auto taken = [&](const char* text) {
    SupportRules rules = parse_support(text);
    CHECK(split(graph, rules.for_graph(graph).support).partitions.empty());
    rules.edge_names = true;
    return members(split(graph, rules.for_graph(graph).support).partitions);
  };
  CHECK(
      taken(
          R"({"supported": ["aten.view", "aten.clone.default", "aten.permute_copy", "aten.slice.Tensor"]})") ==
      "a b c d");
  CHECK(taken(R"({"supported": ["clone", "aten.index", "aten.view.dtype"]})") == "b");
  CHECK(parse_support(R"({"edge_names": true})").edge_names);
}

TEST_CASE("the named calls are those that an entry spells out and none refuses") {
  const auto named = [](const char* name, const char* text) {
    const Graph graph = fixture(name);
    return names(parse_support(text).for_graph(graph).named_calls);
  };
  CHECK(
      named("example",
            R"({"supported": ["linear", "core_aten", {"rank": 4}], "unsupported": {"module": "head.2"}})") ==
      "linear");
  CHECK(named("example", R"json({"supported": {"pattern": "batch_norm(conv2d(x))"}})json") ==
        "conv2d_1 batch_norm");
  CHECK(named("example", "{}").empty());
  CHECK(named("classifier.core.torch2.13", R"({"supported": "linear"})").empty());
}

}  // namespace
}  // namespace fxpart::test
