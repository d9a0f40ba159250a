#include "match/quant_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>

#include "fxpart/error.hpp"
#include "match/lookup.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool has_role(std::string_view capture, std::string_view role) {
  return capture.ends_with(role) &&
         (capture.size() == role.size() || capture[capture.size() - role.size() - 1] == '_');
}

class RuleChecker {
 public:
  explicit RuleChecker(const QuantPattern& pattern)
      : pattern_(pattern), captures_(captures_of(pattern.pattern)) {}

  void run() const {
    for (const auto& [capture, rule] : pattern_.tensors) {
      require_capture(capture);
      check(capture, rule);
    }
    const Treatment output = pattern_.output.treatment;
    if (output == Treatment::weight || output == Treatment::bias || output == Treatment::derived_bias)
      refuse("its output cannot be a weight or a bias");
    check("the output", pattern_.output);
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw QueryError(fmt::format("in the pattern {}, {}", pattern_.name, cause));
  }

  void require_capture(const std::string& name) const {
    if (!std::ranges::binary_search(captures_, name))
      refuse(fmt::format("nothing is captured as '{}'{}", name, text::did_you_mean(name, captures_)));
  }

  void check(std::string_view subject, const TensorRule& rule) const {
    for (const std::string& source : rule.sources) require_capture(source);
    if (rule.treatment == Treatment::fixed &&
        (std::isnan(rule.scale) || rule.scale < std::numeric_limits<float>::min() ||
         rule.scale > std::numeric_limits<float>::max()))
      refuse(fmt::format("the scale of {} must be above 0, and fit a float32", subject));
    if (rule.treatment == Treatment::shared) check_shared(subject, rule);
    if (rule.treatment != Treatment::derived_bias) return;
    const auto is = [&](std::size_t source, Treatment treatment) {
      return rule_of(pattern_, rule.sources[source]).treatment == treatment;
    };
    if (rule.sources.size() != 2 || !is(1, Treatment::weight) ||
        !(is(0, Treatment::activation) || is(0, Treatment::fixed) || is(0, Treatment::shared)))
      refuse(fmt::format("{} must be derived from a quantized input and a weight, in that order", subject));
  }

  void check_shared(std::string_view subject, const TensorRule& first) const {
    const TensorRule* rule = &first;
    for (std::size_t steps = 0; rule->treatment == Treatment::shared; ++steps) {
      if (rule->sources.size() != 1) refuse(fmt::format("{} must follow one capture", subject));
      if (steps > pattern_.tensors.size()) refuse(fmt::format("the rules for {} lead in a circle", subject));
      rule = &rule_of(pattern_, rule->sources.front());
    }
    if (rule->treatment != Treatment::activation && rule->treatment != Treatment::fixed)
      refuse(fmt::format("{} can share its parameters only with an activation", subject));
  }

  const QuantPattern& pattern_;
  std::vector<std::string> captures_;
};

}  // namespace

std::string_view to_string(Treatment treatment) {
  constexpr std::array names{"float", "activation", "weight", "bias", "derived_bias", "fixed", "shared"};
  return names.at(static_cast<std::size_t>(treatment));
}

const TensorRule& rule_of(const QuantPattern& pattern, const std::string& capture) {
  static const TensorRule activation{Treatment::activation};
  static const TensorRule weight{Treatment::weight};
  static const TensorRule bias{Treatment::bias};
  if (const auto stated = pattern.tensors.find(capture); stated != pattern.tensors.end())
    return stated->second;
  if (has_role(capture, "weight")) return weight;
  return has_role(capture, "bias") ? bias : activation;
}

const std::string& leader_of(const QuantPattern& pattern, const std::string& capture) {
  const std::string* leader = &capture;
  while (rule_of(pattern, *leader).treatment == Treatment::shared)
    leader = &rule_of(pattern, *leader).sources.front();
  return *leader;
}

bool is_quantized_by_rule(const QuantPattern& pattern, const std::string& capture) {
  const auto refers_to_it = [&](const TensorRule& rule) {
    return std::ranges::count(rule.sources, capture) > 0;
  };
  if (const auto stated = pattern.tensors.find(capture); stated != pattern.tensors.end())
    return stated->second.treatment != Treatment::in_float;
  return refers_to_it(pattern.output) ||
         std::ranges::any_of(std::views::values(pattern.tensors), refers_to_it);
}

void check_rules(const QuantPattern& pattern) { RuleChecker(pattern).run(); }

}  // namespace fxpart
