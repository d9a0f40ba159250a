#include "match/compiled_pattern.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "graph/calls.hpp"
#include "match/qdq_values.hpp"
#include "match/weights.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using PartKind = detail::PatternNode::Kind;
using Count = detail::PatternNode::Count;
using Slots = std::vector<std::size_t>;

Slots bound_slots_of(const Instruction& instruction) {
  const detail::PatternNode& pattern = *instruction.pattern;
  std::span<const Instruction* const> required = instruction.operands;
  if (pattern.kind == PartKind::or_none) required = {};
  if (pattern.is_open) required = required.first(required.size() - 1);
  if (pattern.count != Count::one) required = required.first(1);
  Slots slots;
  if (pattern.kind == PartKind::named) slots = {instruction.slot};
  if (pattern.kind == PartKind::either) slots = required.front()->bound_slots;
  for (const Instruction* operand : required) {
    Slots combined;
    if (pattern.kind == PartKind::either) {
      std::ranges::set_intersection(slots, operand->bound_slots, std::back_inserter(combined));
    } else {
      std::ranges::set_union(slots, operand->bound_slots, std::back_inserter(combined));
    }
    slots = std::move(combined);
  }
  return slots;
}

std::size_t fewest_calls_of(const Instruction& instruction) {
  const detail::PatternNode& pattern = *instruction.pattern;
  std::span<const Instruction* const> required = instruction.operands;
  if (pattern.kind == PartKind::or_none) return 0;
  if (pattern.count != Count::one) return required.front()->fewest_calls;
  if (pattern.kind == PartKind::either)
    return std::ranges::min(required, {}, &Instruction::fewest_calls)->fewest_calls;
  if (pattern.is_open) required = required.first(required.size() - 1);
  std::size_t calls = pattern.kind == PartKind::call ? 1 : 0;
  for (const Instruction* operand : required) calls += operand->fewest_calls;
  return calls;
}

/// Whether the pattern is `_` or a list, with or without conditions.
bool is_wildcard_or_list(const detail::PatternNode& pattern) {
  if (pattern.kind == PartKind::tested) return is_wildcard_or_list(pattern.children.front().node());
  return pattern.kind == PartKind::any || pattern.kind == PartKind::list;
}

/// Whether a match may go on from the instruction's node in two directions.
bool forks(const Instruction& instruction) {
  const detail::PatternNode& pattern = *instruction.pattern;
  if (pattern.kind == PartKind::either) return false;
  if (pattern.is_open && instruction.operands.back()->has_call) return true;
  const bool repeats = pattern.count == Count::repeated;
  const auto others = std::span(instruction.operands).subspan(repeats ? 1 : 0);
  return std::ranges::count_if(others, &Instruction::has_call) > (repeats ? 0 : 1);
}

/// The heads of the calls that may stand for the instruction's own node.
void append_outermost_heads(const Instruction& instruction, std::vector<const Heads*>& heads) {
  std::span<const Instruction* const> inner = instruction.operands;
  if (instruction.heads != nullptr) {
    heads.push_back(instruction.heads);
    inner = inner.first(instruction.pattern->count == Count::one ? 0 : 1);
  }
  for (const Instruction* part : inner) append_outermost_heads(*part, heads);
}

}  // namespace

CompiledPattern::CompiledPattern(const Pattern& pattern, const Operators& operators, CallFinder& finder,
                                 const MatchOptions& options, const SourceRules& rules)
    : operators_(operators),
      finder_(finder),
      options_(options),
      rules_(rules),
      held_operators_(operators.all().size()),
      inner_operators_(operators.all().size()) {
  const Instruction* top = compile(pattern);
  roots_ = top->pattern->kind == PartKind::outputs ? top->operands : std::vector{top};
  sort_unique(held_nodes_);
  takes_any_argument_.resize(capture_names_.size());
  for (const auto& [part, instruction] : instructions_) {
    if (part->kind == PartKind::named && !part->children.empty() &&
        is_wildcard_or_list(part->children.front().node()))
      takes_any_argument_[instruction.slot] = true;
  }
  for (std::size_t index = 0; options.through_qdq && index < operators.all().size(); ++index) {
    if (operators.all()[index].is_qdq()) held_operators_[index] = inner_operators_[index] = true;
  }
}

const Instruction* CompiledPattern::compile(const Pattern& pattern) {
  const detail::PatternNode& node = pattern.node();
  const auto [entry, is_new] = instructions_.try_emplace(&node);
  Instruction& instruction = entry->second;
  if (!is_new) return &instruction;
  instruction.pattern = &node;
  if (node.kind == PartKind::named) {
    instruction.slot =
        static_cast<std::size_t>(std::ranges::find(capture_names_, node.name) - capture_names_.begin());
    if (instruction.slot == capture_names_.size()) capture_names_.push_back(node.name);
  }
  for (const Pattern& child : node.children) instruction.operands.push_back(compile(child));
  for (const auto& keyword : node.keywords) instruction.operands.push_back(compile(keyword.second));
  for (const Instruction* operand : instruction.operands)
    instruction.reach = std::max(instruction.reach, operand->reach);
  instruction.bound_slots = bound_slots_of(instruction);
  instruction.fewest_calls = fewest_calls_of(instruction);
  const bool holds_call = std::ranges::any_of(instruction.operands, &Instruction::has_call);
  instruction.has_call = holds_call || node.kind == PartKind::call;
  if (node.condition && node.condition->subject == Condition::Subject::shared) has_shared_ = true;
  if (forks(instruction)) has_fork_ = true;
  if (node.kind != PartKind::call) return &instruction;

  const Heads& heads = *(instruction.heads = heads_for(node.sources));
  if (node.count == Count::repeated) has_repetition_ = true;
  if (holds_call || node.count == Count::repeated) {
    for (const std::size_t index : heads.operator_indices) inner_operators_[index] = true;
  }
  const std::size_t length = heads.largest_partition + (options_.through_qdq ? 2 : 0);
  instruction.reach =
      node.count == Count::repeated ? unbounded : std::min(unbounded, instruction.reach + length);
  if (node.count == Count::one && heads.partitions.empty() && heads.operator_indices.empty()) {
    for (const std::string& source : node.sources) {
      if (std::ranges::count(absent_sources_, source) == 0) absent_sources_.push_back(source);
    }
  }
  return &instruction;
}

const Heads* CompiledPattern::heads_for(const std::vector<std::string>& sources) {
  const auto [entry, is_new] = heads_.try_emplace(sources);
  Heads& heads = entry->second;
  if (!is_new) return &heads;
  std::vector<Wanted> all_wanted;
  for (const std::string& source : sources)
    std::ranges::move(resolve(source, operators_, rules_), std::back_inserter(all_wanted));
  heads.operators.resize(operators_.all().size());
  for (const Wanted& wanted : all_wanted) add_operators(heads, wanted);
  heads.is_commutative =
      options_.commutative && std::ranges::all_of(all_wanted, is_commutative_family, &Wanted::family);
  for (const Wanted& wanted : all_wanted) {
    if (wanted.kind != SourceKind::op && (wanted.kind != SourceKind::family || !options_.operators_only))
      add_partitions(heads, wanted);
  }
  return &heads;
}

void CompiledPattern::add_operators(Heads& heads, const Wanted& wanted) {
  if (wanted.kind != SourceKind::family && wanted.kind != SourceKind::op) return;
  for (const std::size_t index : wanted.kind == SourceKind::family ? operators_.in_family(wanted.family)
                                                                   : operators_.answering_to(wanted.name)) {
    const Operator& op = operators_.all()[index];
    if (op.wrapper && op.wrapper->answers_to(wanted.name)) heads.names_wrapper = true;
    heads.operator_indices.push_back(index);
    heads.operators[index] = true;
    held_operators_[index] = true;
  }
}

void CompiledPattern::add_partitions(Heads& heads, const Wanted& wanted) {
  for (FoundCall& call :
       wanted.kind == SourceKind::family ? finder_.find_decomposed(wanted) : finder_.find(wanted)) {
    // If the call was not decomposed, a bare name matches its operator.
    const bool is_the_operator = heads.operators[operators_.index(call.nodes.back().producer())];
    if (wanted.kind == SourceKind::family && is_the_operator) continue;
    const SourcePartition& partition =
        partitions_.emplace_back(SourcePartition{make_region(std::move(call.nodes))});
    for (const Node output : partition.output_nodes) heads.partitions.emplace(output, &partition);
    if (partition.output_nodes.empty()) heads.partitions.emplace(partition.nodes.back(), &partition);
    heads.largest_partition = std::max(heads.largest_partition, partition.nodes.size());
    held_nodes_.insert(held_nodes_.end(), partition.nodes.begin(), partition.nodes.end());
  }
}

bool CompiledPattern::is_commutative(Node op) const {
  if (!options_.commutative || !operators_[op].is_commutative) return false;
  const Argument* alpha = operators_[op].argument(op, "alpha");
  return alpha == nullptr || *alpha == Argument(1) || *alpha == Argument(1.0);
}

Node CompiledPattern::stepped_over(Node node) const {
  return options_.through_qdq ? requantized_source(node, operators_) : Node();
}

void CompiledPattern::atoms_for(const Instruction& call, Node node, std::vector<Atom>& atoms) const {
  own_atoms_for(call, node, atoms);
  if (const Node source = stepped_over(node)) own_atoms_for(call, source, atoms);
}

void CompiledPattern::own_atoms_for(const Instruction& call, Node node, std::vector<Atom>& atoms) const {
  const Heads& heads = *call.heads;
  const auto add = [&](Node op, const SourcePartition* partition) {
    atoms.push_back({op, partition, false});
    if (!call.pattern->children.empty() && (op ? is_commutative(op) : heads.is_commutative))
      atoms.push_back({op, partition, true});
  };
  if (heads.operators[operators_.index(node)]) add(node, nullptr);
  if (node.is_getitem() && heads.operators[operators_.index(node.producer())]) add(node.producer(), nullptr);
  if (heads.partitions.empty()) return;
  std::vector<const SourcePartition*> partitions;
  for (auto [found, end] = heads.partitions.equal_range(node); found != end; ++found)
    partitions.push_back(found->second);
  std::ranges::sort(partitions, {},
                    [](const SourcePartition* partition) { return partition->nodes.front(); });
  for (const SourcePartition* partition : partitions) {
    const auto computes = [&](Node member) {
      return !member.is_getitem() && operators_[member].role != Role::assertion;
    };
    const bool is_single = std::ranges::count_if(partition->nodes, computes) == 1;
    add(is_single ? *std::ranges::find_if(partition->nodes, computes) : Node(), partition);
  }
}

/// The metadata does not record a call's arguments. Its tensors by first use, and then its weights by first
/// use, give the order of nearly every layer.
const std::vector<Node>& CompiledPattern::operands_of(const SourcePartition& partition) const {
  const auto [entry, is_new] = operands_by_partition_.try_emplace(&partition);
  std::vector<Node>& operands = entry->second;
  if (!is_new) return operands;
  std::unordered_set<Node> seen;
  for (const Node member : partition.nodes) {
    for (const Node input : member.inputs()) {
      const bool is_operand =
          !partition.contains(input) && input.nested() == nullptr && input.value().kind != ValueKind::size;
      if (is_operand && seen.insert(input).second) operands.push_back(input);
    }
  }
  std::ranges::stable_partition(operands, [&](Node operand) { return !trace_to_state(operand, operators_); });
  return operands;
}

Operand CompiledPattern::operand_of(const Atom& atom, Node node, const Instruction& call,
                                    std::size_t index) const {
  Operand operand{.owner = atom.op ? atom.op : node};
  const std::size_t positional = call.pattern->children.size();
  const auto operator_of = [&](Node member) -> const Operator& {
    return call.heads->names_wrapper ? operators_.outer(member) : operators_[member];
  };
  if (index >= positional) {
    operand.parameter = call.pattern->keywords[index - positional].first;
    for (const Node member : atom.op ? std::span(&atom.op, 1) : std::span(atom.partition->nodes)) {
      operand.argument = operator_of(member).argument(member, operand.parameter);
      if (operand.argument == nullptr) continue;
      operand.owner = member;
      break;
    }
  } else {
    const bool is_reflected = atom.op && operators_[atom.op].base == "rsub" &&
                              call.pattern->sources.front().find("rsub") == text::npos;
    operand.position = index < 2 && atom.is_swapped != is_reflected ? 1 - index : index;
    if (!atom.op) {
      const std::vector<Node>& operands = operands_of(*atom.partition);
      if (operand.position < operands.size()) operand.node = operands[operand.position];
      return operand;
    }
    const Operator& op = operator_of(atom.op);
    operand.argument = op.argument(atom.op, operand.position);
    const Schema* schema = op.schema();
    if (schema != nullptr && operand.position < schema->arguments.size())
      operand.parameter = schema->arguments[operand.position].name;
  }
  if (operand.argument != nullptr) operand.node = operand.owner.resolve(*operand.argument);
  return operand;
}

bool CompiledPattern::may_match(const Instruction& instruction, Node node, int levels) const {
  const detail::PatternNode& pattern = *instruction.pattern;
  const auto fits_here = [&](const Instruction* operand) { return may_match(*operand, node, levels); };
  if (pattern.kind == PartKind::either) return std::ranges::any_of(instruction.operands, fits_here);
  if (pattern.kind == PartKind::named || pattern.kind == PartKind::tested)
    return std::ranges::all_of(instruction.operands, fits_here);
  if (pattern.kind != PartKind::call || pattern.count != Count::one || node.is_getitem() ||
      !instruction.heads->partitions.empty() || stepped_over(node))
    return true;
  if (!instruction.heads->operators[operators_.index(node)]) return false;
  return levels == 1 || std::ranges::all_of(instruction.operands, [&](const Instruction* operand) {
           return operand->pattern->kind != PartKind::call || operand->pattern->count != Count::one ||
                  std::ranges::any_of(node.inputs(),
                                      [&](Node input) { return may_match(*operand, input, levels - 1); });
         });
}

bool CompiledPattern::holds_indirectly(Node node) const {
  return held_operators_[operators_.index(node.producer())] || is_in_partition(node);
}

bool CompiledPattern::is_in_partition(Node node) const {
  return std::ranges::binary_search(held_nodes_, node);
}

std::vector<Node> CompiledPattern::anchors() const {
  // One of several outputs may be just a capture. The other outputs then decide which node it is.
  std::vector<const Heads*> outermost;
  if (roots_.size() == 1) {
    append_outermost_heads(*roots_.front(), outermost);
  } else {
    for (const auto& [sources, heads] : heads_) outermost.push_back(&heads);
  }
  sort_unique(outermost);
  std::vector<std::size_t> indices;
  for (const Heads* heads : outermost)
    indices.insert(indices.end(), heads->operator_indices.begin(), heads->operator_indices.end());
  sort_unique(indices);
  std::vector<Node> calls = held_nodes_;
  for (const std::size_t index : indices) {
    for (const Node call : finder_.index().of_operator(index)) {
      if (call.is_getitem()) {
        calls.push_back(call);
      } else {
        append_with_getitems(call, calls);
      }
    }
  }
  sort_unique(calls);
  return calls;
}

}  // namespace fxpart
