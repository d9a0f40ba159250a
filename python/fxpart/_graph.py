"""Graphs from files, snapshots of live ones, and their nodes."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, TypeAlias, TypeVar, cast

from . import _native
from ._errors import InputError, QueryError
from ._options import Config, Context, Limits, N, Path, encode_path, make_context, several
from ._results import Region, SourcePartition, State, Summary, Value

if TYPE_CHECKING:
    import torch

__all__ = ["Graph", "Node", "extract", "load", "save", "summarize"]

N_co = TypeVar("N_co", covariant=True)


class HasNodes(Protocol[N_co]):
    @property
    def nodes(self) -> Iterable[N_co]: ...


class HasGraph(Protocol[N_co]):
    @property
    def graph(self) -> HasNodes[N_co]: ...


GraphLike: TypeAlias = HasNodes[N] | HasGraph[N]
"""An `fxpart.Graph`, a `Snapshot`, or a live `torch.fx.Graph`, `GraphModule` or `ExportedProgram`."""
Nodes: TypeAlias = Region[N] | Iterable[N | str]
"""A region, or nodes or their names."""


class Node:
    """A node of a `Graph`, which it keeps alive. The nodes of one graph sort in graph order."""

    __slots__ = ("_graph", "_index")

    def __init__(self, graph: Graph, index: int) -> None:
        self._graph = graph
        self._index = index

    @property
    def graph(self) -> Graph:
        """The whole graph, also for a node of a nested one."""
        return self._graph

    @property
    def name(self) -> str:
        """Unique within the node's own subgraph."""
        return _native.node_field(self._graph, self._index, "name")

    @property
    def qualified_name(self) -> str:
        """Unique within the whole graph: `relu` at the top, `true_graph_0:relu` in a nested graph."""
        return _native.node_field(self._graph, self._index, "qualified_name")

    @property
    def subgraph(self) -> str:
        """The path of the nested graph that holds the node. Empty at the top."""
        return _native.node_field(self._graph, self._index, "subgraph")

    @property
    def op(self) -> str:
        """`placeholder`, `get_attr`, `call_function`, `call_method`, `call_module` or `output`."""
        return _native.node_field(self._graph, self._index, "op")

    @property
    def target(self) -> str:
        """Without `torch.ops.`: `aten.relu.default`, `higher_order.cond`, `operator.getitem`."""
        return _native.node_field(self._graph, self._index, "target")

    @property
    def args(self) -> tuple[Any, ...]:
        """Nodes, constants, `Literal`s, and lists and dictionaries of these."""
        return _native.node_field(self._graph, self._index, "args")

    @property
    def kwargs(self) -> dict[str, Any]:
        """The arguments that are passed by keyword."""
        return _native.node_field(self._graph, self._index, "kwargs")

    @property
    def inputs(self) -> list[Node]:
        """The distinct nodes in the arguments, lists and keywords included, in order of appearance."""
        return _native.node_field(self._graph, self._index, "inputs")

    @property
    def users(self) -> list[Node]:
        """The distinct nodes that read this one, in graph order."""
        return _native.node_field(self._graph, self._index, "users")

    @property
    def value(self) -> Value:
        """The kind, dtype and shape of its result."""
        return _native.node_field(self._graph, self._index, "value")

    @property
    def state(self) -> State | None:
        """The parameter, buffer or constant tensor that it stands for."""
        return _native.node_field(self._graph, self._index, "state")

    @property
    def module_path(self) -> str:
        """The path of the innermost module known to hold the node. Empty at the root."""
        return _native.node_field(self._graph, self._index, "module_path")

    @property
    def meta(self) -> dict[str, Any]:
        """Those it has of `source_fn_stack`, `torch_fn`, `nn_module_stack`, `stack_trace` and `custom`, as text."""
        return _native.node_field(self._graph, self._index, "meta")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._graph is other._graph and self._index == other._index

    def __lt__(self, other: Node) -> bool:
        return self._index < self._graph._index_of(other)

    def __hash__(self) -> int:
        return self._index

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self._graph, self._index)

    def __repr__(self) -> str:
        return self.qualified_name


class Converted(Generic[N]):
    """A graph in the library's form. The library reads `_core`, `_node_at`, `_index_of` and `_partition_class`."""

    _core: _native.Core
    _node_at: Callable[[int], N] | list[N]
    _context: Context
    _file: bytes | None = None
    _partition_class: type = SourcePartition

    def _index_of(self, node: object) -> int:
        raise NotImplementedError

    def _node(self, index: int) -> N:
        return self._node_at[index] if isinstance(self._node_at, list) else self._node_at(index)

    def _derived(self, core: _native.Core, origin: str) -> Graph:
        """A graph that the library made of this one."""
        return Graph(core, origin, self._file, self._context)

    @property
    def nodes(self) -> list[N]:
        """The top graph's nodes, and then each nested graph's."""
        return list(self)

    def __len__(self) -> int:
        return len(self._core)

    def __iter__(self) -> Iterator[N]:
        return map(self._node, range(len(self)))

    def __getitem__(self, name: str) -> N:
        """The node with that qualified name, or the only one with that plain name."""
        if not isinstance(name, str):
            raise TypeError(f"a graph is indexed by the name of a node, not by {name!r}; `nodes` is a list")
        return self._node(self._core.index_of(name))

    def __contains__(self, node: object) -> bool:
        if isinstance(node, str):
            return self._core.contains(node)
        try:
            self._index_of(node)
        except (QueryError, TypeError):
            return False
        return True

    def __copy__(self) -> Converted[N]:
        return self

    def __deepcopy__(self, memo: object) -> Converted[N]:
        return self


class Graph(Converted[Node]):
    """A read-only graph with all its nested graphs, from `load` or `extract`. Any number of threads may ask of it.

    It is pickled as graph JSON, with its rules, schemas and limits. A process that already has the graph unpickles
    it as that very object, so the answers that a worker sends back hold the caller's own nodes.
    """

    def __init__(
        self, core: _native.Core, origin: str, file: bytes | None, context: Context, identity: bytes | None = None
    ) -> None:
        self._core = core
        self._origin = origin
        self._file = file
        self._context = context
        self._identity = identity or os.urandom(16)
        _graphs[self._identity] = self

    def _node_at(self, index: int) -> Node:
        return Node(self, index)

    def _index_of(self, node: object) -> int:
        if not isinstance(node, Node):
            raise TypeError(
                f"expected a node of {self!r} or its name, not {type(node).__module__}.{type(node).__name__}"
            )
        if node._graph is not self:
            raise QueryError(f"{node} is a node of another graph")
        return node._index

    def __reduce__(self) -> tuple[Any, ...]:
        context = self._context.without_files()
        try:
            is_complete = self._core.has_rules_and_schemas(context)
        except InputError:
            is_complete = False
        if not is_complete:
            raise TypeError(
                f"{self!r} cannot be pickled: its rules or schemas came from live operators, a pipe, or a file that "
                "has changed since; write it with fxpart.save, and give them to fxpart.load"
            )
        return _restore_graph, (self._core.to_json(), self._origin, self._file, context, self._identity)

    def __repr__(self) -> str:
        return f"<fxpart.Graph of {len(self)} nodes from {self._origin}>"


_graphs: weakref.WeakValueDictionary[bytes, Graph] = weakref.WeakValueDictionary()
"""This process's graphs, by identity."""


def _restore_graph(json: bytes, origin: str, file: bytes | None, context: Context, identity: bytes) -> Graph:
    known = _graphs.get(identity)
    return Graph(_native.restore(json, context), origin, file, context, identity) if known is None else known


class Snapshot(Converted["torch.fx.Node"]):
    """A live graph, converted once for many questions. The answers hold its own `torch.fx.Node`s.

    It answers for the graph as it was when the snapshot was taken, and refuses nodes that were added later.
    `rules`, `schemas` and `limits` are as for `load`; the graph's operators bring their own schemas.
    """

    _name: str
    _as_recorded: _native.Core
    """Without the sources that were inferred for traced calls, which PyTorch's own answers do not use."""

    def __init__(
        self,
        graph: GraphLike[torch.fx.Node],
        *,
        rules: Config | None = None,
        schemas: Iterable[Path] = (),
        limits: Limits | None = None,
    ) -> None:
        context = make_context(rules, schemas, limits)
        has_inferred = self._convert(graph, context, is_full=True, infers_sources=True)
        self._as_recorded = self._core
        if has_inferred:
            self._as_recorded = _native.convert(describe(graph, False), context, False, False, None)[0]

    def _convert(
        self, graph: object, context: Context, *, is_full: bool, infers_sources: bool, wanted: list[str] | None = None
    ) -> bool:
        program = describe(graph, is_full)
        self._core, self._node_at, has_inferred = _native.convert(program, context, is_full, infers_sources, wanted)
        self._context = context
        self._name = type(graph).__name__
        self._partition_class = sys.modules[f"{__package__}._live"].SourcePartition
        return has_inferred

    @cached_property
    def _indices(self) -> dict[object, int]:
        return {node: index for index, node in enumerate(self)}

    def _index_of(self, node: object) -> int:
        if not isinstance(node, sys.modules["torch.fx"].Node):
            raise TypeError(f"expected a torch.fx.Node or its name, not {type(node).__module__}.{type(node).__name__}")
        if node not in self._indices:
            raise QueryError(f"{node} is a node of another graph, or was erased before the snapshot or added after it")
        return self._indices[node]

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Snapshot holds live nodes and cannot be pickled; write it with fxpart.save, and pickle what "
            "fxpart.load makes of that"
        )

    def __repr__(self) -> str:
        return f"<fxpart.fx.Snapshot of {len(self)} nodes from {self._name}>"


def describe(graph: object, is_full: bool) -> object:
    # Whoever holds a live graph has imported PyTorch.
    if "torch.fx" in sys.modules:
        from ._live import describe_program

        if (program := describe_program(graph, is_full)) is not None:
            return program
    hint = "; open a file with fxpart.load" if isinstance(graph, str | os.PathLike) else ""
    raise TypeError(
        f"expected an fxpart.Graph, a Snapshot, or a torch.fx.Graph, GraphModule or ExportedProgram, "
        f"not {type(graph).__name__}{hint}"
    )


def unwrapped(graph: GraphLike[N]) -> GraphLike[N]:
    """A `Program`'s graph, and anything else as it is."""
    inner = getattr(graph, "graph", None)
    return cast("GraphLike[N]", inner) if isinstance(inner, Graph) else graph


def converted(
    graph: GraphLike[N], *, is_full: bool = True, compat: str | None = None, wanted: list[str] | None = None
) -> Converted[N]:
    """A live graph is converted afresh. Source partitions need less than its full detail.

    Given the texts of `wanted` sources, only the nodes that their partitions depend on are converted.
    """
    graph = unwrapped(graph)
    if isinstance(graph, Converted) and (compat is None or not isinstance(graph, Snapshot)):
        return graph
    snapshot = Snapshot.__new__(Snapshot)
    if isinstance(graph, Snapshot):
        vars(snapshot).update(vars(graph), _core=graph._as_recorded)
    else:
        snapshot._convert(graph, Context(), is_full=is_full, infers_sources=compat is None, wanted=wanted)
    return snapshot


def members(nodes: Nodes[Any], name: str) -> list[Any]:
    """PyTorch's own partitions have `nodes` too."""
    given: Any = getattr(nodes, "nodes", nodes)
    return several(given, name)


def load(
    file: Path | bytes | bytearray | memoryview,
    *,
    model: str | None = None,
    rules: Config | None = None,
    schemas: Iterable[Path] = (),
    limits: Limits | None = None,
) -> Graph:
    """Reads a `.pt2`, export JSON or graph JSON, from a path or from the bytes of the file.

    `model` names one graph of an archive that holds several. Every question about the graph then uses `rules`
    (source rules, as a file or a dictionary), `schemas` (files, or texts such as `mylib::f(Tensor(a!) x) -> ()`)
    and `limits`.
    """
    context = make_context(rules, schemas, limits)
    if isinstance(file, bytes | bytearray | memoryview):
        return Graph(_native.load(bytes(file), False, model or "", context), "memory", None, context)
    path = encode_path(file)
    core = _native.load(path, True, model or "", context)
    return Graph(core, repr(os.fspath(file)), os.path.abspath(path), context)


def output_path(path: Path, origin: bytes | None) -> bytes:
    """Refuses the file that the graph came from."""
    encoded = encode_path(path)
    if origin and os.path.isfile(origin) and os.path.exists(encoded) and os.path.samefile(origin, encoded):
        raise QueryError(f"{os.fspath(path)} is the input; write to another file")
    return encoded


def save(graph: GraphLike[N], path: Path, *, force: bool = False) -> None:
    """Writes graph JSON, atomically, for `load` and the command to read. Weights are not part of it.

    A file that holds a model, such as a `.pt2` archive, is replaced only with `force`.
    """
    whole = converted(graph)
    whole._core.save(output_path(path, whole._file), force)


def summarize(graph: GraphLike[N]) -> Summary[N]:
    """The graph at a glance, as `fxpart info` gives it."""
    return _native.summarize(converted(graph))


def extract(graph: GraphLike[N], region: Nodes[N]) -> Graph:
    """Some calls as a graph of their own. Their params and inputs become placeholders, and names are kept."""
    whole = converted(graph)
    return whole._derived(_native.extract(whole, members(region, "region")), "extract")
