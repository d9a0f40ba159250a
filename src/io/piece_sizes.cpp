#include "io/piece_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "support/text.hpp"

namespace fxpart::exported {
namespace {

using Names = std::set<std::string, std::less<>>;

constexpr std::string_view start_of_symbol = "Symbol('";

Names symbols_in(std::string_view spelled) {
  Names names;
  for (std::size_t at = 0; (at = spelled.find(start_of_symbol, at)) != text::npos;) {
    at += start_of_symbol.size();
    names.emplace(spelled.substr(at, spelled.find('\'', at) - at));
  }
  return names;
}

/// PyTorch tells by its name that a symbol depends on data.
bool depends_on_data(std::string_view symbol) { return symbol.starts_with('u') || symbol.starts_with("zuf"); }

/// Only where `from` starts a word, since `Mod(` also ends `PythonMod(`.
void replace_spelling(std::string& json, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t at = 0; (at = json.find(from, at)) != text::npos; at += from.size()) {
    if (at > 0 && text::is_word(json[at - 1])) continue;
    result.append(json, copied, at - copied).append(to);
    copied = at + from.size();
  }
  json = std::move(result.append(json, copied));
}

/// A value's symbolic sizes, or the one that it is.
std::vector<Dim> symbolic_sizes(const Value& value) {
  std::vector<Dim> sizes = value.shape.value_or(std::vector{Dim{.expression = value.expression}});
  std::erase_if(sizes, [](const Dim& dim) { return dim.expression.empty(); });
  return sizes;
}

class SizeRebinder {
 public:
  SizeRebinder(std::string& body, const StoredDocument& document)
      : body_(body), document_(document), taken_(symbols_in(body)) {
    for (const RawJson& range : old_ranges()) taken_.insert(range.key);
  }

  std::string run(const Graph& piece) {
    ranges_.raw("{");
    rename_input_sizes(piece);
    rename_orphans(piece);
    const Names present = symbols_in(body_);
    for (const RawJson& range : old_ranges()) {
      const std::string spelled = document_.spelling(normalize_expression(range.key));
      if (present.contains(range.key) || (!spelled.empty() && body_.find(spelled) != text::npos))
        ranges_.member(range.key).raw(range.text);
    }
    return ranges_.raw("}").text();
  }

 private:
  [[nodiscard]] const std::vector<RawJson>& old_ranges() const {
    return document_.json()["range_constraints"].parts;
  }

  std::string fresh_symbol(std::string_view prefix) {
    for (std::size_t number = 0;; ++number) {
      if (const auto [name, is_new] = taken_.insert(fmt::format("{}{}", prefix, number)); is_new)
        return *name;
    }
  }

  /// Declares a symbol, and returns its spelling. An integer that is no dimension may be negative.
  std::string new_size(bool is_from_data, bool is_dimension) {
    const std::string name = fresh_symbol(is_from_data ? "u" : "s");
    const std::string_view least = is_from_data ? "0" : "1";
    const std::string_view sign = is_from_data ? "nonnegative=True, " : "positive=True, ";
    ranges_.member(name).raw(
        fmt::format(R"({{"min_val": {}, "max_val": null}})", is_dimension ? least : "null"));
    return fmt::format("Symbol('{}', {}integer=True)", name, is_dimension ? sign : "");
  }

  /// The inputs are checked in order, so a symbol is known only after an input that has it plainly.
  void rename_input_sizes(const Graph& piece) {
    Names bound;
    Names renamed;
    std::vector<std::pair<std::string, std::string>> renamings;
    for (const Node input : piece.top().placeholders) {
      for (const Dim& dim : symbolic_sizes(input.value())) {
        const std::string spelled = document_.spelling(dim.expression);
        const Names symbols = symbols_in(spelled);
        if (spelled.starts_with(start_of_symbol)) bound.emplace(dim.expression);
        if (std::ranges::includes(bound, symbols) || !renamed.insert(spelled).second) continue;
        renamings.emplace_back(spelled, new_size(std::ranges::any_of(symbols, depends_on_data),
                                                 input.value().shape.has_value()));
      }
    }
    // One may hold another.
    std::ranges::stable_sort(renamings, std::greater(), [](const auto& pair) { return pair.first.size(); });
    for (const auto& [from, to] : renamings) replace_spelling(body_, from, to);
  }

  /// PyTorch insists that each symbol that depends on data is some value's plain size.
  void rename_orphans(const Graph& piece) {
    Names orphans = symbols_in(body_);
    std::erase_if(orphans, [](const std::string& symbol) { return !depends_on_data(symbol); });
    if (orphans.empty()) return;
    for (const Node node : piece.nodes()) {
      for (const Dim& dim : symbolic_sizes(node.value())) orphans.erase(std::string(dim.expression));
    }
    for (const std::string& orphan : orphans) {
      if (!old_symbols_.contains(orphan)) continue;
      const std::string name = fresh_symbol(orphan.starts_with('u') ? "s" : "zf");
      replace_spelling(body_, fmt::format("{}{}'", start_of_symbol, orphan),
                       fmt::format("{}{}'", start_of_symbol, name));
      const RawJson& range = document_.json()["range_constraints"][orphan];
      ranges_.member(name).raw(range ? range.text : R"({"min_val": null, "max_val": null})");
    }
  }

  std::string& body_;
  const StoredDocument& document_;
  Names taken_;
  Names old_symbols_ = taken_;
  JsonOutput ranges_;
};

}  // namespace

std::string rebind_sizes(std::string& body, const Graph& piece, const StoredDocument& document) {
  return SizeRebinder(body, document).run(piece);
}

}  // namespace fxpart::exported
