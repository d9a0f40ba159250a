"""Rewrites and recipes on a loaded graph."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypedDict, Unpack, cast

from . import _native
from ._graph import Graph, Node
from ._matches import MatchOptions, _search
from ._options import Config, Filter, encode_config, several
from ._results import Report

__all__ = ["ReplacedMatch", "Rewritten", "SkippedMatch", "StepReport", "builtin_recipe_names", "rewrite"]


@dataclass
class ReplacedMatch:
    """Nodes are given by name, since each step sees a graph of its own. `graph` is the path of their subgraph."""

    graph: str
    module: str
    nodes: list[str]
    new_nodes: list[str]
    """Empty if a capture or a constant took the match's place."""


@dataclass
class SkippedMatch:
    """A match that was left alone."""

    graph: str
    module: str
    nodes: list[str]
    reason: str


@dataclass
class StepReport:
    """What one step did. `recipe` and `step` are empty for a rewrite that is in no recipe."""

    recipe: str
    step: str
    replaced: list[ReplacedMatch]
    skipped: list[SkippedMatch]
    erased: list[str]


@dataclass(repr=False)
class Rewritten(Report):
    """The new graph, and a report for each step. If a lone pattern has no match, `notes` tell the nearest misses."""

    steps: list[StepReport]
    notes: list[str]
    graph: Graph = field(init=False, compare=False)


class RewriteOptions(TypedDict, total=False):
    definitions: Iterable[str]
    commutative: bool
    operators_only: bool
    budget: int
    through_qdq: bool


def builtin_recipe_names() -> list[str]:
    """The recipes that a name is enough for."""
    return _native.builtin_recipe_names()


def encode_recipe(recipe: Config) -> bytes | str:
    """As for the command, a word that names no file is a built-in recipe's name."""
    is_name = isinstance(recipe, str) and recipe.isidentifier()
    if is_name and (recipe in builtin_recipe_names() or not os.path.exists(str(recipe))):
        return str(recipe)
    return encode_config(recipe)


def rewrite(
    graph: Graph,
    pattern: str | None = None,
    replacement: str | None = None,
    *,
    guards: Iterable[str] = (),
    recipes: Iterable[Config] = (),
    filter_fn: Filter[Node] = None,
    **options: Unpack[RewriteOptions],
) -> Rewritten:
    """Replaces the matches of `pattern` with an expression, or else follows `recipes`. `graph` is not changed.

        rewrite(graph, "mul(x, sigmoid(x))", "aten.silu.default(x)")
        rewrite(graph, recipes=["fuse", "cleanup"])

    A recipe is a built-in one's name, a file or a dictionary. `guards` are comparisons that a match must pass, such
    as `dtype(w) == dtype(x)`. `filter_fn` judges the matched calls; a function is not asked about those that an
    earlier step made. The other options are those of `find_matches`, but `operators_only` is on by default.
    """
    if not isinstance(graph, Graph):
        hint = (
            "open a file with fxpart.load" if isinstance(graph, str | os.PathLike) else "see fxpart.fx for live graphs"
        )
        raise TypeError(f"expected an fxpart.Graph, not {type(graph).__name__}; {hint}")
    if unknown := options.keys() - RewriteOptions.__optional_keys__:
        raise TypeError(f"{min(unknown)} is no option; they are {', '.join(RewriteOptions.__annotations__)}")
    guards, recipes = several(guards, "guards"), several(recipes, "recipes")
    if recipes and pattern is None and replacement is None and not guards and not options:
        core, result = _native.rewrite_by_recipes(graph, list(map(encode_recipe, recipes)), filter_fn)
    elif pattern is not None and isinstance(replacement, str) and not recipes:
        search = _search(pattern, filter_fn, cast(MatchOptions, {"operators_only": True, **options}))
        core, result = _native.rewrite_by_pattern(graph, pattern, replacement, guards, search)
    else:
        raise TypeError("give the texts of a pattern and a replacement, with any guards and options, or else recipes")
    result.graph = graph._derived(core, "rewrite")
    return result
