"""Structural questions about PyTorch FX graphs, with or without PyTorch.

    graph = fxpart.load("model.pt2")
    for partition in fxpart.get_source_partitions(graph, ["nn.Linear"])["nn.Linear"]:
        print(partition.module_path, partition.nodes, partition.params)

Every function also takes a live `torch.fx.Graph`, `GraphModule` or `ExportedProgram`, and then answers with its own
nodes. `fxpart.fx` has PyTorch's and torchao's signatures, and `fxpart.quantizer` a torchao quantizer. Only those two
import PyTorch.
"""

import importlib as _importlib
import typing as _typing

from . import _native
from ._errors import BudgetError, Error, GraphWarning, InputError, OutputError, PatternError, QueryError
from ._graph import Graph, Node, extract, load, save, summarize
from ._inspection import Page, diff, find_sites, neighborhood, to_dot, view
from ._matches import builtin_preset_names, explain_match, find_matches, find_qdq_clusters, plan_quantization
from ._options import Limits, ModuleSelection
from ._results import (
    Change,
    Conflict,
    Connectivity,
    Diff,
    Effect,
    Effects,
    Explanation,
    Fallback,
    Literal,
    Match,
    Matches,
    Miss,
    Mutation,
    Ordering,
    Provenance,
    QuantMatch,
    QuantReport,
    Region,
    RejectedChain,
    Schedule,
    Sequences,
    Site,
    Sites,
    SourceCount,
    SourcePartition,
    SourcePartitions,
    Split,
    State,
    StateTotal,
    Step,
    Suggestion,
    Summary,
    Unquantized,
    Value,
    Violation,
    Weight,
)
from ._sources import (
    ancestors,
    check_subgraphs_connected,
    connectivity,
    descendants,
    find_sequential_partitions,
    get_source_partitions,
    list_sources,
    make_region,
)
from ._splits import effects, split, suggest_operators, validate_partitions

__version__ = _native.version

__all__ = [
    "BudgetError",
    "Change",
    "Conflict",
    "Connectivity",
    "Diff",
    "Effect",
    "Effects",
    "Error",
    "Explanation",
    "Fallback",
    "Graph",
    "GraphWarning",
    "InputError",
    "Limits",
    "Literal",
    "Match",
    "Matches",
    "Miss",
    "ModuleSelection",
    "Mutation",
    "Node",
    "Ordering",
    "OutputError",
    "Page",
    "PatternError",
    "Provenance",
    "QuantMatch",
    "QuantReport",
    "QueryError",
    "Region",
    "RejectedChain",
    "Schedule",
    "Sequences",
    "Site",
    "Sites",
    "SourceCount",
    "SourcePartition",
    "SourcePartitions",
    "Split",
    "State",
    "StateTotal",
    "Step",
    "Suggestion",
    "Summary",
    "Unquantized",
    "Value",
    "Violation",
    "Weight",
    "ancestors",
    "builtin_preset_names",
    "check_subgraphs_connected",
    "connectivity",
    "descendants",
    "diff",
    "effects",
    "explain_match",
    "extract",
    "find_matches",
    "find_qdq_clusters",
    "find_sequential_partitions",
    "find_sites",
    "get_source_partitions",
    "list_sources",
    "load",
    "make_region",
    "neighborhood",
    "plan_quantization",
    "save",
    "split",
    "suggest_operators",
    "summarize",
    "to_dot",
    "validate_partitions",
    "view",
]

if _typing.TYPE_CHECKING:
    from . import fx as fx
    from . import quantizer as quantizer
else:

    def __getattr__(name: str) -> object:
        if name in ("fx", "quantizer"):
            return _importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
