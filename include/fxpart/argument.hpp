#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// A node's position in its Graph. Ids are dense, and a node's inputs have smaller ids than it has.
enum class NodeId : std::uint32_t {};

/// A Python constant that is no number or string, as Python prints it: `torch.float32`, `cpu`, `2j`.
struct Literal {
  std::string text;
  bool operator==(const Literal&) const = default;
};

namespace detail {
struct NamedReference;
}

/// One argument of a node: None, a constant, another node, or a list or dictionary of these.
class Argument {
 public:
  using List = std::vector<Argument>;
  using Dict = std::vector<std::pair<std::string, Argument>>;
  using Variant =
      std::variant<std::monostate, bool, std::int64_t, double, std::string, Literal, NodeId, List, Dict>;

  /// None.
  Argument() = default;
  Argument(bool value) : value_(value) {}
  template <std::integral Integer>
  Argument(Integer value) : value_(static_cast<std::int64_t>(value)) {}
  Argument(double value) : value_(value) {}
  Argument(const char* value) : value_(std::string(value)) {}
  Argument(std::string value) : value_(std::move(value)) {}
  Argument(Literal value) : value_(std::move(value)) {}
  Argument(NodeId value) : value_(value) {}

  static Argument list(List items);
  static Argument dict(Dict items);

  [[nodiscard]] bool is_none() const { return value_.index() == 0; }
  [[nodiscard]] const Variant& variant() const { return value_; }

  /// The value if it is a `T`, else null.
  template <class T>
  [[nodiscard]] const T* get_if() const {
    return std::get_if<T>(&value_);
  }

  /// Calls `visit(NodeId)` for each node mentioned, at any depth, in order of appearance.
  template <class Visit>
  void for_each_node(const Visit& visit) const {
    walk(*this, [&](const Argument& reference) { visit(*reference.get_if<NodeId>()); });
  }

  /// Replaces each node mentioned by `replace(NodeId)`.
  template <class Replace>
  void replace_nodes(const Replace& replace) {
    walk(*this,
         [&](Argument& reference) { reference = NodeId{replace(std::get<NodeId>(reference.value_))}; });
  }

  bool operator==(const Argument& other) const;

 private:
  friend struct detail::NamedReference;

  template <class Self, class Visit>
  static void walk(Self& self, const Visit& visit) {
    if (std::holds_alternative<NodeId>(self.value_)) {
      visit(self);
    } else if (auto* items = std::get_if<List>(&self.value_)) {
      for (auto& item : *items) walk(item, visit);
    } else if (auto* entries = std::get_if<Dict>(&self.value_)) {
      for (auto& entry : *entries) walk(entry.second, visit);
    }
  }

  [[no_unique_address]] Variant value_;
  /// A hash of the name of the node that is meant, by which a builder tells a foreign id. 0 if unknown.
  std::uint32_t name_hash_ = 0;
};

}  // namespace FXPART_EXPORT fxpart
