#pragma once

#include <string>

#include "fxpart/view.hpp"

namespace fxpart::view {

/// All that the page shows, as the JSON that viewer/src/data.ts describes. It is ASCII and holds no `<`, so
/// it can stand in a script element.
std::string page_data(const Graph& graph, const ViewOptions& options, const Context& context);

}  // namespace fxpart::view
