#include "io/executorch.hpp"

#include <string>

#include "io/export_body.hpp"
#include "support/text.hpp"

namespace fxpart::exported {
namespace {

/// `[[2, 4], torch.float32]` for `(2, 4);7`. Anything else stays as it is.
Argument unpack_allocation(const Argument& packed) {
  const auto* spec = packed.get_if<std::string>();
  const auto halves = spec != nullptr ? text::split(*spec, ';') : std::vector<std::string_view>();
  const std::optional<std::int64_t> code =
      halves.size() == 2 ? text::to_integer<std::int64_t>(halves[1]) : std::nullopt;
  if (!code || !halves[0].starts_with('(') || !halves[0].ends_with(')')) return packed;
  Argument::List sizes;
  for (const std::string_view part : text::split(halves[0].substr(1, halves[0].size() - 2), ',')) {
    if (text::trim(part).empty()) continue;
    const std::optional<std::int64_t> size = text::to_integer<std::int64_t>(text::trim(part));
    if (!size) return packed;
    sizes.emplace_back(*size);
  }
  return Argument::list({Argument::list(std::move(sizes)), Literal{"torch." + dtype_name(*code)}});
}

void unpack_alloc(StoredCall& call) {
  Argument::List specs;
  for (const Input& input : call.inputs) specs.push_back(unpack_allocation(input.argument));
  const bool is_list = call.inputs.front().name == "alloc_list";
  call.target = "executorch.exir.memory.alloc";
  call.inputs = {{"", is_list ? Argument::list(std::move(specs)) : specs.front(), Passing::positional}};
}

void unpack_delegate(StoredCall& call, Body& body) {
  Input& payload = call.inputs.front();
  if (payload.argument.get_if<std::string>() == nullptr) return;
  body.mentions.push_back({.name = payload.name.empty() ? "lowered_module" : payload.name,
                           .kind = ValueKind::object,
                           .is_attribute = true});
  payload.argument = static_cast<NodeId>(body.mentions.size() - 1);
  for (Input& input : call.inputs) {
    input.name = {};
    input.passing = Passing::positional;
  }
}

}  // namespace

void unpack_executorch_call(StoredCall& call, Body& body) {
  if (call.inputs.empty()) return;
  if (call.target == "memory.alloc") unpack_alloc(call);
  if (call.target.ends_with(".executorch_call_delegate")) unpack_delegate(call, body);
}

}  // namespace fxpart::exported
