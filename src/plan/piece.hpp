#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "fxpart/program.hpp"

namespace fxpart {

/// A declared mutation: once the graph has run, `new_value` is copied into the placeholder `target`.
struct Update {
  Node new_value;
  Node target;
};

/// What a program's signature says of the nodes of its top graph.
class ProgramRoles {
 public:
  explicit ProgramRoles(const Program& program);

  /// An effect token orders calls such as `print`. It is no argument of a program, and no result.
  [[nodiscard]] bool is_token(Node node) const { return tokens_.contains(node); }
  /// Whether it is a placeholder for something in the archive: state, or a TorchBind object.
  [[nodiscard]] bool is_held(Node node) const;
  [[nodiscard]] const std::vector<Update>& updates() const { return updates_; }
  /// What the caller gets. The ids are the graph's.
  [[nodiscard]] const Argument::List& results() const { return results_; }

 private:
  std::unordered_set<Node> tokens_;
  std::unordered_set<Node> objects_;
  std::vector<Update> updates_;
  Argument::List results_;
};

/// Whether a piece that reads the node must compute it too. PyTorch takes no symbolic bool or float as an
/// input, and the inner tensors of a weight belong with the weight.
bool is_recomputed(Node node);

/// The calls with their getitem nodes and all that they recompute, in graph order. Throws QueryError for a
/// value that can be neither passed nor recomputed.
std::vector<Node> complete_piece(std::vector<Node> calls);

/// The nodes that `members` read from outside, other than nested graphs, by first use.
std::vector<Node> read_from_outside(std::span<const Node> members);

struct PieceLayout {
  /// From `complete_piece`.
  std::vector<Node> members{};
  /// Between them, these two have all that the piece reads from outside, except tokens.
  std::vector<Node> held{};
  std::vector<Node> inputs{};
  std::vector<Update> updates{};
  /// Constants, and ids of the whole graph's nodes.
  Argument::List outputs{};
};

Program build_piece(const Program& program, const ProgramRoles& roles, PieceLayout layout,
                    const Context& context);

}  // namespace fxpart
