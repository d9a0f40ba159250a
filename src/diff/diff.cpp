#include "fxpart/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "diff/pairing.hpp"
#include "graph/calls.hpp"

namespace fxpart {
namespace {

/// For each unit, itself if it has a partner, or else the paired unit whose result it works on.
std::vector<Port> past_unpaired(const Outline& outline, std::span<const std::size_t> partners) {
  std::vector<Port> past(partners.size());
  for (std::size_t unit = 0; unit < partners.size(); ++unit) {
    const std::vector<Port>& reads = outline.units()[unit].reads;
    if (partners[unit] != no_unit || reads.empty()) continue;
    past[unit] = partners[reads.front().unit] != no_unit ? reads.front() : past[reads.front().unit];
  }
  return past;
}

class Comparer {
 public:
  Comparer(const Outline& before, const Outline& after)
      : before_(before),
        after_(after),
        pairing_(pair_units(before, after)),
        past_removed_(past_unpaired(before, pairing_.after_of)),
        past_added_(past_unpaired(after, pairing_.before_of)) {}

  std::vector<Change> run() {
    for (old_ = 0; old_ < before_.units().size(); ++old_) {
      new_ = pairing_.after_of[old_];
      new_ == no_unit ? report(Change::Kind::removed, "", before_.facts(old_).operators, "") : compare();
    }
    old_ = no_unit;
    for (new_ = 0; new_ < after_.units().size(); ++new_) {
      if (pairing_.before_of[new_] == no_unit)
        report(Change::Kind::added, "", "", after_.facts(new_).operators);
    }
    std::ranges::stable_sort(changes_, {}, &Change::kind);
    return std::move(changes_);
  }

 private:
  void report(Change::Kind kind, const std::string& subject, const std::string& before,
              const std::string& after) {
    const std::string source = old_ != no_unit ? before_.source(old_) : after_.source(new_);
    const auto [entry, is_new] =
        numbers_.try_emplace({kind, source, subject, before, after}, changes_.size());
    if (is_new) changes_.push_back({kind, source, subject, before, after, {}});
    changes_[entry->second].calls.push_back({old_ != no_unit ? before_.units()[old_].nodes.front() : Node(),
                                             new_ != no_unit ? after_.units()[new_].nodes.front() : Node()});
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
    if (was.operators == is.operators) compare(Change::Kind::argument, was.arguments, is.arguments, "absent");
    if (was.operators == is.operators) compare_params(was.params, is.params);
    compare_reads(was.operators == is.operators && !runs_nested_graph(before_.units()[old_].nodes.front()));
    compare(Change::Kind::dtype, was.dtypes, is.dtypes);
    compare(Change::Kind::shape, was.shapes, is.shapes);
  }

  /// Tied weights have several names, and each export picks one, so a change shows only in a name that both
  /// use.
  void compare_params(const std::vector<Fact>& was, const std::vector<Fact>& is) {
    for (std::size_t i = 0; i < std::min(was.size(), is.size()); ++i) {
      if (after_.reads_state(was[i].value) || before_.reads_state(is[i].value))
        compare(Change::Kind::wiring, {was[i]}, {is[i]});
    }
  }

  static std::string describe(const Outline& outline, std::span<const Port> reads) {
    std::vector<std::string> names;
    for (const auto [unit, result] : reads) {
      const Node node = outline.units()[unit].nodes.front();
      std::string& name =
          names.emplace_back(node.is_call() ? outline.source(unit) : std::string(node.name()));
      if (node.is_call()) name += fmt::format(" ({})", node.name());
      if (result > 0) name += fmt::format("[{}]", result);
    }
    return names.empty() ? "nothing" : fmt::format("{}", fmt::join(names, ", "));
  }

  void compare_reads(bool in_order) {
    std::vector<Port> was;
    std::vector<Port> is;
    for (Port port : before_.units()[old_].reads) {
      if (pairing_.after_of[port.unit] == no_unit) port = past_removed_[port.unit];
      if (port.unit != no_unit) was.push_back({pairing_.after_of[port.unit], port.result});
    }
    for (Port port : after_.units()[new_].reads) {
      if (pairing_.before_of[port.unit] == no_unit) port = past_added_[port.unit];
      if (port.unit != no_unit) is.push_back(port);
    }
    if (!in_order) {
      sort_unique(was);
      sort_unique(is);
    }
    // The output has no arguments to show that it returns one value more.
    const bool is_output = before_.units()[old_].nodes.front().op() == Op::output;
    if (was != is || (is_output && before_.units()[old_].reads.size() != after_.units()[new_].reads.size()))
      report(Change::Kind::wiring, "", describe(before_, before_.units()[old_].reads),
             describe(after_, after_.units()[new_].reads));
  }

  const Outline& before_;
  const Outline& after_;
  Pairing pairing_;
  std::vector<Port> past_removed_;
  std::vector<Port> past_added_;
  /// The units in hand.
  std::size_t old_ = no_unit;
  std::size_t new_ = no_unit;
  std::vector<Change> changes_;
  std::map<std::tuple<Change::Kind, std::string, std::string, std::string, std::string>, std::size_t>
      numbers_;
};

}  // namespace

std::string_view to_string(Change::Kind kind) {
  constexpr std::array names{"removed",  "added",  "module_class", "decomposition", "quantization",
                             "argument", "wiring", "dtype",        "shape"};
  return names.at(static_cast<std::size_t>(kind));
}

Diff diff(const Graph& before, const Graph& after, const Context& context) {
  const Comparable first = metadata_of(before);
  const Comparable second = metadata_of(after);
  const Comparable both{first.modules && second.modules, first.functions && second.functions};
  KeyTable keys;
  const Outline old_outline(before, both, keys, context);
  const Outline new_outline(after, both, keys, context);
  Diff result{Comparer(old_outline, new_outline).run(), {}};
  if (first.modules != second.modules)
    result.notes.emplace_back("only one graph records its modules, so they are not compared");
  if (first.functions != second.functions)
    result.notes.emplace_back("only one graph records its functions, so each operator counts as a call");
  return result;
}

}  // namespace fxpart
