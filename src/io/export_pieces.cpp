#include "io/export_pieces.hpp"

#include <algorithm>
#include <iterator>
#include <new>
#include <utility>

#include "fxpart/error.hpp"
#include "support/system/memory.hpp"
#include "support/text.hpp"

namespace fxpart::exported {
namespace {

/// A piece and simdjson's index of it stay in the processor's cache.
constexpr std::size_t piece_size = std::size_t{128} << 10U;
/// Below this, starting threads costs more than it saves.
constexpr std::size_t least_size_to_cut = 8 * piece_size;

constexpr std::string_view start_of_nodes = R"("nodes": [)";
constexpr std::string_view end_of_nodes = R"(], "tensor_values": {)";
constexpr std::string_view end_of_tensors = R"(}, "sym_int_values")";
constexpr std::string_view between_nodes = R"(, {"target": )";
constexpr std::string_view start_of_nested_graph = R"({"as_graph": {"name": ")";
constexpr std::string_view after_tensor_name = R"(": {"dtype": )";

std::size_t find_last_marker(std::string_view text, std::string_view marker) {
  for (std::size_t end = text.size(); end > 0; end -= std::min(end, piece_size)) {
    const std::string_view block = text.substr(0, end + marker.size());
    if (system::find_marker(block, marker, end - std::min(end, piece_size)) != text::npos)
      return block.rfind(marker);
  }
  return text::npos;
}

/// An offset past the nodes of the nested graph that starts at `start`, and of all graphs within it.
std::size_t skip_nested_graph(std::string_view text, std::size_t start) {
  std::size_t at = start + 1;
  for (std::size_t open_graphs = 1; open_graphs > 0; --open_graphs) {
    const std::size_t end = system::find_marker(text, end_of_nodes, at);
    if (end == text::npos) return text.size();
    while ((at = system::find_marker(text.substr(0, end), start_of_nested_graph, at)) != text::npos) {
      ++open_graphs;
      ++at;
    }
    at = end + 1;
  }
  return at;
}

std::vector<std::size_t> cuts_between_nodes(std::string_view text, Brackets nodes) {
  text = text.substr(0, nodes.close);
  std::vector<std::size_t> cuts;
  std::size_t nested = system::find_marker(text, start_of_nested_graph, nodes.open);
  std::size_t cut = system::find_marker(text, between_nodes, nodes.open + piece_size);
  while (cut != text::npos) {
    if (nested < cut) {
      const std::size_t after = skip_nested_graph(text, nested);
      nested = system::find_marker(text, start_of_nested_graph, after);
      if (cut < after) cut = system::find_marker(text, between_nodes, after);
    } else {
      cuts.push_back(cut);
      cut = system::find_marker(text, between_nodes, cut + piece_size);
    }
  }
  return cuts;
}

std::vector<std::size_t> cuts_between_tensors(std::string_view text, Brackets tensors) {
  text = text.substr(0, tensors.close);
  std::vector<std::size_t> cuts;
  for (std::size_t from = tensors.open + piece_size; from < text.size();) {
    const std::size_t name_end = system::find_marker(text, after_tensor_name, from);
    if (name_end == text::npos) break;
    const std::size_t comma = text.substr(from, name_end - from).rfind(", \"");
    if (comma != text::npos) cuts.push_back(from + comma);
    from = name_end + (comma != text::npos ? piece_size : 1);
  }
  return cuts;
}

/// A piece lies within the document, its `graph_module` and its `graph`.
Limits limits_for_piece(Limits limits) {
  limits.json_depth -= std::min<std::size_t>(limits.json_depth, 3);
  return limits;
}

}  // namespace

std::optional<BulkLayout> BulkLayout::find(std::string_view text) {
  if (text.size() < least_size_to_cut) return std::nullopt;
  const std::size_t nodes = system::find_marker(text, start_of_nodes, 0);
  const std::size_t nodes_close = find_last_marker(text, end_of_nodes);
  const std::size_t tensors_close = find_last_marker(text, end_of_tensors);
  if (nodes >= nodes_close || nodes_close >= tensors_close || tensors_close == text::npos)
    return std::nullopt;
  return BulkLayout{.nodes = {nodes + start_of_nodes.size() - 1, nodes_close},
                    .tensors = {nodes_close + end_of_nodes.size() - 1, tensors_close}};
}

PaddedText BulkLayout::outline(std::string_view text) const {
  std::string kept(text.substr(0, nodes.open + 1));
  kept.append(end_of_nodes).append(text.substr(tensors.close));
  return PaddedText(kept);
}

CutText::CutText(PaddedText& text, Brackets whole, std::vector<std::size_t> cuts)
    : text_(text.data()), whole_(whole), cuts_(std::move(cuts)) {
  for (const std::size_t cut : cuts_) {
    text_[cut] = text_[whole_.close];
    text_[cut + 1] = text_[whole_.open];
  }
  // In an unclosed document simdjson looks at the byte after the end, and would read on past a comma.
  text_[whole_.close + 1] = ' ';
}

CutText::~CutText() {
  for (const std::size_t cut : cuts_) {
    text_[cut] = ',';
    text_[cut + 1] = ' ';
  }
  text_[whole_.close + 1] = ',';
}

std::string_view CutText::operator[](std::size_t number) const {
  const std::size_t first = number == 0 ? whole_.open : cuts_[number - 1] + 1;
  const std::size_t last = number == cuts_.size() ? whole_.close : cuts_[number];
  return {text_ + first, last + 1 - first};
}

BulkReader::Parser::Parser(const Limits& limits) : json_(limits_for_piece(limits), Cancellation()) {}

Body BulkReader::Parser::read(std::string_view piece) {
  // Otherwise `[, 1]` would pass as the pieces `[]` and `[1]`.
  if (text::trim(piece.substr(1, piece.size() - 2)).empty()) json_.expected("a value");
  Body body;
  json_.read_document(parser_, piece, [&](simdjson::ondemand::document& root) {
    JsonWalker::Json value = root.get_value();
    if (piece.starts_with('[')) {
      bodies_.read_calls(value, body);
    } else {
      bodies_.read_tensors(value, body);
    }
    json_.expect_end(root);
  });
  return body;
}

BulkReader::BulkReader(PaddedText& text, const BulkLayout& layout, const Context& context)
    : cancellation_(context.cancellation),
      parsers_{Parser(context.limits), Parser(context.limits)},
      tensors_(text, layout.tensors, cuts_between_tensors(text.view(), layout.tensors)),
      parsed_tensors_(tensors_.size(), task_for(tensors_)),
      nodes_(text, layout.nodes, cuts_between_nodes(text.view(), layout.nodes)) {}

ReadAhead<Body>::Task BulkReader::task_for(const CutText& pieces) {
  return [this, &pieces](std::size_t number, std::size_t thread) {
    return parsers_.at(thread).read(pieces[number]);
  };
}

void BulkReader::read_tensors(Body& body) {
  while (std::optional<Body> piece = parsed_tensors_.next()) {
    cancellation_.poll();
    std::ranges::move(piece->tensors, std::back_inserter(body.tensors));
  }
  parsed_nodes_.emplace(nodes_.size(), task_for(nodes_));
}

std::optional<Body> BulkReader::next_calls() { return parsed_nodes_ ? parsed_nodes_->next() : std::nullopt; }

}  // namespace fxpart::exported
