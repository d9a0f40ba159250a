#pragma once

#include <span>
#include <string>
#include <vector>

#include "fxpart/source_partition.hpp"

namespace FXPART_EXPORT fxpart {

struct SequenceOptions {
  /// A partition takes part only if all its nodes pass.
  NodeFilter filter{};
  /// Only chains that can run as one kernel: each partition but the last is read by the next alone, and no
  /// read moves across an in-place write.
  bool fusible = false;
  /// Steps over quantize and dequantize nodes, so that what reads their result counts as the reader.
  bool through_qdq = false;
  /// Steps over views, such as `view`, `permute` and `slice`, and over `clone` and `contiguous`.
  bool through_views = false;
  /// Takes chains in order, and skips any that shares a node with one already taken.
  bool non_overlapping = false;
};

/// Disjoint partitions, each directly connected to the next.
using Chain = std::vector<SourcePartition>;

/// Connected partitions that are not fusible.
struct RejectedChain {
  /// The one step that fails, or the whole chain if only that does.
  Chain chain;
  /// Such as "conv2d_3 is also read by add_1".
  std::string reason;
};

struct Sequences {
  /// By first partition, then by second, and so on.
  std::vector<Chain> matches;
  std::vector<RejectedChain> rejected;
  /// Where the file lacks facts that the answer needs.
  std::vector<std::string> notes;
};

/// The chains whose partitions come from `sources`, in that order. A source may repeat. The cost follows the
/// edges and the matches.
Sequences find_sequential_partitions(const Graph& graph, const std::vector<Source>& sources,
                                     const SequenceOptions& options = {}, const Context& context = {});

/// The same, where each step may come from any of several sources.
Sequences find_sequential_partitions(const Graph& graph, std::span<const std::vector<Source>> steps,
                                     const SequenceOptions& options = {}, const Context& context = {});

/// torchao's answer on that release of PyTorch: the chains of its partitions, which may overlap.
Sequences find_sequential_partitions(const Graph& graph, std::span<const std::vector<Source>> steps,
                                     Compat compat, const NodeFilter& filter_fn = {},
                                     const Context& context = {});

}  // namespace FXPART_EXPORT fxpart
