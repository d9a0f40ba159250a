"""The models of the live tests, each exported once."""

import functools
import warnings

import torch
import torchvision
import transformers
from fixtures.models import MODELS as SMALL
from torch import nn


def vision(name, size=32, **options):
    return lambda: (torchvision.models.get_model(name, **options), (torch.randn(1, 3, size, size),))


def language(kind, **options):
    def make():
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 32}
        config = transformers.AutoConfig.for_model(kind, use_cache=False, intermediate_size=16, **sizes, **options)
        return transformers.AutoModel.from_config(config), (torch.zeros(1, 4, dtype=torch.int64),)

    return make


MODELS = {
    **{name: SMALL[name] for name in ("classifier", "decoder", "spellings", "branching", "mutating", "named")},
    "encoder": lambda: (nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), (torch.randn(1, 3, 8),)),
    "resnet18": vision("resnet18"),
    "mobilenet_v3": vision("mobilenet_v3_small"),
    "squeezenet": vision("squeezenet1_1"),
    "llama": language("llama", num_key_value_heads=1),
    "bert": language("bert"),
}


@functools.cache
def model(name):
    """The module, and its example inputs."""
    torch.manual_seed(0)
    module, inputs = MODELS[name]()
    return module.eval(), inputs


@functools.cache
def exported(name, strict=False):
    """Shared between tests, so not to be changed. `module()` gives a copy of the graph."""
    with warnings.catch_warnings(action="ignore"):
        return torch.export.export(*model(name), strict=strict)


def names(nodes):
    return [node.name for node in nodes]


def members(partitions):
    return [names(partition.nodes) for partition in partitions]
