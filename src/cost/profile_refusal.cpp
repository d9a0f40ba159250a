#include "cost/profile_refusal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"

namespace fxpart {
namespace {

/// ` on [1, 3] and [4, 3]`. `sizes_of` gives the sizes of one.
template <class Shapes, class SizesOf>
std::string on_shapes(const Shapes& shapes, const SizesOf& sizes_of) {
  std::string list;
  for (const auto& shape : shapes)
    list += fmt::format("{}[{}]", list.empty() ? " on " : ", ", fmt::join(sizes_of(shape), ", "));
  return list;
}

std::vector<std::string> operand_sizes(const RunStep::Operand& operand) {
  std::vector<std::string> sizes;
  for (const Dim& dim : operand.shape)
    sizes.push_back(dim.size && dim.expression.empty() ? std::to_string(*dim.size)
                                                       : std::string(dim.expression));
  return sizes;
}

}  // namespace

void NearestRun::reach(std::size_t essentials, std::uint32_t position) {
  if (essentials <= essentials_) return;
  essentials_ = essentials;
  position_ = position;
  first_ = counterpart_ = shapes_ = 0;
  is_settled_ = false;
}

void NearestRun::see(const TracedOperator& event, std::uint32_t family) {
  if (is_settled_) return;
  const RunStep* step = due();
  is_settled_ = (step != nullptr && step->families.front() == family) ||
                (essentials_ > 0 && steps_->is_layer_family(family));
  const auto is_minor_of_family = [&](RunSteps::Ahead ahead) {
    return ahead.step < steps_->size() && (*steps_)[ahead.step].kind == RunStep::Kind::minor &&
           (*steps_)[ahead.step].families.front() == family;
  };
  if (first_ == 0 && std::ranges::none_of(steps_->ahead_of(position_), is_minor_of_family))
    first_ = event.name;
  if (!is_settled_) return;
  counterpart_ = event.name;
  shapes_ = event.shapes;
}

const RunStep* NearestRun::due() const {
  for (const RunSteps::Ahead ahead : steps_->ahead_of(position_)) {
    if (ahead.step < steps_->size() && (*steps_)[ahead.step].kind == RunStep::Kind::essential)
      return &(*steps_)[ahead.step];
  }
  return nullptr;
}

std::string NearestRun::explanation() const {
  std::string in_trace = first_ == 0 ? "nothing more" : tables_->operators[first_];
  if (counterpart_ != 0 && counterpart_ != first_)
    in_trace = (first_ == 0 ? "" : in_trace + ", and later ") + tables_->operators[counterpart_];
  const bool has_shapes = shapes_ != 0;
  if (has_shapes) in_trace += on_shapes(tables_->shapes[shapes_], std::identity());
  const RunStep* step = due();
  if (step == nullptr) return "the nearest reaches the graph's end, but has many calls more or fewer";
  const std::string_view module = step->node.module_path();
  return fmt::format(
      "{}, the graph has {} ({}{}{}{}) where the trace has {}",
      essentials_ == 0 ? "at the start" : "after " + text::counted(essentials_, "call") + " in common",
      step->node.qualified_name(), step->node.target(),
      has_shapes && step->operands ? on_shapes(*step->operands, operand_sizes) : "",
      module.empty() ? "" : ", in ", module, in_trace);
}

}  // namespace fxpart
