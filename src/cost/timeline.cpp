#include "fxpart/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

#include "cost/trace_operators.hpp"
#include "fxpart/error.hpp"
#include "ops/names.hpp"
#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using FrameNumbers = std::vector<std::uint32_t>;

void add_to_total(TimelineTotal& total, const TimelineTotal& more) {
  total.count += more.count;
  total.seconds += more.seconds;
  total.device_seconds += more.device_seconds;
}

/// A trace has no overloads, so one that is asked for is ignored.
bool names_traced_operator(std::string_view asked, std::string_view traced, const SourceRules& rules) {
  text::consume(asked, "torch.ops.");
  const bool is_function = asked.starts_with("torch.") || asked.starts_with("F.");
  const std::string wanted = is_function ? family_of_callable(asked) : dotted_operator(asked);
  const OperatorName want = parse_operator_name(wanted);
  const auto is_wanted = [&](const std::string& name) {
    const OperatorName have = parse_operator_name(name);
    return want.space.empty() ? family_of_name(want.base) == family_of_name(have.base)
                              : want.space == have.space && want.base == have.base;
  };
  return is_wanted(dotted_operator(traced)) || is_wanted(rules.rename(dotted_operator(traced)));
}

/// Sums the runs of the operators by the stack of their first.
class RunCounter {
 public:
  RunCounter(const std::vector<std::string>& operators, const TraceTables& tables, const SourceRules& rules)
      : operators_(&operators), tables_(&tables), rules_(&rules) {}

  void add(const TracedOperator& event) {
    if (fits_.empty()) look_up_names();
    is_outermost_[event.name] = true;
    if (std::exchange(thread_, event.thread) != event.thread) recent_.clear();
    if (recent_.size() == fits_.size()) recent_.pop_front();
    recent_.push_back({event.name, {0, event.host_seconds, event.device_seconds}});
    if (fits_.front()[event.name]) recent_.back().frames.assign(event.frames.begin(), event.frames.end());
    const auto is_wanted = [](const Recent& one, const std::vector<bool>& fits) { return fits[one.name]; };
    if (!std::ranges::equal(recent_, fits_, is_wanted)) return;
    TimelineTotal& total = by_stack_[recent_.front().frames];
    ++total.count;
    for (const Recent& one : recent_) add_to_total(total, one.time);
    recent_.clear();
  }

  [[nodiscard]] const std::map<FrameNumbers, TimelineTotal>& by_stack() const { return by_stack_; }

  /// Says which names could never have been found.
  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> notes;
    for (std::size_t i = 0; i < fits_.size(); ++i) {
      std::vector<std::string> known;
      bool occurs = false;
      bool occurs_outermost = false;
      const std::string& asked = (*operators_)[i];
      for (std::uint32_t name = 1; name < is_outermost_.size(); ++name) {
        occurs = occurs || fits_[i][name];
        occurs_outermost = occurs_outermost || (fits_[i][name] && is_outermost_[name]);
        const std::string dotted = dotted_operator(tables_->operators[name]);
        const bool is_bare = asked.find_first_of(".:") == text::npos;
        if (is_outermost_[name]) known.emplace_back(is_bare ? text::last_part(dotted) : dotted);
      }
      if (occurs_outermost) continue;
      notes.push_back(
          occurs ? fmt::format("{} runs only inside other operators, and only the outermost count", asked)
                 : fmt::format("the trace has no operator {}{}", asked, text::did_you_mean(asked, known)));
    }
    return notes;
  }

 private:
  struct Recent {
    std::uint32_t name = 0;
    TimelineTotal time;
    FrameNumbers frames{};
  };

  void look_up_names() {
    is_outermost_.resize(tables_->operators.size());
    for (const std::string& asked : *operators_) {
      std::vector<bool>& fits = fits_.emplace_back(is_outermost_.size());
      for (std::uint32_t name = 1; name < fits.size(); ++name)
        fits[name] = names_traced_operator(asked, tables_->operators[name], *rules_);
    }
  }

  const std::vector<std::string>* operators_;
  const TraceTables* tables_;
  const SourceRules* rules_;
  /// For each name asked for, by the trace's operator.
  std::vector<std::vector<bool>> fits_;
  std::vector<bool> is_outermost_;
  std::deque<Recent> recent_;
  std::map<FrameNumbers, TimelineTotal> by_stack_;
  std::uint32_t thread_ = 0;
};

std::vector<TimelineFrame> timeline_frames(const FrameNumbers& numbers, const TraceTables& tables) {
  std::vector<TimelineFrame> frames;
  for (const std::uint32_t number : numbers) {
    if (const std::optional<TracedFrame> frame = parse_traced_frame(tables.frames[number]))
      frames.push_back({std::string(frame->file), frame->line, std::string(frame->function)});
  }
  return frames;
}

/// The profiler cuts the entries of `sys.path` off a file's path, which leaves the standard library known
/// only by its names.
bool is_framework_frame(const TimelineFrame& frame, const FrameRules& rules) {
  const std::string_view top = std::string_view(frame.file).substr(0, frame.file.find_first_of("./\\"));
  const bool is_standard = !top.empty() && first_line_from(embedded_file("timeline_stdlib.txt"), top) == top;
  return rules.is_framework(is_standard ? "lib/python3/" + frame.file : frame.file);
}

auto frame_order(const TimelineFrame& frame) { return std::tuple(frame.file, frame.line, frame.function); }

/// Stacks that differ only in built-in functions become one.
void merge_and_sort(std::vector<TimelineSite::Stack>& stacks) {
  std::ranges::sort(stacks, [](const auto& a, const auto& b) {
    return std::ranges::lexicographical_compare(a.frames, b.frames, {}, frame_order, frame_order);
  });
  std::vector<TimelineSite::Stack> merged;
  for (TimelineSite::Stack& stack : stacks) {
    if (merged.empty() || merged.back().frames != stack.frames) merged.push_back({std::move(stack.frames)});
    add_to_total(merged.back().total, stack.total);
  }
  std::ranges::stable_sort(merged, std::greater(), [](const auto& stack) { return stack.total.count; });
  stacks = std::move(merged);
}

}  // namespace

Timeline timeline(const std::filesystem::path& trace, const std::vector<std::string>& operators,
                  const Context& context) {
  if (operators.empty()) throw QueryError("a timeline needs at least one operator");
  if (std::ranges::count(operators, "") > 0) throw QueryError("an operator's name is empty");
  TraceTables tables;
  RunCounter counter(operators, tables, context.rules);
  for_each_operator(trace, Stacks::keep, tables, context,
                    [&](const TracedOperator& one) { counter.add(one); });

  Timeline result{.sites = {}, .no_stack = {}, .framework_only = {}, .notes = counter.notes()};
  std::map<decltype(frame_order({})), TimelineSite> sites;
  for (const auto& [numbers, total] : counter.by_stack()) {
    context.cancellation.poll();
    std::vector<TimelineFrame> frames = timeline_frames(numbers, tables);
    const auto own = std::find_if(frames.rbegin(), frames.rend(), [&](const TimelineFrame& frame) {
      return !is_framework_frame(frame, context.rules.frames);
    });
    if (own == frames.rend()) {
      add_to_total(numbers.empty() ? result.no_stack : result.framework_only, total);
      continue;
    }
    TimelineSite& site = sites.try_emplace(frame_order(*own), TimelineSite{*own}).first->second;
    add_to_total(site.total, total);
    site.stacks.push_back({std::move(frames), total});
  }
  for (auto& [order, site] : sites) {
    merge_and_sort(site.stacks);
    result.sites.push_back(std::move(site));
  }
  std::ranges::stable_sort(result.sites, std::greater(), [](const auto& site) { return site.total.count; });
  if (result.no_stack.count > 0 && tables.frames.size() == 1)
    result.notes.emplace_back("the trace has no Python stacks; record it with with_stack=True");
  return result;
}

}  // namespace fxpart
