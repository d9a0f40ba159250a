// The extension module, and fxpart's errors as Python's.

#include "session.hpp"

namespace fxpart::python {
namespace {

void raise(const char* type_name, const Error& error,
           std::initializer_list<std::pair<const char*, py::object>> attributes = {}) {
  const py::object type = py::module_::import("fxpart._errors").attr(type_name);
  const py::object instance = type(to_str(error.what()));
  for (const auto& [name, value] : attributes) instance.attr(name) = value;
  PyErr_SetObject(type.ptr(), instance.ptr());
}

std::string_view name_of(InputError::Kind kind) {
  switch (kind) {
    case InputError::Kind::unreadable:
      return "unreadable";
    case InputError::Kind::empty:
      return "empty";
    case InputError::Kind::truncated:
      return "truncated";
    case InputError::Kind::corrupt:
      return "corrupt";
    case InputError::Kind::wrong_format:
      return "wrong_format";
    case InputError::Kind::malformed:
      return "malformed";
    case InputError::Kind::invalid:
      return "invalid";
    case InputError::Kind::newer_version:
      return "newer_version";
    case InputError::Kind::unknown_model:
      return "unknown_model";
    case InputError::Kind::too_large:
      return "too_large";
  }
  return {};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error,
          {{"kind", to_str(name_of(error.kind()))},
           {"file", to_str(error.file())},
           {"place", to_str(error.place())},
           {"cause", to_str(error.cause())}});
  } catch (const PatternError& error) {
    raise("PatternError", error,
          {{"column", py::int_(error.column())}, {"excerpt", to_str(error.excerpt())}});
  } catch (const QueryError& error) {
    raise("QueryError", error);
  } catch (const OutputError& error) {
    raise("OutputError", error);
  } catch (const BudgetError& error) {
    raise("BudgetError", error);
  } catch (const Error& error) {
    raise("Error", error);
  } catch (const std::runtime_error&) {
    // pybind11 throws this when Python cannot allocate an object. Python's own error is the one to keep.
    if (PyErr_ExceptionMatches(PyExc_MemoryError) == 0) throw;
  }
}

}  // namespace
}  // namespace fxpart::python

// NOLINTNEXTLINE: the macro's expansion is pybind11's.
PYBIND11_MODULE(_native, module) {
  using namespace fxpart::python;
  module.attr("version") = FXPART_VERSION;
  py::register_local_exception_translator(translate);
  bind_graph(module);
  bind_programs(module);
  bind_live(module);
  bind_live_rewrites(module);
  bind_sources(module);
  bind_matches(module);
  bind_rewrites(module);
  bind_splits(module);
  bind_costs(module);
  bind_inspection(module);
  bind_timing(module);
}
