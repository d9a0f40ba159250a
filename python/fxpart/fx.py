"""PyTorch's and torchao's partitioning and rewriting functions, with their signatures, for live graphs.

Each takes a `torch.fx.Graph`, a `GraphModule`, an `ExportedProgram` or a `Snapshot`, and reads a live graph afresh
at every call. So does every function of `fxpart` itself.

The answers are fxpart's own: weights are in `params`, for one. A pass that was written against PyTorch's answers
imports from `fxpart.compat`.
"""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Iterable

try:
    import torch
except ModuleNotFoundError as error:
    error.add_note("fxpart.fx works on live graphs and needs PyTorch; fxpart.load reads files without it")
    raise
from torch.fx import Node

from . import _sources
from ._check import Unpredicted, check_effects
from ._errors import QueryError
from ._graph import GraphLike, Snapshot, save
from ._graph_patterns import SubgraphMatcher
from ._live_replacements import Site
from ._live_rewrite import rewrite
from ._options import Filter, Source, several, source_text
from ._partitioner import CapabilityBasedPartitioner, apply_schedule
from ._replace_pattern import replace_pattern, replace_pattern_with_filters
from ._results import SourcePartition
from ._sources import Compat, check_subgraphs_connected, get_source_partitions

__all__ = [
    "CapabilityBasedPartitioner",
    "Site",
    "Snapshot",
    "SourcePartition",
    "SubgraphMatcher",
    "Unpredicted",
    "apply_schedule",
    "check_effects",
    "check_subgraphs_connected",
    "find_sequential_partitions",
    "get_source_partitions",
    "replace_pattern",
    "replace_pattern_with_filters",
    "rewrite",
    "save",
]


def _equivalents() -> Iterable[Iterable[Source]]:
    """The sources that torchao takes for one. Where it is loaded its own table counts, since users can change that."""
    if torchao := sys.modules.get("torchao.quantization.pt2e.graph_utils"):
        return list(torchao.get_equivalent_types())
    nn, functional = torch.nn, torch.nn.functional
    return [
        [nn.AdaptiveAvgPool2d, functional.adaptive_avg_pool2d],
        [nn.BatchNorm2d, functional.batch_norm],
        [nn.Conv1d, functional.conv1d],
        [nn.Conv2d, functional.conv2d],
        [nn.Hardtanh, functional.hardtanh, functional.hardtanh_],
        [nn.ReLU, functional.relu, functional.relu_],
        ["add", "add_", operator.add, operator.iadd, torch.add],
        ["mul", "mul_", operator.mul, operator.imul, torch.mul],
    ]


def find_sequential_partitions(
    gm: GraphLike[Node],
    partition_types: Iterable[Source],
    include_functional_equivalent: bool = True,
    filter_fn: Filter[Node] = None,
    *,
    compat: Compat = None,
) -> list[tuple[SourcePartition[Node], ...]]:
    """The chains whose partitions come from `partition_types` in order, each directly connected to the next.

    With `include_functional_equivalent`, `nn.ReLU` also stands for `F.relu`, and so on as in torchao. A type may
    repeat, except under `compat`. `fxpart.find_sequential_partitions` has more options, and says why a chain is not
    fusible.
    """
    # torchao ignores the flag.
    groups = [list(group) for group in _equivalents()] if include_functional_equivalent or compat else []
    steps = [
        [source, *sorted((other for group in groups if source in group for other in group), key=source_text)]
        for source in several(partition_types, "partition_types")
    ]
    if compat is not None:
        for earlier, later in itertools.combinations(steps, 2):
            if any(source in later for source in earlier):
                raise QueryError(
                    f"under compat, as in torchao, no type may repeat, and {later[0]!r} repeats {earlier[0]!r}"
                )
    return _sources.find_sequential_partitions(gm, steps, filter_fn, compat=compat).matches
