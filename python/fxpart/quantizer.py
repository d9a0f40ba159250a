"""A torchao `Quantizer` that annotates what a preset matches."""

from __future__ import annotations

import itertools
from typing import Any

try:
    import torch
    from torchao.quantization import pt2e
    from torchao.quantization.pt2e import quantizer as ao
except ModuleNotFoundError as error:
    error.add_note("fxpart.quantizer needs PyTorch and torchao; fxpart.plan_quantization works without them")
    raise
from torch.fx import GraphModule, Node

from . import _native
from ._matches import QuantMatch, QuantReport, encode_preset, plan_quantization
from ._options import Config, Filter

__all__ = ["PresetQuantizer"]

_ANNOTATION = "quantization_annotation"
_TAKE_SCALARS = (torch.ops.aten.add.Tensor, torch.ops.aten.mul.Tensor)


class PresetQuantizer(ao.Quantizer):  # type: ignore[misc]
    """For `prepare_pt2e`: quantizes the activations, weights, biases and outputs of each match of a preset.

    `preset` is a built-in preset's name, a file or a dictionary. `config` is torchao's `QuantizationConfig`; by
    default it is static int8, with affine activations and symmetric weights per tensor. A dynamic one applies to
    the matches that have weights. `filter_fn` chooses where to quantize. What another quantizer has annotated is
    left alone, as are nested graphs.
    """

    def __init__(
        self, preset: Config, config: ao.QuantizationConfig | None = None, filter_fn: Filter[Node] = None
    ) -> None:
        super().__init__()
        _native.check_preset(encode_preset(preset))
        if config is not None and not hasattr(config, "input_activation"):
            raise TypeError(f"config must be torchao's QuantizationConfig, not {type(config).__name__}")
        self.preset = preset
        self.config = _static_int8() if config is None else config
        self.filter_fn = filter_fn
        self.report: QuantReport[Node] | None = None
        """The plan for the last model annotated, with the reason for each node that stays in float."""

    def annotate(self, model: GraphModule) -> GraphModule:
        """Marks the nodes for torchao's observers."""
        self.report = plan_quantization(model, self.preset, self.filter_fn)
        is_dynamic = getattr(self.config.input_activation, "is_dynamic", False)
        for match in self.report.matches:
            is_free = match.nodes[0].graph is model.graph and not any(map(_is_annotated, match.nodes))
            if is_free and (match.weights or not is_dynamic):
                self._annotate_match(model, match)
        for node in self.report.passed_through:
            _pass_on(node)
        return model

    def validate(self, model: GraphModule) -> None:
        """Has nothing to refuse: what no pattern takes stays in float."""

    def _annotate_match(self, model: GraphModule, match: QuantMatch[Node]) -> None:
        activations = [*match.activations, *_lift_scalars(model, match)]
        specs: dict[Node, Any] = dict.fromkeys(filter(_is_float, activations), self.config.input_activation)
        output_spec = self.config.output_activation
        if match.shares_qparams and specs:
            first = next(filter(_has_quantized_output, specs), next(iter(specs)))
            owner = next(node for node in match.nodes if first in node.all_input_nodes)
            output_spec = ao.SharedQuantizationSpec((first, owner))
            specs = {node: spec if node is first else output_spec for node, spec in specs.items()}
        specs |= {weight.node: self.config.weight for weight in match.weights}
        specs |= {bias.node: self.config.bias for bias in match.biases}
        for node in match.nodes:
            is_quantized = node in match.output_nodes and _is_float(node)
            node.meta[_ANNOTATION] = ao.QuantizationAnnotation(
                input_qspec_map={read: specs[read] for read in node.all_input_nodes if read in specs},
                output_qspec=output_spec if is_quantized else None,
                _annotated=True,
            )


def _static_int8() -> ao.QuantizationConfig:
    def int8(least: int, scheme: torch.qscheme, observer: Any) -> ao.QuantizationSpec:
        make_observer = observer.with_args(eps=2**-12)
        return ao.QuantizationSpec(torch.int8, make_observer, quant_min=least, quant_max=127, qscheme=scheme)

    activation = int8(-128, torch.per_tensor_affine, pt2e.HistogramObserver)
    return ao.QuantizationConfig(
        activation, activation, int8(-127, torch.per_tensor_symmetric, pt2e.MinMaxObserver), None
    )


def _is_annotated(node: Node) -> bool:
    return bool(getattr(node.meta.get(_ANNOTATION), "_annotated", False))


def _has_quantized_output(node: Node) -> bool:
    return getattr(node.meta.get(_ANNOTATION), "output_qspec", None) is not None


def _is_float(node: Node) -> bool:
    """Observers take nothing else."""
    value = node.meta.get("val")
    return value is None or (isinstance(value, torch.Tensor) and value.is_floating_point())


def _pass_on(node: Node) -> None:
    """The result, or each of several, gets the scale and zero point of the first argument."""
    source = node.all_input_nodes[0]
    if _is_annotated(node) or not _has_quantized_output(source):
        return
    shared = ao.SharedQuantizationSpec(source)
    node.meta[_ANNOTATION] = ao.QuantizationAnnotation(input_qspec_map={source: shared}, _annotated=True)
    has_several = isinstance(node.meta.get("val"), list | tuple)
    for result in filter(_is_float, node.users if has_several else [node]):
        result.meta.setdefault(_ANNOTATION, ao.QuantizationAnnotation(_annotated=True)).output_qspec = shared


def _lift_scalars(model: GraphModule, match: QuantMatch[Node]) -> list[Node]:
    """A quantized kernel takes tensors, so a number that is added to an activation or scales it becomes a buffer."""
    lifted = []
    for node in match.nodes:
        if node.target not in _TAKE_SCALARS or len(node.args) != 2:
            continue
        tensor, number = node.args
        example = node.meta.get("val")
        is_float32 = isinstance(example, torch.Tensor) and example.dtype == torch.float32
        if tensor not in match.activations or not isinstance(number, int | float) or not is_float32:
            continue
        name = next(name for i in itertools.count() if not hasattr(model, name := f"_tensor_constant_{i}"))
        value = torch.tensor(number, dtype=torch.float32, device=example.device)
        model.register_buffer(name, value)
        with model.graph.inserting_before(node):
            lifted.append(model.graph.get_attr(name))
        fake_mode = getattr(example, "fake_mode", None)
        lifted[-1].meta["val"] = value if fake_mode is None else fake_mode.from_tensor(value, static_shapes=True)
        node.update_arg(1, lifted[-1])
    return lifted
