"""A torchao `Quantizer` that annotates what a preset matches."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

try:
    import torch
    from torchao.quantization.pt2e import quantizer as ao
except ModuleNotFoundError as error:
    error.add_note("fxpart.quantizer needs PyTorch and torchao; fxpart.plan_quantization works without them")
    raise
from torch.fx import GraphModule, Node

from . import _native, _specs
from ._matches import QuantConfig, QuantMatch, QuantReport, encode_preset, plan_quantization
from ._options import Config, Filter, ModuleSelection

__all__ = ["PresetQuantizer"]

_ANNOTATION = "quantization_annotation"
_TAKE_SCALARS = (torch.ops.aten.add.Tensor, torch.ops.aten.mul.Tensor)
_NOTHING = ao.QuantizationConfig(None, None, None, None)


class PresetQuantizer(ao.Quantizer):  # type: ignore[misc]
    """For `prepare_pt2e` and `prepare_qat_pt2e`: quantizes each match of a preset, in the way that the preset says.

    `preset` is a built-in preset's name, a file or a dictionary. `config` is torchao's `QuantizationConfig`; by
    default it is static int8, with affine activations and symmetric weights per tensor. Its `bias` may be a function
    from the node that reads the bias to a spec. `filter_fn` chooses where to quantize.

    `module_configs` gives other configurations to some modules, each named by a glob over paths, by its class or by a
    `ModuleSelection`. The first that holds a call counts, and None leaves it in float.

    What another quantizer has annotated is left alone.
    """

    def __init__(
        self,
        preset: Config,
        config: ao.QuantizationConfig | None = None,
        filter_fn: Filter[Node] = None,
        module_configs: Mapping[Any, ao.QuantizationConfig | None] | None = None,
    ) -> None:
        super().__init__()
        _native.check_preset(encode_preset(preset))
        self.preset = preset
        self.config = _specs.static_int8() if config is None else config
        self.filter_fn = filter_fn
        self.module_configs = dict(module_configs or {})
        self.report: QuantReport[Node] | None = None
        """The plan for the last model annotated, with the reason for each node that stays in float."""
        self._nested_graphs: list[torch.fx.Graph] = []
        self._scoped_configs()

    def annotate(self, model: GraphModule) -> GraphModule:
        """Marks the nodes for torchao's observers."""
        # torchao comes back with the body of each loop, where weights are mere inputs. The model's plan has those.
        if any(model.graph is graph for graph in self._nested_graphs):
            return model
        graphs = [module.graph for module in model.modules() if isinstance(module, GraphModule)]
        scoped = self._scoped_configs()
        if taken := {node for graph in graphs for node in graph.nodes if _is_annotated(node)}:
            scoped.insert(0, (taken.__contains__, _NOTHING))
        report = plan_quantization(model, self.preset, self.filter_fn, [_outline(*pair) for pair in scoped])
        self.report, self._nested_graphs = report, [graph for graph in graphs if graph is not model.graph]

        specs: dict[Any, Any] = {}
        for edge in report.edges:
            specs[_specs.key_of(edge)] = _specs.spec_for(edge, scoped[edge.config][1], specs)
        for node in itertools.chain(report.passed_through, *(match.nodes for match in report.matches)):
            node.meta[_ANNOTATION] = ao.QuantizationAnnotation(_annotated=True)
        for key, spec in specs.items():
            if isinstance(key, Node):
                key.meta.setdefault(_ANNOTATION, ao.QuantizationAnnotation(_annotated=True)).output_qspec = spec
            elif spec is not None:
                key[1].meta[_ANNOTATION].input_qspec_map[key[0]] = spec
        for edge in report.edges:
            if edge.treatment == "derived_bias" and len(edge.tensor.users) > 1:
                _give_own_bias(edge.tensor, edge.reader)
        config_of = {edge.reader: scoped[edge.config][1] for edge in report.edges}
        for match in report.matches:
            _lift_scalar(match, config_of)
        return model

    def validate(self, model: GraphModule) -> None:
        """Has nothing to refuse: what no pattern takes stays in float."""

    def _scoped_configs(self) -> list[tuple[Filter[Node], ao.QuantizationConfig]]:
        scoped: list[tuple[Filter[Node], Any]] = [
            (_selection(key), _NOTHING if config is None else config) for key, config in self.module_configs.items()
        ]
        scoped.append((None, self.config))
        for _, config in scoped:
            if not hasattr(config, "input_activation"):
                raise TypeError(f"config must be torchao's QuantizationConfig, not {type(config).__name__}")
        return scoped


def _selection(key: object) -> ModuleSelection:
    if isinstance(key, str):
        return ModuleSelection(modules=[key])
    if isinstance(key, type):
        return ModuleSelection(classes=[key])
    if isinstance(key, ModuleSelection):
        return key
    raise TypeError(f"a key of module_configs is a module's path, its class or a ModuleSelection, not {key!r}")


def _outline(scope: Filter[Node], config: ao.QuantizationConfig) -> QuantConfig[Node]:
    return QuantConfig(
        scope=scope,
        is_dynamic=bool(getattr(config.input_activation, "is_dynamic", False)),
        is_qat=bool(getattr(config, "is_qat", False)),
        inputs=config.input_activation is not None,
        outputs=config.output_activation is not None,
        weights=config.weight is not None,
        biases=config.bias is not None and getattr(config.bias, "dtype", None) != torch.float32,
    )


def _is_annotated(node: Node) -> bool:
    return bool(getattr(node.meta.get(_ANNOTATION), "_annotated", False))


def _give_own_bias(bias: Node, reader: Node) -> None:
    """torchao gives all readers of a node one observer, and each call of a layer derives another scale."""
    with reader.graph.inserting_before(reader):
        if bias.op == "get_attr":
            own = reader.graph.get_attr(bias.target)
        else:
            own = reader.graph.call_function(torch.ops.aten.alias.default, (bias,))
    own.meta.update({key: value for key, value in bias.meta.items() if key != _ANNOTATION})
    reader.replace_input_with(bias, own)
    specs = reader.meta[_ANNOTATION].input_qspec_map
    specs[own] = specs.pop(bias)


def _lift_scalar(match: QuantMatch[Node], config_of: dict[Node | None, ao.QuantizationConfig]) -> None:
    """A quantized add or mul takes tensors, so its number becomes a buffer. A block's inner numbers stay."""
    node = match.nodes[0]
    if node.target not in _TAKE_SCALARS or len(node.args) != 2 or match.weights or len(match.activations) != 1:
        return
    tensor, number = node.args
    example = node.meta.get("val")
    specs = node.meta[_ANNOTATION].input_qspec_map
    is_float32 = isinstance(example, torch.Tensor) and example.dtype == torch.float32
    if tensor not in specs or not isinstance(number, int | float) or not is_float32:
        return
    if number in match.arguments.values():
        return
    owner = node.graph.owning_module
    name = next(name for i in itertools.count() if not hasattr(owner, name := f"_tensor_constant_{i}"))
    value = torch.tensor(number, dtype=torch.float32, device=example.device)
    owner.register_buffer(name, value)
    with node.graph.inserting_before(node):
        lifted = node.graph.get_attr(name)
    fake_mode = getattr(example, "fake_mode", None)
    lifted.meta["val"] = value if fake_mode is None else fake_mode.from_tensor(value, static_shapes=True)
    node.update_arg(1, lifted)
    shared = ao.SharedQuantizationSpec((tensor, node))
    specs[lifted] = shared if match.shares_qparams else config_of[node].input_activation
