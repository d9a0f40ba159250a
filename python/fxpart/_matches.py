"""Patterns and quantization presets."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

from . import _native
from ._graph import GraphLike, converted
from ._options import Config, Filter, N, check_count, encode_config, several
from ._results import Explanation, Matches, QuantReport, Region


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
        **dict.fromkeys(MatchOptions.__optional_keys__, False),
        "commutative": True,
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
