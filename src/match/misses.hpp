#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "fxpart/graph.hpp"

namespace fxpart {

/// For each node, the furthest failed attempt that matched it or failed at it. Keeping an attempt takes
/// constant time however many nodes it matched: attempts share their lists of nodes, and a matched node gets
/// its attempt only when the search backtracks over it.
class MissTable {
 public:
  /// Greater is better: the higher score, then the earlier anchor, then the earlier attempt.
  struct Rank {
    std::size_t score = 0;
    std::int64_t minus_anchor = 0;
    std::int64_t minus_serial = 0;
    auto operator<=>(const Rank&) const = default;
  };

  /// What the search left out of an attempt, because it is slow to find and seldom asked for.
  enum class Omitted : std::uint8_t {
    nothing,
    run,     ///< The nodes of a repetition, which another attempt had already followed.
    detour,  ///< The path that makes a long match non-convex, and so the reason and the node to blame.
  };

  struct Failure {
    Node anchor;
    /// Where it failed, and whether that node had matched.
    Node node;
    bool had_matched_node = false;
    std::string reason;
    Omitted omitted = Omitted::nothing;
    /// Whether it had matched more of the pattern's required calls than it still lacked.
    bool is_near = false;
  };

  struct Attempt : Failure {
    Rank rank;
    /// The end of its list of matched nodes.
    std::size_t last_link;
  };

  struct Entry {
    std::shared_ptr<const Attempt> attempt;
    /// Whether the attempt matched the entry's node, and did not only fail at it.
    bool is_matched = false;
  };

  /// Complete only between the searches from two anchors.
  [[nodiscard]] const std::unordered_map<Node, Entry>& entries() const { return entries_; }
  /// Null if no attempt involved the node.
  [[nodiscard]] const Attempt* find(Node node) const;
  /// In graph order.
  [[nodiscard]] std::vector<Node> matched_by(const Attempt& attempt) const;

  /// False if a failure at `node` would improve no entry. `members` is the search's stack of matched nodes.
  bool may_improve(Node anchor, Node node, std::size_t score, std::span<const Node> members);
  /// Keeps the failure for which `may_improve` has just returned true.
  void keep(Failure failure, std::size_t score);
  /// The search calls this whenever it cuts its stack back to `members` nodes.
  void backtrack(std::size_t members);

 private:
  static constexpr std::size_t no_link = SIZE_MAX;

  struct Link {
    Node node;
    std::size_t previous;
  };

  /// One node of the search's stack.
  struct Level {
    std::size_t link;
    /// The lowest rank among the entries of this node and those below it.
    Rank weakest;
    /// The best attempt that this node and those below it are still to be offered.
    std::shared_ptr<const Attempt> pending;
  };

  [[nodiscard]] Rank next_rank(Node anchor, std::size_t score) const;
  [[nodiscard]] Rank rank_at(Node node) const;
  void offer(Node node, const std::shared_ptr<const Attempt>& attempt, bool is_matched);
  void offer_to_stack(const std::shared_ptr<const Attempt>& attempt);

  std::unordered_map<Node, Entry> entries_;
  std::vector<Link> links_;
  std::vector<Level> levels_;
  std::int64_t kept_ = 0;
};

}  // namespace fxpart
