"""The tree of calls, call sites, differences, drawings and the viewer."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._costs import Cost, Times, encode_times
from ._graph import GraphLike, Nodes, converted, load, members, output_path
from ._matches import encode_preset
from ._options import Config, Filter, N, Path, Source, by_text, check_count, encode_config, several
from ._pickling import HoldsNodes
from ._results import Region, Report, StateTotal
from ._stages import Stages

__all__ = [
    "CallTree",
    "Change",
    "Diff",
    "Page",
    "Site",
    "Sites",
    "SourceCall",
    "call_tree",
    "diff",
    "find_sites",
    "neighborhood",
    "to_dot",
    "view",
]


@dataclass
class SourceCall(HoldsNodes[N]):
    """One call of a module or of a function. `parent` and `children` are indices into the tree's `calls`."""

    kind: str
    source: str
    module_path: str
    parent: int
    children: list[int]
    nodes: list[N]
    """Those that lie in this call and in none of its children."""
    operations: int
    """The calls other than getitem. This and `state` include the children."""
    state: StateTotal


@dataclass(repr=False)
class CallTree(Report, HoldsNodes[N]):
    """The calls come depth first, in the order in which they start. The first is the root, and its own parent."""

    calls: list[SourceCall[N]]


@dataclass
class Site(HoldsNodes[N]):
    """A line of model code, and the nodes that it made."""

    file: str
    line: int
    function: str
    code: str
    nodes: list[N]


@dataclass(repr=False)
class Sites(Report, HoldsNodes[N]):
    """Each node that was given is in exactly one of these. The site with most nodes is first."""

    sites: list[Site[N]]
    no_stack: list[N]
    framework_only: list[N]


@dataclass
class Change(HoldsNodes[Any]):
    """One way in which calls differ. `calls` has each one's first node before and after, or None."""

    kind: str
    source: str
    subject: str
    before: str
    after: str
    calls: list[tuple[Any, Any]]


@dataclass(repr=False)
class Diff(Report):
    """No changes if the graphs are alike."""

    changes: list[Change]


def call_tree(graph: GraphLike[N], filter_fn: Filter[N] = None) -> CallTree[N]:
    """The calls of modules and functions that made the graph, each within the one that made it."""
    return _native.call_tree(converted(graph), filter_fn)


def find_sites(graph: GraphLike[N], nodes: Iterable[N | str | Region[N]]) -> Sites[N]:
    """Groups nodes by the line of model code that made them. A region counts as its first node."""
    given = [item.nodes[0] if isinstance(item, Region) else item for item in several(nodes, "nodes")]
    return _native.find_sites(converted(graph), given)


def diff(before: GraphLike[Any], after: GraphLike[Any]) -> Diff:
    """What changed between two exports, call by call of each module. Either may be a file's graph or a live one."""
    return _native.diff(converted(before), converted(after))


def neighborhood(graph: GraphLike[N], nodes: Nodes[N], radius: int = 2) -> list[N]:
    """`nodes`, and all within `radius` edges of them in either direction, in graph order."""
    check_count(radius, "radius")
    return _native.neighborhood(converted(graph, is_full=False), members(nodes, "nodes"), radius)


def to_dot(graph: GraphLike[N], nodes: Nodes[N] | None = None, clusters: Mapping[str, Nodes[N]] | None = None) -> str:
    """Graphviz's DOT for the graph or some of its nodes, with a labelled box around each of `clusters`."""
    boxes = [(label, members(inside, "each of clusters")) for label, inside in (clusters or {}).items()]
    return _native.to_dot(converted(graph), None if nodes is None else members(nodes, "nodes"), boxes)


class Page:
    """One self-contained page that works offline. A notebook shows it inline, `height` pixels tall."""

    def __init__(self, text: str, input_file: bytes | None) -> None:
        self.html = text
        self.height = 640
        self._input_file = input_file

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes the page, atomically. A file that holds a model is replaced only with `force`."""
        _native.write_file(output_path(path, self._input_file), self.html, force)

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles, keys and scripts apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" title="fxpart view" sandbox="allow-scripts allow-downloads" '
            f'allowfullscreen style="width: 100%; height: {self.height:d}px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<fxpart.Page of {len(self.html):,} characters; save() writes it>"


def _opened(graph: GraphLike[Any] | Path) -> Any:
    return converted(load(graph) if isinstance(graph, str | os.PathLike) else graph)


def _file_name(graph: Any) -> str:
    return os.path.basename(graph._file).decode(errors="replace") if graph._file else ""


def view(
    graph: GraphLike[N] | Path,
    *,
    sources: Iterable[Source] = (),
    pattern: str | None = None,
    preset: Config | None = None,
    support: Config | None = None,
    filter_fn: Filter[N] = None,
    title: str | None = None,
    lines: bool = False,
    before: GraphLike[Any] | Path | None = None,
    cost: Cost[N] | None = None,
    times: Times[N] | None = None,
    stages: Stages[N] | None = None,
) -> Page:
    """The page of `fxpart view`, for a graph or a file.

    Each of `sources`, `pattern`, `preset` and `support` (a file or a dictionary) adds an overlay. `filter_fn` applies
    to the first three. `lines` counts by source line what the first of these finds, or else all calls. `before` is an
    earlier export to compare with. `cost` and `stages` are what those functions gave for the same graph, and `times`
    are as they take them.
    """
    if callable(support) or not isinstance(pattern, str | None):
        raise TypeError("view takes a pattern as text, and support as a file or a dictionary")
    if not isinstance(cost, Cost | None) or not isinstance(stages, Stages | None):
        raise TypeError("view takes the results of fxpart.cost and fxpart.stages, as in cost=fxpart.cost(graph)")
    shown = _opened(graph)
    earlier = None if before is None else _opened(before)
    name = _file_name(shown)
    if name and earlier is not None and _file_name(earlier):
        name = f"{_file_name(earlier)} → {name}"
    options = {
        "title": name if title is None else title,
        "sources": by_text(sources, "sources"),
        "pattern": pattern,
        "preset": None if preset is None else encode_preset(preset),
        "support": None if support is None else encode_config(support),
        "filter_fn": filter_fn,
        "lines": bool(lines),
        "before": earlier,
        "cost": cost,
        "times": encode_times(times),
        "stages": stages,
    }
    return Page(_native.to_html(shown, options), shown._file)
