#include "fxpart/sites.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <unordered_map>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Reads `File "model.py", line 12, in forward`. Nothing in a path is escaped, so the last quote counts.
std::optional<Frame> parse_header(std::string_view line) {
  constexpr std::string_view after_file = "\", line ";
  if (!text::consume(line, "File \"")) return std::nullopt;
  const std::size_t end = line.rfind(after_file);
  if (end == text::npos) return std::nullopt;
  Frame frame{line.substr(0, end), 0, {}, {}};
  line.remove_prefix(end + after_file.size());
  // Python writes `None` or -1 where it knows no line.
  std::from_chars(line.data(), line.data() + line.size(), frame.line);
  line.remove_prefix(std::min(line.find(','), line.size()));
  if (text::consume(line, ", in ")) frame.function = line;
  return frame;
}

std::string_view trace_of(Node node) {
  return (node.meta_view().stack_trace.empty() ? node.producer() : node).meta_view().stack_trace;
}

std::optional<Frame> innermost_model_frame(std::span<const Frame> frames, const FrameRules& rules) {
  const auto found = std::find_if(frames.rbegin(), frames.rend(),
                                  [&](const Frame& frame) { return !rules.is_framework(frame.file); });
  return found == frames.rend() ? std::nullopt : std::optional(*found);
}

/// Keeps the graphs of all the nodes alive.
KeepAlive keep_graphs_alive(std::span<const Node> nodes) {
  auto graphs = std::make_shared<std::vector<Graph>>();
  for (const Node node : nodes) {
    if (!node) throw QueryError("the node is null");
    if (graphs->empty() || !graphs->back().contains(node)) graphs->push_back(node.graph());
  }
  return KeepAlive(std::move(graphs));
}

}  // namespace

std::vector<Frame> parse_stack_trace(std::string_view trace) {
  std::vector<Frame> frames;
  bool follows_header = false;
  for (const std::string_view raw : text::split(trace, '\n')) {
    const std::string_view line = text::trim(raw);
    const std::optional<Frame> frame = parse_header(line);
    if (frame) {
      frames.push_back(*frame);
    } else if (follows_header && raw.starts_with("   ")) {
      frames.back().code = line;
    }
    follows_header = frame.has_value();
  }
  return frames;
}

std::optional<Frame> call_site(Node node, const FrameRules& rules) {
  return innermost_model_frame(parse_stack_trace(trace_of(node)), rules);
}

Sites find_sites(std::span<const Node> nodes, const Context& context) {
  Sites result;
  result.keep_alive = keep_graphs_alive(nodes);
  std::map<std::pair<std::string_view, std::size_t>, Site> by_line;
  struct Trace {
    std::vector<Node>* nodes = nullptr;
    Site* site = nullptr;
    std::size_t stack = 0;
  };
  const auto read_trace = [&](std::string_view text) -> Trace {
    std::vector<Frame> frames = parse_stack_trace(text);
    const std::optional<Frame> frame = innermost_model_frame(frames, context.rules.frames);
    if (!frame) return {frames.empty() ? &result.no_stack : &result.framework_only};
    Site& site = by_line.try_emplace({frame->file, frame->line}, Site{*frame}).first->second;
    site.stacks.push_back({std::move(frames)});
    return {&site.nodes, &site, site.stacks.size() - 1};
  };
  // Traces are interned, and few differ.
  std::unordered_map<const char*, Trace> traces;
  for (const Node node : nodes) {
    context.cancellation.poll();
    Trace& trace = traces[trace_of(node).data()];
    if (trace.nodes == nullptr) trace = read_trace(trace_of(node));
    trace.nodes->push_back(node);
    if (trace.site != nullptr) ++trace.site->stacks[trace.stack].count;
  }
  for (auto& [line, site] : by_line) result.sites.push_back(std::move(site));
  std::ranges::stable_sort(result.sites, std::greater(), [](const Site& site) { return site.nodes.size(); });
  return result;
}

}  // namespace fxpart
