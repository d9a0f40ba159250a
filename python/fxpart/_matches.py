"""Patterns and quantization presets."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, Unpack

from . import _native
from ._graph import GraphLike, converted
from ._options import Config, Filter, N, check_count, encode_config, several
from ._pickling import HoldsNodes
from ._results import Region, Report

__all__ = [
    "Explanation",
    "Match",
    "Matches",
    "Miss",
    "QuantConfig",
    "QuantEdge",
    "QuantMatch",
    "QuantReport",
    "QuantizedEdge",
    "StoredTensor",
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
    arguments: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """The constants and lists that `name: _` captured."""


@dataclass
class Miss(HoldsNodes[N]):
    """An attempt that started at `anchor`, and failed at `node` with the calls `matched` so far."""

    anchor: N
    node: N
    reason: str
    matched: list[N]


@dataclass(repr=False)
class Matches(Report, HoldsNodes[N]):
    """Matches by first node; if there is none, the attempts that got furthest. `notes` are on the pattern's names."""

    matches: list[Match[N]]
    nearest_misses: list[Miss[N]]
    notes: list[str]


@dataclass(repr=False)
class Explanation(Report, HoldsNodes[N]):
    """One of the two is set."""

    match: Match[N] | None
    miss: Miss[N] | None


@dataclass
class Weight(HoldsNodes[N]):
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
    float_inputs: list[N] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class QuantConfig(HoldsNodes[N]):
    """What a plan needs to know of a quantizer's configuration: its calls, its mode, and what it quantizes."""

    scope: Filter[N] = None
    is_dynamic: bool = False
    is_qat: bool = False
    inputs: bool = True
    outputs: bool = True
    weights: bool = True
    biases: bool = False


@dataclass
class QuantEdge(HoldsNodes[N]):
    """A tensor as one call reads it, or, without a `reader`, as all do."""

    tensor: N
    reader: N | None


@dataclass
class QuantizedEdge(QuantEdge[N]):
    """What a quantizer puts on an edge. `config` is an index into the plan's configurations.

    `axis` is a weight's channel axis, if it is known. `sources` are the edge that a shared one follows, or the input
    and the weight of a derived bias. Only a fixed edge has a `scale` and a `zero_point`.
    """

    treatment: Literal["activation", "weight", "bias", "derived_bias", "fixed", "shared"]
    config: int
    axis: int | None
    sources: list[QuantEdge[N]]
    scale: float | None
    zero_point: int | None


@dataclass
class StoredTensor(HoldsNodes[N]):
    """A parameter, buffer or constant under its name in the model. `bytes` is None if its size is unknown."""

    node: N
    name: str
    bytes: int | None


@dataclass
class Unquantized(HoldsNodes[N]):
    """A node that stays in float, and why."""

    node: N
    reason: str


@dataclass(repr=False)
class QuantReport(Report, HoldsNodes[N]):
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
    edges: list[QuantizedEdge[N]] = field(default_factory=list)
    """All that a quantizer has to annotate, call by call."""
    uncovered_weights: list[StoredTensor[N]] = field(default_factory=list)
    unread_state: list[StoredTensor[N]] = field(default_factory=list)


class MatchOptions(TypedDict, total=False):
    definitions: Iterable[str]
    allow_escapes: bool
    allow_non_convex: bool
    commutative: bool
    operators_only: bool
    non_overlapping: bool
    budget: int
    through_qdq: bool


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
    a node with an earlier one. `budget` is the most steps that the search may take. `through_qdq` steps over a
    quantize and a dequantize node between two calls.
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


def plan_quantization(
    graph: GraphLike[N], preset: Config, filter_fn: Filter[N] = None, configs: Iterable[QuantConfig[N]] = ()
) -> QuantReport[N]:
    """A dry run of a quantizer, from a built-in preset's name, a file or a dictionary.

    `filter_fn` judges computing nodes, never their weights. The first of `configs` whose scope has a call is the
    call's. Without any, the plan is a static one, and a graph that is quantized already is reported as it is.
    """
    configs = several(configs, "configs")
    for config in configs:
        if not isinstance(config, QuantConfig):
            raise TypeError(f"configs holds fxpart.QuantConfig objects, not {type(config).__name__}")
    return _native.plan_quantization(converted(graph), encode_preset(preset), filter_fn, list(map(vars, configs)))


def find_qdq_clusters(graph: GraphLike[N]) -> list[Region[N]]:
    """The groups that a backend lowers to one quantized kernel, with their dequantize and quantize nodes."""
    return _native.find_qdq_clusters(converted(graph))
