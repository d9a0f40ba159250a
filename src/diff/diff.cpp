#include "fxpart/diff.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <unordered_set>

#include "diff/pairing.hpp"
#include "graph/calls.hpp"

namespace fxpart {
namespace {

/// For each element, itself if it has a partner, or else the paired element whose result it works on.
std::vector<Port> past_unpaired(const Digest& digest, std::span<const std::size_t> partners) {
  std::vector<Port> past(partners.size());
  for (std::size_t element = 0; element < partners.size(); ++element) {
    const std::vector<Port>& reads = digest.elements()[element].reads;
    if (partners[element] != no_element || reads.empty()) continue;
    past[element] =
        partners[reads.front().element] != no_element ? reads.front() : past[reads.front().element];
  }
  return past;
}

class Comparer {
 public:
  Comparer(const Digest& before, const Digest& after)
      : before_(before),
        after_(after),
        pairing_(pair_elements(before, after)),
        past_removed_(past_unpaired(before, pairing_.after_of)),
        past_added_(past_unpaired(after, pairing_.before_of)) {}

  std::vector<Change> run() {
    for (old_ = 0; old_ < before_.elements().size(); ++old_) {
      new_ = pairing_.after_of[old_];
      new_ == no_element ? report(Change::Kind::removed, "", before_.facts(old_).operators, "") : compare();
    }
    old_ = no_element;
    for (new_ = 0; new_ < after_.elements().size(); ++new_) {
      if (pairing_.before_of[new_] == no_element)
        report(Change::Kind::added, "", "", after_.facts(new_).operators);
    }
    std::ranges::stable_sort(changes_, {}, &Change::kind);
    return std::move(changes_);
  }

 private:
  void report(Change::Kind kind, const std::string& subject, const std::string& before,
              const std::string& after) {
    const std::string source = old_ != no_element ? before_.source(old_) : after_.source(new_);
    const auto [entry, is_new] =
        numbers_.try_emplace({kind, source, subject, before, after}, changes_.size());
    if (is_new) changes_.push_back({kind, source, subject, before, after, {}});
    changes_[entry->second].calls.push_back(
        {old_ != no_element ? before_.elements()[old_].nodes.front() : Node(),
         new_ != no_element ? after_.elements()[new_].nodes.front() : Node()});
  }

  /// An empty value is one that the file does not record. A subject that one side lacks counts as `absent`.
  void compare(Change::Kind kind, const std::vector<Fact>& before, const std::vector<Fact>& after,
               const std::string& absent = {}) {
    std::map<std::string_view, std::array<const std::string*, 2>> values;
    for (const Fact& fact : before) values[fact.subject] = {&fact.value, &absent};
    for (const Fact& fact : after)
      values.try_emplace(fact.subject, std::array{&absent, &absent}).first->second[1] = &fact.value;
    for (const auto& [subject, both] : values) {
      const auto [was, is] = both;
      if (*was != *is && !was->empty() && !is->empty()) report(kind, std::string(subject), *was, *is);
    }
  }

  void compare() {
    const Facts was = before_.facts(old_);
    const Facts is = after_.facts(new_);
    const auto or_float = [](const std::string& quantization) {
      return quantization.empty() ? "float" : quantization;
    };
    compare(Change::Kind::module_class, {{"", was.module_class}}, {{"", is.module_class}});
    compare(Change::Kind::decomposition, {{"", was.operators}}, {{"", is.operators}});
    if (was.quantization != is.quantization &&
        (was.operators == is.operators || was.quantization.empty() || is.quantization.empty()))
      report(Change::Kind::quantization, "", or_float(was.quantization), or_float(is.quantization));
    if (was.operators == is.operators) {
      compare(Change::Kind::argument, was.arguments, is.arguments, "absent");
      compare(Change::Kind::argument, was.sizes, is.sizes);
      compare_params(was.params, is.params);
    }
    compare_reads(was.operators == is.operators &&
                  !runs_nested_graph(before_.elements()[old_].nodes.front()));
    compare(Change::Kind::dtype, was.dtypes, is.dtypes);
    compare(Change::Kind::shape, was.shapes, is.shapes);
    compare_ranges(was.ranges, is.ranges);
  }

  void compare_params(const std::vector<Fact>& was, const std::vector<Fact>& is) {
    // By argument, the name of the state that each call has there. Null where it has none.
    std::map<std::string_view, std::array<const std::string*, 2>> names;
    std::array<std::unordered_set<std::string_view>, 2> all_names;
    for (const std::size_t side : {0U, 1U}) {
      for (const Fact& fact : side == 0 ? was : is) {
        names[fact.subject].at(side) = &fact.value;
        all_names.at(side).insert(fact.value);
      }
    }
    const auto differ = [&](const std::string* old_name, const std::string* new_name) {
      // State that only comes or goes shows in what else the call reads. Here it must have changed places.
      if (old_name == nullptr || new_name == nullptr) return names.size() > std::max(was.size(), is.size());
      if (*old_name == *new_name) return false;
      // Unnamed state may be a form of the named one, unless the call has that as another argument.
      if (old_name->empty()) return all_names[0].contains(*new_name);
      if (new_name->empty()) return all_names[1].contains(*old_name);
      // Each export picks one of a tied weight's names, so two names differ only if one graph reads both.
      return after_.reads_state(*old_name) || before_.reads_state(*new_name);
    };
    for (const auto& [subject, both] : names) {
      if (differ(both[0], both[1]))
        report(Change::Kind::wiring, std::string(subject), describe_state(both[0]), describe_state(both[1]));
    }
  }

  static std::string describe_state(const std::string* name) {
    if (name == nullptr) return "no state";
    return name->empty() ? "state" : *name;
  }

  /// Each range is reported once, at the first call or input whose result has that size.
  void compare_ranges(std::vector<Fact> was, const std::vector<Fact>& is) {
    std::erase_if(was, [&](const Fact& fact) { return compared_ranges_.contains(fact.subject); });
    compare(Change::Kind::range, was, is);
    for (const Fact& fact : was) {
      if (std::ranges::count(is, fact.subject, &Fact::subject) > 0) compared_ranges_.insert(fact.subject);
    }
  }

  static std::string describe(const Digest& digest, std::span<const Port> reads) {
    std::vector<std::string> names;
    for (const auto [element, result] : reads) {
      const Node node = digest.elements()[element].nodes.front();
      std::string& name =
          names.emplace_back(node.is_call() ? digest.source(element) : std::string(node.name()));
      if (node.is_call()) name += fmt::format(" ({})", node.name());
      if (result > 0) name += fmt::format("[{}]", result);
    }
    return names.empty() ? "nothing" : fmt::format("{}", fmt::join(names, ", "));
  }

  void compare_reads(bool in_order) {
    std::vector<Port> was;
    std::vector<Port> is;
    for (Port port : before_.elements()[old_].reads) {
      if (pairing_.after_of[port.element] == no_element) port = past_removed_[port.element];
      if (port.element != no_element) was.push_back({pairing_.after_of[port.element], port.result});
    }
    for (Port port : after_.elements()[new_].reads) {
      if (pairing_.before_of[port.element] == no_element) port = past_added_[port.element];
      if (port.element != no_element) is.push_back(port);
    }
    if (!in_order) {
      sort_unique(was);
      sort_unique(is);
    }
    // The output has no arguments to show that it returns one value more.
    const bool is_output = before_.elements()[old_].nodes.front().op() == Op::output;
    if (was != is ||
        (is_output && before_.elements()[old_].reads.size() != after_.elements()[new_].reads.size()))
      report(Change::Kind::wiring, "", describe(before_, before_.elements()[old_].reads),
             describe(after_, after_.elements()[new_].reads));
  }

  const Digest& before_;
  const Digest& after_;
  Pairing pairing_;
  std::vector<Port> past_removed_;
  std::vector<Port> past_added_;
  /// The elements in hand.
  std::size_t old_ = no_element;
  std::size_t new_ = no_element;
  std::unordered_set<std::string> compared_ranges_;
  std::vector<Change> changes_;
  std::map<std::tuple<Change::Kind, std::string, std::string, std::string, std::string>, std::size_t>
      numbers_;
};

/// Whether the graph has symbolic sizes and records no range.
bool lacks_ranges(const Graph& graph) {
  const auto is_dynamic = [](Node node) {
    const std::optional<std::vector<Dim>>& shape = node.value().shape;
    return shape && std::ranges::any_of(*shape, [](const Dim& dim) { return !dim.expression.empty(); });
  };
  return graph.provenance().ranges.empty() && std::ranges::any_of(graph.nodes(), is_dynamic);
}

}  // namespace

std::string_view to_string(Change::Kind kind) {
  constexpr std::array names{"removed",  "added",  "module_class", "decomposition", "quantization",
                             "argument", "wiring", "dtype",        "shape",         "range"};
  return names.at(static_cast<std::size_t>(kind));
}

Diff diff(const Graph& before, const Graph& after, const Context& context) {
  const Comparable first = metadata_of(before);
  const Comparable second = metadata_of(after);
  const Comparable both = first.shared_with(second);
  KeyTable keys;
  const Digest old_digest(before, both, keys, context);
  const Digest new_digest(after, both, keys, context);
  Diff result{Comparer(old_digest, new_digest).run(), {}, before.keep_alive(), after.keep_alive()};
  if (first.modules != second.modules)
    result.notes.emplace_back("only one graph records its modules, so they are not compared");
  if (first.functions != second.functions)
    result.notes.emplace_back("only one graph records its functions, so each operator counts as a call");
  if (lacks_ranges(before) != lacks_ranges(after) &&
      !(before.provenance().ranges.empty() && after.provenance().ranges.empty()))
    result.notes.emplace_back(
        "only one graph records the ranges of its dynamic sizes, so they are not compared");
  return result;
}

}  // namespace fxpart
