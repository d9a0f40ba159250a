#pragma once

// Nearly all of a large export is the list of its nodes and the object of its tensors. These are cut into
// pieces that two threads parse, while the graph is built from the pieces that are done.
//
// The cuts are found by searching for what PyTorch writes, so they are guesses. Parsing checks them: if every
// piece is whole JSON, and the outline has its gaps in the top graph, the result is that of reading the text
// in one pass. Otherwise an InputError is thrown, and the caller reads it in one pass.

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "io/export_body.hpp"
#include "io/export_document.hpp"
#include "support/read_ahead.hpp"

namespace fxpart::exported {

/// The offsets of a pair of brackets.
struct Brackets {
  std::size_t open = 0;
  std::size_t close = 0;
};

/// Where the top graph's `nodes` and `tensor_values` seem to be.
struct BulkLayout {
  Brackets nodes;
  Brackets tensors;

  /// Unset if the text is small, or not laid out as PyTorch does it.
  static std::optional<BulkLayout> find(std::string_view text);
  /// The text with nothing between each pair of brackets.
  [[nodiscard]] PaddedText outline(std::string_view text) const;
};

/// Makes each piece of a list or object a JSON document, in place: `[a, b, c]` becomes `[a][b, c]`. The
/// destructor restores the text.
class CutText {
 public:
  /// Each of `cuts` is the offset of a `, `. A comma must follow the closing bracket.
  CutText(PaddedText& text, Brackets whole, std::vector<std::size_t> cuts);
  ~CutText();
  CutText(const CutText&) = delete;
  CutText& operator=(const CutText&) = delete;

  [[nodiscard]] std::size_t size() const { return cuts_.size() + 1; }
  std::string_view operator[](std::size_t number) const;

 private:
  char* text_;
  Brackets whole_;
  std::vector<std::size_t> cuts_;
};

/// Reads the nodes and tensors of a BulkLayout. Views in what it returns last as long as it and the text do.
class BulkReader {
 public:
  /// The second thread starts on the tensors at once.
  BulkReader(PaddedText& text, const BulkLayout& layout, const Context& context);

  [[nodiscard]] std::size_t piece_count() const { return tensors_.size() + nodes_.size(); }
  /// Appends all tensors to `body`. Call it once, before `next_calls`.
  void read_tensors(Body& body);
  /// The next run of calls, with their mentions. Unset after the last.
  std::optional<Body> next_calls();

 private:
  /// What each thread parses with.
  class Parser {
   public:
    explicit Parser(const Limits& limits);
    Body read(std::string_view piece);

   private:
    simdjson::ondemand::parser parser_;
    JsonWalker json_;
    BodyParser bodies_{json_};
  };

  ReadAhead<Body>::Task task_for(const CutText& pieces);

  Cancellation cancellation_;
  std::array<Parser, 2> parsers_;
  CutText tensors_;
  ReadAhead<Body> parsed_tensors_;
  CutText nodes_;
  std::optional<ReadAhead<Body>> parsed_nodes_;
};

}  // namespace fxpart::exported
