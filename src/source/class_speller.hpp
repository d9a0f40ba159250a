#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "source/vocabulary.hpp"
#include "support/prefix_index.hpp"
#include "support/text.hpp"

namespace fxpart {

using ClassNameSet = std::set<std::string, std::less<>>;

/// Gives each class the shortest spelling that finds it and none of the others.
class ClassSpeller {
 public:
  /// Borrows the full names.
  explicit ClassSpeller(const ClassNameSet& classes) {
    for (const std::string& name : classes) by_key_[class_key(name)].push_back(&name);
  }

  std::string spell(const std::string& class_name) {
    const std::string short_name(text::last_part(class_name));
    std::string spelling = class_name.starts_with("torch.nn.") ? "nn." + short_name : short_name;
    const auto [is_ambiguous, is_new] = is_ambiguous_.try_emplace(spelling);
    if (is_new) is_ambiguous->second = by_key_.under(class_key(expand_short_form(spelling))).size() > 1;
    if (is_ambiguous->second) spelling = class_name;
    return looks_like_class(spelling) ? spelling : "class:" + spelling;
  }

 private:
  PrefixIndex<const std::string*> by_key_;
  std::map<std::string, bool> is_ambiguous_;
};

}  // namespace fxpart
