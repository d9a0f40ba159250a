#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/split.hpp"
#include "ops/operators.hpp"
#include "split/units.hpp"

namespace fxpart {

/// Which calls of one subgraph fall back, and why.
class Refusals {
 public:
  explicit Refusals(const Dependencies& dependencies)
      : dependencies_(&dependencies), reason_of_(dependencies.size(), no_vertex) {}

  /// The first reason given for a call stands.
  void add(Node call, std::string_view reason) {
    if (contains(call)) return;
    if (reasons_.empty() || reasons_.back() != reason) reasons_.emplace_back(reason);
    reason_of_[dependencies_->vertex(call)] = static_cast<Vertex>(reasons_.size() - 1);
  }
  void remove(Node call) { reason_of_[dependencies_->vertex(call)] = no_vertex; }
  [[nodiscard]] bool contains(Node call) const {
    return reason_of_[dependencies_->vertex(call)] != no_vertex;
  }
  [[nodiscard]] const std::string& reason(Node call) const {
    return reasons_.at(reason_of_[dependencies_->vertex(call)]);
  }

 private:
  const Dependencies* dependencies_;
  /// By vertex, an index into `reasons_`, or `no_vertex` if the call is not refused.
  std::vector<Vertex> reason_of_;
  /// A run of calls with the same reason shares it.
  std::deque<std::string> reasons_;
};

/// The part of a SplitProblem that lies in one subgraph.
struct Subproblem {
  Dependencies all_calls;
  /// Unset if there is no assertion to leave out.
  std::optional<Dependencies> without_assertions{};
  /// Indices into `SplitOptions::keep_together`.
  std::vector<std::size_t> regions{};
  /// The unsupported calls, those that an earlier backend has, and those that run a graph with either.
  std::vector<Fallback> refused{};
  /// By vertex, the first vertex of the earlier backend's partition that holds it, or `no_vertex`.
  std::vector<Vertex> taken = std::vector<Vertex>(all_calls.size(), no_vertex);

  /// What there is to split.
  [[nodiscard]] const Dependencies& dependencies() const {
    return without_assertions ? *without_assertions : all_calls;
  }
  [[nodiscard]] Refusals refusals() const;
};

/// A graph with the answers of `support`, checked and ready to be split.
class SplitProblem {
 public:
  /// Borrows the graph, the options and the context. Throws QueryError for a keep-together region of another
  /// graph. The partitions of `earlier`, which is borrowed too, belong to other backends and stay as they
  /// are.
  SplitProblem(const Graph& graph, const Support& support, const SplitOptions& options,
               const Context& context, const Split* earlier = nullptr);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Operators& operators() const { return operators_; }
  [[nodiscard]] const SplitOptions& options() const { return options_; }
  [[nodiscard]] const Effects& effects() const { return effects_; }
  [[nodiscard]] const Cancellation& cancellation() const { return cancellation_; }
  /// Parallel to `Graph::subgraphs()`.
  [[nodiscard]] std::span<const Subproblem> parts() const { return parts_; }
  /// The calls that `support` itself refused, in graph order.
  [[nodiscard]] std::span<const Node> unsupported() const { return unsupported_; }
  /// Whether the node is a call that counts in coverage and in a partition's size.
  [[nodiscard]] bool is_work(Node node) const { return is_work_[node.index()]; }
  /// The name of the earlier backend that has the call, else empty.
  [[nodiscard]] std::string_view owner(Node call) const {
    return owners_.empty() ? std::string_view() : owners_[call.index()];
  }
  /// Of a refused call: `falls back`, or `goes to npu`.
  [[nodiscard]] std::string fate(Node call) const;

 private:
  void set_aside(const Split& earlier);
  void file_regions();
  void ask(const Support& support);
  void refuse_callers();
  void omit_assertions(Subproblem& part) const;

  const Graph& graph_;
  const SplitOptions& options_;
  const Cancellation& cancellation_;
  Operators operators_;
  Effects effects_;
  std::vector<Subproblem> parts_;
  std::vector<Node> unsupported_;
  std::vector<bool> is_work_;
  /// By node. Empty for the first backend.
  std::vector<std::string_view> owners_;
};

}  // namespace fxpart
