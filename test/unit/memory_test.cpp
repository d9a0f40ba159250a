// A program of its own, since it replaces the allocator.

#include <cstdlib>
#include <limits>
#include <new>
#include <optional>

#include "workloads.hpp"

namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
/// Once none is left, every allocation fails.
std::size_t allocations_left = unlimited;  // NOLINT(*-avoid-non-const-global-variables)

}  // namespace

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  if (allocations_left == 0) return nullptr;
  --allocations_left;
  return std::malloc(size == 0 ? 1 : size);
}

void* operator new(std::size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace fxpart::test {
namespace {

/// Unset if memory ran out.
std::optional<std::string> run_within(std::size_t allocations, const Workloads::mapped_type& work) {
  const Context context = fresh_context();
  std::optional<std::string> result;
  allocations_left = allocations;
  try {
    result = work(context);
  } catch (const std::bad_alloc&) {
    result.reset();
  } catch (...) {
    allocations_left = unlimited;
    throw;
  }
  allocations_left = unlimited;
  return result;
}

TEST_CASE("memory: wherever it runs out, a call throws bad_alloc or gives the whole result") {
  Workloads workloads = all_workloads(fixture("mutating.default.torch2.13"));
  workloads["parse_support"] = [](const Context& /*context*/) {
    return std::to_string(
        parse_support(R"json({"unsupported": [{"pattern": "relu(x)"}, "aten.add"]})json").unsupported.size());
  };
  for (const auto& workload : workloads) {
    INFO(workload.first);
    const auto& work = workload.second;
    const std::string expected = work({});
    const Context context = fresh_context();
    const std::size_t before = allocations_left;
    work(context);
    const std::size_t needed = before - allocations_left;
    std::size_t failures = 0;
    for (std::size_t allowed = 0; allowed < needed; allowed += 1 + (needed / 200)) {
      const std::optional<std::string> result = run_within(allowed, work);
      CHECK(result.value_or(expected) == expected);
      if (!result) ++failures;
    }
    CHECK(failures > 0);
  }
}

}  // namespace
}  // namespace fxpart::test
