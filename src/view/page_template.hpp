#pragma once

#include <string_view>

namespace fxpart::view {

/// The page, with its script and styles, on either side of its data.
struct PageTemplate {
  std::string_view before_data;
  std::string_view after_data;
};

/// viewer/bundle.js writes the definition. Without Node.js it is no_page_template.cpp's, which is empty.
PageTemplate page_template();

}  // namespace fxpart::view
