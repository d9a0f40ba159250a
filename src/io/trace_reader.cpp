#include "io/trace_reader.hpp"

#include <algorithm>
#include <cmath>

#include "io/json_walker.hpp"
#include "io/trace_text.hpp"

namespace fxpart {
namespace {

class EventParser {
 public:
  explicit EventParser(const Context& context) : walker_(context.limits, context.cancellation) {}

  /// Null for an event of no interest. Valid until the next call.
  const TraceEvent* parse(std::span<char> source) {
    replace_lone_surrogates(source);
    clear();
    walker_.read_document(parser_, {source.data(), source.size()}, [&](simdjson::ondemand::document& root) {
      simdjson::ondemand::object object;
      if (root.get_object().get(object) != simdjson::SUCCESS)
        walker_.expected("an event, which is an object");
      walker_.members(object, [&](std::string_view key, Json& value) { return read_member(key, value); });
      if (root.current_location().error() != simdjson::OUT_OF_BOUNDS) walker_.expected("a comma after it");
    });
    if (phase_ != "X" || !classify()) return nullptr;
    event_.start = nanoseconds(start_, "ts");
    event_.duration = nanoseconds(duration_, "dur");
    if (event_.duration < 0) throw InputError(InputError::Kind::invalid, "dur", "the duration is negative");
    event_.thread.assign(process_).append(" ").append(thread_);
    return &event_;
  }

 private:
  using Json = JsonWalker::Json;
  using Kind = TraceEvent::Kind;

  void clear() {
    phase_ = category_ = process_ = thread_ = event_.name = event_.node_name = event_.call_stack = {};
    start_ = duration_ = std::numeric_limits<double>::quiet_NaN();
    event_.has_shapes = false;
    event_.correlation = event_.external_id = 0;
  }

  /// The walker's own `string` would keep a copy for good.
  bool read_text(Json& value, std::string_view& text) const {
    if (JsonWalker::first_character(value) != '"') return false;
    if (value.get_string().get(text) != simdjson::SUCCESS) walker_.expected("a string with valid escapes");
    return true;
  }

  static bool read_id(Json& value, std::int64_t& id) {
    return value.get_int64().get(id) == simdjson::SUCCESS;
  }

  /// Returns false for a member that is still to be skipped.
  bool read_member(std::string_view key, Json& value) {
    if (key == "ph") return read_text(value, phase_);
    if (key == "cat") return read_text(value, category_);
    if (key == "name") return read_text(value, event_.name);
    if (key == "ts" || key == "dur")
      return value.get_double().get(key == "ts" ? start_ : duration_) == simdjson::SUCCESS;
    if (key == "pid" || key == "tid")
      (key == "pid" ? process_ : thread_) = text::trim(value.raw_json_token());
    if (key != "args" || JsonWalker::first_character(value) != '{') return false;
    walker_.members(value, [&](std::string_view name, Json& member) { return read_argument(name, member); });
    return true;
  }

  bool read_argument(std::string_view key, Json& value) {
    if (key == "External id") return read_id(value, event_.external_id);
    if (key == "correlation") return read_id(value, event_.correlation);
    if (key == "node_name") return read_text(value, event_.node_name);
    if (key == "Call stack") return read_text(value, event_.call_stack);
    if (key != "Input Dims") return false;
    event_.has_shapes = true;
    event_.shapes.clear();
    walker_.items(value, [&](Json& argument) {
      std::vector<std::int64_t> sizes;
      walker_.items(argument, [&](Json& size) {
        JsonWalker::first_character(size) == '[' ? walker_.skip(size)
                                                 : sizes.push_back(walker_.integer(size));
      });
      if (!sizes.empty()) event_.shapes.push_back(std::move(sizes));
    });
    return true;
  }

  /// Sets the kind, or returns false.
  bool classify() {
    const auto is = [&](Kind kind) {
      event_.kind = kind;
      return true;
    };
    std::string_view name = event_.name;
    if (category_ == "python_function") return is(Kind::function);
    if (text::is_one_of(category_, {"kernel", "gpu_memcpy", "gpu_memset"})) return is(Kind::device_work);
    if (category_.ends_with("_runtime") || category_.ends_with("_driver")) return is(Kind::launch);
    // Dynamo runs operators on fake tensors while it compiles.
    if (name.ends_with("(dynamo_timed)") && category_ != "gpu_user_annotation") return is(Kind::operation);
    // The older `torch.autograd.profiler` writes no category.
    if (!category_.empty() && category_ != "cpu_op") return false;
    if (text::consume(name, "## ") && name.ends_with(" ##")) {
      name.remove_suffix(3);
      if (name.ends_with(".py")) return is(Kind::graph_marker);
      const std::optional<std::uint32_t> index = text::to_integer<std::uint32_t>(name);
      event_.node_index = index.value_or(0);
      return index && is(Kind::node_marker);
    }
    // What has no namespace, such as a custom autograd function, only encloses operators.
    const std::size_t colons = name.find("::");
    if (colons == text::npos) return false;
    event_.name = name.substr(0, name.find('.', colons));
    return is(Kind::operation);
  }

  /// The whole microseconds are converted apart, since a double cannot hold a date's nanoseconds.
  static std::int64_t nanoseconds(double microseconds, const char* key) {
    constexpr double latest = 4e15;
    if (std::isnan(microseconds) || std::abs(microseconds) > latest)
      throw InputError(InputError::Kind::invalid, key, "expected a finite number of microseconds");
    const double whole = std::floor(microseconds);
    return (static_cast<std::int64_t>(whole) * 1000) + std::llround((microseconds - whole) * 1000);
  }

  simdjson::ondemand::parser parser_;
  JsonWalker walker_;
  TraceEvent event_;
  std::string_view phase_;
  std::string_view category_;
  std::string_view process_;
  std::string_view thread_;
  double start_ = 0;
  double duration_ = 0;
};

}  // namespace

void read_trace(const std::filesystem::path& file, const Context& context,
                const std::function<void(const TraceEvent&)>& visit) {
  context.limits.check();
  EventParser parser(context);
  for_each_event_text(file, context, [&](std::span<char> source) {
    if (const TraceEvent* event = parser.parse(source)) visit(*event);
  });
}

std::optional<TracedFrame> parse_traced_frame(std::string_view name) {
  const std::size_t close = name.rfind("): ");
  const std::size_t open = name.rfind('(', close);
  if (close == text::npos || open == text::npos) return std::nullopt;
  const auto line = text::to_integer<std::size_t>(name.substr(open + 1, close - open - 1));
  if (!line) return std::nullopt;
  return TracedFrame{name.substr(0, open), *line, name.substr(close + 3)};
}

std::vector<std::string_view> frames_of_call_stack(std::string_view call_stack) {
  std::vector<std::string_view> names = text::split(call_stack, ';');
  std::ranges::transform(names, names.begin(), text::trim);
  std::erase(names, "");
  std::ranges::reverse(names);
  return names;
}

}  // namespace fxpart
