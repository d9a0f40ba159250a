#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"

namespace fxpart {

/// A list of module globs, stored as a trie of their parts. It answers as `in_modules` does, in a time that
/// depends on the node's path and hardly on the length of the list.
class ModuleGlobs {
 public:
  ModuleGlobs() = default;
  explicit ModuleGlobs(std::span<const std::string> globs);

  /// Returns the glob's number. Globs are numbered from 0, and one that is added again keeps its number.
  std::size_t add(std::string_view glob);
  [[nodiscard]] std::size_t size() const { return size_; }

  /// The numbers of the globs that cover a module that holds the node, ascending.
  [[nodiscard]] std::vector<std::size_t> covering(Node node) const;

 private:
  static constexpr auto none = static_cast<std::size_t>(-1);
  template <class Value>
  using ByText = std::map<std::string, Value, std::less<>>;

  /// What may follow some leading parts of globs. Each link is an index into `states_`.
  struct State {
    ByText<std::size_t> after_literal;
    /// The parts with `*` or `?`, by the text before their first wildcard.
    ByText<ByText<std::size_t>> after_wildcard;
    std::size_t after_any_parts = none;
    /// Whether the last of those parts is `**`, which can take further parts of a path.
    bool repeats = false;
    /// The glob that ends here.
    std::size_t glob = none;
  };

  std::size_t& link(std::size_t state, std::string_view part);
  void enter(std::size_t state, std::vector<std::size_t>& states) const;
  void follow(std::size_t state, std::string_view part, std::vector<std::size_t>& states) const;
  void append_covering(std::string_view path, std::vector<std::size_t>& globs) const;

  std::vector<State> states_ = std::vector<State>(1);
  std::size_t size_ = 0;
};

}  // namespace fxpart
