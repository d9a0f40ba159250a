#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "fxpart/metadata.hpp"

namespace fxpart {

/// Strict export records a module's path as the Python expression that reached it: `L['self'].b[0]`,
/// `d._modules['a']`, `layers.slice(1, 2, None).0`, `_export_root.fc`. This turns each into the path that
/// `named_modules()` gives, and owns the new text.
class ModulePaths {
 public:
  void normalize(std::vector<ModuleFrame>& stack);

 private:
  std::unordered_set<std::string> paths_;
};

}  // namespace fxpart
