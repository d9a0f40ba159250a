#pragma once

// A trace as each thread's outermost operators, in time order. Memory grows with the distinct names and
// shapes, and not with the number of events.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "io/trace_reader.hpp"

namespace fxpart {

/// Numbers distinct values. 0 stands for none.
template <class Item>
class Numbering {
 public:
  template <class Like>
  std::uint32_t number(const Like& item) {
    auto found = numbers_.find(item);
    if (found == numbers_.end()) {
      found = numbers_.emplace(item, static_cast<std::uint32_t>(size())).first;
      items_.push_back(&found->first);
    }
    return found->second;
  }

  const Item& operator[](std::uint32_t number) const { return *items_[number - 1]; }
  /// One more than the last number.
  [[nodiscard]] std::size_t size() const { return items_.size() + 1; }

 private:
  std::map<Item, std::uint32_t, std::less<>> numbers_;
  std::vector<const Item*> items_;
};

/// What the numbers in a TracedOperator stand for.
struct TraceTables {
  Numbering<std::string> operators;
  Numbering<ArgumentShapes> shapes;
  Numbering<std::string> node_names;
  /// For `parse_traced_frame`. All that it would refuse are the empty text.
  Numbering<std::string> frames;
  Numbering<std::vector<std::uint32_t>> call_stacks;
  /// Device work that no operator of the trace launched.
  std::size_t stray_kernels = 0;
  double stray_device_seconds = 0;
};

struct TracedOperator {
  std::uint32_t thread = 0;
  std::uint32_t name = 0;
  std::uint32_t shapes = 0;
  std::uint32_t node_name = 0;
  /// The N of the innermost `## N ##`.
  std::optional<std::uint32_t> marker{};
  /// Numbers the marked passes through a top graph's code. 0 outside any.
  std::uint64_t pass = 0;
  double host_seconds = 0;
  /// Of all that it, and the operators inside it, launched.
  double device_seconds = 0;
  /// Outermost first. Valid during the visit.
  std::span<const std::uint32_t> frames{};
};

enum class Stacks : std::uint8_t { skip, keep };

/// The tables are complete, but for the stray kernels, before the first visit. Throws InputError, also if the
/// trace has no operator.
void for_each_operator(const std::filesystem::path& file, Stacks stacks, TraceTables& tables,
                       const Context& context, const std::function<void(const TracedOperator&)>& visit);

/// `aten.add` for `aten::add`.
std::string dotted_operator(std::string_view traced_name);

}  // namespace fxpart
