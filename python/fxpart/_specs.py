"""torchao's quantization specs for the edges of a plan."""

from __future__ import annotations

import dataclasses
import functools
import operator
from typing import Any

import torch
from torch.fx import Node
from torchao.quantization import pt2e
from torchao.quantization.pt2e import quantizer as ao

from ._errors import QueryError, warn
from ._matches import QuantEdge, QuantizedEdge

_PER_CHANNEL = (torch.per_channel_symmetric, torch.per_channel_affine, torch.per_channel_affine_float_qparams)
_SMALLEST_SCALE = 2**-12
# The greatest int32 that is also a float32. PyTorch clamps in float32, so a greater limit would wrap around.
_LARGEST_BIAS = 2**31 - 128


def static_int8() -> ao.QuantizationConfig:
    """Affine activations and symmetric weights, both per tensor."""

    def int8(least: int, scheme: torch.qscheme, observer: Any) -> ao.QuantizationSpec:
        make_observer = observer.with_args(eps=_SMALLEST_SCALE)
        return ao.QuantizationSpec(torch.int8, make_observer, quant_min=least, quant_max=127, qscheme=scheme)

    activation = int8(-128, torch.per_tensor_affine, pt2e.HistogramObserver)
    return ao.QuantizationConfig(
        activation, activation, int8(-127, torch.per_tensor_symmetric, pt2e.MinMaxObserver), None
    )


def spec_for(edge: QuantizedEdge[Node], config: ao.QuantizationConfig, earlier: dict[Any, Any]) -> Any:
    """`earlier` has the specs of the edges before this one, by `key_of`."""
    activation = config.input_activation if edge.reader else config.output_activation
    match edge.treatment:
        case "activation":
            return activation
        case "weight":
            return _weight_spec(edge, config)
        case "shared":
            return ao.SharedQuantizationSpec(key_of(edge.sources[0]))
        case "fixed":
            return _fixed_spec(edge, activation)
        case "derived_bias":
            return _derived_spec(edge, earlier[key_of(edge.sources[1])])
        case "bias":
            return config.bias(edge.reader) if callable(config.bias) else config.bias


def key_of(edge: QuantEdge[Node]) -> Node | tuple[Node, Node]:
    """The edge as torchao names it."""
    return (edge.tensor, edge.reader) if edge.reader else edge.tensor


def _weight_spec(edge: QuantizedEdge[Node], config: ao.QuantizationConfig) -> Any:
    spec = config.weight
    if getattr(spec, "qscheme", None) not in _PER_CHANNEL:
        return spec
    example = edge.tensor.meta.get("val")
    if not isinstance(example, torch.Tensor) or example.dim() > 1:
        # A configuration is written for weights whose output channels come first.
        return dataclasses.replace(spec, ch_axis=edge.axis) if edge.axis else spec
    # A norm's weight has one number for each channel, and per-channel observers refuse it.
    scheme = torch.per_tensor_symmetric if spec.qscheme == torch.per_channel_symmetric else torch.per_tensor_affine
    observer = pt2e.FusedMovingAvgObsFakeQuantize if config.is_qat else pt2e.MinMaxObserver
    return dataclasses.replace(
        spec, qscheme=scheme, ch_axis=None, observer_or_fake_quant_ctr=observer.with_args(eps=_SMALLEST_SCALE)
    )


def _fixed_spec(edge: QuantizedEdge[Node], activation: ao.QuantizationSpec) -> ao.FixedQParamsQuantizationSpec:
    limits = torch.iinfo(activation.dtype)
    least = limits.min if activation.quant_min is None else activation.quant_min
    most = limits.max if activation.quant_max is None else activation.quant_max
    if not least <= edge.zero_point <= most:
        raise QueryError(
            f"the preset fixes the zero point of {edge.tensor.name} at {edge.zero_point}, "
            f"and the configuration's activations run from {least} to {most}"
        )
    return ao.FixedQParamsQuantizationSpec(
        activation.dtype, edge.scale, edge.zero_point, least, most, torch.per_tensor_affine
    )


def _derived_spec(edge: QuantizedEdge[Node], weight: ao.QuantizationSpec) -> ao.DerivedQuantizationSpec:
    is_per_channel = weight.qscheme in _PER_CHANNEL
    if is_per_channel and edge.axis is None:
        raise QueryError(
            f"{edge.tensor.name} does not run along the channels of {edge.sources[1].tensor.name}, so its scales "
            "cannot be derived from that weight's; quantize the weight per tensor, or along its output channels"
        )
    maker = weight.observer_or_fake_quant_ctr
    # torchao hands an axis only to the classes that have this word in their names.
    if (
        is_per_channel
        and weight.ch_axis
        and "PerChannel" not in repr(getattr(getattr(maker, "p", maker), "func", maker))
    ):
        raise QueryError(
            f"torchao's fake quantizers do not take the axis of {edge.sources[1].tensor.name}, so the scales of "
            f"{edge.tensor.name} cannot be derived; quantize that module's weight per tensor"
        )
    is_stored = edge.tensor.op == "get_attr"
    values = operator.attrgetter(edge.tensor.target)(edge.tensor.graph.owning_module) if is_stored else None
    example = values if is_stored else edge.tensor.meta.get("val")
    channels = example.numel() if is_per_channel and example is not None else None
    return ao.DerivedQuantizationSpec(
        [key_of(source) for source in edge.sources],
        functools.partial(_bias_parameters, str(edge.tensor.target), values, channels),
        torch.int32,
        -_LARGEST_BIAS,
        _LARGEST_BIAS,
        torch.per_channel_symmetric if is_per_channel else torch.per_tensor_symmetric,
        edge.axis if is_per_channel else None,
    )


def _bias_parameters(
    name: str, values: torch.Tensor | None, channels: int | None, observers: list[Any]
) -> tuple[torch.Tensor, torch.Tensor]:
    input_scale, weight_scale = (observer.calculate_qparams()[0] for observer in observers)
    scale = (input_scale * weight_scale).float()
    if channels:
        # The groups of a transposed convolution share the scales of one group's channels.
        scale = scale.repeat(channels // scale.numel())
    if values is not None and (values.detach().flatten().abs() > scale * _LARGEST_BIAS).any():
        warn(f"{name} does not fit int32 at its derived scale, and is clipped; give the observers a larger eps")
    return scale, torch.zeros_like(scale, dtype=torch.int32)
