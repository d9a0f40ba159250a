#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "fxpart/split.hpp"
#include "split/levels.hpp"
#include "split/units.hpp"

namespace fxpart {

/// Which calls of a graph fall back, and why.
class Refusals {
 public:
  explicit Refusals(std::size_t graph_size) : is_refused_(graph_size) {}

  /// The first reason given for a call stands.
  void add(Node call, std::string_view reason) {
    is_refused_[call.index()] = true;
    reasons_.try_emplace(call, reason);
  }
  [[nodiscard]] bool contains(Node call) const { return is_refused_[call.index()]; }
  [[nodiscard]] const std::string& reason(Node call) const { return reasons_.at(call); }

 private:
  std::vector<bool> is_refused_;
  std::unordered_map<Node, std::string> reasons_;
};

/// Splits one subgraph.
class GraphSplitter {
 public:
  /// `regions` indexes the keep-together regions that lie in the subgraph. Calls that must follow others onto
  /// the host are added to `refusals`.
  GraphSplitter(const Dependencies& dependencies, const SplitOptions& options,
                std::span<const std::size_t> regions, Refusals& refusals);

  /// Skips what does not bear on the count.
  std::size_t count_partitions();
  /// Appends partitions, fallbacks and conflicts, and returns the schedule.
  Schedule append_to(Split& split);

 private:
  void group_regions();
  void dissolve_conflicts();
  void dissolve(const Units& units, std::span<const Vertex> cycle);
  [[nodiscard]] Levels levels_of(const Units& units) const;
  /// By vertex, the partition of each supported call.
  std::vector<Vertex> assign(const Units& units, const Levels& levels);
  [[nodiscard]] std::vector<Vertex> connected_pieces(const Units& units,
                                                     const std::vector<Slot>& slots) const;
  void refuse_small(std::vector<Vertex>& partition_of);

  const Dependencies& dependencies_;
  const SplitOptions& options_;
  std::span<const std::size_t> regions_;
  Refusals& refusals_;
  /// By vertex, the merged keep-together region that it is in.
  std::vector<Vertex> group_;
  std::vector<Conflict> conflicts_;
};

}  // namespace fxpart
