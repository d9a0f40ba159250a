#include "cost/einsum.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "support/text.hpp"

namespace fxpart {
namespace {

/// Sizes other than 1, which broadcasts, by label. The axes of an ellipsis are -1, -2 and so on from the
/// right.
using Axes = std::map<int, std::int64_t>;

constexpr std::string_view ellipsis = "...";

std::optional<Axes> axes_of(std::string_view labels, std::span<const std::int64_t> shape) {
  const std::size_t dots = labels.find(ellipsis);
  const std::size_t letters = labels.size() - (dots != text::npos ? ellipsis.size() : 0);
  if (dots != text::npos ? letters > shape.size() : letters != shape.size()) return std::nullopt;
  const std::size_t after_dots = dots != text::npos ? dots + shape.size() - letters : text::npos;
  Axes axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (axis >= dots && axis < after_dots) {
      axes[-static_cast<int>(after_dots - axis)] = shape[axis];
    } else {
      axes[static_cast<unsigned char>(labels[axis < dots ? axis : labels.size() - (shape.size() - axis)])] =
          shape[axis];
    }
  }
  return axes;
}

/// Contracts two operands into `left`, and returns the flops. An axis that only one of them has is summed
/// beforehand, and without a shared axis to sum they are multiplied element by element.
template <class IsNeeded>
double contract(Axes& left, const Axes& right, const IsNeeded& is_needed) {
  double summed = 1;
  bool sums = false;
  for (const auto& [label, size] : right) {
    if (left.try_emplace(label, size).second || is_needed(label)) continue;
    summed *= static_cast<double>(size);
    sums = true;
  }
  std::erase_if(left, [&](const auto& axis) { return !is_needed(axis.first); });
  for (const auto& [label, size] : left) summed *= static_cast<double>(size);
  return sums ? 2 * summed : 0;
}

}  // namespace

std::optional<double> einsum_flops(std::string_view equation,
                                   std::span<const std::vector<std::int64_t>> shapes,
                                   std::span<const std::int64_t> path) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::size_t arrow = compact.find("->");
  const std::string_view inputs = std::string_view(compact).substr(0, arrow);
  const std::vector<std::string_view> labels = text::split(inputs, ',');
  if (labels.size() != shapes.size() || (!path.empty() && path.size() != 2 * (shapes.size() - 1)))
    return std::nullopt;
  std::vector<Axes> operands;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    std::optional<Axes> axes = axes_of(labels[i], shapes[i]);
    if (!axes) return std::nullopt;
    operands.push_back(std::move(*axes));
  }
  const auto is_needed = [&](int label) {
    const char letter = label < 0 ? '.' : static_cast<char>(label);
    const bool is_result = arrow != text::npos ? compact.find(letter, arrow) != text::npos
                                               : label < 0 || std::ranges::count(inputs, letter) == 1;
    return is_result || std::ranges::any_of(operands, [&](const Axes& axes) { return axes.contains(label); });
  };
  double flops = 0;
  for (std::size_t step = 0; operands.size() > 1; step += 2) {
    const std::int64_t first = path.empty() ? 0 : std::min(path[step], path[step + 1]);
    const std::int64_t second = path.empty() ? 1 : std::max(path[step], path[step + 1]);
    if (first < 0 || first == second || second >= std::ssize(operands)) return std::nullopt;
    Axes left = std::move(operands[static_cast<std::size_t>(first)]);
    const Axes right = std::move(operands[static_cast<std::size_t>(second)]);
    operands.erase(operands.begin() + second);
    operands.erase(operands.begin() + first);
    flops += contract(left, right, is_needed);
    operands.insert(path.empty() ? operands.begin() : operands.end(), std::move(left));
  }
  return flops;
}

}  // namespace fxpart
