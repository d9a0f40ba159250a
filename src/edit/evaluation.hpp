#pragma once

// An expression or a guard, worked out for one match.

#include <span>
#include <string>

#include "edit/callees.hpp"
#include "edit/expression_tree.hpp"
#include "fxpart/rewrite.hpp"

namespace fxpart {

/// Finds the faults that no match could mend, and throws PatternError for the first. `captures` are the names
/// that the pattern has.
void check_expression(const detail::ExpressionTree& tree, std::span<const std::string> captures,
                      NewCallees& callees);

/// The nodes that hold a root's value: its getitem nodes if it has several results, or else itself.
std::vector<Node> holders_of_root(Node root);

/// Fills in the replacement's `outputs`, `calls` and `results`, from its `match` and the nodes that the
/// pattern's outputs matched. Returns why the expression does not suit this match, or nothing.
std::string evaluate_expression(const detail::ExpressionTree& tree, const Graph& graph,
                                std::span<const Node> roots, NewCallees& callees, Replacement& replacement);

/// Why the match fails the guard, or nothing. A guard about a capture that is left unbound holds.
std::string evaluate_guard(const detail::ExpressionTree& guard, const Graph& graph, const Match& match,
                           NewCallees& callees);

}  // namespace fxpart
