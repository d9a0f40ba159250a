// Export JSON stores calls and the values that they pass. This restores the placeholder, get_attr, getitem
// and output nodes around them.

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "fxpart/builder.hpp"
#include "fxpart/error.hpp"
#include "fxpart/io.hpp"
#include "graph/values.hpp"
#include "io/export_document.hpp"
#include "io/export_text.hpp"
#include "support/name_map.hpp"
#include "support/text.hpp"

namespace fxpart::exported {
namespace {

/// `max_dim` for `torch.ops.aten.max.dim`.
std::string name_from_target(std::string_view target) {
  const bool is_operator = text::consume(target, "torch.ops.");
  target = is_operator ? target.substr(target.find('.') + 1) : text::last_part(target);
  std::string name;
  for (std::size_t i = 0; i < target.size(); ++i) {
    if (i > 0 && text::is_upper(target[i]) && text::is_lower(target[i - 1])) name += '_';
    name += text::is_word(target[i]) ? text::to_lower(target[i]) : '_';
  }
  return name.empty() ? "call" : name;
}

/// Whether the target is an operator, bare or in one of ExecuTorch's wrappers, and no Python function.
bool names_operator(std::string_view target) {
  return target.starts_with("torch.ops.") || target.starts_with("executorch.exir.dialects.");
}

/// What all graphs of one document share.
struct Shared {
  const Schemas& schemas;
  StoredWeights& weights;
  std::unordered_map<std::string_view, std::optional<Schema>> schema_by_target{};
  ModulePaths paths{};
  /// Neighbours mostly have the same module stack.
  std::string_view last_stack_text{};
  std::vector<ModuleFrame> last_stack{};
  bool get_attr_has_metadata = false;

  const std::optional<Schema>& schema(std::string_view target) {
    const auto [entry, is_new] = schema_by_target.try_emplace(target);
    if (is_new) {
      text::consume(target, "torch.ops.");
      entry->second = schemas.find(SourceRules().rename(target));
    }
    return entry->second;
  }

  Metadata metadata(const StoredCall& call) {
    if (call.nn_module_stack != last_stack_text) {
      last_stack_text = call.nn_module_stack;
      last_stack = parse_module_stack(last_stack_text);
      paths.normalize(last_stack);
    }
    return {parse_source_fn_stack(call.source_fn_stack), parse_torch_fn(call.torch_fn), last_stack,
            call.stack_trace, call.custom};
  }
};

class Rebuilder {
 public:
  Rebuilder(GraphBuilder builder, Body& body, Shared& shared)
      : builder_(std::move(builder)), body_(body), shared_(shared) {
    for (auto& tensor : body.tensors) add_stored_name(tensor.first, &tensor.second);
    for (auto& symbolic : body.symbolic_values) add_stored_name(symbolic.first, &symbolic.second);
    use_mentions(body);
  }

  /// `next_calls` is as in a Document.
  void run(const Signature& signature, const std::function<std::optional<Body>()>& next_calls = {}) {
    add_placeholders(signature);
    for (StoredCall& call : body_.calls) add_call(call);
    while (std::optional<Body> piece = next_calls ? next_calls() : std::nullopt) {
      use_mentions(*piece);
      for (StoredCall& call : piece->calls) add_call(call);
    }
    mentions_ = body_.mentions;
    for (Argument& output : body_.outputs) link(output, {});
    const bool is_bare = body_.returns_single_value && body_.outputs.size() == 1;
    builder_.add({.name = fresh_name("output"),
                  .op = Op::output,
                  .target = "output",
                  .args = {is_bare ? body_.outputs.front() : Argument::list(std::move(body_.outputs))}});
  }

 private:
  /// Makes the ids in arguments stand for these mentions, and reserves the names that nothing describes.
  void use_mentions(const Body& calls) {
    mentions_ = calls.mentions;
    for (const Mention& mention : mentions_) {
      const bool is_described = mention.kind == ValueKind::tensor && !body_.tensors.empty();
      if (mention.nested || mention.is_attribute || is_described || stored_.find(mention.name) != nullptr)
        continue;
      // Only with a later run of calls: `fresh_name` may have given the name away.
      if (builder_.contains(mention.name))
        throw InputError(InputError::Kind::invalid, std::string(mention.name), "the name is taken");
      add_stored_name(mention.name, nullptr);
    }
  }

  [[nodiscard]] const Mention* mentioned(const Argument& argument) const {
    const auto* id = argument.get_if<NodeId>();
    return id != nullptr ? &mentions_[static_cast<std::size_t>(*id)] : nullptr;
  }

  void add_stored_name(std::string_view name, StoredValue* value) {
    stored_.find_or_add(name, [&] { return std::pair(name, value); });
  }

  /// Gives the node the name and the description of the value that is mentioned.
  void stand_for(NodeSpec& node, const Mention& mention) {
    node.name = mention.name;
    node.value.kind = mention.kind;
    const auto* stored = stored_.find(mention.name);
    if (stored == nullptr || stored->second == nullptr || stored->second->value.kind != mention.kind) return;
    node.value = std::move(stored->second->value);
    node.strides = std::move(stored->second->strides);
  }

  /// A name that no node has and no stored value will need.
  std::string fresh_name(std::string_view wanted) {
    std::string name(wanted);
    while (builder_.contains(name) || stored_.find(name) != nullptr) {
      name = fmt::format("{}_{}", wanted, ++last_suffix_[std::string(wanted)]);
    }
    return name;
  }

  void add_placeholders(const Signature& signature) {
    const std::unordered_map<std::string_view, State> state(signature.state.begin(), signature.state.end());
    for (std::size_t i = 0; i < body_.inputs.size(); ++i) {
      const Mention* input = mentioned(body_.inputs[i]);
      if (input == nullptr) {
        const bool is_named = i < signature.constant_names.size() && !signature.constant_names[i].empty();
        builder_.placeholder(
            fresh_name(is_named ? std::string(signature.constant_names[i]) : fmt::format("arg{}", i)),
            {.kind = ValueKind::scalar});
        continue;
      }
      const auto found = state.find(input->name);
      NodeSpec node{.op = Op::placeholder, .target = input->name};
      stand_for(node, *input);
      if (found != state.end()) {
        node.state = found->second;
        shared_.weights.describe(node);
      }
      builder_.add(std::move(node));
    }
  }

  /// A graph used twice is stored twice, and built once.
  Argument add_get_attr(const Mention& attribute, const Metadata& meta) {
    if (attribute.nested && built_graphs_.insert(attribute.name).second)
      Rebuilder(builder_.nested(attribute.name), *attribute.nested, shared_).run({});
    return builder_.add({.name = fresh_name(attribute.name),
                         .op = Op::get_attr,
                         .target = attribute.name,
                         .value = {.kind = attribute.kind},
                         .meta = shared_.get_attr_has_metadata ? meta : Metadata{}});
  }

  /// Makes an argument's mentions into references to nodes. A value's name is its node's.
  void link(Argument& argument, const Metadata& meta) {
    argument.replace_nodes([&](NodeId id) {
      const Mention& mention = mentions_[static_cast<std::size_t>(id)];
      const Argument node = mention.nested || mention.is_attribute ? add_get_attr(mention, meta)
                                                                   : builder_.reference(mention.name);
      return std::get<NodeId>(node.variant());
    });
  }

  /// Before 2.7 a file does not say how an argument was passed, and PyTorch goes by the operator's schema.
  static bool is_positional(const StoredCall& call, const Input& input, const std::optional<Schema>& schema) {
    if (input.passing != Passing::unsaid) return input.passing == Passing::positional;
    if (input.name.empty()) return true;
    if (schema) {
      const auto parameter = std::ranges::find(schema->arguments, input.name, &SchemaArgument::name);
      if (parameter == schema->arguments.end()) return false;
      return !parameter->keyword_only && (!parameter->default_value || input.name == "from");
    }
    if (call.target.find("higher_order") != text::npos) return false;
    // With no schema: Python's functions take no keywords, and an operator's tensors seldom have defaults.
    return !names_operator(call.target) || mentions_node(input.argument);
  }

  void add_arguments(StoredCall& call, NodeSpec& node) {
    const std::optional<Schema>& schema = shared_.schema(call.target);
    const bool keeps_names = !schema && names_operator(call.target);
    node.args.reserve(call.inputs.size());
    for (Input& input : call.inputs) {
      const bool may_be_positional =
          node.kwargs.empty() || input.name.empty() || input.passing == Passing::positional;
      const bool positional = may_be_positional && is_positional(call, input, schema);
      link(input.argument, node.meta);
      if (!positional) {
        node.kwargs.emplace_back(input.name, std::move(input.argument));
        continue;
      }
      if (keeps_names && !input.name.empty() && node.arg_names.size() == node.args.size())
        node.arg_names.push_back(input.name);
      node.args.push_back(std::move(input.argument));
    }
  }

  void add_getitems(const Argument& tuple, const Argument::List& results, const Metadata& meta) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Mention* result = mentioned(results[i]);
      const auto* inner = results[i].get_if<Argument::List>();
      const std::string name = result != nullptr ? "" : fresh_name(inner != nullptr ? "getitem" : "as_none");
      NodeSpec node{.name = name, .target = "operator.getitem", .args = {tuple, i}, .meta = meta};
      if (result != nullptr) stand_for(node, *result);
      const Argument item = builder_.add(std::move(node));
      if (inner != nullptr) add_getitems(item, *inner, meta);
    }
  }

  void add_call(StoredCall& call) {
    NodeSpec node{.target = call.target, .meta = shared_.metadata(call)};
    add_arguments(call, node);
    const Argument* only = call.outputs.size() == 1 ? &call.outputs.front() : nullptr;
    if (const Mention* result = only != nullptr && !call.returns_tuple ? mentioned(*only) : nullptr) {
      stand_for(node, *result);
      builder_.add(std::move(node));
      return;
    }
    const Argument::List* list = only != nullptr ? only->get_if<Argument::List>() : nullptr;
    const bool returns_nothing = only != nullptr && list == nullptr && mentioned(*only) == nullptr;
    const std::string name =
        fresh_name(call.name.empty() ? name_from_target(call.target) : std::string(call.name));
    node.name = name;
    const Metadata meta = node.meta;
    const Argument tuple = builder_.add(std::move(node));
    if (!returns_nothing) add_getitems(tuple, list != nullptr ? *list : call.outputs, meta);
  }

  GraphBuilder builder_;
  Body& body_;
  Shared& shared_;
  std::span<const Mention> mentions_;
  /// Every value that the file names, with its description if it has one.
  NameMap<StoredValue*> stored_;
  std::unordered_map<std::string, std::size_t> last_suffix_;
  std::unordered_set<std::string_view> built_graphs_;
};

}  // namespace

Graph rebuild(Document& document, StoredWeights& weights, const Context& context) {
  Shared shared{.schemas = context.schemas,
                .weights = weights,
                .get_attr_has_metadata = !document.provenance.predates(2, 6).value_or(false)};
  GraphBuilder builder(context.limits, context.cancellation);
  const Signature none;
  Rebuilder(builder, document.body, shared)
      .run(document.signature ? *document.signature : none, document.next_calls);
  if (document.signature) {
    document.provenance.mutations = std::move(document.signature->mutations);
    document.provenance.training_outputs = std::move(document.signature->training_outputs);
  }
  return builder.build(std::move(document.provenance));
}

}  // namespace fxpart::exported
