#pragma once

#include <string_view>

namespace fxpart::view {

/// The page, with its script and styles, on either side of its data.
struct PageTemplate {
  std::string_view before_data;
  std::string_view after_data;
};

/// viewer/bundle.js writes the definition. In a build without the viewer, both are empty.
PageTemplate page_template();

}  // namespace fxpart::view
