#pragma once

#include <string>

#include "fxpart/context.hpp"
#include "io/stored_program.hpp"

namespace fxpart::exported {

/// Writes a subgraph, and those in it, as a `graph` of export JSON. `home` is the path of its original. What
/// equals the node of the same name there is copied as text, unknown fields included.
void write_body(JsonOutput& out, const Subgraph& subgraph, const std::string& home,
                const StoredDocument& document, const Context& context);

}  // namespace fxpart::exported
