#include <unordered_map>

#include "graph/calls.hpp"
#include "graph/storage.hpp"

namespace fxpart::detail {

MetadataIndex index_metadata(std::span<const NodeRecord> records) {
  MetadataIndex index;
  std::unordered_map<const char*, std::size_t> positions;
  for (const NodeRecord& record : records) {
    const Node node(&record);
    if (!node.is_call()) continue;
    if (node.op() == Op::call_module) index.has_module_calls = true;
    const auto add = [&](std::string_view class_name) {
      const auto [position, is_new] = positions.try_emplace(class_name.data(), positions.size());
      if (is_new) index.calls_by_class.push_back({class_name, {}});
      std::vector<NodeId>& calls = index.calls_by_class[position->second].second;
      if (calls.empty() || calls.back() != node.id()) calls.push_back(node.id());
    };
    const MetadataView meta = source_metadata(node);
    for (const ModuleFrame& frame : meta.nn_module_stack) add(frame.class_name);
    if (!meta.source_fn_stack.empty()) add(meta.source_fn_stack.back().callable);
    if (!meta.torch_fn || meta.nn_module_stack.empty() || names_only_wrapper(meta))
      index.incomplete_calls.push_back(node.id());
  }
  return index;
}

}  // namespace fxpart::detail
