#include "cost/trace_operators.hpp"

#include <tuple>
#include <utility>

#include "cost/trace_sorter.hpp"
#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr double seconds_of(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

/// An event on a host thread. Device work stands at the moment of its launch.
struct ThreadEvent {
  std::int64_t start = 0;
  std::int64_t duration = 0;
  std::uint32_t thread = 0;
  TraceEvent::Kind kind = TraceEvent::Kind::operation;
  /// The operator, the frame or the marker's N.
  std::uint32_t name = 0;
  std::uint32_t shapes = 0;
  std::uint32_t node_name = 0;
  std::uint32_t call_stack = 0;

  /// What encloses comes first.
  [[nodiscard]] auto key() const {
    return std::tuple(thread, start, kind == TraceEvent::Kind::device_work, -duration, kind);
  }
};

/// Device work, or a moment on a host thread to which work with the same id belongs.
struct LaunchLink {
  std::int64_t id = 0;
  /// The moment, or the work's duration.
  std::int64_t time = 0;
  /// 0 for work.
  std::int64_t thread = 0;
  /// The work's second way to its operator.
  std::int64_t external_id = 0;

  [[nodiscard]] auto key() const { return std::pair(id, thread == 0); }
};

/// Takes events in any order. The profiler writes operators, frames and kernels one kind after another.
class EventOrder {
 public:
  EventOrder(Stacks stacks, TraceTables& tables) : stacks_(stacks), tables_(&tables) {}

  void add(const TraceEvent& event) {
    using Kind = TraceEvent::Kind;
    if (event.kind == Kind::function && stacks_ == Stacks::skip) return;
    if (event.kind == Kind::device_work) {
      has_device_work_ = true;
      return by_correlation_.add({event.correlation, event.duration, 0, event.external_id});
    }
    const std::uint32_t thread = threads_.number(event.thread);
    if (event.kind == Kind::launch) return by_correlation_.add({event.correlation, event.start, thread});
    ThreadEvent kept{event.start, event.duration, thread, event.kind, event.node_index};
    if (event.kind == Kind::function) kept.name = number_frame(event.name);
    if (event.kind == Kind::operation) {
      describe_operation(event, kept);
      by_external_id_.add({event.external_id, event.start, thread});
    }
    events_.add(kept);
  }

  template <class Visit>
  void drain(const Cancellation& cancellation, const Visit& visit) {
    if (has_device_work_) {
      place_work(by_correlation_, cancellation,
                 [&](const LaunchLink& work) { by_external_id_.add({work.external_id, work.time}); });
      place_work(by_external_id_, cancellation, [&](const LaunchLink& work) {
        ++tables_->stray_kernels;
        tables_->stray_device_seconds += seconds_of(work.time);
      });
    }
    events_.drain(cancellation, visit);
  }

 private:
  /// The name of a built-in method holds its object's address, so there is no end of those.
  std::uint32_t number_frame(std::string_view name) {
    return tables_->frames.number(parse_traced_frame(name) ? name : "");
  }

  void describe_operation(const TraceEvent& event, ThreadEvent& kept) {
    kept.name = tables_->operators.number(event.name);
    if (event.has_shapes) kept.shapes = tables_->shapes.number(event.shapes);
    if (!event.node_name.empty()) kept.node_name = tables_->node_names.number(event.node_name);
    if (event.call_stack.empty() || stacks_ == Stacks::skip) return;
    std::vector<std::uint32_t> frames;
    for (const std::string_view name : frames_of_call_stack(event.call_stack))
      frames.push_back(number_frame(name));
    kept.call_stack = tables_->call_stacks.number(frames);
  }

  template <class Otherwise>
  void place_work(SpillingSorter<LaunchLink>& links, const Cancellation& cancellation,
                  const Otherwise& otherwise) {
    LaunchLink moment;
    links.drain(cancellation, [&](const LaunchLink& link) {
      if (link.thread != 0) {
        moment = link;
      } else if (link.id != 0 && link.id == moment.id) {
        events_.add({moment.time, link.time, static_cast<std::uint32_t>(moment.thread),
                     TraceEvent::Kind::device_work});
      } else {
        otherwise(link);
      }
    });
  }

  Stacks stacks_;
  TraceTables* tables_;
  Numbering<std::string> threads_;
  SpillingSorter<ThreadEvent> events_;
  SpillingSorter<LaunchLink> by_correlation_;
  SpillingSorter<LaunchLink> by_external_id_;
  bool has_device_work_ = false;
};

/// The events of one kind that are under way, outermost first.
struct OpenEvents {
  std::vector<std::int64_t> ends;
  std::vector<std::uint32_t> names;

  void close_until(std::int64_t now) {
    while (!ends.empty() && ends.back() <= now) {
      ends.pop_back();
      names.pop_back();
    }
  }

  void open(const ThreadEvent& event) {
    ends.push_back(event.start + event.duration);
    names.push_back(event.name);
  }
};

/// Takes events in order, and visits each outermost operator once it has ended.
class OutermostOperators {
 public:
  OutermostOperators(TraceTables& tables, const std::function<void(const TracedOperator&)>& visit)
      : tables_(&tables), visit_(&visit) {}

  void add(const ThreadEvent& event) {
    using Kind = TraceEvent::Kind;
    if (event.thread != thread_) start_thread(event.thread);
    const bool is_work = event.kind == Kind::device_work;
    // With whole microseconds, a launch may fall on its operator's last.
    if (is_work ? event.start > end_ : event.start >= end_) finish();
    if (current_) {
      if (is_work) current_->device_seconds += seconds_of(event.duration);
      return;
    }
    for (OpenEvents* open : {&functions_, &graphs_, &markers_}) open->close_until(event.start);
    if (event.kind == Kind::operation) start_operator(event);
    if (event.kind == Kind::function) functions_.open(event);
    if (event.kind == Kind::node_marker) markers_.open(event);
    if (event.kind == Kind::graph_marker) {
      if (graphs_.ends.empty()) ++passes_;
      graphs_.open(event);
    }
    if (is_work) {
      ++tables_->stray_kernels;
      tables_->stray_device_seconds += seconds_of(event.duration);
    }
  }

  void finish() {
    if (current_) (*visit_)(*current_);
    current_.reset();
  }

 private:
  void start_thread(std::uint32_t thread) {
    finish();
    thread_ = thread;
    functions_ = graphs_ = markers_ = {};
  }

  void start_operator(const ThreadEvent& event) {
    end_ = event.start + event.duration;
    const bool has_call_stack = functions_.names.empty() && event.call_stack != 0;
    current_ = {.thread = thread_,
                .name = event.name,
                .shapes = event.shapes,
                .node_name = event.node_name,
                .marker = markers_.names.empty() ? std::nullopt : std::optional(markers_.names.back()),
                .pass = graphs_.ends.empty() ? 0 : passes_,
                .host_seconds = seconds_of(event.duration),
                .frames = has_call_stack ? tables_->call_stacks[event.call_stack] : functions_.names};
  }

  TraceTables* tables_;
  const std::function<void(const TracedOperator&)>* visit_;
  OpenEvents functions_;
  OpenEvents graphs_;
  OpenEvents markers_;
  std::optional<TracedOperator> current_;
  std::int64_t end_ = 0;
  std::uint64_t passes_ = 0;
  std::uint32_t thread_ = 0;
};

}  // namespace

void for_each_operator(const std::filesystem::path& file, Stacks stacks, TraceTables& tables,
                       const Context& context, const std::function<void(const TracedOperator&)>& visit) {
  EventOrder order(stacks, tables);
  try {
    read_trace(file, context, [&](const TraceEvent& event) { order.add(event); });
  } catch (const InputError& error) {
    throw error.in_file(file.string());
  }
  if (tables.operators.size() == 1) {
    throw InputError(InputError::Kind::wrong_format, "",
                     "it has no event of a PyTorch operator; record with torch.profiler and the CPU activity",
                     file.string());
  }
  OutermostOperators outermost(tables, visit);
  order.drain(context.cancellation, [&](const ThreadEvent& event) { outermost.add(event); });
  outermost.finish();
}

std::string dotted_operator(std::string_view traced_name) {
  std::string name(traced_name);
  if (const std::size_t colons = name.find("::"); colons != text::npos) name.replace(colons, 2, ".");
  return name;
}

}  // namespace fxpart
