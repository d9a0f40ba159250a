#pragma once

#include "live_converter.hpp"

namespace fxpart::python {

/// The partitions as Python objects, keyed by the values of `wanted`. If only an excerpt was converted, it
/// gives the boundaries in the top graph.
py::dict wrap_live_partitions(const SourcePartitions& found, const py::dict& wanted, Conversion& converted);

}  // namespace fxpart::python
