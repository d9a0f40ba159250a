#include "cost/profile_alignment.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace fxpart {
namespace {

/// What a way gains by taking an event, or loses. Only their rough ratios matter.
namespace run_score {
constexpr std::int64_t essential = 64;
constexpr std::int64_t label = 16;
constexpr std::int64_t minor = 8;
constexpr std::int64_t glue = 2;
constexpr std::int64_t same_shapes = 2;
constexpr std::int64_t same_spelling = 1;
constexpr std::int64_t unknown_glue = -1;
constexpr std::int64_t foreign = -2;
constexpr std::int64_t missing = -64;
/// How far a way may fall behind leaving all its events unplaced.
constexpr std::int64_t most_behind = 512;
}  // namespace run_score

std::int64_t index_in_subgraph(Node node) {
  return static_cast<std::int64_t>(node.index() - node.subgraph().nodes.front().index());
}

}  // namespace

/// The events that a way took, the last first. Ways share their beginnings.
struct RunFinder::Trail {
  Trail(const PlacedEvent& last, std::shared_ptr<Trail> before) : event(last), earlier(std::move(before)) {}
  Trail(const Trail&) = delete;
  Trail& operator=(const Trail&) = delete;
  /// Without recursion.
  ~Trail() {
    while (earlier.use_count() == 1) earlier = std::shared_ptr(std::move(earlier->earlier));
  }

  PlacedEvent event;
  std::shared_ptr<Trail> earlier;
};

RunFinder::RunFinder(const Graph& graph, RunSteps& steps, const TraceTables& tables, const Context& context,
                     std::function<void(const AlignedRun&)> on_run)
    : steps_(&steps),
      tables_(&tables),
      context_(&context),
      on_run_(std::move(on_run)),
      usual_shift_(graph.provenance().mutations ? 1 : 0),
      echoes_(steps, tables),
      nearest_(steps, tables) {}

void RunFinder::add(const TracedOperator& traced) {
  if (traced.thread != thread_) finish();
  thread_ = traced.thread;
  const Event event = look_up(traced);
  nearest_.see(traced, event.name.family);
  const bool is_pass_begun = traced.pass != 0 && traced.pass == begun_pass_;
  if (event.is_layer) begun_pass_ = traced.pass;
  if (event.is_layer && best_ && best_->pass != 0 && best_->pass == traced.pass) {
    std::erase_if(ways_, [&](const Way& way) { return way.previous == best_; });
    best_ = std::shared_ptr(best_->previous);
  }
  if (best_ && event.is_echoed && ++best_->events_after == Echoes::longest / 2)
    best_->blends_at_end = echoes_.is_like_graph(Echoes::longest);

  next_.clear();
  for (const Way& way : ways_) {
    if (way.pass != 0 && way.pass != traced.pass) continue;
    advance(way, event);
    pass_over(way, event);
  }
  if (!is_pass_begun) {
    const Way start{.score = best_score(),
                    .shift = usual_shift_,
                    .pass = traced.pass,
                    .layers_before = layers_,
                    .previous = best_};
    advance(start, event);
  }
  keep_best();
  if (event.is_layer) ++layers_;

  const Way* whole = nullptr;
  for (Way& way : ways_) {
    if (!way.taken) continue;
    way.trail = std::make_shared<Trail>(*way.taken, std::move(way.trail));
    way.taken.reset();
    if (way.gap == Gap::nothing) nearest_.reach(way.essentials, way.position);
    if (way.score > (whole != nullptr ? whole->score : best_score()) && is_whole(way)) whole = &way;
  }
  if (whole != nullptr) adopt(*whole);
}

void RunFinder::finish() {
  if (best_ && best_->trail) report(*best_);
  if (thread_ != 0) nearest_.end_thread();
  count_overgrown(layers_, /*blends=*/false);
  echoes_.clear();
  best_.reset();
  ways_.clear();
}

RunFinder::Event RunFinder::look_up(const TracedOperator& traced) {
  names_.resize(tables_->operators.size());
  RunSteps::Name& name = names_[traced.name];
  if (name.family == 0) name = steps_->name_of_event(tables_->operators[traced.name], context_->rules);
  return {&traced, name, traced.shapes != 0 ? &tables_->shapes[traced.shapes] : nullptr,
          steps_->is_layer_family(name.family) && echoes_.may_share_tensor(traced.shapes),
          echoes_.add(name.family, traced.shapes)};
}

/// A label that differs is no objection: saving a program renames some nodes, and adds some getitems.
PlacedEvent::Evidence RunFinder::label_evidence(const Way& way, const RunStep& step,
                                                const Event& event) const {
  using Evidence = PlacedEvent::Evidence;
  const TracedOperator& traced = *event.traced;
  if (traced.node_name != 0 && tables_->node_names[traced.node_name] == step.node.name())
    return Evidence::name;
  const bool is_marked =
      traced.marker && *traced.marker == index_in_subgraph(step.node) + (step.caller ? 0 : way.shift);
  return is_marked ? Evidence::marker : Evidence::order;
}

/// Of the minor steps that fit, the nearest leave the most open. So a long row of views is not tried whole.
void RunFinder::advance(const Way& way, const Event& event) {
  constexpr std::size_t most_minor = 4;
  const std::size_t enough = next_.size() + most_minor;
  for (const RunSteps::Ahead ahead : steps_->ahead_of(way.position)) {
    if (ahead.step == steps_->size() || (ahead.passes_essential && way.gap != Gap::nothing)) continue;
    if (next_.size() < enough || (*steps_)[ahead.step].kind != RunStep::Kind::minor) take(way, ahead, event);
  }
}

void RunFinder::take(const Way& way, RunSteps::Ahead ahead, const Event& event) {
  using Evidence = PlacedEvent::Evidence;
  using Kind = RunStep::Kind;
  const RunStep& step = (*steps_)[ahead.step];
  const bool is_named = std::ranges::find(step.families, event.name.family) != step.families.end();
  if (!is_named && !(step.is_opaque && event.name.is_operator)) return;
  const Evidence label = label_evidence(way, step, event);
  const bool is_known = is_named || label != Evidence::order;
  if (!is_known && !(step.takes_anything && way.trail)) return;
  const ShapeFit fit =
      is_named && event.shapes != nullptr ? fit_shapes(step, *event.shapes) : ShapeFit::possible;
  if (fit == ShapeFit::different) return;

  const TracedOperator& traced = *event.traced;
  Way& next = next_.emplace_back(way);
  next.position = step.kind == Kind::glue ? ahead.step : step.next;
  const Evidence evidence = std::max(label, fit == ShapeFit::same ? Evidence::shapes : Evidence::order);
  next.taken = {ahead.step,          traced.name,          evidence, event.shapes != nullptr,
                traced.host_seconds, traced.device_seconds};
  if (ahead.passes_essential) {
    next.gap = Gap::missing_step;
    next.score += run_score::missing;
    ++next.missing;
  }
  if (step.kind == Kind::essential) {
    next.gap = Gap::nothing;
    next.follows_lookalike = false;
    next.score += run_score::essential;
    if (++next.essentials == Echoes::longest / 2)
      next.blends_at_start = echoes_.is_like_graph(Echoes::longest);
  }
  if (step.kind == Kind::minor) next.score += run_score::minor;
  if (step.kind == Kind::glue) next.score += is_known ? run_score::glue : run_score::unknown_glue;
  if (fit == ShapeFit::same) next.score += run_score::same_shapes;
  if (step.spelling == event.name.spelling) next.score += run_score::same_spelling;
  if (label != Evidence::order) next.score += run_score::label;
  if (traced.marker && !step.caller && is_named) next.shift = *traced.marker - index_in_subgraph(step.node);
}

void RunFinder::pass_over(const Way& way, const Event& event) {
  if (event.is_layer || way.gap == Gap::missing_step || way.position == steps_->size()) return;
  Way& next = next_.emplace_back(way);
  next.gap = Gap::foreign_event;
  next.score += run_score::foreign;
  ++next.foreign;
  if (steps_->has_layers() || !event.is_echoed) return;
  next.follows_lookalike = echoes_.is_like_graph(1);
  if (next.follows_lookalike && way.follows_lookalike) ++next.lookalike_pairs;
}

void RunFinder::keep_best() {
  std::ranges::stable_sort(next_, {},
                           [](const Way& way) { return std::tuple(way.position, way.gap, -way.score); });
  ways_.clear();
  for (Way& way : next_) {
    if (way.score < best_score() - run_score::most_behind) continue;
    if (ways_.empty() || ways_.back().position != way.position || ways_.back().gap != way.gap) {
      ways_.push_back(std::move(way));
    } else if (ways_.back().score == way.score && ways_.back().previous == way.previous) {
      ways_.back().ties = std::max(ways_.back().ties, way.ties + 1);
    }
  }
  // Layers end most ways at once. Where a graph repeats itself without any, the ways that have come furthest
  // are kept, and those with the fewest faults, among which are the ones just begun.
  constexpr std::ptrdiff_t kept = 32;
  if (std::ssize(ways_) <= 4 * kept) return;
  std::ranges::stable_sort(ways_, std::greater(), &Way::score);
  std::ranges::stable_sort(ways_.begin() + kept, ways_.end(), {},
                           [](const Way& way) { return std::pair(way.foreign + way.missing, -way.score); });
  ways_.erase(ways_.begin() + (2 * kept), ways_.end());
}

bool RunFinder::is_whole(const Way& way) {
  const auto is_end = [&](RunSteps::Ahead ahead) {
    return ahead.step == steps_->size() && !ahead.passes_essential;
  };
  return way.gap != Gap::missing_step && 9 * way.missing <= way.essentials &&
         8 * way.lookalike_pairs <= way.essentials &&
         std::ranges::any_of(steps_->ahead_of(way.position), is_end);
}

void RunFinder::adopt(const Way& whole) {
  best_ = std::make_shared<Way>(whole);
  best_->layers_to_end = layers_;
  const std::shared_ptr<Way> settled = best_->previous;
  if (!settled || !settled->trail) return;
  report(*settled);
  std::erase_if(ways_, [&](const Way& way) {
    return way.previous != settled && !(way.previous && way.previous->previous == settled);
  });
}

/// Judges the stretch between the last run that was reported and the next. Returns whether that next one is
/// overgrown at its start.
bool RunFinder::count_overgrown(std::size_t layers_before, bool blends) {
  const bool has_layers = std::exchange(reported_layers_, layers_before) < layers_before;
  if (std::exchange(blends_after_reported_, false) && has_layers) ++overgrown_runs_;
  if (blends && has_layers) ++overgrown_runs_;
  return blends && has_layers;
}

void RunFinder::report(Way& whole) {
  AlignedRun run{thread_, {}, whole.foreign, whole.ties};
  for (const Trail* trail = whole.trail.get(); trail != nullptr; trail = trail->earlier.get())
    run.events.push_back(trail->event);
  const bool is_overgrown = count_overgrown(whole.layers_before, whole.blends_at_start);
  reported_layers_ = whole.layers_to_end;
  blends_after_reported_ = whole.blends_at_end && !is_overgrown;
  whole.trail.reset();
  whole.previous.reset();
  on_run_(run);
}

}  // namespace fxpart
