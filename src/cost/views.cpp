#include "cost/views.hpp"

#include <algorithm>

#include "cost/operands.hpp"
#include "graph/calls.hpp"
#include "ops/names.hpp"
#include "ops/observed.hpp"
#include "support/saturating.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Strides were recorded at the example sizes, so they are held against those.
std::optional<std::vector<std::int64_t>> example_sizes(Node node) {
  if (!node.value().shape) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const Dim& dim : *node.value().shape) {
    if (!dim.size || *dim.size < 0) return std::nullopt;
    sizes.push_back(*dim.size);
  }
  return sizes;
}

/// Whether a `to` names a device or asks for a copy. The graph does not say on which device a tensor is, but
/// export asserts the operand's just before.
bool may_move_or_copy(Node call, const Operator& op, Node operand) {
  const Argument* copy = op.argument(call, "copy");
  if (copy != nullptr && *copy == Argument(true)) return true;
  const Argument* device = op.argument(call, "device");
  if (device == nullptr || device->is_none()) return false;
  return std::ranges::none_of(operand.users(), [&](Node user) {
    return user.target() == "aten._assert_tensor_metadata.default" &&
           std::ranges::count(user.kwargs(), Argument::Dict::value_type("device", *device)) > 0;
  });
}

}  // namespace

bool can_view_as(std::span<const std::int64_t> sizes, std::span<const std::int64_t> strides,
                 std::span<const std::int64_t> new_sizes) {
  if (std::ranges::count(sizes, 0) > 0) return true;
  // Wherever two old axes do not continue each other in memory, a new axis must end too.
  std::int64_t elements = 1;
  std::int64_t new_elements = 1;
  std::size_t new_axis = new_sizes.size();
  std::optional<std::int64_t> continuing_stride;
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    if (continuing_stride && *continuing_stride != strides[axis]) {
      while (new_elements < elements && new_axis > 0)
        new_elements = saturating_multiply(new_elements, new_sizes[--new_axis]);
      if (new_elements != elements) return false;
    }
    elements = saturating_multiply(elements, sizes[axis]);
    continuing_stride = saturating_multiply(sizes[axis], strides[axis]);
  }
  return true;
}

CertainViews::CertainViews(const Graph& graph, const Context& context)
    : operators_(graph, context, Wrappers::keep) {
  for (const Operator& op : operators_.all()) kinds_.push_back(kind_of(op));
}

CertainViews::Kind CertainViews::kind_of(const Operator& op) {
  const std::string_view space = parse_operator_name(op.name).space;
  if (!text::is_one_of(space, {"", "aten"}) && !is_framework_callable(op.name)) return Kind::by_schema;
  if (text::is_one_of(op.base, {"reshape", "reshape_as", "flatten"})) return Kind::reshapes;
  if (text::is_one_of(op.base, {"to", "type_as", "contiguous", "ravel"})) return Kind::converts;
  // These share storage and do not say so.
  if (text::is_one_of(op.base, {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk",
                                "atleast_1d", "atleast_2d", "atleast_3d"}))
    return Kind::always;
  const std::optional<Observed> observed = observed_operator("aten." + op.family);
  if (observed && observed->aliases_unless_drawn && !is_in_place_name(op.base)) return Kind::unless_drawn;
  const bool is_python_view = op.role == Role::view && !op.base.ends_with("_copy");
  return op.schemas == nullptr && (is_python_view || is_in_place_name(op.base)) ? Kind::always
                                                                                : Kind::by_schema;
}

Node CertainViews::by_schema(Node call, std::size_t position) const {
  const Operator& op = operators_[call];
  const Schema* schema = op.schema();
  // These are annotated as views, and copy when there is work to do.
  if (schema == nullptr || schema->returns.empty() ||
      text::is_one_of(op.base, {"pin_memory", "coalesce", "resolve_conj", "resolve_neg",
                                "_autocast_to_full_precision", "_autocast_to_reduced_precision"}))
    return {};
  // A list of views is one result.
  const SchemaArgument& result = schema->returns[std::min(position, schema->returns.size() - 1)];
  for (std::size_t i = 0; i < schema->arguments.size() && !result.alias_sets.empty(); ++i) {
    if (std::ranges::count(schema->arguments[i].alias_sets, result.alias_sets.front()) == 0) continue;
    const Argument* given = op.argument(call, i);
    return given != nullptr ? call.resolve(*given) : Node();
  }
  return {};
}

bool CertainViews::keeps_storage(Node call, Node operand, Kind kind) {
  const Operator& op = operators_[call];
  if (kind == Kind::always) return true;
  if (kind == Kind::unless_drawn) {
    const auto is = [&](std::string_view parameter, const Argument& value) {
      const Argument* given = op.argument(call, parameter);
      return given != nullptr && *given == value;
    };
    return is("train", false) || is("training", false) || is("p", 0.0);
  }
  if (call.value().dtype != operand.value().dtype) return false;
  const bool converts = text::is_one_of(op.base, {"to", "type_as"});
  if (converts && may_move_or_copy(call, op, operand)) return false;
  const Argument* format = op.argument(call, "memory_format");
  if (converts && (format == nullptr || format->is_none() || *format == Literal{"torch.preserve_format"}))
    return !call.value().dtype.empty();
  const auto strides = operand.strides();
  const auto new_strides = call.strides();
  const auto sizes = example_sizes(operand);
  const auto new_sizes = example_sizes(call);
  if (!strides || !new_strides || !sizes || !new_sizes) {
    ++undecided_;
    return false;
  }
  if (kind == Kind::converts) return std::ranges::equal(*strides, *new_strides);
  return strides->empty() || can_view_as(*sizes, *strides, *new_sizes);
}

Node CertainViews::base_of(Node call, std::size_t position) {
  // A live graph's example values show it outright.
  if (const Node result = result_at(call, position); result && result.storage() != 0) {
    const auto shared = std::ranges::find(call.inputs(), result.storage(), &Node::storage);
    if (shared != call.inputs().end()) return *shared;
  }
  const Kind kind = kinds_[operators_.index(call)];
  if (kind == Kind::by_schema) return by_schema(call, position);
  const Node operand = first_operand(call);
  if (!operand || (kind != Kind::unless_drawn && call.storage() != 0 && operand.storage() != 0)) return {};
  return keeps_storage(call, operand, kind) ? operand : Node();
}

}  // namespace fxpart
