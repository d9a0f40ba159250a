// Sums the events of the runs that were found, node by node.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "cost/profile_alignment.hpp"
#include "fxpart/error.hpp"
#include "fxpart/profile.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

struct EventSum {
  std::size_t events = 0;
  double host = 0;
  double device = 0;

  EventSum& operator+=(const EventSum& more) {
    events += more.events;
    host += more.host;
    device += more.device;
    return *this;
  }
};

class TimeSums {
 public:
  TimeSums(RunSteps& steps, const TraceTables& tables, std::size_t warmup)
      : steps_(&steps), tables_(&tables), warmup_(warmup), by_step_(steps.size()) {}

  void add_event(const TracedOperator& event) {
    traced_.resize(tables_->operators.size());
    in_runs_.resize(traced_.size());
    traced_[event.name] += {1, event.host_seconds, event.device_seconds};
  }

  void add_run(const AlignedRun& run) {
    if (std::exchange(thread_, run.thread) != run.thread) runs_of_thread_ = 0;
    const bool is_warmup = runs_of_thread_++ < warmup_;
    EventSum whole;
    for (const PlacedEvent& event : run.events) {
      const EventSum one{1, event.host_seconds, event.device_seconds};
      in_runs_[event.name] += one;
      if (is_warmup) continue;
      whole += one;
      by_step_[certain_step(event)] += one;
      evidence_ = std::max(evidence_, event.evidence);
    }
    ++(is_warmup ? warmup_runs_ : runs_);
    if (is_warmup) return;
    if (runs_ == 1) first_run_ = whole;
    placed_ += whole;
    foreign_ += run.foreign_events;
    ties_ += run.ties;
  }

  [[nodiscard]] std::size_t runs() const { return runs_; }
  [[nodiscard]] std::size_t warmup_runs() const { return warmup_runs_; }

  /// There must be a run.
  [[nodiscard]] Profile result(const Graph& graph, const Context& context) const {
    constexpr std::array evidence_names{"order", "shapes", "markers", "names"};
    Profile profile;
    profile.runs = runs_;
    profile.placed_seconds = mean(placed_);
    profile.is_device_time = is_device_time();
    profile.aligned_by = evidence_names.at(static_cast<std::size_t>(evidence_));
    profile.keep_alive = graph.keep_alive();
    list_nodes(profile, context);
    list_unplaced(profile, context);
    add_notes(profile.notes);
    return profile;
  }

 private:
  [[nodiscard]] bool is_device_time() const { return placed_.device > 0; }
  [[nodiscard]] double measure(const EventSum& sum) const { return is_device_time() ? sum.device : sum.host; }
  [[nodiscard]] double mean(double seconds) const { return seconds / static_cast<double>(runs_); }
  [[nodiscard]] double mean(const EventSum& sum) const { return mean(measure(sum)); }

  /// The event's step, or the outermost `cond` around it of which the trace does not tell the branch.
  std::uint32_t certain_step(const PlacedEvent& event) {
    std::uint32_t step = event.step;
    for (auto caller = (*steps_)[step].caller; caller; caller = (*steps_)[*caller].caller) {
      const RunStep::Branch branches = (*steps_)[*caller].branches;
      if (branches == RunStep::Branch::alike || (branches != RunStep::Branch::distinct && !event.has_shapes))
        step = *caller;
    }
    if (step != event.step && !undecided_) undecided_ = (*steps_)[step].node;
    return step;
  }

  void list_nodes(Profile& profile, const Context& context) const {
    struct Sums {
      EventSum own;
      EventSum all;
    };
    std::map<Node, Sums> by_node;
    for (std::uint32_t i = 0; i < steps_->size(); ++i) {
      context.cancellation.poll();
      if (!(*steps_)[i].node) continue;
      by_node[(*steps_)[i].node].own += by_step_[i];
      for (std::optional step = i; step; step = (*steps_)[*step].caller)
        by_node[(*steps_)[*step].node].all += by_step_[i];
    }
    for (const auto& [node, sums] : by_node) {
      if (sums.all.events == 0) {
        profile.without_events.push_back(node);
      } else {
        profile.nodes.push_back({node, mean(sums.all), mean(sums.own), mean(sums.all.host),
                                 mean(sums.all.device), sums.own.events});
      }
    }
  }

  void list_unplaced(Profile& profile, const Context& context) const {
    std::size_t layers = 0;
    for (std::uint32_t name = 1; name < traced_.size(); ++name) {
      const std::size_t events = traced_[name].events - in_runs_[name].events;
      if (events == 0) continue;
      const std::string& text = tables_->operators[name];
      profile.unplaced.push_back({text, events, std::max(0.0, mean(traced_[name]) - mean(in_runs_[name]))});
      if (steps_->is_layer_family(steps_->name_of_event(text, context.rules).family)) layers += events;
    }
    if (is_device_time() && tables_->stray_kernels > 0) {
      profile.unplaced.push_back(
          {"(device work of no operator)", tables_->stray_kernels, mean(tables_->stray_device_seconds)});
    }
    std::ranges::sort(profile.unplaced, {}, [](const UnplacedTime& time) {
      return std::pair(-time.seconds, std::string_view(time.name));
    });
    for (const UnplacedTime& time : profile.unplaced) profile.unplaced_seconds += time.seconds;
    if (layers == 0) return;
    profile.notes.push_back(
        fmt::format("{} of operators that apply the graph's weights could not be placed: the trace also "
                    "holds a part of a run, a run at other sizes, or another or a larger model",
                    text::counted(layers, "event")));
  }

  void add_notes(std::vector<std::string>& notes) const {
    if (is_device_time())
      notes.emplace_back("times are those on the device, so what ran on the host alone has none");
    if (!is_device_time() && tables_->stray_kernels > 0)
      notes.push_back(fmt::format("times are those on the host; the trace ties {} on a device to no operator",
                                  text::counted(tables_->stray_kernels, "event")));
    if (tables_->shapes.size() == 1)
      notes.emplace_back(
          "the trace has no shapes, so a model of other sizes would fit as well; record it with "
          "record_shapes=True");
    if (foreign_ > 0)
      notes.push_back(fmt::format("the runs hold {} of no node", text::counted(foreign_, "operator event")));
    if (ties_ > 0)
      notes.push_back(
          fmt::format("in {}, like events or like calls follow each other and may have been confused",
                      text::counted(ties_, "place")));
    if (undecided_)
      notes.push_back(fmt::format("the branches of {} look alike in a trace, so their time is its own",
                                  undecided_.qualified_name()));
    if (warmup_runs_ > 0)
      notes.push_back(fmt::format("left out {} as warm-up", text::counted(warmup_runs_, "run")));
    const double first = measure(first_run_);
    const double later = runs_ > 1 ? (measure(placed_) - first) / static_cast<double>(runs_ - 1) : 0;
    if (later > 0 && first > 2 * later)
      notes.push_back(fmt::format("the first run took {:.1f} times as long as the others; it may be warm-up",
                                  first / later));
  }

  RunSteps* steps_;
  const TraceTables* tables_;
  std::size_t warmup_;
  std::vector<EventSum> by_step_;
  /// By the trace's operator. The second counts warm-up too.
  std::vector<EventSum> traced_;
  std::vector<EventSum> in_runs_;
  EventSum placed_;
  EventSum first_run_;
  std::size_t runs_ = 0;
  std::size_t warmup_runs_ = 0;
  std::size_t runs_of_thread_ = 0;
  std::size_t foreign_ = 0;
  std::size_t ties_ = 0;
  std::uint32_t thread_ = 0;
  Node undecided_;
  PlacedEvent::Evidence evidence_ = PlacedEvent::Evidence::order;
};

}  // namespace

Profile profile(const Graph& graph, const std::filesystem::path& trace, const Context& context) {
  return profile_after(0, graph, trace, context);
}

Profile profile_after(std::size_t warmup, const Graph& graph, const std::filesystem::path& trace,
                      const Context& context) {
  RunSteps steps(graph, context);
  if (steps.size() == 0) throw QueryError("the graph calls no operator, so a trace has nothing of it");
  TraceTables tables;
  TimeSums sums(steps, tables, warmup);
  RunFinder finder(graph, steps, tables, context, [&](const AlignedRun& run) { sums.add_run(run); });
  for_each_operator(trace, Stacks::skip, tables, context, [&](const TracedOperator& event) {
    sums.add_event(event);
    finder.add(event);
  });
  finder.finish();
  // One such run among several is where the recording began or ended.
  if (2 * finder.overgrown_runs() > sums.runs() + sums.warmup_runs()) {
    throw InputError(
        InputError::Kind::invalid, "",
        "it is of a deeper model: where the graph starts or ends, the trace has more of its layers",
        trace.string());
  }
  if (sums.runs() > 0) return sums.result(graph, context);
  if (sums.warmup_runs() > 0) {
    throw QueryError(fmt::format("the trace holds {}, and none is left after the warm-up",
                                 text::counted(sums.warmup_runs(), "run")));
  }
  throw InputError(
      InputError::Kind::invalid, "",
      fmt::format("it holds no whole run of this graph: {}; record this very program, through its "
                  "module() and at sizes that it allows",
                  finder.nearest().explanation()),
      trace.string());
}

}  // namespace fxpart
