"""Holds what `effects` predicts against a run of the graph."""

from __future__ import annotations

import inspect
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Interpreter, Node
from torch.multiprocessing.reductions import StorageWeakRef

from ._pickling import HoldsNodes
from ._splits import Effects, effects
from ._watch import storages_in, watch

MESSAGES = {
    "write": "{node} writes {input}",
    "alias": "{node} shares storage with {input}",
    "random": "{node} draws random numbers",
    "mode": "{node} switches a mode",
    "layer_state": "{node} changes the parameters or buffers of its layer",
}


@dataclass
class Unpredicted(HoldsNodes[Node]):
    """Something that a node did and `effects` did not predict. A split may therefore change the graph's results.

    `kind` is `write` or `alias`, with the node concerned in `input`; or `random`, `mode` or `layer_state`.
    """

    node: Node
    kind: str
    input: Node | None = None

    def __str__(self) -> str:
        return MESSAGES[self.kind].format(node=self.node, input=self.input)


class _Watcher(Interpreter):  # type: ignore[misc]
    def __init__(self, module: GraphModule, predicted: Effects[Node]) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self.found: list[Unpredicted] = []
        self._groups = {node: group[0] for group in predicted.storage_groups for node in group}
        self._writes = {(write.node, self._group_of(write.input)) for write in predicted.writes}
        self._side_effects = {(effect.node, effect.kind) for effect in predicted.side_effects}
        # A weak reference keeps a storage's address from being reused, and lets its memory go.
        self._holders: dict[StorageWeakRef, list[Node]] = defaultdict(list)

    def _group_of(self, node: Node) -> Node:
        return self._groups.get(node, node)

    def run_node(self, node: Node) -> Any:
        if node.op == "output":
            return super().run_node(node)
        result = self._run_call(node) if node.op.startswith("call") else super().run_node(node)
        # A tuple that is only unpacked is judged by its items.
        if isinstance(result, torch.Tensor) or not all(map(_picks_item, node.users)):
            self._check_aliases(node, result)
        return result

    def _run_call(self, node: Node) -> Any:
        inputs = node.all_input_nodes
        layer = self.fetch_attr(node.target) if node.op == "call_module" else None
        own_state = [*layer.parameters(), *layer.buffers()] if isinstance(layer, torch.nn.Module) else []
        values = [self.env[source] for source in inputs]
        storages = [set(storages_in(value)) for value in (*values, own_state)]
        seen = watch(lambda: Interpreter.run_node(self, node), [*values, own_state])

        # Where two inputs share storage, a write to one shows in both.
        predicted = [i for i, source in enumerate(inputs) if (node, self._group_of(source)) in self._writes]
        explained = set().union(*(storages[i] for i in predicted))
        written = [i for i in seen.written if i not in predicted and not storages[i] & explained]
        self.found += [Unpredicted(node, "write", inputs[i]) for i in written if i < len(inputs)]
        happened = {"random": seen.draws, "mode": seen.switches_mode, "layer_state": len(inputs) in written}
        self.found += [
            Unpredicted(node, kind) for kind, did in happened.items() if did and (node, kind) not in self._side_effects
        ]
        return seen.result

    def _check_aliases(self, node: Node, result: object) -> None:
        for storage in storages_in(result).values():
            holders = self._holders[StorageWeakRef(storage)]
            if all(self._group_of(holder) is not self._group_of(node) for holder in holders):
                if holders:
                    self.found.append(Unpredicted(node, "alias", holders[0]))
                holders.append(node)


def _picks_item(user: Node) -> bool:
    return getattr(user.target, "__name__", None) == "getitem" and isinstance(user.args[1], int | str)


def check_effects(graph: GraphModule | ExportedProgram, /, *args: Any, **kwargs: Any) -> list[Unpredicted]:
    """Runs the graph on these inputs, and gives all that its nodes did which `effects` did not predict.

    It watches what each node writes and aliases, and whether it draws random numbers or switches a mode. An empty
    list means that, for inputs like these, a split keeps the results. This is a real run, so it changes the inputs
    and the state that the graph writes. A higher-order call is watched as a whole.
    """
    if not isinstance(graph, GraphModule | ExportedProgram):
        raise TypeError(f"expected a GraphModule or an ExportedProgram, not {type(graph).__name__}")
    if isinstance(graph, ExportedProgram):
        module, inputs = graph.graph_module, graph._graph_module_flat_inputs(args, kwargs)
    else:
        bound = inspect.signature(graph.forward).bind(*args, **kwargs)
        bound.apply_defaults()
        module, inputs = graph, bound.args
    # The example inputs that torch.compile gives a backend hold symbolic sizes.
    inputs = [value.node.hint if isinstance(value, torch.SymInt) else value for value in inputs]
    watcher = _Watcher(module, effects(graph))
    watcher.run(*inputs)
    return watcher.found
