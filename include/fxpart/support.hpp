#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fxpart/match.hpp"
#include "fxpart/pattern.hpp"
#include "fxpart/source.hpp"
#include "fxpart/split.hpp"

namespace FXPART_EXPORT fxpart {

/// Selects the calls that meet all the fields that are set.
struct CallSelector {
  /// `aten.add.Tensor`, `aten.add` for any overload, or `add` for the whole family. A family also selects the
  /// calls that its functions were decomposed into. `core_aten` stands for the Core ATen operators, in
  /// ExecuTorch's spellings too, and for Python's arithmetic on sizes.
  std::vector<std::string> operators{};
  /// These two judge a call's results and its inputs other than state. To be supported, all must have one of
  /// the values; to be unsupported, one must.
  std::vector<std::string> dtypes{};
  std::vector<std::int64_t> ranks{};
  /// Module globs.
  std::vector<std::string> modules{};
  /// The call lies in a match. A match that makes calls supported is also kept together.
  std::optional<Pattern> pattern{};
  /// Reported for a call that this makes unsupported.
  std::string reason{};
  /// Conditions on `dtype`, `rank`, `size`, `numel` and `static`, for the same tensors as `dtypes`. To be
  /// supported, all must be sure to meet them; to be unsupported, it is enough that one may.
  std::vector<Condition> conditions{};
};

/// The arguments of `split` for one graph.
struct SplitRequest {
  Support support;
  SplitOptions options;
  /// What selects no call of the graph. Long lists are summed up, so there are few lines.
  std::vector<std::string> warnings;
  /// The supported calls whose own operator an entry names, or that lie in the match of one, in graph order.
  /// The backend knows these as they are, so they need no decomposing. `core_aten` names none.
  std::vector<Node> named_calls{};
};

/// What a backend takes, apart from any graph.
struct SupportRules {
  /// Unset means everything. A higher-order call needs no entry: its nested graphs decide.
  /// Neither does an assertion: unless an entry names its operator, it may run on either side.
  std::optional<std::vector<CallSelector>> supported{};
  /// Beats `supported`.
  std::vector<CallSelector> unsupported{};
  std::vector<Source> keep_sources{};
  std::vector<Pattern> keep_patterns{};
  bool keep_qdq = false;
  /// As in SplitOptions.
  std::size_t min_size = 0;
  bool connected = false;
  bool must_compute = false;
  bool tensor_boundaries = false;
  /// An operator's name also selects what ExecuTorch's edge dialect calls it, and the reverse: `aten.view`
  /// and `aten.view_copy` are one, as are `aten.clone` and `dim_order_ops._clone_dim_order`.
  bool edge_names = false;
  /// How the patterns of the entries and of `keep_patterns` are matched.
  MatchOptions match{};

  /// A call that does not pass `filter_fn` is unsupported, whatever the rules say.
  [[nodiscard]] SplitRequest for_graph(const Graph& graph, const Context& context = {},
                                       const NodeFilter& filter_fn = {}) const;
};

}  // namespace FXPART_EXPORT fxpart
