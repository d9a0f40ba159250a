"""PyTorch's `replace_pattern` and `replace_pattern_with_filters`, with fxpart's safe places."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node, symbolic_trace
from torch.fx.passes.utils.matcher_utils import InternalMatch
from torch.fx.subgraph_rewriter import Match, ReplacedPatterns

from . import _native
from ._errors import QueryError, warn
from ._graph_patterns import SubgraphMatcher, Target, as_graph
from ._live import find_attribute
from ._live_draft import Draft
from ._live_edit import Change, Members, Pass
from ._live_hazards import Hazards
from ._live_owner import Owner

Traceable: TypeAlias = Callable[..., Any] | Graph | GraphModule | ExportedProgram

UNNAMED = re.compile(r"(_tensor_constant|_param_constant|lifted_tensor_)\d+")
"""What tracing calls a tensor that has no name. Two graphs share such a name by accident."""


def replace_pattern(gm: GraphModule | ExportedProgram, pattern: Traceable, replacement: Traceable) -> list[Match]:
    """Replaces the matches of `pattern` in the top graph, in place, as PyTorch's function of this name does.

    Assertions do not hide a match. New nodes get an example value, a module stack and a source line. A match is left
    alone, with a `GraphWarning`, if the rest of the graph could tell the difference by an in-place write.
    """
    return [Match(done.anchor, done.nodes_map) for done in replace_pattern_with_filters(gm, pattern, replacement)]


def replace_pattern_with_filters(
    gm: GraphModule | ExportedProgram,
    pattern: Traceable,
    replacement: Traceable | None = None,
    match_filters: Iterable[Callable[[InternalMatch, Graph, Graph], object]] | None = None,
    ignore_literals: bool = False,
    replacement_callback: Callable[[InternalMatch, Graph, Graph], Graph] | None = None,
    node_name_match: str = "",
) -> list[ReplacedPatterns]:
    """`replace_pattern` for the matches that pass every filter. `replacement_callback` gives each its own replacement.

    Filters and the callback get the match, the graph and the pattern's graph. All of them run before the graph changes.
    """
    owner = Owner(gm, "gm")
    if replacement is None and replacement_callback is None:
        raise TypeError("give a replacement or a replacement_callback")
    matcher = SubgraphMatcher(_traced(pattern, "pattern"), ignore_literals=ignore_literals)
    common = _Replacement(replacement, matcher, owner) if replacement_callback is None else None
    target = Target(gm)
    found, reasons = matcher._search(target, node_name_match)
    filters = list(match_filters or ())
    context = (target.graph, matcher.pattern)
    matches = {tuple(calls): match for match, calls in found if all(test(match, *context) for test in filters)}
    drafts = {}
    for members, match in matches.items():
        own = common or _Replacement(replacement_callback and replacement_callback(match, *context), matcher, owner)
        drafts[members] = own.draft(match)
    unplaced: dict[Members, str] = {}

    def plan() -> list[Change]:
        free = [members for members in matches if members not in edit.refused]
        places = dict(zip(free, _native.place_replacements(target.hazards.snapshot, free), strict=True))
        unplaced.clear()
        unplaced.update({members: place for members, place in places.items() if isinstance(place, str)})
        return [
            Change(members, list(members), drafts[members][0], place, drafts[members][1])
            for members, place in places.items()
            if members not in unplaced
        ]

    results = []
    if matches:
        edit = Pass(owner=owner, hazards=target.hazards, is_drop_in=True)
        # A pattern that makes checks of its own is meant to replace them.
        if not _data_checks(matcher.pattern.nodes, matcher._checks):
            for members in matches:
                if lost := _data_checks(members, target.hazards.checks):
                    edit.refused[members] = f"{lost[0].name} checks an inner value, and would be lost"
        for change in edit.run(plan):
            bound = matches[change.members].nodes_map
            current = {key: edit.current(value) if key.op == "placeholder" else value for key, value in bound.items()}
            results.append(ReplacedPatterns(matcher.pattern_anchors[0], current, change.new_nodes))
        fetched = {node: None for done in results for key, node in done.nodes_map.items() if key.op == "get_attr"}
        if unread := [node for node in fetched if node.op == "get_attr" and not node.users]:
            owner.erase(unread, drops_tensors=False)
            owner.module.recompile()
        for members, reason in (edit.refused | unplaced).items():
            reasons.append(f"{', '.join(node.name for node in members)}: {reason}")
    if reasons:
        count = "a match is" if len(reasons) == 1 else f"{len(reasons)} matches are"
        warn(f"{count} left alone{':' if len(reasons) == 1 else '; the first is'} {reasons[0]}")
    return results


def _data_checks(nodes: Iterable[Node], checks: set[Node]) -> list[Node]:
    """The assertions that say more than what type a tensor has, or what shapes the inputs."""
    idle = ("_assert_tensor_metadata", "_guards_fn")
    return [
        node for node in nodes if node in checks and not node.users and not any(s in str(node.target) for s in idle)
    ]


def _traced(given: object, name: str) -> Graph:
    is_graph = isinstance(given, Graph | GraphModule | ExportedProgram)
    return as_graph(symbolic_trace(given) if callable(given) and not is_graph else given, name)


def _returned(graph: Graph) -> list[Any]:
    def leaves(argument: object) -> list[Any]:
        items = list(argument.values()) if isinstance(argument, dict) else argument
        return [leaf for item in items for leaf in leaves(item)] if isinstance(items, list | tuple) else [argument]

    return [leaf for node in graph.find_nodes(op="output") for leaf in leaves(node.args)]


class _Replacement:
    """A replacement's graph, checked against the pattern's."""

    def __init__(self, given: object, matcher: SubgraphMatcher, owner: Owner) -> None:
        self._graph = _traced(given, "the replacement")
        self._owner = owner
        self._copies: dict[str, object] = {}
        inputs, wanted = self._graph.find_nodes(op="placeholder"), matcher.pattern_placeholder_nodes
        if len(inputs) != len(wanted):
            raise QueryError(f"the pattern takes {len(wanted)} inputs, and the replacement {len(inputs)}")
        self._inputs = list(zip(wanted, inputs, strict=True))
        results, outputs = _returned(self._graph), _returned(matcher.pattern)
        if len(results) != len(outputs):
            outputs = matcher.pattern_returning_nodes
        if len(results) != len(outputs):
            raise QueryError(f"the pattern returns {len(outputs)} values, and the replacement {len(results)}")
        self._pairs = list(zip(outputs, results, strict=True))
        # What export asserts holds for the replacement's example inputs, and not for each match.
        self._omitted = Hazards(self._graph).checks if any("val" in node.meta for node in inputs) else set()

    def draft(self, match: InternalMatch) -> tuple[list[Node], Draft]:
        """The outputs of the match, and the draft of their replacement."""
        for wanted, node in self._inputs:
            if wanted not in match.nodes_map and not self._omitted >= node.users.keys():
                raise QueryError(f"the replacement reads {node.name}, and the pattern does not read its {wanted.name}")
        draft = Draft()
        copies = draft.include(self._graph, match.placeholder_nodes, self._attribute, self._omitted)
        results: dict[Node, object] = {}
        for wanted, result in self._pairs:
            if isinstance(wanted, Node) and wanted.op.startswith("call_"):
                results.setdefault(match.nodes_map[wanted], copies[result] if isinstance(result, Node) else result)
            elif wanted != result and (wanted, result) not in self._inputs:
                raise QueryError(f"the pattern returns {wanted}, which is no call, so {result} cannot take its place")
        return list(results), draft.finish(list(results.values()))

    def _attribute(self, node: Node) -> tuple[str, object]:
        """As in PyTorch, an attribute of the module that is rewritten goes before the replacement's of that name."""
        is_named = not UNNAMED.fullmatch(node.target)
        own = find_attribute(self._graph.owning_module, node.target)[1]
        if (is_named or own is None) and (present := self._owner.find(node.target)) is not None:
            return node.target, present
        if own is None:
            raise QueryError(f"the replacement uses the attribute {node.target}, which neither it nor the module has")
        if node.target not in self._copies:
            self._copies[node.target] = copy.deepcopy(own)
        return node.target, self._copies[node.target]
