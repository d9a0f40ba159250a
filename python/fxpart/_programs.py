"""Graphs together with their weights, written as programs that PyTorch runs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from . import _native
from ._errors import QueryError
from ._graph import Graph, Node, Nodes, members
from ._options import Config, Limits, Path, encode_path, make_context, several
from ._splits import Split
from ._stages import Stages

if TYPE_CHECKING:
    import torch

__all__ = ["Program", "load_plan", "load_program"]


class Program:
    """A graph together with the archive that it came from, from `load_program`. It holds none of the weights.

    Every function that takes a graph also takes a program.
    """

    graph: Graph

    def __init__(self, native: _native.Program, graph: Graph) -> None:
        self._native = native
        self.graph = graph

    def with_graph(self, edited: Graph) -> Program:
        """The same program with an edited graph, which takes the same inputs. State that it lacks is left out."""
        if not isinstance(edited, Graph):
            raise TypeError(f"expected an fxpart.Graph, not {type(edited).__name__}")
        return Program(self._native.with_graph(edited._core), edited)

    def extract(self, region: Nodes[Node]) -> Program:
        """Some calls as a program that takes their inputs by position, returns a tuple, and has only their weights."""
        native, core = self._native.extract(self.graph, members(region, "region"))
        return Program(native, self.graph._derived(core, "extract"))

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes a `.pt2`, whole or not at all. A file that holds a model is replaced only with `force`."""
        self._native.save(self.graph, encode_path(path), force)

    def save_plan(
        self,
        steps: Split[Node] | Stages[Node] | Iterable[Nodes[Node]],
        folder: Path,
        *,
        force: bool = False,
        chain: bool = False,
    ) -> None:
        """Writes each step as a program into a new folder, with the `plan.json` that `load_plan` reads.

        The steps are a split's partitions and runs of fallbacks, stages, or groups of the top graph's calls in the
        order in which they run. `force` replaces a folder that holds a plan and nothing else. With `chain`, each step
        takes exactly the results of the one before, and the last returns the program's.
        """
        if isinstance(steps, Stages) and steps.reason:
            raise QueryError(f"there are no stages to save: {steps.reason}")
        given: object = steps
        if not isinstance(steps, Split | Stages):
            given = [members(step, "each step") for step in several(steps, "steps")]
        self._native.save_plan(self.graph, given, encode_path(folder), force, chain)

    def __copy__(self) -> Program:
        return Program(self._native, self.graph)

    def __deepcopy__(self, memo: object) -> Program:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Program holds an open file and cannot be pickled; pass the path to fxpart.load_program, "
            "after save() if it was edited, or pickle its graph"
        )

    def __repr__(self) -> str:
        return f"<fxpart.Program of {len(self.graph)} nodes from {self.graph._origin}>"


def load_program(
    path: Path,
    *,
    model: str | None = None,
    rules: Config | None = None,
    schemas: Iterable[Path] = (),
    limits: Limits | None = None,
) -> Program:
    """As `load`, for a file that `torch.export.save` wrote in PyTorch 2.7 or later. The file stays open."""
    encoded, context = encode_path(path), make_context(rules, schemas, limits)
    native, core = _native.load_program(encoded, model or "", context)
    return Program(native, Graph(core, repr(os.fspath(path)), os.path.abspath(encoded), context))


def load_plan(folder: Path) -> torch.nn.Module:
    """A plan as one module, which is called as the whole program is. It needs PyTorch.

    The steps are opened with `torch.export.load`, which can run pickled code, so load only plans that you trust.
    """
    from ._plan import LoadedPlan

    return LoadedPlan(os.fsdecode(folder))
