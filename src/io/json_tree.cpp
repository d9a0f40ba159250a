#include "io/json_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "fxpart/error.hpp"
#include "io/json_field.hpp"

namespace fxpart {

std::size_t deepest_json(const Limits& limits) { return std::min<std::size_t>(limits.json_depth, 1000); }

void refuse_json_depth(std::string place, std::size_t deepest) {
  constexpr std::size_t most_shown = 60;
  if (place.size() > most_shown) place.erase(most_shown).append("...");
  throw InputError(InputError::Kind::too_large, std::move(place),
                   fmt::format("the JSON is nested more than {} deep (the limit json_depth)", deepest));
}

JsonTree::JsonTree(const Limits& limits, Stream stream)
    : deepest_(deepest_json(limits)), stream_(std::move(stream)) {}

JsonTree::JsonTree(const nlohmann::json& json) : JsonTree() { add(json); }

JsonField JsonTree::root() const { return {*this, 0}; }

JsonTree::Text JsonTree::keep(std::string_view text) {
  text_.append(text);
  return {text_.size() - text.size(), text.size()};
}

std::size_t JsonTree::start(Type type) {
  Value& value = values_.emplace_back();
  value.type = type;
  value.key = key_.size > 0 ? std::exchange(key_, {}) : Text{text_.size(), 0};
  value.end = values_.size();
  if (!open_.empty()) {
    value.parent = open_.back();
    value.position = values_[value.parent].size++;
  }
  return values_.size() - 1;
}

void JsonTree::finish(std::size_t index) {
  if (open_.empty() || !values_[open_.back()].is_streamed) return;
  stream_.take({*this, index});
  text_.resize(values_[index].key.offset);
  values_.resize(index);
}

void JsonTree::add_integer(std::int64_t value, Type type) {
  const std::size_t index = start(type);
  values_[index].integer = value;
  finish(index);
}

void JsonTree::add_unsigned(std::uint64_t value) {
  value <= std::numeric_limits<std::int64_t>::max()
      ? add_integer(static_cast<std::int64_t>(value))
      : add_real(static_cast<double>(value), Type::huge_integer);
}

void JsonTree::add_real(double value, Type type) {
  const std::size_t index = start(type);
  values_[index].real = value;
  finish(index);
}

void JsonTree::add_string(std::string_view value) {
  const std::size_t index = start(Type::string);
  values_[index].text = keep(value);
  finish(index);
}

void JsonTree::open(Type type) {
  const std::size_t index = start(type);
  if (open_.size() >= deepest_) refuse_json_depth(JsonField(*this, index).place(), deepest_);
  values_[index].is_streamed = stream_.wants && stream_.wants({*this, index});
  open_.push_back(index);
}

void JsonTree::close() {
  const std::size_t index = open_.back();
  open_.pop_back();
  values_[index].end = values_.size();
  if (values_[index].type == Type::object && values_[index].size > 1) check_keys(index);
  finish(index);
}

void JsonTree::check_keys(std::size_t object) {
  sorted_keys_.clear();
  for (std::size_t i = object + 1; i < values_[object].end; i = values_[i].end)
    sorted_keys_.emplace_back((*this)[values_[i].key], i);
  // Lengths tell most keys apart without a look at their text.
  std::ranges::sort(sorted_keys_, {},
                    [](const auto& entry) { return std::pair(entry.first.size(), entry.first); });
  const auto twice =
      std::ranges::adjacent_find(sorted_keys_, {}, [](const auto& entry) { return entry.first; });
  if (twice != sorted_keys_.end()) JsonField(*this, twice->second).refuse("this key is given twice");
}

void JsonTree::add(const nlohmann::json& json) {
  if (json.is_structured()) {
    open(json.is_object() ? Type::object : Type::array);
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (json.is_object()) key(item.key());
      add(*item);
    }
    return close();
  }
  if (json.is_boolean()) return add_boolean(json.get<bool>());
  if (json.is_number_unsigned()) return add_unsigned(json.get<std::uint64_t>());
  if (json.is_number_integer()) return add_integer(json.get<std::int64_t>());
  if (json.is_number_float()) return add_real(json.get<double>());
  json.is_string() ? add_string(json.get_ref<const std::string&>()) : add_null();
}

}  // namespace fxpart
