#include "diff/pairing.hpp"

#include <algorithm>
#include <array>

namespace fxpart {
namespace {

/// Hashes of an element's key with, in turn: its facts, reads and readers; its facts and reads; its reads;
/// its facts; nothing.
using Likenesses = std::array<std::size_t, 5>;
constexpr std::size_t likenesses_with_reads = 3;

std::size_t mixed(std::size_t a, std::size_t b) {
  const std::array parts{a, b};
  // The standard hash of a number is the number, and that of text is well mixed.
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(parts.data()), sizeof parts});
}

class Hashes {
 public:
  explicit Hashes(const Digest& digest)
      : elements_(digest.elements()), facts_(elements_.size()), future_(elements_.size()) {
    for (std::size_t element = elements_.size(); element-- > 0;) {
      facts_[element] = mixed(elements_[element].key, digest.facts(element).hash());
      const auto bytes = static_cast<std::size_t>(elements_[element].nodes.back().value().bytes());
      future_[element] = mixed(mixed(future_[element], facts_[element]), bytes);
      for (std::size_t position = 0; const Port read : elements_[element].reads)
        future_[read.element] += mixed(future_[element], position++);
    }
  }

  template <class Partner>
  [[nodiscard]] Likenesses likenesses(std::size_t element, const Partner& partner) const {
    const Node first = elements_[element].nodes.front();
    std::size_t reads = first.op() == Op::placeholder ? std::hash<std::string_view>()(first.name()) : 0;
    for (const auto [producer, result] : elements_[element].reads)
      reads = mixed(mixed(reads, partner(producer)), result);
    const std::size_t key = mixed(elements_[element].key, 0);
    return {mixed(future_[element], reads), mixed(facts_[element], reads), mixed(key, reads), facts_[element],
            key};
  }

 private:
  std::span<const Element> elements_;
  std::vector<std::size_t> facts_;
  /// Covers all that an element leads to, which alone tells two equal calls on the same values apart.
  std::vector<std::size_t> future_;
};

/// The elements of the second graph, by one likeness. Each is passed over only once after it is taken.
class Candidates {
 public:
  void add(std::size_t likeness, std::size_t element) { entries_.emplace_back(likeness, element); }

  void seal() {
    std::ranges::sort(entries_);
    skipped_.resize(entries_.size());
  }

  template <class IsFree>
  std::size_t first_free(std::size_t likeness, const IsFree& is_free) {
    const auto start =
        static_cast<std::size_t>(std::ranges::lower_bound(entries_, Entry(likeness, 0)) - entries_.begin());
    if (start == entries_.size()) return no_element;
    for (std::size_t& skipped = skipped_[start]; start + skipped < entries_.size(); ++skipped) {
      const auto [found, element] = entries_[start + skipped];
      if (found != likeness) break;
      if (is_free(element)) return element;
    }
    return no_element;
  }

 private:
  using Entry = std::pair<std::size_t, std::size_t>;

  std::vector<Entry> entries_;
  std::vector<std::size_t> skipped_;
};

}  // namespace

Pairing pair_elements(const Digest& before, const Digest& after) {
  Pairing pairing{std::vector(before.elements().size(), no_element),
                  std::vector(after.elements().size(), no_element)};
  const Hashes old_hashes(before);
  const Hashes new_hashes(after);
  std::array<Candidates, std::tuple_size_v<Likenesses>> candidates;
  // For each key, how many more unpaired elements the first graph has left than the second.
  std::unordered_map<std::size_t, std::ptrdiff_t> surplus;
  for (const Element& element : before.elements()) ++surplus[element.key];
  for (std::size_t element = 0; element < after.elements().size(); ++element) {
    --surplus[after.elements()[element].key];
    const Likenesses likenesses = new_hashes.likenesses(element, std::identity());
    for (std::size_t i = 0; i < likenesses.size(); ++i) candidates.at(i).add(likenesses.at(i), element);
  }
  for (Candidates& list : candidates) list.seal();

  // What stands for each element in its readers' reads. One that was removed hands on what it read.
  std::vector<std::size_t> stand_in(before.elements().size(), no_element);
  for (std::size_t element = 0; element < before.elements().size(); ++element) {
    const Element& own = before.elements()[element];
    const Likenesses likenesses =
        old_hashes.likenesses(element, [&](std::size_t read) { return stand_in[read]; });
    const auto is_free = [&](std::size_t other) { return pairing.before_of[other] == no_element; };
    // While some of this key must go without a partner, a loose likeness would take another's.
    const std::size_t usable = surplus[own.key] > 0 ? likenesses_with_reads : likenesses.size();
    std::size_t& partner = pairing.after_of[element];
    for (std::size_t i = 0; i < usable && partner == no_element; ++i)
      partner = candidates.at(i).first_free(likenesses.at(i), is_free);
    if (partner != no_element) {
      pairing.before_of[partner] = element;
      stand_in[element] = partner;
    } else {
      --surplus[own.key];
      if (!own.reads.empty()) stand_in[element] = stand_in[own.reads.front().element];
    }
  }
  return pairing;
}

}  // namespace fxpart
