#include "io/json_document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "fxpart/error.hpp"
#include "io/json_field.hpp"

namespace fxpart {
namespace {

using nlohmann::ordered_json;

/// nlohmann_json allocates to destroy a list or object that is not empty, and so ends the process once memory
/// has run out. Emptying it from the inside allocates nothing.
void dismantle(ordered_json& value) {
  if (auto* items = value.get_ptr<ordered_json::array_t*>()) {
    for (ordered_json& item : *items) dismantle(item);
    items->clear();
  } else if (auto* members = value.get_ptr<ordered_json::object_t*>()) {
    for (auto& member : *members) dismantle(member.second);
    members->clear();
  }
}

void append_step(std::string& place, bool is_member, std::string_view key, std::size_t position) {
  place += is_member ? fmt::format("{}{}", place.empty() ? "" : ".", key) : fmt::format("[{}]", position);
}

/// Appends the steps from `from` to `wanted`. False, with nothing appended, if it lies elsewhere.
bool append_path(std::string& place, const ordered_json& from, const ordered_json& wanted) {
  if (&from == &wanted) return true;
  if (!from.is_structured()) return false;
  const std::size_t length = place.size();
  std::size_t position = 0;
  for (auto inner = from.begin(); inner != from.end(); ++inner, ++position) {
    append_step(place, from.is_object(), from.is_object() ? inner.key() : std::string_view(), position);
    if (append_path(place, *inner, wanted)) return true;
    place.resize(length);
  }
  return false;
}

}  // namespace

struct JsonDocument::Entry {
  std::string key;
  ordered_json value;
};

void refuse_json_depth(std::string place, std::size_t deepest) {
  constexpr std::size_t most_shown = 60;
  if (place.size() > most_shown) place.erase(most_shown).append("...");
  throw InputError(InputError::Kind::too_large, std::move(place),
                   fmt::format("the JSON is nested more than {} deep (the limit json_depth)", deepest));
}

JsonDocument::JsonDocument(const Limits& limits, Stream stream, Cancellation cancellation)
    : deepest_(limits.json_depth), stream_(std::move(stream)), cancellation_(std::move(cancellation)) {}

JsonDocument::JsonDocument(const nlohmann::json& json) : JsonDocument() { add_copy(json); }

JsonDocument::JsonDocument(JsonDocument&& other) noexcept = default;

JsonDocument::~JsonDocument() {
  for (Entry& entry : finished_) dismantle(entry.value);
}

bool JsonDocument::is_finished() const { return !finished_.empty() && open_.empty(); }

JsonField JsonDocument::root() const { return {*this, finished_.back().value, finished_.back().key}; }

std::string JsonDocument::open_place(std::string_view key) const {
  std::string place;
  for (std::size_t i = 0; i < open_.size(); ++i)
    append_step(place, open_[i].is_object, i + 1 < open_.size() ? open_[i + 1].key : key, open_[i].size);
  return place;
}

std::string JsonDocument::place_of(const ordered_json& value) const {
  std::string place = open_place(finished_.back().key);
  append_path(place, finished_.back().value, value);
  return place;
}

void JsonDocument::add(ordered_json value) {
  finished_.push_back({std::exchange(key_, {}), std::move(value)});
  finish_value();
}

void JsonDocument::open(bool is_object) {
  if (open_.size() >= deepest_) refuse_json_depth(open_place(key_), deepest_);
  open_.push_back({.key = std::exchange(key_, {}), .is_object = is_object});
  open_.back().is_streamed = !is_object && stream_.wants && stream_.wants(open_);
}

void JsonDocument::close() {
  Level& level = open_.back();
  const std::size_t size = level.is_streamed ? 0 : level.size;
  const std::span<Entry> entries = std::span(finished_).last(size);
  // An ordered_json object copies its members when it grows, so it is filled at once.
  ordered_json value(level.is_object ? ordered_json::value_t::object : ordered_json::value_t::array);
  if (level.is_object) {
    auto& members = value.get_ref<ordered_json::object_t&>();
    members.reserve(size);
    for (Entry& entry : entries) members.emplace_back(std::move(entry.key), std::move(entry.value));
  } else {
    auto& items = value.get_ref<ordered_json::array_t&>();
    items.reserve(size);
    for (Entry& entry : entries) items.push_back(std::move(entry.value));
  }
  finished_.resize(finished_.size() - size);
  finished_.push_back({std::move(level.key), std::move(value)});
  open_.pop_back();
  if (size > 1 && finished_.back().value.is_object()) check_keys();
  finish_value();
}

void JsonDocument::finish_value() {
  if (open_.empty()) return;
  if (open_.back().is_streamed) {
    cancellation_.poll();
    stream_.take(root());
    dismantle(finished_.back().value);
    finished_.pop_back();
  }
  ++open_.back().size;
}

void JsonDocument::check_keys() {
  const ordered_json& object = finished_.back().value;
  sorted_keys_.clear();
  for (const auto& member : object.get_ref<const ordered_json::object_t&>())
    sorted_keys_.emplace_back(member.first);
  // Lengths tell most keys apart without a look at their text.
  std::ranges::sort(sorted_keys_, {}, [](std::string_view key) { return std::pair(key.size(), key); });
  const auto twice = std::ranges::adjacent_find(sorted_keys_);
  if (twice != sorted_keys_.end())
    JsonField(*this, object.at(std::string(*twice)), *twice).refuse("this key is given twice");
}

void JsonDocument::add_copy(const nlohmann::json& json) {
  if (!json.is_structured())
    return add(json.is_binary() || json.is_discarded() ? ordered_json() : ordered_json(json));
  open(json.is_object());
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object()) key(item.key());
    add_copy(*item);
  }
  close();
}

}  // namespace fxpart
