#include "support.hpp"

#include <algorithm>
#include <deque>
#include <sstream>

namespace fxpart::test {
namespace {

/// Reads one line of `graph_of`'s text.
class LineReader {
 public:
  LineReader(GraphBuilder& builder, std::string_view line) : builder_(builder), rest_(line) {}

  void read() {
    const std::string name = word();
    if (name.empty()) return;
    if (name == "return") return builder_.output(arguments("\n").args);
    REQUIRE(accept("="));
    const std::string head = word();
    NodeSpec node;
    if (head == "input" || head == "parameter" || head == "buffer") {
      node.op = Op::placeholder;
      if (accept("("))
        node.state = {head == "buffer" ? StateKind::buffer : StateKind::parameter, kept(word())};
      accept(")");
    } else {
      REQUIRE(accept("("));
      node = arguments(")");
      node.target = kept(target_of(head));
    }
    node.name = name;
    node.value = accept(":") ? type() : Value::tensor("float32", {4});
    while (accept("@")) {
      const std::string_view key = kept(word("@"));
      node.meta.nn_module_stack.push_back({key, key.substr(0, key.find('@')), kept(word())});
    }
    builder_.add(std::move(node));
  }

 private:
  static std::string target_of(const std::string& head) {
    if (head == "getitem") return "operator.getitem";
    const auto dots = std::ranges::count(head, '.');
    return dots > 1 || head.starts_with("higher_order.") || head.starts_with("operator.")
               ? head
               : "aten." + head + (dots == 0 ? ".default" : "");
  }

  std::string_view kept(std::string text) { return kept_.emplace_back(std::move(text)); }

  bool accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string word(std::string_view also = "") {
    accept("");
    const auto is_part = [&](char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || also.find(c) != std::string::npos;
    };
    std::string found(rest_.begin(), std::ranges::find_if_not(rest_, is_part));
    rest_.remove_prefix(found.size());
    return found;
  }

  Value type() {
    const std::string_view dtype = kept(word());
    if (dtype == "tuple" || dtype == "size")
      return {.kind = dtype == "size" ? ValueKind::size : ValueKind::unknown};
    std::vector<std::int64_t> sizes;
    for (accept("["); !accept("]"); accept(",")) sizes.push_back(std::stoll(word()));
    return Value::tensor(dtype, sizes);
  }

  Argument argument(const std::string& text) {
    if (text.empty() && accept("[")) return Argument::list(arguments("]").args);
    if (text == "None") return {};
    if (text == "True" || text == "False") return text == "True";
    if (text.starts_with("torch.")) return Literal{text};
    if (std::isalpha(text.at(0)) != 0) return builder_.reference(text);
    return text.find('.') != std::string::npos ? Argument(std::stod(text)) : Argument(std::stoll(text));
  }

  NodeSpec arguments(std::string_view close) {
    NodeSpec node;
    for (; !accept(close) && !rest_.empty(); accept(",")) {
      const std::string first = word();
      if (accept("=")) {
        node.kwargs.emplace_back(first, argument(word()));
      } else {
        node.args.push_back(argument(first));
      }
    }
    return node;
  }

  GraphBuilder& builder_;
  std::string_view rest_;
  std::deque<std::string> kept_;
};

bool writes_first(Node node) { return node.target().find("_.") != std::string::npos; }

Node first_argument(Node node) { return node.resolve(node.args().front()); }

}  // namespace

Graph graph_of(std::string_view text) {
  GraphBuilder builder;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) LineReader(builder, line).read();
  return builder.build();
}

std::filesystem::path fixture_path(std::string_view name) {
  const std::filesystem::path root = FXPART_SOURCE_DIR;
  return name == "example" ? root / "examples/classifier.pt2"
                           : root / "test/fixtures" / (std::string(name) + ".pt2");
}

Graph fixture(std::string_view name) { return load(fixture_path(name)); }

std::vector<Node> nodes(const Graph& graph, std::string_view names) {
  std::vector<Node> found;
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) found.push_back(graph.at(name));
  return found;
}

std::string names(std::span<const Node> nodes) {
  std::string text;
  for (const Node node : nodes) text += (text.empty() ? "" : " ") + node.qualified_name();
  return text;
}

Graph random_graph(Random& random, std::size_t calls, const std::vector<std::string>& operators) {
  std::ostringstream text;
  text << "n0 = input\nn1 = input\nn2 = parameter(w)\n";
  std::string module;
  for (std::size_t n = 3; n < calls + 3; ++n) {
    // Leaning to recent nodes makes long paths.
    const auto earlier = [&] { return random.one_in(3) ? random.below(n) : n - 1 - random.below(2); };
    const std::string op = random.pick(operators);
    const std::size_t first = earlier();
    const std::size_t second = earlier();
    text << 'n' << n << " = " << op << '(';
    if (op == "cat") {
      text << "[n" << first << ", n" << second << ']';
    } else if (op.ends_with(".Tensor")) {
      text << 'n' << first << (random.one_in(6) ? ", " : ", n") << second;
    } else {
      text << 'n' << first;
    }
    if (module.empty() || !random.one_in(3))
      module = "m" + std::to_string(n) + " test." + static_cast<char>('A' + random.below(3));
    text << ") : float32[" << 1 + random.below(9) << "] @ " << module << '\n';
  }
  text << "return n" << calls + 2 << ", n" << random.below(calls + 3);
  return graph_of(text.str());
}

std::vector<Node> calls_of(const Graph& graph) { return ModuleSelection().select(graph); }

std::vector<Node> random_calls(Random& random, const Graph& graph, std::size_t one_in) {
  std::vector<Node> chosen = calls_of(graph);
  const Node sure = random.pick(chosen);
  std::erase_if(chosen, [&](Node node) { return node != sure && !random.one_in(one_in); });
  return chosen;
}

Matrix edge_matrix(const Graph& graph) {
  Matrix edges(graph.size(), std::vector<bool>(graph.size()));
  for (const Node node : graph.nodes()) {
    for (const Argument& argument : node.args()) {
      argument.for_each_node([&](NodeId input) { edges[graph[input].index()][node.index()] = true; });
    }
  }
  return edges;
}

Matrix closure_of(Matrix edges) {
  for (std::size_t via = 0; via < edges.size(); ++via) {
    for (std::vector<bool>& from : edges) {
      for (std::size_t to = 0; from[via] && to < edges.size(); ++to) from[to] = from[to] || edges[via][to];
    }
  }
  return edges;
}

Node storage_of(Node node) {
  while (node.is_call() && (writes_first(node) || node.target() == "aten.view.default"))
    node = first_argument(node);
  return node;
}

Matrix edges_and_orderings(const Graph& graph) {
  Matrix edges = edge_matrix(graph);
  for (const Node writer : calls_of(graph)) {
    for (const Node other : graph.nodes()) {
      const auto is_written = [&](Node input) { return storage_of(input) == storage_of(writer); };
      if (!writes_first(writer) || other == writer || std::ranges::none_of(other.inputs(), is_written))
        continue;
      edges[std::min(writer.index(), other.index())][std::max(writer.index(), other.index())] = true;
    }
  }
  return edges;
}

bool has_detour(const Matrix& edges, std::span<const Node> nodes) {
  const Matrix reaches = closure_of(edges);
  for (std::size_t outside = 0; outside < edges.size(); ++outside) {
    if (std::ranges::count(nodes, outside, &Node::index) == 0 &&
        std::ranges::any_of(nodes, [&](Node node) { return reaches[node.index()][outside]; }) &&
        std::ranges::any_of(nodes, [&](Node node) { return reaches[outside][node.index()]; })) {
      return true;
    }
  }
  return false;
}

}  // namespace fxpart::test
