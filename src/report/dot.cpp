#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "fxpart/draw.hpp"
#include "fxpart/report.hpp"
#include "graph/calls.hpp"
#include "graph/one_graph.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// For Graphviz's HTML-like labels, in which a backslash starts an escape too.
std::string escaped(std::string_view content) {
  constexpr std::size_t most_bytes = 120;
  constexpr std::size_t longest_character = 4;
  std::size_t kept = std::min(content.size(), most_bytes);
  // The cut falls between two characters.
  while (kept < content.size() && kept + longest_character > most_bytes &&
         text::width(content.substr(kept, 1)) == 0)
    --kept;
  std::string shown = printable(content.substr(0, kept));
  if (kept < content.size()) shown += "...";
  std::string result;
  for (const char c : shown) {
    if (c == '\\') {
      result += "\\\\";
    } else if (std::string_view("&<>\"'[]").find(c) != text::npos) {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  // Graphviz refuses an element without text.
  return text::trim(result).empty() ? "&#160;" : result;
}

std::string small_line(std::string_view content) {
  return content.empty()
             ? ""
             : fmt::format(R"(<br/><font point-size="9" color="#57606a">{}</font>)", escaped(content));
}

std::string label_of(Node node) {
  std::string_view title = node.is_call() ? node.target() : node.name();
  if (title.ends_with(".default")) title = text::qualifier(title);
  std::string label = fmt::format("<b>{}</b>", escaped(title));
  if (node.is_call()) label += small_line(node.name()) + small_line(node.module_path());
  for (const Node input : node.inputs()) {
    if (input.is_state())
      label += small_line(fmt::format("{} {}", input.state().name, to_string(input.value())));
  }
  return label;
}

class Drawing {
 public:
  Drawing(std::span<const Node> nodes, std::span<const Cluster> clusters, const Cancellation& cancellation)
      : cancellation_(cancellation), nodes_(nodes.begin(), nodes.end()) {
    sort_unique(nodes_);
    std::erase_if(nodes_, [](Node node) { return node.is_state() || node.nested() != nullptr; });
    for (const Node node : nodes_) box_of_[node] = box_of_graph(node.subgraph());
    std::vector<const Cluster*> largest_first;
    largest_first.reserve(clusters.size());
    for (const Cluster& cluster : clusters) largest_first.push_back(&cluster);
    std::ranges::stable_sort(largest_first, std::greater(),
                             [](const Cluster* cluster) { return cluster->nodes.size(); });
    for (const Cluster* cluster : largest_first) add_cluster(*cluster);
    for (const Node node : nodes_) boxes_[box_of_[node]].nodes.push_back(node);
  }

  std::string write() {
    text_ =
        "digraph fxpart {\n"
        "  graph [fontname=Helvetica fontsize=10 labeljust=l ranksep=0.3]\n"
        "  node [fontname=Helvetica fontsize=11 shape=box style=\"rounded,filled\" fillcolor=white "
        "color=\"#57606a\"]\n"
        "  edge [fontname=Helvetica fontsize=8 color=\"#57606a\" fontcolor=\"#57606a\" arrowsize=0.6]\n";
    write_boxes();
    std::vector<Node> stubs;
    for (const Node node : nodes_) write_edges(node, stubs);
    sort_unique(stubs);
    for (const Node stub : stubs)
      line(R"(n{} [label=<{}> shape=plain style="" fontcolor="#8c959f"])", stub.index(),
           escaped(stub.name()));
    return std::move(text_) + "}\n";
  }

 private:
  struct Box {
    std::string label;
    /// Null for a nested graph.
    const char* color = nullptr;
    std::vector<std::size_t> boxes{};
    std::vector<Node> nodes{};
  };

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    cancellation_.poll();
    text_.append("  ").append(fmt::format(format, std::forward<Args>(args)...)).append("\n");
  }

  std::size_t add_box(std::size_t parent, Box box) {
    boxes_[parent].boxes.push_back(boxes_.size());
    boxes_.push_back(std::move(box));
    return boxes_.size() - 1;
  }

  std::size_t box_of_graph(const Subgraph& subgraph) {
    if (subgraph.parent == nullptr) return 0;
    const auto [entry, is_new] = graph_boxes_.try_emplace(&subgraph);
    if (is_new) entry->second = add_box(0, {subgraph.path});
    return entry->second;
  }

  /// Clusters whose labels start with the same word share a colour.
  const char* color_of(std::string_view label) {
    constexpr std::array colors{"#ddf4ff", "#dafbe1", "#fff8c5", "#fbefff", "#ffebe9", "#fff1e5"};
    const auto entry =
        color_numbers_.try_emplace(label.substr(0, label.find(' ')), color_numbers_.size()).first;
    return colors.at(entry->second % colors.size());
  }

  void add_cluster(const Cluster& cluster) {
    cancellation_.poll();
    std::vector<Node> drawn;
    std::ranges::copy_if(cluster.nodes, std::back_inserter(drawn), [&](Node node) { return is_drawn(node); });
    if (drawn.empty()) return;
    // A box is numbered after the one that holds it.
    const std::size_t parent = box_of_[std::ranges::min(drawn, {}, [&](Node node) { return box_of_[node]; })];
    const std::size_t box = add_box(parent, {cluster.label, color_of(cluster.label)});
    for (const Node node : drawn) {
      if (box_of_[node] == parent) box_of_[node] = box;
    }
  }

  [[nodiscard]] bool is_drawn(Node node) const { return box_of_.contains(node); }

  void write_boxes() {
    constexpr std::size_t end_of_box = text::npos;
    for (std::vector<std::size_t> pending{0}; !pending.empty();) {
      const std::size_t index = pending.back();
      pending.pop_back();
      if (index == end_of_box) {
        line("}}");
        continue;
      }
      const Box& box = boxes_[index];
      if (index > 0) {
        line("subgraph cluster_{} {{ label=<{}> color=\"#8c959f\" {}", index, escaped(box.label),
             box.color != nullptr ? fmt::format(R"(style="rounded,filled" fillcolor="{}")", box.color)
                                  : "style=dashed");
        pending.push_back(end_of_box);
      }
      for (const Node node : box.nodes)
        line("n{} [label=<{}>{}]", node.index(), label_of(node),
             node.is_call() ? "" : " fillcolor=\"#eaeef2\"");
      pending.insert(pending.end(), box.boxes.rbegin(), box.boxes.rend());
    }
  }

  void write_edges(Node node, std::vector<Node>& stubs) {
    const auto edge = [&](Node from, Node to) {
      const std::string value = to_string(from.value());
      line("n{} -> n{}{}", from.index(), to.index(),
           value.empty() ? "" : " [label=< " + escaped(value) + ">]");
      if (!is_drawn(from) || !is_drawn(to)) stubs.push_back(from == node ? to : from);
    };
    for (const Node input : node.inputs()) {
      if (const Subgraph* nested = input.nested()) {
        if (is_drawn(nested->output)) line("n{} -> n{} [style=dashed]", nested->output.index(), node.index());
      } else if (!input.is_state()) {
        edge(input, node);
      }
    }
    for (const Node user : node.users()) {
      if (!is_drawn(user)) edge(node, user);
    }
  }

  const Cancellation& cancellation_;
  std::vector<Node> nodes_;
  /// The first is the whole drawing.
  std::vector<Box> boxes_ = std::vector<Box>(1);
  std::unordered_map<Node, std::size_t> box_of_;
  std::unordered_map<const Subgraph*, std::size_t> graph_boxes_;
  std::map<std::string_view, std::size_t> color_numbers_;
  std::string text_;
};

}  // namespace

std::string to_dot(std::span<const Node> nodes, std::span<const Cluster> clusters, const Context& context) {
  check_one_graph(nodes);
  for (const Cluster& cluster : clusters) check_one_graph(nodes.first(nodes.empty() ? 0 : 1), cluster.nodes);
  return Drawing(nodes, clusters, context.cancellation).write();
}

}  // namespace fxpart
