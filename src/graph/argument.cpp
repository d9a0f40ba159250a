#include "fxpart/argument.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fxpart/graph.hpp"

namespace fxpart {
namespace {

struct Printer {
  Node owner;

  std::string operator()(std::monostate /*none*/) const { return "None"; }
  std::string operator()(bool value) const { return value ? "True" : "False"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(const std::string& value) const { return "'" + value + "'"; }
  std::string operator()(const Literal& value) const { return value.text; }

  std::string operator()(double value) const {
    std::string text = fmt::format("{}", value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }

  std::string operator()(NodeId id) const {
    const Node node = owner ? owner.resolve(id) : Node();
    return node ? std::string(node.name()) : fmt::format("%{}", static_cast<std::size_t>(id));
  }

  std::string operator()(const Argument::List& items) const {
    std::vector<std::string> parts;
    parts.reserve(items.size());
    for (const Argument& item : items) parts.push_back(to_string(item, owner));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }

  std::string operator()(const Argument::Dict& entries) const {
    std::vector<std::string> parts;
    parts.reserve(entries.size());
    for (const auto& [key, item] : entries) parts.push_back("'" + key + "': " + to_string(item, owner));
    return fmt::format("{{{}}}", fmt::join(parts, ", "));
  }
};

}  // namespace

Argument Argument::list(List items) {
  Argument result;
  result.value_.emplace<List>(std::move(items));
  return result;
}

Argument Argument::dict(Dict items) {
  Argument result;
  result.value_.emplace<Dict>(std::move(items));
  return result;
}

bool Argument::operator==(const Argument& other) const { return value_ == other.value_; }

std::string to_string(const Argument& argument, Node owner) {
  return std::visit(Printer{owner}, argument.variant());
}

}  // namespace fxpart
