"""PyTorch's `SubgraphMatcher`: a `torch.fx` graph as the pattern.

The library's patterns name operators and compare constants by value. A graph names Python objects, and its match maps
every node, so the walk is made here. The library says what an assertion is, and which matches may run as one step.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node
from torch.fx.passes.utils.matcher_utils import InternalMatch

from . import _native
from ._errors import QueryError
from ._live import find_attribute
from ._live_hazards import Hazards, nodes_in

Binding = dict[Node, Any]
"""By node of the pattern, the node that it matched. A placeholder may also stand for a constant or a list."""


def as_graph(given: object, name: str) -> Graph:
    """A program's weights become attributes, so that only its inputs are placeholders."""
    if isinstance(given, ExportedProgram):
        given = given.module()
    graph = given.graph if isinstance(given, GraphModule) else given
    if not isinstance(graph, Graph):
        raise TypeError(f"{name} must be a torch.fx.Graph, GraphModule or ExportedProgram, not {type(given).__name__}")
    return graph


def _is_unread_result(node: Node) -> bool:
    return node.target is operator.getitem and not node.users


class Target:
    """A graph that is searched. It is converted only once a match needs the library's word."""

    def __init__(self, program: Graph | GraphModule | ExportedProgram) -> None:
        self.program = program
        self.graph = program.graph if isinstance(program, ExportedProgram) else as_graph(program, "graph")
        self.position = {node: index for index, node in enumerate(self.graph.nodes)}

    @cached_property
    def hazards(self) -> Hazards:
        return Hazards(self.program)

    @cached_property
    def lifted(self) -> set[str]:
        """The placeholders that stand for weights."""
        specs = self.program.graph_signature.input_specs if isinstance(self.program, ExportedProgram) else ()
        return {spec.arg.name for spec in specs if spec.kind.name in ("PARAMETER", "BUFFER", "CONSTANT_TENSOR")}


class SubgraphMatcher:
    """Finds the subgraphs that equal `pattern`, as PyTorch's class of this name does.

    Assertions count in neither graph. A match is left out if a write, a random draw or a switch of mode keeps its
    calls from running as one step. With `match_output` the pattern must end at the graph's output, and with
    `match_placeholder` start at its inputs. `ignore_literals` lets a constant of the pattern match any argument.
    """

    def __init__(
        self,
        pattern: Graph | GraphModule | ExportedProgram,
        match_output: bool = False,
        match_placeholder: bool = False,
        remove_overlapping_matches: bool = True,
        ignore_literals: bool = False,
    ) -> None:
        self.pattern = as_graph(pattern, "pattern")
        self.match_output = match_output
        self.match_placeholder = match_placeholder
        self.remove_overlapping_matches = remove_overlapping_matches
        self.ignore_literals = ignore_literals
        nodes = list(self.pattern.nodes)
        if not nodes or nodes[-1].op != "output":
            raise QueryError("the pattern is empty" if not nodes else "the pattern has no output node")
        hazards = Hazards(self.pattern)
        if len(hazards.snapshot) > len(nodes):
            raise QueryError("the pattern runs a nested graph, and only its own calls can be matched")
        self._position, self._checks = hazards.position, hazards.checks
        self.pattern_placeholder_nodes = [node for node in nodes if node.op == "placeholder"]
        self.pattern_returning_nodes = nodes[-1].all_input_nodes

        calls = [n for n in nodes if n.op.startswith("call_") and n not in hazards.checks and not _is_unread_result(n)]
        if not calls:
            raise QueryError("the pattern makes no call")
        counted = set(calls)
        ends = [node for node in calls if counted.isdisjoint(node.users)]
        unread = [node for node in ends if nodes[-1] not in node.users]
        for node in unread:
            if node not in hazards.effectful:
                raise QueryError(f"the pattern has dead code: nothing reads {node.name}, and it has no effect")
        returned = [node for node in self.pattern_returning_nodes if node in ends]
        self.pattern_anchors = ([nodes[-1]] if match_output else returned) + unread

    def match(self, graph: Graph | GraphModule | ExportedProgram, node_name_match: str = "") -> list[InternalMatch]:
        """The matches in the top graph, by their first anchor. Only what a match returns is read from outside it.

        A node whose name contains `node_name_match` passes for an anchor, whatever it calls.
        """
        return [match for match, _ in self._search(Target(graph), node_name_match)[0]]

    def _search(self, target: Target, name: str) -> tuple[list[tuple[InternalMatch, list[Node]]], list[str]]:
        """Each match with its calls, and the reason for each that only an effect rules out."""
        found, reasons = [], []
        taken: set[Node] = set()
        for binding in self._bindings(target, name):
            members = self._members(binding, target)
            if members is None or not taken.isdisjoint(members) or _native.has_detour(target.hazards.snapshot, members):
                continue
            if reason := self._broken_ordering(binding, members, target):
                reasons.append(f"{', '.join(node.name for node in members)}: {reason}")
                continue
            if self.remove_overlapping_matches:
                taken.update(members)
            match = InternalMatch(
                anchors=self.pattern_anchors,
                nodes_map=binding,
                placeholder_nodes=[binding.get(node) for node in self.pattern_placeholder_nodes],
                returning_nodes=[binding.get(node) for node in self.pattern_returning_nodes],
            )
            found.append((match, members))
        return found, reasons

    def _bindings(self, target: Target, name: str) -> Iterator[Binding]:
        by_target: defaultdict[object, list[Node]] = defaultdict(list)
        for node in target.position:
            by_target[node.op, node.target].append(node)
        named = [node for node in target.position if name in node.name and node.op.startswith("call_")] if name else []

        def extended(binding: Binding, anchor: Node) -> Iterator[Binding]:
            near = _reached_from(binding, anchor)
            candidates = {*(by_target[anchor.op, anchor.target] if near is None else near), *named}
            for node in sorted(candidates, key=target.position.__getitem__):
                attempt = dict(binding)
                if self._bind(attempt, anchor, node, target, is_named=bool(name) and name in node.name):
                    yield attempt

        stack = [extended({}, self.pattern_anchors[0])]
        while stack:
            if (binding := next(stack[-1], None)) is None:
                stack.pop()
            elif len(stack) == len(self.pattern_anchors):
                yield binding
            else:
                stack.append(extended(binding, self.pattern_anchors[len(stack)]))

    def _bind(self, binding: Binding, anchor: Node, node: Node, target: Target, is_named: bool) -> bool:
        """Extends `binding` from one pair back to the pattern's inputs. No two nodes of the pattern share a node."""
        used = {value for value in binding.values() if isinstance(value, Node)}
        pending: list[tuple[Any, Any]] = [(anchor, node)]
        while pending:
            wanted, actual = pending.pop()
            if not isinstance(wanted, Node):
                pairs = self._parts(wanted, actual)
            elif wanted in binding:
                pairs = [] if _is_same(binding[wanted], actual) else None
            elif not isinstance(actual, Node):
                binding[wanted] = actual
                pairs = [] if wanted.op == "placeholder" else None
            elif actual not in used and ((is_named and wanted is anchor) or self._fits(wanted, actual, target)):
                binding[wanted] = actual
                used.add(actual)
                pairs = [] if wanted.op in ("placeholder", "get_attr") else _paired_arguments(wanted, actual)
            else:
                pairs = None
            if pairs is None:
                return False
            pending += reversed(pairs)
        return True

    def _parts(self, wanted: object, actual: object) -> list[tuple[Any, Any]] | None:
        """What must still match for an argument that is no node. None if it cannot."""
        if isinstance(wanted, list | tuple) and isinstance(actual, list | tuple):
            return list(zip(wanted, actual, strict=True)) if len(wanted) == len(actual) else None
        if not nodes_in(wanted):
            return [] if self.ignore_literals or _is_same(wanted, actual) else None
        if isinstance(wanted, slice) and isinstance(actual, slice):
            return [(wanted.start, actual.start), (wanted.stop, actual.stop), (wanted.step, actual.step)]
        if isinstance(wanted, dict) and isinstance(actual, dict) and wanted.keys() == actual.keys():
            return [(wanted[key], actual[key]) for key in wanted]
        return None

    def _fits(self, wanted: Node, actual: Node, target: Target) -> bool:
        if wanted.op == "placeholder":
            return not self.match_placeholder or actual.op == "placeholder"
        if wanted.op != "get_attr":
            return bool(wanted.op == actual.op and wanted.target == actual.target)
        own = find_attribute(self.pattern.owning_module, wanted.target)[1]
        if actual.op != "get_attr":
            return isinstance(own, torch.Tensor) and actual.op == "placeholder" and actual.name in target.lifted
        other = find_attribute(target.graph.owning_module, actual.target)[1]
        if own is None or other is None:
            return bool(wanted.target == actual.target)
        return type(own) is type(other) and (isinstance(own, torch.Tensor) or own is other)

    def _members(self, binding: Binding, target: Target) -> list[Node] | None:
        """The matched calls in order, with the checks and unread results of inner ones. None if one escapes."""
        calls = {node for wanted, node in binding.items() if wanted.op.startswith("call_")}
        if not calls.isdisjoint(nodes_in([binding.get(node) for node in self.pattern_placeholder_nodes])):
            return None
        returned = nodes_in([binding.get(node) for node in self.pattern_returning_nodes])
        members, inner = set(calls), list(calls.difference(returned))
        while inner:
            for user in inner.pop().users:
                if user in members:
                    continue
                if not _is_unread_result(user) and user not in target.hazards.checks:
                    return None
                members.add(user)
                inner.append(user)
        return sorted(members, key=target.position.__getitem__)

    def _broken_ordering(self, binding: Binding, members: list[Node], target: Target) -> str:
        """Equal edges are not enough: `x.sin()` means another thing before `x.add_(1)` than after it."""
        rank = {node: self._position[wanted] for wanted, node in binding.items() if wanted.op.startswith("call_")}
        for node, index in rank.items():
            for earlier in target.hazards.ordered_before.get(node, ()):
                if rank.get(earlier, -1) > index:
                    return f"{earlier.name} must run before {node.name}, and the pattern has them the other way round"
        return target.hazards.of_fusing(members)


def _reached_from(binding: Binding, anchor: Node) -> Iterable[Node] | None:
    """All that a further anchor can match, if it depends on a node that is bound already."""
    level, depth = {anchor}, 0
    while level:
        if bound := next((binding[node] for node in level if isinstance(binding.get(node), Node)), None):
            reached = {bound}
            for _ in range(depth):
                reached = {user for node in reached for user in node.users}
            return reached
        level, depth = {source for node in level for source in node.all_input_nodes}, depth + 1
    return None


def _is_same(first: object, second: object) -> bool:
    """`1`, `1.0` and `True` differ, since they give results of different types."""
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    return first is second or (type(first) is type(second) and (first == second) is True)


def _paired_arguments(wanted: Node, actual: Node) -> list[tuple[Any, Any]] | None:
    """An operator's schema fills in what one of the two calls leaves out, or passes in the other way."""
    if len(wanted.args) == len(actual.args) and wanted.kwargs.keys() == actual.kwargs.keys():
        keywords = [(value, actual.kwargs[key]) for key, value in wanted.kwargs.items()]
        return [*zip(wanted.args, actual.args, strict=True), *keywords]
    parameters = getattr(getattr(wanted.target, "_schema", None), "arguments", None)
    if parameters is None or wanted.target != actual.target:
        return None

    def passed(call: Node, index: int, parameter: Any) -> object:
        return call.args[index] if index < len(call.args) else call.kwargs.get(parameter.name, parameter.default_value)

    return [(passed(wanted, *entry), passed(actual, *entry)) for entry in enumerate(parameters)]
