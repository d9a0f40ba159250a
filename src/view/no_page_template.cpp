#include "view/page_template.hpp"

fxpart::view::PageTemplate fxpart::view::page_template() { return {}; }
