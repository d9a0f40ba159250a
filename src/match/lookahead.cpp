#include "match/lookahead.hpp"

#include <algorithm>
#include <utility>

namespace fxpart {

bool Lookahead::may_match(const Instruction& instruction, const Operand& operand) {
  using Kind = detail::PatternNode::Kind;
  using Times = detail::PatternNode::Count;
  const detail::PatternNode& pattern = *instruction.pattern;
  const auto fits = [&](const Instruction* part) { return may_match(*part, operand); };
  switch (pattern.kind) {
    case Kind::either:
      return std::ranges::any_of(instruction.operands, fits);
    case Kind::or_none:
      return operand.is_none() || fits(instruction.operands.front());
    case Kind::named:
      return std::ranges::all_of(instruction.operands, fits);
    case Kind::tested:
      return fits(instruction.operands.front()) &&
             (!pattern.condition || satisfies(operand, *pattern.condition, operators_));
    case Kind::call:
      if (pattern.count != Times::one && fits(instruction.operands.front())) return true;
      if (!operand.node) return false;
      return pattern.count == Times::repeated ? run_at(instruction, operand.node).may_succeed
                                              : may_match_once(instruction, operand.node);
    default:
      return true;
  }
}

std::vector<Atom> Lookahead::atoms_at(const Instruction& call, Node node) const {
  std::vector<Atom> atoms;
  compiled_.atoms_for(call, node, atoms);
  std::erase_if(atoms, [&](const Atom& atom) { return filter_ && atom.op && !filter_(atom.op); });
  return atoms;
}

bool Lookahead::may_match_operands(const Instruction& call, const Atom& atom, Node node, std::size_t first) {
  for (std::size_t index = first; index < call.operands.size(); ++index) {
    if (!may_match(*call.operands[index], compiled_.operand_of(atom, node, call, index))) return false;
  }
  return true;
}

bool Lookahead::may_match_once(const Instruction& call, Node node) {
  std::unordered_map<Node, bool>& known = single_calls_[&call];
  if (const auto found = known.find(node); found != known.end()) return found->second;
  const bool answer = std::ranges::any_of(
      atoms_at(call, node), [&](const Atom& atom) { return may_match_operands(call, atom, node, 0); });
  known.emplace(node, answer);
  return answer;
}

Lookahead::Run Lookahead::run_at(const Instruction& call, Node node) {
  std::unordered_map<Node, Run>& known = runs_[&call];
  // A node is visited twice: first to put the nodes that follow it on the stack, then to sum them up. Until
  // then it counts as a possible success, which matters only where source partitions read each other.
  std::vector<std::pair<Node, bool>> stack{{node, false}};
  while (!stack.empty()) {
    const auto [top, is_second_visit] = stack.back();
    stack.pop_back();
    if (!is_second_visit && !known.try_emplace(top, Run{0, true}).second) continue;
    if (!is_second_visit) stack.emplace_back(top, true);
    Run run;
    for (const Atom& atom : atoms_at(call, top)) {
      const Operand next = compiled_.operand_of(atom, top, call, 0);
      if (is_second_visit) {
        extend(run, call, atom, top, next.node ? known.at(next.node) : Run());
      } else if (next.node) {
        stack.emplace_back(next.node, false);
      }
    }
    if (is_second_visit) known.at(top) = run;
  }
  return known.at(node);
}

void Lookahead::extend(Run& run, const Instruction& call, const Atom& atom, Node node, const Run& rest) {
  // The search tries keywords first, and goes no further if one fails.
  const bool goes_on = may_match_operands(call, atom, node, call.pattern->children.size());
  run.length = std::max(run.length, 1 + (goes_on ? rest.length : 0));
  if (run.may_succeed || !may_match_operands(call, atom, node, 1)) return;
  run.may_succeed =
      rest.may_succeed || may_match(*call.operands.front(), compiled_.operand_of(atom, node, call, 0));
}

}  // namespace fxpart
