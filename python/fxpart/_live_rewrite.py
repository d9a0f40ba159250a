"""`fxpart.rewrite` for live graphs: the library plans each step, and a `Pass` carries it out in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, Unpack, cast

from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from . import _native
from ._errors import QueryError
from ._live_draft import Draft, Refusal
from ._live_edit import Change, Members, Pass
from ._live_hazards import Hazards
from ._live_owner import Owner
from ._live_replacements import Function, draft_of_calls
from ._matches import Match, MatchOptions, _search, find_matches
from ._options import Config, Filter, several
from ._rewrites import ReplacedMatch, RewriteOptions, Rewritten, SkippedMatch, StepReport, encode_recipe

Accept = Callable[[Match[Node]], bool]


def rewrite(
    graph: GraphModule | ExportedProgram,
    pattern: str | None = None,
    replacement: str | Callable[..., object] | None = None,
    *,
    guards: Iterable[str] = (),
    recipes: Iterable[Config] = (),
    filter_fn: Filter[Node] = None,
    **options: Unpack[RewriteOptions],
) -> Rewritten:
    """`fxpart.rewrite` in place, in nested graphs too. The report's `graph` is the one that was given.

        rewrite(program, recipes=["fuse", "cleanup"])
        rewrite(module, "mul(x, sigmoid(x))", lambda x: F.silu(x))

    A function is traced once for each match, with the captures that its parameters name, and a `Site` for one named
    `match`. A real tensor that it uses becomes a weight. If it returns None the match is left alone, and if it raises
    the graph is unchanged.
    """
    rewriter = _Rewriter(Owner(graph, "graph"))
    if unknown := options.keys() - RewriteOptions.__optional_keys__:
        raise TypeError(f"{min(unknown)} is no option; they are {', '.join(RewriteOptions.__annotations__)}")
    guards, recipes = several(guards, "guards"), several(recipes, "recipes")
    notes = []
    if recipes and pattern is None and replacement is None and not guards and not options:
        for recipe, name, step in [step for one in recipes for step in _native.steps_of_recipe(encode_recipe(one))]:
            try:
                rewriter.follow(step, filter_fn, recipe, name)
            except QueryError as error:
                raise QueryError(f"recipe {recipe}, step {name}: {error}") from error
    elif pattern is not None and not recipes and (isinstance(replacement, str) or callable(replacement)):
        search = _search(pattern, filter_fn, cast(MatchOptions, {"operators_only": True, **options}))
        if isinstance(replacement, str):
            rewriter.follow(_native.step_of_expression(pattern, replacement, guards, search), filter_fn)
        elif guards:
            raise TypeError("a function takes no guards; it returns None for a match that it leaves alone")
        else:
            rewriter.call(replacement, pattern, search)
        if not rewriter.steps[0].replaced and not rewriter.steps[0].skipped:
            none = find_matches(rewriter.hazards.snapshot, pattern, filter_fn, **options)
            notes = none.notes + [f"no match at {miss.anchor.name}: {miss.reason}" for miss in none.nearest_misses]
    else:
        raise TypeError("give a pattern's text and an expression or a function, with any options, or else recipes")
    report = Rewritten(rewriter.steps, notes)
    vars(report).update(graph=graph, _table=functools.partial(_native.live_report_table, Rewritten(report.steps, [])))
    return report


class _Rewriter:
    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self.steps: list[StepReport] = []

    @functools.cached_property
    def hazards(self) -> Hazards:
        """Of the graph as it is now. A step that changes nothing leaves it for the next."""
        return Hazards(self.owner.given)

    def follow(self, step: object, filter_fn: object, recipe: str = "", name: str = "") -> None:
        self._run(lambda accept: _native.plan_live_step(self.hazards.snapshot, step, filter_fn, accept), recipe, name)

    def call(self, replacement: Callable[..., object], pattern: str, search: dict[str, Any]) -> None:
        function = Function(replacement, [pattern, *search["definitions"]], self.owner, self.hazards)
        self._run(lambda ask: _native.plan_live_pattern(self.hazards.snapshot, pattern, search, ask), "", "", function)

    def _run(self, ask: Callable[[Accept], Any], recipe: str, name: str, function: Function | None = None) -> None:
        edit = Pass(owner=self.owner, hazards=self.hazards, is_judged=function is None)
        drafts: dict[Members, Callable[[list[Node]], Draft]] = {}
        skipped: list[tuple[list[Node], str]] = []
        swept: list[Node] = []

        def accept(match: Match[Node]) -> bool:
            members = tuple(match.nodes)
            if function is not None and members not in drafts and members not in edit.refused:
                try:
                    drafts[members] = function.trace(match)
                except Refusal as refusal:
                    edit.refused[members] = str(refusal)
            return members not in edit.refused

        def plan() -> list[Change]:
            replacements, skipped[:], swept[:] = ask(accept)
            changes = []
            for nodes, erased, outputs, before, calls, results in replacements:
                draft = draft_of_calls(calls, results, nodes) if function is None else drafts[tuple(nodes)](outputs)
                changes.append(Change(tuple(nodes), erased, outputs, before, draft))
            return changes

        changes = edit.run(plan)
        report = StepReport(recipe, name, [], [], self._sweep(swept))
        for change in changes:
            report.replaced.append(ReplacedMatch(*self._named(change.members), [n.name for n in change.new_nodes]))
        for nodes, reason in skipped:
            report.skipped.append(SkippedMatch(*self._named(nodes), edit.refused.get(tuple(nodes), reason)))
        # A match that one step left alone is no news once a later step has replaced part of it.
        gone = {(match.graph, node) for match in report.replaced for node in match.nodes}
        for earlier in self.steps:
            earlier.skipped = [m for m in earlier.skipped if gone.isdisjoint((m.graph, node) for node in m.nodes)]
        self.steps.append(report)
        if report.replaced or report.erased:
            del self.hazards

    def _field(self, node: Node, name: Any) -> str:
        snapshot: Any = self.hazards.snapshot
        return str(_native.node_field(snapshot, self.hazards.position[node], name))

    def _named(self, nodes: Iterable[Node]) -> tuple[str, str, list[str]]:
        *_, last = nodes = list(nodes)
        return self._field(last, "subgraph"), self._field(last, "module_path"), [node.name for node in nodes]

    def _sweep(self, nodes: list[Node]) -> list[str]:
        """A module's placeholders stay, since its caller passes them. So does what a submodule's signature names."""
        gone: dict[Node, None] = {}
        for node in reversed(nodes):
            is_passed = node.op == "placeholder" and self.owner.program is None
            if not is_passed and not self.owner.is_pinned(node) and gone.keys() >= node.users.keys():
                gone[node] = None
        if gone:
            self.owner.unshare()
            self.owner.erase(gone, drops_tensors=True)
            for graph in {node.graph for node in gone}:
                graph.owning_module.recompile()
        return [self._field(node, "qualified_name") for node in reversed(gone)]
