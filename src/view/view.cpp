#include "fxpart/view.hpp"

#include "fxpart/error.hpp"
#include "view/page_data.hpp"
#include "view/page_template.hpp"

namespace fxpart {

bool has_viewer() { return !view::page_template().before_data.empty(); }

std::string to_html(const Graph& graph, const ViewOptions& options, const Context& context) {
  if (!has_viewer()) {
    throw Error(
        "this build has no viewer: install Node.js 18 or later and npm (apt-get install nodejs npm), then "
        "build again with the Meson option -Dviewer=enabled, within reach of an npm registry");
  }
  const auto [before_data, after_data] = view::page_template();
  return std::string(before_data).append(view::page_data(graph, options, context)).append(after_data);
}

}  // namespace fxpart
