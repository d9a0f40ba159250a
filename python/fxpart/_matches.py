"""Patterns and quantization presets."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, Unpack

from . import _native
from ._graph import GraphLike, converted
from ._options import Config, Filter, N, check_count, encode_config, several
from ._results import Region, Report

__all__ = [
    "Explanation",
    "Match",
    "Matches",
    "Miss",
    "QuantMatch",
    "QuantReport",
    "Unquantized",
    "Weight",
    "builtin_preset_names",
    "explain_match",
    "find_matches",
    "find_qdq_clusters",
    "plan_quantization",
]


@dataclass
class Match(Region[N]):
    """The matched calls. A capture that an optional part left unbound is absent."""

    captures: dict[str, N]


@dataclass
class Miss(Generic[N]):
    """An attempt that started at `anchor`, and failed at `node` with the calls `matched` so far."""

    anchor: N
    node: N
    reason: str
    matched: list[N]


@dataclass(repr=False)
class Matches(Report, Generic[N]):
    """Matches by first node; if there is none, the attempts that got furthest. `notes` are on the pattern's names."""

    matches: list[Match[N]]
    nearest_misses: list[Miss[N]]
    notes: list[str]


@dataclass(repr=False)
class Explanation(Report, Generic[N]):
    """One of the two is set."""

    match: Match[N] | None
    miss: Miss[N] | None


@dataclass
class Weight(Generic[N]):
    """What a match reads, and the state behind it past any dequantize, view and cast; None if it is computed."""

    node: N
    state: N | None


@dataclass
class QuantMatch(Match[N]):
    """A match of the preset's pattern of that name, with the role of each tensor that it reads."""

    pattern: str
    activations: list[N]
    weights: list[Weight[N]]
    biases: list[Weight[N]]
    shares_qparams: bool


@dataclass
class Unquantized(Generic[N]):
    """A node that stays in float, and why."""

    node: N
    reason: str


@dataclass(repr=False)
class QuantReport(Report, Generic[N]):
    """What a quantizer would annotate. Clusters and islands are those of a graph that is quantized already."""

    matches: list[QuantMatch[N]]
    passed_through: list[N]
    unquantized: list[Unquantized[N]]
    computing_nodes: int
    quantized_weight_bytes: int
    weight_bytes: int
    shared_qparams: list[list[N]]
    quantized_clusters: list[Region[N]]
    float_islands: list[Region[N]]
    unknown_quantized_weights: int = 0
    unknown_weights: int = 0
    """How many tensors have an unknown size, and are missing from the two sums of bytes."""


class MatchOptions(TypedDict, total=False):
    definitions: Iterable[str]
    allow_escapes: bool
    allow_non_convex: bool
    commutative: bool
    operators_only: bool
    non_overlapping: bool
    budget: int


def _search(pattern: str, filter_fn: object, options: MatchOptions) -> dict[str, Any]:
    if not isinstance(pattern, str):
        raise TypeError(f"a pattern is text, such as 'relu(conv2d(x))', not {type(pattern).__name__}")
    if unknown := options.keys() - MatchOptions.__optional_keys__:
        raise TypeError(f"{min(unknown)} is no option; they are {', '.join(MatchOptions.__annotations__)}")
    return {
        **options,
        "filter_fn": filter_fn,
        "definitions": several(options.get("definitions", ()), "definitions"),
        "budget": check_count(options.get("budget"), "budget"),
    }


def find_matches(
    graph: GraphLike[N], pattern: str, filter_fn: Filter[N] = None, **options: Unpack[MatchOptions]
) -> Matches[N]:
    """The matches of a pattern such as `relu(conv2d(x, weight, bias?))`. `filter_fn` judges the matched calls.

    `definitions` are written `name(a, b) = body`. `allow_escapes` lets outside nodes read a match's inner values,
    and `allow_non_convex` lets a path leave it and return. `commutative=False` keeps operands in order.
    `operators_only` keeps bare names from matching decomposed calls. `non_overlapping` skips a match that shares
    a node with an earlier one. `budget` is the most steps that the search may take.
    """
    return _native.find_matches(converted(graph), pattern, _search(pattern, filter_fn, options))


def explain_match(
    graph: GraphLike[N], pattern: str, node: N | str, filter_fn: Filter[N] = None, **options: Unpack[MatchOptions]
) -> Explanation[N]:
    """A match that holds `node`, or else the furthest attempt that involved it. Options are as for `find_matches`."""
    return _native.explain_match(converted(graph), pattern, node, _search(pattern, filter_fn, options))


def builtin_preset_names() -> list[str]:
    """The presets that a name is enough for."""
    return _native.builtin_preset_names()


def encode_preset(preset: Config) -> bytes | str:
    """As for the command, a word that names no file is a built-in preset's name."""
    is_name = isinstance(preset, str) and preset.isidentifier()
    if is_name and (preset in builtin_preset_names() or not os.path.exists(str(preset))):
        return str(preset)
    return encode_config(preset)


def plan_quantization(graph: GraphLike[N], preset: Config, filter_fn: Filter[N] = None) -> QuantReport[N]:
    """A dry run of a quantizer, from a built-in preset's name, a file or a dictionary.

    `filter_fn` judges computing nodes, never their weights.
    """
    return _native.plan_quantization(converted(graph), encode_preset(preset), filter_fn)


def find_qdq_clusters(graph: GraphLike[N]) -> list[Region[N]]:
    """The groups that a backend lowers to one quantized kernel, with their dequantize and quantize nodes."""
    return _native.find_qdq_clusters(converted(graph))
