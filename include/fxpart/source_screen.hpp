#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"
#include "fxpart/source.hpp"

namespace FXPART_EXPORT fxpart {

/// Tells a converter of another framework's graph which nodes one question about sources can depend on, so
/// that it need not convert the rest. It may ask for a node that turns out not to matter, but never the
/// reverse. It knows no source rules.
///
/// `get_source_partitions` gives the same partitions and notes on the whole graph as on one that holds:
/// - the nodes that the screen needs, and every placeholder, `call_module`, nested graph and call of one;
/// - the getitem nodes of those, and the producer of each getitem among them;
/// - a placeholder, or a `get_attr` for state, in place of each other node that they read;
/// - an output node that also reads each of them that an omitted node reads.
///
/// A caller that works out the boundaries itself can do without the last two, and without the arguments of
/// ATen calls.
class SourceScreen {
 public:
  /// Whether the question is for fxpart's own answer, or for that of any `Compat` release.
  enum class Mode : std::uint8_t { own, compat };

  SourceScreen(const std::vector<Source>& wanted_sources, Mode mode, const Provenance& provenance);
  SourceScreen(const SourceScreen&) = delete;
  SourceScreen& operator=(const SourceScreen&) = delete;
  ~SourceScreen();

  /// Ask about each call of the top graph, and in `compat` mode about its other nodes too. Of `meta` it reads
  /// only `torch_fn`, the last callable of `source_fn_stack` and the classes of `nn_module_stack`.
  bool needs(Op op, std::string_view target, const MetadataView& meta);
  /// Whether a frame of this class matters in a module stack. The innermost frame always does.
  [[nodiscard]] bool needs_frame(std::string_view class_name) const;

 private:
  class Criteria;
  std::unique_ptr<Criteria> criteria_;
};

}  // namespace FXPART_EXPORT fxpart
