#pragma once

#include <pybind11/pybind11.h>

namespace fxpart::python {

/// Adds `live_nodes_feed(first, second)`: whether a live node in the list `second` reads one in `first`. It
/// returns None, and leaves the question to Python, for any other nodes and for a search that grows long.
void bind_live_edges(pybind11::module_& module);

}  // namespace fxpart::python
