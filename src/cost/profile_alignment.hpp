#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cost/profile_echoes.hpp"
#include "cost/profile_refusal.hpp"
#include "cost/profile_steps.hpp"
#include "cost/trace_operators.hpp"

namespace fxpart {

/// An event, and the step that ran it.
struct PlacedEvent {
  /// What the choice rests on, the weakest first.
  enum class Evidence : std::uint8_t { order, shapes, marker, name };

  std::uint32_t step = 0;
  std::uint32_t name = 0;
  Evidence evidence = Evidence::order;
  bool has_shapes = false;
  double host_seconds = 0;
  double device_seconds = 0;
};

struct AlignedRun {
  std::uint32_t thread = 0;
  std::vector<PlacedEvent> events;
  /// Between its first event and its last.
  std::size_t foreign_events = 0;
  /// The places at which another choice of events was as good.
  std::size_t ties = 0;
};

/// Finds the whole runs of a graph in a stream of operators, by Viterbi's method: it follows every way in
/// which the events so far may continue a run, and of those that reach the same state keeps the best.
///
/// A run may lack minor steps and hold foreign events. What would make it another model's ends it:
/// - a foreign event of one of the graph's layer operators, unless its shapes are all unknown to the graph;
/// - a missing essential step, unless nothing ran in its place and the essential steps on both sides ran;
/// - lacking more than a tenth of its essential steps;
/// - in a graph without layers, foreign events like its own that come in pairs, more than one pair to eight
///   essential steps;
/// - with markers, being only a part of one pass through the code, or parts of several.
class RunFinder {
 public:
  RunFinder(const Graph& graph, RunSteps& steps, const TraceTables& tables, const Context& context,
            std::function<void(const AlignedRun&)> on_run);

  void add(const TracedOperator& traced);
  /// Ends the current thread.
  void finish();
  [[nodiscard]] const NearestRun& nearest() const { return nearest_; }
  /// The runs before or after which the trace goes on as the graph's inside does, with layers that no run
  /// has. The first layers of a deeper model make such a run.
  [[nodiscard]] std::size_t overgrown_runs() const { return overgrown_runs_; }

 private:
  struct Trail;
  /// What has happened since the last essential step that had its event.
  enum class Gap : std::uint8_t { nothing, foreign_event, missing_step };

  /// One way in which the events so far end in a run, whole or begun.
  struct Way {
    std::uint32_t position = 0;
    Gap gap = Gap::foreign_event;
    /// Of this run and all before it.
    std::int64_t score = 0;
    std::size_t essentials = 0;
    std::size_t missing = 0;
    std::size_t foreign = 0;
    std::size_t lookalike_pairs = 0;
    bool follows_lookalike = false;
    std::size_t ties = 0;
    /// A marker's N less its node's index in the top graph.
    std::int64_t shift = 0;
    std::uint64_t pass = 0;
    /// The layer events of the trace before it, and up to its end.
    std::size_t layers_before = 0;
    std::size_t layers_to_end = 0;
    /// Whether its first, or its last, two events and the two beyond them are like a stretch of the graph.
    bool blends_at_start = false;
    bool blends_at_end = false;
    std::size_t events_after = 0;
    /// A run that has been reported gives up these two.
    std::shared_ptr<Trail> trail{};
    std::shared_ptr<Way> previous{};
    /// Set if it took the current event, which is not on its trail yet.
    std::optional<PlacedEvent> taken{};
  };

  /// The current event, looked up.
  struct Event {
    const TracedOperator* traced = nullptr;
    RunSteps::Name name;
    const ArgumentShapes* shapes = nullptr;
    bool is_layer = false;
    bool is_echoed = false;
  };

  Event look_up(const TracedOperator& traced);
  bool count_overgrown(std::size_t layers_before, bool blends);
  [[nodiscard]] PlacedEvent::Evidence label_evidence(const Way& way, const RunStep& step,
                                                     const Event& event) const;
  void advance(const Way& way, const Event& event);
  void take(const Way& way, RunSteps::Ahead ahead, const Event& event);
  void pass_over(const Way& way, const Event& event);
  void keep_best();
  bool is_whole(const Way& way);
  void adopt(const Way& whole);
  void report(Way& whole);
  [[nodiscard]] std::int64_t best_score() const { return best_ ? best_->score : 0; }

  RunSteps* steps_;
  const TraceTables* tables_;
  const Context* context_;
  std::function<void(const AlignedRun&)> on_run_;
  /// `ep.module()` puts a call of `_guards_fn` before the program's own.
  std::int64_t usual_shift_;
  std::vector<RunSteps::Name> names_;
  std::vector<Way> ways_;
  std::vector<Way> next_;
  /// The best whole run so far. It is reported once the next is whole too.
  std::shared_ptr<Way> best_;
  /// The last pass in which a layer ran.
  std::uint64_t begun_pass_ = 0;
  std::uint32_t thread_ = 0;
  std::size_t layers_ = 0;
  /// Of the last run that was reported.
  std::size_t reported_layers_ = 0;
  bool blends_after_reported_ = false;
  std::size_t overgrown_runs_ = 0;
  Echoes echoes_;
  NearestRun nearest_;
};

}  // namespace fxpart
