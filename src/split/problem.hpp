#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/split.hpp"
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
  /// The unsupported calls, and those that run a graph with one.
  std::vector<Fallback> refused{};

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
  /// graph.
  SplitProblem(const Graph& graph, const Support& support, const SplitOptions& options,
               const Context& context);

  [[nodiscard]] const SplitOptions& options() const { return options_; }
  [[nodiscard]] const Effects& effects() const { return effects_; }
  [[nodiscard]] const Cancellation& cancellation() const { return cancellation_; }
  /// Parallel to `Graph::subgraphs()`.
  [[nodiscard]] std::span<const Subproblem> parts() const { return parts_; }
  [[nodiscard]] std::size_t index_of(const Subgraph& subgraph) const {
    return static_cast<std::size_t>(&subgraph - graph_.subgraphs().data());
  }
  /// The calls that `support` itself refused, in graph order.
  [[nodiscard]] std::span<const Node> unsupported() const { return unsupported_; }
  /// Whether the node is a call that counts in coverage and in a partition's size.
  [[nodiscard]] bool is_work(Node node) const { return is_work_[node.index()]; }

 private:
  void file_regions();
  void ask(const Support& support);
  void refuse_callers();
  void omit_assertions(Subproblem& part) const;

  const Graph& graph_;
  const SplitOptions& options_;
  const Cancellation& cancellation_;
  Effects effects_;
  std::vector<Subproblem> parts_;
  std::vector<Node> unsupported_;
  std::vector<bool> is_work_;
};

}  // namespace fxpart
