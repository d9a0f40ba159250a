#pragma once

// Export JSON, reduced to what a graph needs and with the differences between releases smoothed out.
// Keys may come in any order, so all else is read before a node is made from any call.

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "io/bytes.hpp"
#include "io/export_weights.hpp"

namespace fxpart::exported {

enum class Passing : std::uint8_t { unsaid, positional, keyword };

struct Input {
  std::string_view name;
  Argument argument;
  Passing passing = Passing::unsaid;
};

struct StoredCall {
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

/// What a NodeId in an Argument of a Body stands for: a named value, a nested graph or an attribute.
struct Mention {
  std::string_view name;
  ValueKind kind = ValueKind::unknown;
  std::unique_ptr<Body> nested{};
  /// It is an attribute of the module, which a `get_attr` fetches.
  bool is_attribute = false;
};

/// What the file says of a named value. The two are as in a NodeSpec.
struct StoredValue {
  Value value;
  std::optional<std::vector<std::int64_t>> strides{};
};

struct Body {
  Argument::List inputs;
  Argument::List outputs;
  std::vector<StoredCall> calls;
  std::vector<Mention> mentions;
  std::deque<std::pair<std::string_view, StoredValue>> tensors;
  std::vector<std::pair<std::string_view, StoredValue>> symbolic_values;
  bool returns_single_value = false;
  /// Where the list of calls opens in the text.
  const char* calls_text = nullptr;
};

struct Signature {
  std::vector<std::pair<std::string_view, State>> state;
  /// The name of each input spec, in order. Only those of constant inputs are filled in.
  std::vector<std::string_view> constant_names;
  std::vector<DeclaredMutation> mutations;
  std::vector<TrainingOutput> training_outputs;
};

struct Document {
  Body body;
  std::optional<Signature> signature;
  Provenance provenance;
  /// If set, it gives the top graph's calls run by run, each with its mentions, and then nothing.
  std::function<std::optional<Body>()> next_calls;
};

/// Parses `text` and builds its graph with `build`, during which the document's views are valid. Unset if
/// the text is well-formed JSON of another kind. Throws InputError. If `build` throws one, it may be called
/// again.
std::optional<Graph> parse(PaddedText& text, const Context& context,
                           const std::function<Graph(Document&)>& build);

/// Makes the nodes that `torch.export.load` would.
Graph rebuild(Document& document, StoredWeights& weights, const Context& context);

}  // namespace fxpart::exported
