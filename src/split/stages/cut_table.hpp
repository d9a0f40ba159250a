#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "split/stages/pipeline.hpp"

namespace fxpart::pipeline {

/// Dynamic programming over fronts. A front is a set of units that can be the first stages together; the
/// first is empty, and the last has all. For each front and number of stages, the table keeps the best way to
/// it.
class CutTable {
 public:
  /// The numbers of stages that a front may have behind it. There are none if `most` is less than `least`.
  struct Counts {
    std::ptrdiff_t least = 0;
    std::ptrdiff_t most = -1;

    [[nodiscard]] std::size_t size() const {
      return static_cast<std::size_t>(std::max<std::ptrdiff_t>(most - least + 1, 0));
    }
  };

  /// Those that leave no stage, before the front or after it, more than `limit` of work on average.
  static Counts possible(Ticks work_behind, Ticks work_ahead, std::size_t count, Ticks limit) {
    const auto stages_for = [&](Ticks work) {
      return work == 0 ? 0 : ((work - 1) / std::max<Ticks>(limit, 1)) + 1;
    };
    return {stages_for(work_behind), static_cast<std::ptrdiff_t>(count) - stages_for(work_ahead)};
  }

  /// A bottleneck below `floor` counts as `floor`. With the least one as the floor, the ties are broken
  /// exactly.
  CutTable(std::vector<Counts> counts, Ticks floor)
      : counts_(std::move(counts)), is_reached_(counts_.size()) {
    counts_.front() = {0, 0};
    starts_.reserve(counts_.size() + 1);
    for (const Counts& range : counts_) starts_.push_back(starts_.back() + range.size());
    cells_.resize(starts_.back());
    cells_.front() = {{floor}, 0};
    is_reached_.front() = true;
  }

  [[nodiscard]] bool is_reached(std::size_t front) const { return is_reached_[front]; }

  /// Offers the stage between two fronts, and returns the number of steps that this took.
  std::size_t offer(std::size_t from, std::size_t to, const Meter& stage) {
    const Counts shared{std::max(counts_[from].least, counts_[to].least - 1),
                        std::min(counts_[from].most, counts_[to].most - 1)};
    for (std::ptrdiff_t count = shared.least; count <= shared.most; ++count) {
      const Cell& before = cell(from, count);
      if (before.from == no_vertex) continue;
      const Score score = before.score.with_stage(stage.cost(), stage.traffic());
      Cell& after = cell(to, count + 1);
      if (after.from == no_vertex || score < after.score) after = {score, static_cast<Vertex>(from)};
      is_reached_[to] = true;
    }
    return shared.size();
  }

  /// The fronts at which the stages of the best cut end, and its score. The last front must be reached.
  std::pair<std::vector<std::size_t>, Score> best() {
    std::size_t front = counts_.size() - 1;
    std::ptrdiff_t chosen = -1;
    for (std::ptrdiff_t count = counts_[front].least; count <= counts_[front].most; ++count) {
      const Cell& last = cell(front, count);
      if (last.from != no_vertex && (chosen < 0 || last.score < cell(front, chosen).score)) chosen = count;
    }
    const Score score = cell(front, chosen).score;
    std::vector<std::size_t> ends;
    for (; chosen > 0; front = cell(front, chosen--).from) ends.push_back(front);
    std::ranges::reverse(ends);
    return {std::move(ends), score};
  }

 private:
  struct Cell {
    Score score{};
    Vertex from = no_vertex;
  };

  Cell& cell(std::size_t front, std::ptrdiff_t count) {
    return cells_[starts_[front] + static_cast<std::size_t>(count - counts_[front].least)];
  }

  std::vector<Counts> counts_;
  std::vector<bool> is_reached_;
  std::vector<std::size_t> starts_{0};
  std::vector<Cell> cells_;
};

}  // namespace fxpart::pipeline
