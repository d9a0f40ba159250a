#pragma once

#include "session.hpp"

namespace fxpart::python {

/// Makes the Python object of a call's argument, as a visitor of its variant.
struct ArgumentWrapper {
  const Session& session;
  std::function<py::object(NodeId)> wrap_reference;

  py::object operator()(std::monostate /*none*/) const { return py::none(); }
  py::object operator()(bool value) const { return py::bool_(value); }
  py::object operator()(std::int64_t value) const { return py::int_(value); }
  py::object operator()(double value) const { return py::float_(value); }
  py::object operator()(const std::string& text) const { return to_str(text); }
  py::object operator()(const Literal& literal) const {
    return session.wrap(fields::Record{"Literal", {{"text", literal.text}}});
  }
  py::object operator()(NodeId id) const { return wrap_reference(id); }
  py::object operator()(const Argument::List& items) const {
    py::list result;
    for (const Argument& item : items) result.append(std::visit(*this, item.variant()));
    return result;
  }
  py::object operator()(const Argument::Dict& entries) const {
    py::dict result;
    for (const auto& [key, value] : entries) result[to_str(key)] = std::visit(*this, value.variant());
    return result;
  }
};

}  // namespace fxpart::python
