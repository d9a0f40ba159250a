#pragma once

#include <string>

#include "fxpart/quant.hpp"

namespace fxpart {

/// The rule that the pattern states for a capture, else the one that its name implies.
const TensorRule& rule_of(const QuantPattern& pattern, const std::string& capture);

/// The capture at the end of a chain of shared rules. The pattern must have passed `check_rules`.
const std::string& leader_of(const QuantPattern& pattern, const std::string& capture);

/// Whether a rule quantizes the capture or refers to it, which quantizes even a value inside a match.
bool is_quantized_by_rule(const QuantPattern& pattern, const std::string& capture);

/// Throws QueryError if a rule names no capture of the pattern, or cannot be followed.
void check_rules(const QuantPattern& pattern);

}  // namespace fxpart
