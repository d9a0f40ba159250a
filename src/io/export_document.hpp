#pragma once

// Export JSON, reduced to what a graph needs and with the differences between releases smoothed out.
// Keys may come in any order, so the whole document is read before any node is made.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "io/bytes.hpp"

namespace fxpart::exported {

enum class Passing : std::uint8_t { unsaid, positional, keyword };

struct Input {
  std::string_view name;
  Argument argument;
  Passing passing = Passing::unsaid;
};

struct Call {
  std::string_view target;
  std::string_view name;
  std::vector<Input> inputs;
  Argument::List outputs;
  /// `is_hop_single_tensor_return` is false: even one result comes in a tuple.
  bool returns_tuple = false;
  std::string_view source_fn_stack;
  std::string_view torch_fn;
  std::string_view nn_module_stack;
  std::string_view stack_trace;
  std::string_view custom;
};

struct Body;

/// What a NodeId in an Argument of a Body stands for: a named value, or a nested graph.
struct Mention {
  std::string_view name;
  ValueKind kind = ValueKind::unknown;
  std::unique_ptr<Body> nested{};
};

struct Body {
  Argument::List inputs;
  Argument::List outputs;
  std::vector<Call> calls;
  std::vector<Mention> mentions;
  std::vector<std::pair<std::string_view, Value>> tensors;
  bool returns_single_value = false;
};

struct Signature {
  std::vector<std::pair<std::string_view, State>> state;
  /// The name of each input spec, in order. Only those of constant inputs are filled in.
  std::vector<std::string_view> constant_names;
  std::vector<DeclaredMutation> mutations;
};

struct Document {
  Body body;
  std::optional<Signature> signature;
  Provenance provenance;
};

/// Parses `text` and builds its graph with `build`, during which the document's views are valid. Unset if
/// the text is well-formed JSON of another kind. Throws InputError.
std::optional<Graph> parse(PaddedText& text, const Limits& limits,
                           const std::function<Graph(Document&)>& build);

/// Makes the nodes that `torch.export.load` would.
Graph rebuild(Document& document, const Context& context);

}  // namespace fxpart::exported
