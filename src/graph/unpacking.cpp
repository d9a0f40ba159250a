// FX spells both `values, indices = x.max(0)` and `x[0]` as `operator.getitem`. Recorded values tell them
// apart. A symbolic trace has none, so there the name of the call decides.

#include "graph/unpacking.hpp"

#include <span>
#include <string>

#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::string_view getitem_target = "operator.getitem";

/// The bare name of what a call runs, if that is PyTorch's own. Otherwise empty.
std::string_view pytorch_name(Node call) {
  std::string_view target = call.target();
  if (call.op() == Op::call_method) return target;
  if (call.op() == Op::call_module) {
    const std::span<const ModuleFrame> stack = call.meta_view().nn_module_stack;
    target = stack.empty() ? "" : stack.back().class_name;
  }
  if (target == "builtins.getattr" && call.args().size() > 1) {
    const auto* attribute = call.args()[1].get_if<std::string>();
    return attribute != nullptr ? std::string_view(*attribute) : "";
  }
  if (text::consume(target, "aten.")) return target.substr(0, target.find('.'));
  return target.starts_with("torch.") || target.starts_with("operator.") ? text::last_part(target) : "";
}

bool returns_one_tensor(Node call) {
  if (call.value().kind == ValueKind::tensor) return true;
  if (call.is_getitem()) {
    // Only layers, such as an LSTM, and users' own code return tuples within tuples.
    const Node producer = call.inputs().front();
    return producer.op() != Op::call_module && !pytorch_name(producer).empty() && !producer.is_getitem();
  }
  if (call.target() == getitem_target) return true;
  const std::string_view name = pytorch_name(call);
  return !name.empty() && first_line_from(embedded_file("tensor_results.txt"), name) == name;
}

}  // namespace

bool unpacks_result(Node call) {
  if (call.target() != getitem_target || call.args().empty() || call.inputs().size() != 1) return false;
  const Node producer = call.resolve(call.args().front());
  if (!producer || !producer.is_call() || producer.value().kind == ValueKind::tensor) return false;
  const Argument& index = call.args().back();
  const bool names_one_item =
      index.get_if<std::int64_t>() != nullptr || index.get_if<std::string>() != nullptr;
  if (!names_one_item && call.args().size() > 1) return false;
  // A graph that records values has none for a tuple.
  const bool records_values = call.value().kind != ValueKind::unknown;
  return records_values || !returns_one_tensor(producer);
}

}  // namespace fxpart
