#include "graph/node_pool.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <memory>
#include <type_traits>
#include <utility>

#include "support/saturating.hpp"

namespace fxpart::detail {
namespace {

/// Items whose text is interned are equal exactly when their bytes are.
template <class T>
std::string_view bytes_of(std::span<const T> items) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};  // NOLINT(*-reinterpret-cast)
}

/// Empties the strides of a contiguous tensor, and drops those that are incomplete.
void normalize_strides(NodeSpec& spec) {
  if (!spec.strides || spec.strides->empty()) return;
  const std::optional<std::vector<Dim>>& shape = spec.value.shape;
  if (!shape || shape->size() != spec.strides->size()) return spec.strides.reset();
  bool is_contiguous = true;
  std::int64_t dense = 1;
  for (std::size_t axis = shape->size(); axis-- > 0;) {
    const std::int64_t size = (*shape)[axis].size.value_or(-1);
    const std::int64_t stride = (*spec.strides)[axis];
    if (size < 0 || stride < 0) return spec.strides.reset();
    is_contiguous &= size == 1 || stride == dense;
    dense = saturating_multiply(dense, size);
  }
  if (is_contiguous || dense == 0) spec.strides->clear();
}

}  // namespace

std::size_t NodePool::ValueHash::operator()(const Value& value) const {
  auto hash = static_cast<std::size_t>(value.inner_bytes);
  const auto add_text = [&](std::string_view text) {
    if (!text.empty()) boost::hash_combine(hash, HashIndex::hash_of(text));
  };
  add_text(value.dtype);
  add_text(value.expression);
  if (!value.shape) return hash;
  for (const Dim& dim : *value.shape) {
    boost::hash_combine(hash, dim.size.value_or(-1));
    add_text(dim.expression);
  }
  return hash;
}

template <class T>
std::span<const T> NodePool::copy_items(std::span<const T> items) {
  if (items.empty()) return {};
  T* const stored = static_cast<T*>(arena_.allocate(items.size_bytes(), alignof(T)));
  std::uninitialized_copy(items.begin(), items.end(), stored);
  return {stored, items.size()};
}

template <class T>
std::span<const T> NodePool::intern(NameMap<const T*>& table, std::span<const T> items) {
  if (items.empty()) return {};
  const auto store = [&] {
    const std::span<const T> stored = copy_items(items);
    return std::pair(bytes_of(stored), stored.data());
  };
  return {table.find_or_add(bytes_of(items), store).second, items.size()};
}

std::string_view NodePool::copy(std::string_view text) { return bytes_of(copy_items<char>(text)); }

std::string_view NodePool::intern(std::string_view text) {
  return bytes_of(intern<char>(tables_.text, text));
}

const Value* NodePool::intern(Value value) {
  if (const auto known = values_.find(value); known != values_.end()) return &*known;
  value.dtype = intern(value.dtype);
  value.expression = intern(value.expression);
  if (value.shape) {
    for (Dim& dim : *value.shape) dim.expression = intern(dim.expression);
  }
  return share(std::move(value));
}

std::span<const ModuleFrame> NodePool::intern_modules(std::span<ModuleFrame> stack) {
  const std::span<const ModuleFrame> last = last_.nn_module_stack;
  const auto [fresh, last_end] = std::ranges::mismatch(stack, last);
  if (fresh == stack.end() && last_end == last.end()) return last;
  std::copy(last.begin(), last_end, stack.begin());
  for (ModuleFrame& frame : std::span(fresh, stack.end()))
    frame = {intern(frame.key), intern(frame.path), intern(frame.class_name)};
  return intern<ModuleFrame>(tables_.module_stacks, stack);
}

void NodePool::fill_metadata(NodeData& node, Metadata& meta) {
  for (SourceFrame& frame : meta.source_fn_stack) frame = {intern(frame.name), intern(frame.callable)};
  const SourceFrame torch_fn = meta.torch_fn.value_or(SourceFrame());
  last_.nn_module_stack = intern_modules(meta.nn_module_stack);
  if (meta.stack_trace != last_.stack_trace) last_.stack_trace = intern(meta.stack_trace);
  const SharedMetadata shared{
      .source_fn_stack = intern<SourceFrame>(tables_.source_stacks, meta.source_fn_stack),
      .torch_fn_callable = intern(torch_fn.callable),
      .stack_trace = last_.stack_trace,
      .custom = intern(meta.custom),
      .module_count = static_cast<std::uint32_t>(meta.nn_module_stack.size()),
      .torch_fn_count = meta.torch_fn ? 1U : 0U};
  node.torch_fn_name = intern(torch_fn.name);
  node.modules = last_.nn_module_stack.data();
  node.metadata = intern<SharedMetadata>(tables_.metadata, {&shared, 1}).data();
}

void NodePool::reserve_node(std::string_view name) {
  nodes_.push_back({.name = copy(name), .extras = &extras_.front()});
}

void NodePool::fill(NodeData& node, NodeSpec spec) {
  const bool repeats_name = spec.op == Op::placeholder && spec.target == node.name;
  node.target = repeats_name ? node.name : intern(spec.target);
  node.args = std::move(spec.args);
  normalize_strides(spec);
  node.value = intern(std::move(spec.value));
  fill_metadata(node, spec.meta);
  const bool is_plain = spec.kwargs.empty() && spec.arg_names.empty() && spec.state == State() &&
                        spec.storage == 0 && (!spec.strides || spec.strides->empty());
  if (is_plain) {
    if (spec.strides) node.extras = &extras_[1];
    return;
  }
  for (std::string_view& name : spec.arg_names) name = intern(name);
  own_extras(node) = {.kwargs = std::move(spec.kwargs),
                      .arg_names = copy_items<std::string_view>(spec.arg_names),
                      .state = {spec.state.kind, copy(spec.state.name), copy(spec.state.tied_to)},
                      .storage = spec.storage};
  if (spec.strides) node.extras->strides = intern<std::int64_t>(tables_.strides, *spec.strides);
}

NodeExtras& NodePool::own_extras(NodeData& node) {
  if (node.extras == &extras_.front() || node.extras == &extras_[1])
    node.extras = &extras_.emplace_back(*node.extras);
  return *node.extras;
}

}  // namespace fxpart::detail
