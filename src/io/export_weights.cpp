#include "io/export_weights.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "io/json_walker.hpp"
#include "support/saturating.hpp"

namespace fxpart::exported {
namespace {

struct PayloadEntry {
  std::string_view payload;
  bool is_pickled = false;
  std::int64_t offset = 0;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
};

/// A stored tensor's sizes are `{"as_int": n}`. Anything else counts as 0, so its tensor is tied to none.
std::int64_t read_fixed_size(JsonWalker& json, JsonWalker::Json& value) {
  std::int64_t size = 0;
  json.members(value, [&](std::string_view key, JsonWalker::Json& member) {
    if (key == "as_int") size = json.integer(member);
    return key == "as_int";
  });
  return std::max<std::int64_t>(size, 0);
}

void read_tensor_meta(JsonWalker& json, JsonWalker::Json& value, PayloadEntry& entry) {
  json.members(value, [&](std::string_view key, JsonWalker::Json& member) {
    if (key == "storage_offset") {
      entry.offset = read_fixed_size(json, member);
    } else if (key == "sizes" || key == "strides") {
      std::vector<std::int64_t>& list = key == "sizes" ? entry.sizes : entry.strides;
      json.items(member, [&](JsonWalker::Json& item) { list.push_back(read_fixed_size(json, item)); });
    } else {
      return false;
    }
    return true;
  });
}

PayloadEntry read_payload_entry(JsonWalker& json, JsonWalker::Json& value) {
  PayloadEntry entry;
  json.members(value, [&](std::string_view key, JsonWalker::Json& member) {
    if (key == "path_name") {
      entry.payload = json.string(member);
    } else if (key == "use_pickle") {
      entry.is_pickled = json.boolean(member);
    } else if (key == "tensor_meta") {
      read_tensor_meta(json, member, entry);
    } else {
      return false;
    }
    return true;
  });
  if (entry.sizes.size() != entry.strides.size()) json.expected("as many strides as sizes");
  return entry;
}

/// Calls `take(name, entry)` for each tensor of a config.
template <class Take>
void read_payload_config(const PaddedText& config, const Context& context, const Take& take) {
  JsonWalker json(context.limits, context.cancellation);
  simdjson::ondemand::parser parser;
  json.read_document(parser, config.view(), [&](simdjson::ondemand::document& root) {
    simdjson::ondemand::object object = root.get_object();
    json.members(object, [&](std::string_view key, JsonWalker::Json& member) {
      if (key != "config") return false;
      json.members(member, [&](std::string_view name, JsonWalker::Json& entry) {
        take(name, read_payload_entry(json, entry));
        return true;
      });
      return true;
    });
  });
}

}  // namespace

void StoredWeights::read(const PaddedText& config, const std::function<bool(std::string_view)>& has_data,
                         const Context& context) {
  std::unordered_map<std::string_view, std::uint32_t> numbers;
  read_payload_config(config, context, [&](std::string_view name, const PayloadEntry& entry) {
    std::int64_t count = 1;
    std::int64_t last = entry.offset;
    for (std::size_t i = 0; i < entry.sizes.size(); ++i) {
      count = saturating_multiply(count, entry.sizes[i]);
      if (count > 0) last = saturating_add(last, saturating_multiply(entry.sizes[i] - 1, entry.strides[i]));
    }
    // PyTorch files all weights without data, fake or on the meta device, under one empty payload.
    std::uint32_t number = 0;
    if (count > 0 && has_data(entry.payload)) {
      const auto [known, is_new] = numbers.try_emplace(entry.payload, payloads_ + 1);
      if (is_new) ++payloads_;
      number = known->second;
    }
    weights_.insert_or_assign(std::string(name),
                              Weight{{number, entry.offset, last, count}, entry.is_pickled});
  });
}

void StoredWeights::describe(NodeSpec& node) {
  const auto found = weights_.find(node.state.name);
  if (found == weights_.end()) return;
  const auto& [place, is_subclass] = found->second;
  node.value.is_subclass = is_subclass;
  // Each name of a tensor subclass has a pickle of its own, even if they are tied.
  node.storage = is_subclass ? 0 : std::get<0>(place);
  if (node.storage == 0) return;
  const std::string_view first = first_names_.try_emplace(place, found->first).first->second;
  if (first != node.state.name) node.state.tied_to = first;
}

}  // namespace fxpart::exported
