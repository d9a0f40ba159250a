"""What holds a live graph: a module's attributes, and an exported program's state and signature."""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, TensorArgument
from torch.fx import Graph, GraphModule, Node

from ._live import STATE_KINDS, find_attribute
from ._live_draft import Draft, Refusal

INPUT_ORDER = [InputKind.TOKEN, InputKind.PARAMETER, InputKind.BUFFER]
"""How a signature starts."""


def _free_name(wanted: str, taken: Container[str]) -> str:
    stem = re.sub(r"\W", "_", wanted)
    return next(name for i in itertools.count() if (name := f"{stem}_{i}" if i else stem) not in taken)


class Owner:
    def __init__(self, given: object, name: str) -> None:
        if not isinstance(given, GraphModule | ExportedProgram):
            hint = "; fxpart.rewrite takes a loaded file" if type(given).__module__.startswith("fxpart") else ""
            raise TypeError(f"{name} must be a GraphModule or an ExportedProgram, not {type(given).__name__}{hint}")
        self.given = given
        self.program = given if isinstance(given, ExportedProgram) else None
        self.module: GraphModule = given.graph_module if isinstance(given, ExportedProgram) else given
        self._added: dict[tuple[Graph, int], Any] = {}

    def _specs(self) -> list[InputSpec]:
        return [] if self.program is None else list(self.program.graph_signature.input_specs)

    @cached_property
    def _lifted(self) -> dict[Node, str]:
        """The name in the model of each placeholder that is state."""
        targets = {spec.arg.name: spec.target for spec in self._specs() if spec.kind in STATE_KINDS}
        return {node: targets[node.name] for node in self.module.graph.nodes if node.name in targets}

    @cached_property
    def _kept_names(self) -> set[str]:
        """The nodes that the signatures of preserved submodules name."""
        return {argument.name for argument in self._call_arguments()}

    def _call_arguments(self) -> list[Any]:
        entries = () if self.program is None else self.program.module_call_graph
        signatures = [entry.signature for entry in entries if entry.signature is not None]
        return [argument for signature in signatures for argument in (*signature.inputs, *signature.outputs)]

    def find(self, name: str) -> object:
        """The attribute of that name, or the placeholder that stands for it. None if there is neither."""
        placeholder = next((node for node, target in self._lifted.items() if target == name), None)
        return placeholder or find_attribute(self.module, name)[1]

    def stored(self, node: Node) -> object:
        """The tensor or the layer that a node stands for. None if the model does not hold it."""
        if node.op in ("get_attr", "call_module"):
            return find_attribute(node.graph.owning_module, node.target)[1]
        if self.program is None or node not in self._lifted:
            return None
        return self.program.state_dict.get(self._lifted[node], self.program.constants.get(self._lifted[node]))

    def is_pinned(self, node: Node) -> bool:
        return node.graph is self.module.graph and node.name in self._kept_names

    def check(self, draft: Draft, erased: list[Node], outputs: list[Node]) -> None:
        """Raises Refusal for what an exported program cannot hold."""
        for node in erased:
            if self.is_pinned(node) and node not in outputs:
                raise Refusal(f"the preserved signature of a submodule names {node.name}")
        for output, result in zip(outputs, draft.results, strict=True):
            is_declared = self.is_pinned(output) or any(user.op == "output" for user in output.users)
            if self.program is not None and is_declared and not isinstance(result, Node):
                raise Refusal(f"the program returns {output.name}, which would become a constant")
        if self.program is not None and self.program.dialect != "TRAINING":
            for node in draft.nodes:
                if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
                    raise Refusal(f"{node.target} works in place, and the program is functional")
        is_nested = erased[0].graph is not self.module.graph
        if self.program is not None and is_nested and any(node.op == "get_attr" for node in draft.nodes):
            raise Refusal("the replacement has a tensor of its own, and a nested graph of a program holds no state")

    def unshare(self) -> None:
        """Call it before a change. A program shares these with the one that it was decomposed from."""
        if (program := self.program) is not None:
            program._state_dict, program._constants = dict(program.state_dict), dict(program.constants)
            program._graph_signature = copy.deepcopy(program.graph_signature)
            program._module_call_graph = [copy.copy(entry) for entry in program.module_call_graph]
            for entry in program.module_call_graph:
                if entry.signature is not None:
                    entry.signature = copy.copy(entry.signature)
                    entry.signature.inputs = list(map(copy.copy, entry.signature.inputs))
                    entry.signature.outputs = list(map(copy.copy, entry.signature.outputs))

    def add(self, graph: Graph, name: str, held: object) -> Node | str:
        """Gives the module a tensor or a layer, once. Returns its target, or in a program its placeholder."""
        if (graph, id(held)) not in self._added:
            is_lifted = self.program is not None and isinstance(held, torch.Tensor)
            self._added[graph, id(held)] = self._lift(name, held) if is_lifted else _attach(graph, name, held)
        return self._added[graph, id(held)]

    def _lift(self, name: str, tensor: object) -> Node:
        assert self.program is not None
        specs, graph = self.program.graph_signature.input_specs, self.module.graph
        name = _free_name(name, {key.partition(".")[0] for key in (*self.program.state_dict, *self.program.constants)})
        kind = InputKind.PARAMETER if isinstance(tensor, torch.nn.Parameter) else InputKind.BUFFER
        earlier = INPUT_ORDER[: INPUT_ORDER.index(kind) + 1]
        index = next((index for index, spec in enumerate(specs) if spec.kind not in earlier), len(specs))
        with graph.inserting_before(next(itertools.islice(graph.nodes, index, None))):
            node = graph.placeholder(f"{kind.name[0].lower()}_{name}")
        node.target = node.name
        specs.insert(
            index, InputSpec(kind, TensorArgument(node.name), name, True if kind == InputKind.BUFFER else None)
        )
        self.program.state_dict[name] = tensor
        return node

    def rename(self, replacements: Mapping[Node, object]) -> None:
        """Makes the signatures name what took each node's place."""
        if self.program is None:
            return
        top = self.module.graph
        names = {old.name: new.name for old, new in replacements.items() if old.graph is top and isinstance(new, Node)}
        for argument in (*(spec.arg for spec in self.program.graph_signature.output_specs), *self._call_arguments()):
            argument.name = names.get(argument.name, argument.name)
        vars(self).pop("_kept_names", None)

    def erase(self, nodes: Iterable[Node], drops_tensors: bool) -> None:
        """Erases nodes in the order given, and then the layers, and perhaps the tensors, that only they named."""
        targets: dict[Graph, set[str]] = {}
        state = set()
        for node in nodes:
            if node.op == "call_module" or (node.op == "get_attr" and drops_tensors):
                targets.setdefault(node.graph, set()).add(node.target)
            elif node.op == "placeholder":
                state.add(node.name)
            node.graph.erase_node(node)
        for graph, named in targets.items():
            _detach(graph, named)
        if state and self.program is not None:
            specs = self._specs()
            kept = self.program.graph_signature.input_specs = [spec for spec in specs if spec.arg.name not in state]
            for target in {spec.target for spec in specs} - {spec.target for spec in kept}:
                self.program.state_dict.pop(target, None)
                self.program.constants.pop(target, None)


def _attach(graph: Graph, name: str, held: object) -> str:
    module = graph.owning_module
    if find_attribute(module, name)[1] is held:
        return name
    name = _free_name(name, dir(module))
    if isinstance(held, torch.Tensor) and not isinstance(held, torch.nn.Parameter):
        module.register_buffer(name, held)
    else:
        setattr(module, name, held)
    return name


def _detach(graph: Graph, targets: set[str]) -> None:
    def prefixes(target: str) -> set[str]:
        return set(itertools.accumulate(target.split("."), "{}.{}".format))

    used = {node.target for node in graph.nodes if node.op in ("get_attr", "call_module")}
    on_the_way = {prefix for target in used for prefix in prefixes(target)}
    for target in targets - on_the_way:
        path, _, name = target.rpartition(".")
        parent = find_attribute(graph.owning_module, path)[1] if path else graph.owning_module
        # A trace shares its layers with the model that was traced. Only the bare modules around them are its own.
        is_own = not path or type(parent) is torch.nn.Module
        if is_own and used.isdisjoint(prefixes(target)) and hasattr(parent, name):
            delattr(parent, name)
