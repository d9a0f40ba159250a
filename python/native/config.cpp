// Rules, schemas, limits, presets and support rules, from files or from Python's values.

#include "fxpart/json.hpp"
#include "session.hpp"

namespace fxpart::python {
namespace {

template <class Config>
Config read_config(py::handle given, Config (*load_file)(const std::filesystem::path&)) {
  const auto text = given.cast<std::string>();
  if (py::isinstance<py::bytes>(given)) return load_file(text);
  try {
    return nlohmann::json::parse(text).get<Config>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError(InputError::Kind::malformed, "", error.what());
  }
}

Limits read_limits(py::handle given) {
  Limits limits;
  const auto read = [&](const char* name, std::size_t& limit) {
    if (const py::object value = given.attr(name); !value.is_none()) limit = value.cast<std::size_t>();
  };
  read("unpacked_bytes", limits.unpacked_bytes);
  read("inflation", limits.inflation);
  read("json_depth", limits.json_depth);
  read("graph_depth", limits.graph_depth);
  read("nodes", limits.nodes);
  read("pattern_size", limits.pattern_size);
  read("matches", limits.matches);
  return limits;
}

}  // namespace

Context read_context(py::handle options) {
  Context context;
  if (const py::object rules = options.attr("rules"); !rules.is_none())
    context.rules = read_config(rules, load_rules);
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
  return py::isinstance<py::bytes>(preset) || text.starts_with('{') ? read_config(preset, load_preset)
                                                                    : builtin_preset(text);
}

SupportRules read_support(py::handle support) { return read_config(support, load_support); }

}  // namespace fxpart::python
