#include "match/program.hpp"

#include <algorithm>
#include <iterator>

#include "graph/text.hpp"
#include "match/weights.hpp"

namespace fxpart {
namespace {

using PartKind = detail::PatternNode::Kind;
using Count = detail::PatternNode::Count;
using Slots = std::vector<std::size_t>;

bool is_commutative_family(std::string_view family) {
  return text::is_one_of(family, {"add", "mul", "maximum", "minimum", "eq", "ne", "logical_and", "logical_or",
                                  "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"});
}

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

}  // namespace

Program::Program(const Pattern& pattern, const Operators& operators, CallFinder& finder,
                 const MatchOptions& options, const SourceRules& rules)
    : operators_(operators),
      finder_(finder),
      options_(options),
      rules_(rules),
      held_operators_(operators.all().size()) {
  for (const Operator& op : operators.all())
    commutative_operators_.push_back(options.commutative && is_commutative_family(op.family));
  const Instruction* top = compile(pattern);
  roots_ = top->pattern->kind == PartKind::outputs ? top->operands : std::vector{top};
  sort_unique(held_nodes_);
}

const Instruction* Program::compile(const Pattern& pattern) {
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
  if (node.kind != PartKind::call) return &instruction;

  const Heads& heads = *(instruction.heads = heads_for(node.sources));
  instruction.reach = node.count == Count::repeated
                          ? unbounded
                          : std::min(unbounded, instruction.reach + heads.largest_partition);
  if (node.count == Count::one && heads.partitions.empty() &&
      std::ranges::count(heads.operators, true) == 0) {
    for (const std::string& source : node.sources) {
      if (std::ranges::count(absent_sources_, source) == 0) absent_sources_.push_back(source);
    }
  }
  return &instruction;
}

const Heads* Program::heads_for(const std::vector<std::string>& sources) {
  const auto [entry, is_new] = heads_.try_emplace(sources);
  Heads& heads = entry->second;
  if (!is_new) return &heads;
  std::vector<Wanted> all_wanted;
  for (const std::string& source : sources)
    std::ranges::move(resolve(source, operators_, rules_), std::back_inserter(all_wanted));
  for (const Operator& op : operators_.all()) {
    const bool fits = std::ranges::any_of(all_wanted, [&](const Wanted& wanted) {
      return wanted.kind == SourceKind::family ? op.family == wanted.family
                                               : wanted.kind == SourceKind::op && op.answers_to(wanted.name);
    });
    if (fits) held_operators_[heads.operators.size()] = true;
    heads.operators.push_back(fits);
  }
  heads.is_commutative =
      options_.commutative && std::ranges::all_of(all_wanted, is_commutative_family, &Wanted::family);
  for (const Wanted& wanted : all_wanted) {
    if (wanted.kind != SourceKind::op && (wanted.kind != SourceKind::family || !options_.operators_only))
      add_partitions(heads, wanted);
  }
  return &heads;
}

void Program::add_partitions(Heads& heads, const Wanted& wanted) {
  for (Call& call : finder_.find(wanted)) {
    // A bare name means the operator wherever that is still there.
    const bool is_the_operator = heads.operators[operators_.index(producer_of(call.nodes.back()))];
    if (wanted.kind == SourceKind::family && is_the_operator) continue;
    const SourcePartition& partition =
        partitions_.emplace_back(SourcePartition{make_region(std::move(call.nodes))});
    for (const Node output : partition.output_nodes) heads.partitions.emplace(output, &partition);
    if (partition.output_nodes.empty()) heads.partitions.emplace(partition.nodes.back(), &partition);
    heads.largest_partition = std::max(heads.largest_partition, partition.nodes.size());
    held_nodes_.insert(held_nodes_.end(), partition.nodes.begin(), partition.nodes.end());
  }
}

bool Program::is_commutative(Node op) const {
  if (!commutative_operators_[operators_.index(op)]) return false;
  const Argument* alpha = operators_[op].argument(op, "alpha");
  return alpha == nullptr || *alpha == Argument(1) || *alpha == Argument(1.0);
}

void Program::atoms_for(const Instruction& call, Node node, std::vector<Atom>& atoms) const {
  const Heads& heads = *call.heads;
  const auto add = [&](Node op, const SourcePartition* partition) {
    atoms.push_back({op, partition, false});
    if (!call.pattern->children.empty() && (op ? is_commutative(op) : heads.is_commutative))
      atoms.push_back({op, partition, true});
  };
  if (heads.operators[operators_.index(node)]) add(node, nullptr);
  if (node.is_getitem() && heads.operators[operators_.index(producer_of(node))])
    add(producer_of(node), nullptr);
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
std::vector<Node> Program::operands_of(const SourcePartition& partition) const {
  std::vector<Node> operands;
  for (const Node member : partition.nodes) {
    for (const Node input : member.inputs()) {
      const bool is_operand =
          !partition.contains(input) && input.nested() == nullptr && input.value().kind != ValueKind::size;
      if (is_operand && std::ranges::count(operands, input) == 0) operands.push_back(input);
    }
  }
  std::ranges::stable_partition(operands, [&](Node operand) { return !trace_to_state(operand, operators_); });
  return operands;
}

Operand Program::operand_of(const Atom& atom, Node node, const Instruction& call, std::size_t index) const {
  Operand operand{.owner = atom.op ? atom.op : node};
  const std::size_t positional = call.pattern->children.size();
  if (index >= positional) {
    operand.parameter = call.pattern->keywords[index - positional].first;
    for (const Node member : atom.op ? std::span(&atom.op, 1) : std::span(atom.partition->nodes)) {
      operand.argument = operators_[member].argument(member, operand.parameter);
      if (operand.argument == nullptr) continue;
      operand.owner = member;
      break;
    }
  } else {
    const bool is_reflected = atom.op && operators_[atom.op].base == "rsub" &&
                              call.pattern->sources.front().find("rsub") == text::npos;
    operand.position = index < 2 && atom.is_swapped != is_reflected ? 1 - index : index;
    if (!atom.op) {
      const std::vector<Node> operands = operands_of(*atom.partition);
      if (operand.position < operands.size()) operand.node = operands[operand.position];
      return operand;
    }
    const Operator& op = operators_[atom.op];
    operand.argument = op.argument(atom.op, operand.position);
    const Schema* schema = op.schema();
    if (schema != nullptr && operand.position < schema->arguments.size())
      operand.parameter = schema->arguments[operand.position].name;
  }
  if (operand.argument != nullptr) operand.node = operand.owner.resolve(*operand.argument);
  return operand;
}

bool Program::may_match(const Instruction& instruction, Node node, int levels) const {
  const detail::PatternNode& pattern = *instruction.pattern;
  const auto fits_here = [&](const Instruction* operand) { return may_match(*operand, node, levels); };
  if (pattern.kind == PartKind::either) return std::ranges::any_of(instruction.operands, fits_here);
  if (pattern.kind == PartKind::named || pattern.kind == PartKind::tested)
    return std::ranges::all_of(instruction.operands, fits_here);
  if (pattern.kind != PartKind::call || pattern.count != Count::one || node.is_getitem() ||
      !instruction.heads->partitions.empty())
    return true;
  if (!instruction.heads->operators[operators_.index(node)]) return false;
  return levels == 1 || std::ranges::all_of(instruction.operands, [&](const Instruction* operand) {
           return operand->pattern->kind != PartKind::call || operand->pattern->count != Count::one ||
                  std::ranges::any_of(node.inputs(),
                                      [&](Node input) { return may_match(*operand, input, levels - 1); });
         });
}

bool Program::holds_indirectly(Node node) const {
  return held_operators_[operators_.index(producer_of(node))] ||
         std::ranges::binary_search(held_nodes_, node);
}

}  // namespace fxpart
