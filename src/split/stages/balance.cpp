// One order can be cut optimally, but the best cut may need another order. So the units within each stage are
// shuffled and the order is cut again, which never makes the bottleneck worse, and now and then the search
// starts afresh. Where the graph has few fronts, an exact search over all of them ends it.

#include <algorithm>
#include <numeric>
#include <queue>
#include <random>
#include <tuple>

#include "split/stages/recut.hpp"

namespace fxpart::pipeline {
namespace {

Score score_of(const Problem& problem, const Cut& cut) {
  Score score;
  Meter meter(problem);
  for (std::size_t index = 0; index < cut.ends.size(); ++index) {
    for (const Vertex unit : cut.stage(index)) meter.add(unit);
    score = score.with_stage(meter.cost(), meter.traffic());
    meter.clear(cut.stage(index));
  }
  return score;
}

/// The cut of `order` with the least work in its fullest stage. It is the best one if transfers are free.
Cut fill_evenly(const Problem& problem, const std::vector<Vertex>& order, std::size_t count, Ticks bound) {
  Ticks high = 0;
  for (const auto* burdens : {&problem.units, &problem.shared}) {
    for (const Burden& burden : *burdens) high += burden.work;
  }
  // The best limit is seldom far above the bound, so the search gallops up from there.
  Ticks low = std::min(bound, high);
  for (Ticks step = 1 + (low / 64); low < high;) {
    const Ticks limit = std::min(low + step, low + ((high - low) / 2));
    const Cut cut = fill_greedily(problem, order, limit);
    if (cut.ends.size() <= count) {
      high = limit;
    } else {
      low = limit + 1;
      step = std::min(2 * step, high);
    }
    // A millionth more makes no difference, since the order is cut again exactly.
    if (high - low < high / 1'000'000) break;
  }
  return fill_greedily(problem, order, high);
}

class Balancer {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the answer must be repeatable.
  Balancer(const Problem& problem, std::size_t count, Ticks good_enough, const Cancellation& cancellation)
      : problem_(problem),
        predecessors_(problem.successors.reversed()),
        count_(std::min(count, problem.units.size())),
        effort_{cancellation},
        bound_(least_bottleneck(problem, count_, cancellation)),
        good_enough_(good_enough) {}

  Solution run(const std::vector<Vertex>& order) {
    best_ = fill_evenly(problem_, order, count_, bound_);
    best_.score = score_of(problem_, best_);
    improve(best_, best_);
    const bool pays_transfers =
        std::ranges::any_of(problem_.nets, [](const Net& net) { return net.cost > 0; });
    const std::size_t budget = pays_transfers ? 12'000'000 : 3'000'000;
    const std::optional<Fronts> fronts =
        is_done() ? std::nullopt : Fronts::of(problem_, effort_.cancellation);
    // A good cut lets the exact search skip more.
    if (fronts) search(std::min(budget / 10, 1'000 * problem_.units.size()));
    if (!fronts || !solve_exactly(*fronts)) {
      search(budget);
      const Ticks bottleneck = best_.score.bottleneck;
      best_ = recut(problem_, best_, {count_, bottleneck, bottleneck}, effort_).value_or(best_);
    }
    best_.score = score_of(problem_, best_);
    return {std::move(best_), bound_};
  }

 private:
  [[nodiscard]] bool is_done() const { return best_.score.bottleneck <= std::max(bound_, good_enough_); }

  bool solve_exactly(const Fronts& fronts) {
    constexpr std::size_t budget = 30'000'000;
    const std::optional<Cut> least =
        fronts.best_cut(problem_, {count_, best_.score.bottleneck}, effort_, budget);
    if (!least) return false;
    bound_ = least->score.bottleneck;
    best_ = fronts.best_cut(problem_, {count_, bound_, bound_}, effort_, budget).value_or(*least);
    return true;
  }

  /// Replaces `cut` by the best cut of the other's order, unless that is worse. Says whether it is better.
  bool improve(Cut& cut, Cut other) {
    std::optional<Cut> found = recut(problem_, std::move(other), {count_, cut.score.bottleneck}, effort_);
    if (!found || found->score > cut.score) return false;
    const bool is_better = found->score < cut.score;
    cut = std::move(*found);
    return is_better;
  }

  void search(std::size_t steps) {
    constexpr int patience = 40;
    const std::size_t last_step = effort_.steps + steps;
    Cut current = best_;
    for (int failures = 0; effort_.steps < last_step && !is_done();) {
      if (failures < patience) {
        failures = improve(current, shuffled(current, draw(3) == 0)) ? 0 : failures + 1;
      } else if (std::optional<Cut> fresh =
                     recut(problem_, shuffled(best_, /*crosses_stages=*/true),
                           {count_, best_.score.bottleneck + (best_.score.bottleneck / 4)}, effort_)) {
        current = std::move(*fresh);
        failures = 0;
      }
      if (current.score < best_.score) best_ = current;
    }
  }

  /// The engine's numbers are the same on every platform, and those of the standard distributions are not.
  std::uint32_t draw(std::size_t choices) { return static_cast<std::uint32_t>(random_() % choices); }

  /// Another topological order, made from either end. It follows one branch at a time, or mixes them at
  /// random. Each stage keeps its units, except that `crosses_stages` lets some neighbouring stages mingle.
  Cut shuffled(const Cut& cut, bool crosses_stages) {
    const std::size_t size = cut.order.size();
    const bool is_backwards = draw(2) == 0;
    const bool follows_branches = draw(4) != 0;
    const Digraph& onwards = is_backwards ? predecessors_ : problem_.successors;
    const Digraph& back = is_backwards ? problem_.successors : predecessors_;
    std::vector<std::int64_t> rank(size);
    std::int64_t group = 0;
    for (std::size_t index = 0; index < cut.ends.size(); ++index) {
      if (!crosses_stages || draw(2) == 0) ++group;
      for (const Vertex unit : cut.stage(index)) rank[unit] = is_backwards ? group : -group;
    }
    Cut result{{}, cut.ends, {}};
    std::priority_queue<std::tuple<std::int64_t, std::size_t, std::uint32_t, Vertex>> ready;
    const auto release = [&](Vertex unit) {
      ready.emplace(rank[unit], follows_branches ? result.order.size() : 0, draw(1U << 30U), unit);
    };
    std::vector<std::size_t> waiting(size);
    for (Vertex unit = 0; unit < size; ++unit) {
      waiting[unit] = back[unit].size();
      if (waiting[unit] == 0) release(unit);
    }
    while (!ready.empty()) {
      result.order.push_back(std::get<3>(ready.top()));
      ready.pop();
      for (const Vertex next : onwards[result.order.back()]) {
        if (--waiting[next] == 0) release(next);
      }
    }
    if (is_backwards) std::ranges::reverse(result.order);
    effort_.steps += 10 * size;
    return result;
  }

  const Problem& problem_;
  Digraph predecessors_;
  std::size_t count_;
  Effort effort_;
  Ticks bound_;
  Ticks good_enough_;
  Cut best_;
  std::mt19937 random_;
};

}  // namespace

Cut fill_greedily(const Problem& problem, std::vector<Vertex> order, Ticks limit) {
  Cut cut{std::move(order), {}, {}};
  std::vector<std::size_t> paid_in(problem.shared.size());
  const auto add = [&](Burden sum, Vertex unit) {
    const auto bear = [&](const Burden& burden) { sum = {sum.work + burden.work, sum.load + burden.load}; };
    bear(problem.units[unit]);
    for (const Vertex weight : problem.shared_of[unit]) {
      if (std::exchange(paid_in[weight], cut.ends.size() + 1) != cut.ends.size() + 1)
        bear(problem.shared[weight]);
    }
    return sum;
  };
  Burden stage;
  for (std::size_t position = 0; position < cut.order.size(); ++position) {
    stage = add(stage, cut.order[position]);
    if (position == 0 || (stage.work <= limit && stage.load <= problem.capacity)) continue;
    cut.ends.push_back(position);
    stage = add({}, cut.order[position]);
  }
  cut.ends.push_back(cut.order.size());
  return cut;
}

Solution balance(const Problem& problem, std::size_t count, const std::vector<Vertex>& order,
                 Ticks good_enough, const Cancellation& cancellation) {
  return Balancer(problem, count, good_enough, cancellation).run(order);
}

}  // namespace fxpart::pipeline
