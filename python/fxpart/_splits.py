"""In-place effects and backend splits."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._graph import GraphLike, Nodes, converted, members
from ._options import Config, N, check_count, encode_config, several
from ._results import Effects, Split, Suggestion, Violation

Support: TypeAlias = Callable[[N], object] | Config


class SplitRequest(NamedTuple):
    support: Callable[[Any], object] | bytes | str
    keep_together: list[list[Any]]
    min_size: int | None
    connected: bool


def _request(
    support: Support[N], keep_together: Iterable[Nodes[N]], min_size: int | None, connected: bool
) -> SplitRequest:
    if not callable(support) and not isinstance(support, str | os.PathLike | Mapping):
        raise TypeError(f"support must be a function of a node, a file or a dictionary, not {type(support).__name__}")
    return SplitRequest(
        support if callable(support) else encode_config(support),
        [members(region, "each of keep_together") for region in several(keep_together, "keep_together")],
        check_count(min_size, "min_size"),
        connected,
    )


def effects(graph: GraphLike[N]) -> Effects[N]:
    """What each call writes and aliases, and the orderings that follow although no edge shows them."""
    return _native.effects(converted(graph))


def split(
    graph: GraphLike[N],
    support: Support[N],
    *,
    keep_together: Iterable[Nodes[N]] = (),
    min_size: int | None = None,
    connected: bool = False,
) -> Split[N]:
    """Cuts a graph into the fewest partitions that can each run as one step, and looks to move few bytes.

    `support` is asked once about each call other than a `getitem`; or it is a support file, or what one holds, such
    as `{"unsupported": ["aten.gelu"]}`. Each of `keep_together` stays in one partition or falls back whole. A
    partition of fewer than `min_size` calls falls back, and `connected` cuts each into its connected pieces.
    """
    return _native.split(converted(graph), _request(support, keep_together, min_size, connected))


def suggest_operators(
    graph: GraphLike[N],
    support: Support[N],
    *,
    keep_together: Iterable[Nodes[N]] = (),
    min_size: int | None = None,
    connected: bool = False,
) -> list[Suggestion]:
    """Each unsupported operator, the one whose support would leave fewest partitions first. See `split`."""
    return _native.suggest_operators(converted(graph), _request(support, keep_together, min_size, connected))


def validate_partitions(graph: GraphLike[N], partitions: Iterable[Nodes[N]]) -> list[Violation[N]]:
    """Why the partitions, from any partitioner, cannot each run as one step. Empty if they can."""
    given = [members(partition, "each of partitions") for partition in several(partitions, "partitions")]
    return _native.validate_partitions(converted(graph), given)
