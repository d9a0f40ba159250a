// Rules, schemas, limits, presets, recipes and support rules, from files or from Python's values.

#include <chrono>

#include "session.hpp"

namespace fxpart::python {
namespace {

template <class Config>
Config read_config(py::handle given, Config (*load_file)(const std::filesystem::path&),
                   Config (*parse)(std::string_view)) {
  const auto text = given.cast<std::string>();
  return py::isinstance<py::bytes>(given) ? load_file(text) : parse(text);
}

/// Runs Python's signal handlers now and then, so that Ctrl-C raises KeyboardInterrupt from within long work.
/// Python handles signals on its main thread only, so no other thread waits for the GIL or touches `due`.
Cancellation cancel_on_signal() {
  using Clock = std::chrono::steady_clock;
  const auto main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  return {[main_thread, due = std::make_shared<Clock::time_point>()] {
    constexpr std::chrono::milliseconds interval(100);
    if (PyThread_get_thread_ident() != main_thread || Clock::now() < *due) return;
    const py::gil_scoped_acquire gil;
    *due = Clock::now() + interval;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }};
}

}  // namespace

void read_option(py::handle given, std::size_t& number) {
  if (!given.is_none()) number = given.cast<std::size_t>();
}
void read_option(py::handle given, bool& flag) {
  flag = py::bool_(py::reinterpret_borrow<py::object>(given));
}
void read_option(py::handle given, std::vector<std::string>& texts) { texts = to_strings(given); }

Limits read_limits(py::handle given) {
  const auto limits = read_options<Limits>(given.attr("__dict__"));
  limits.check();
  return limits;
}

Context read_context(py::handle options) {
  prepare_to_throw();
  Context context{.cancellation = cancel_on_signal()};
  if (const py::object rules = options.attr("rules"); !rules.is_none())
    context.rules = read_config(rules, load_rules, parse_rules);
  for (const py::handle given : options.attr("schemas")) {
    const auto text = given.cast<std::string>();
    for (Schema& schema :
         py::isinstance<py::bytes>(given) ? load_schemas(text) : std::vector{Schema::parse(text)})
      context.schemas.add(std::move(schema));
  }
  if (const py::object limits = options.attr("limits"); !limits.is_none())
    context.limits = read_limits(limits);
  return context;
}

Preset read_preset(py::handle preset) {
  const auto text = preset.cast<std::string>();
  return py::isinstance<py::bytes>(preset) || text.starts_with('{')
             ? read_config(preset, load_preset, parse_preset)
             : builtin_preset(text);
}

Recipe read_recipe(py::handle recipe) {
  const auto text = recipe.cast<std::string>();
  return py::isinstance<py::bytes>(recipe) || text.starts_with('{')
             ? read_config(recipe, load_recipe, parse_recipe)
             : builtin_recipe(text);
}

SupportRules read_support(py::handle support) { return read_config(support, load_support, parse_support); }

}  // namespace fxpart::python
