"""A model as each kind of live graph."""

import logging
import warnings

import torch
from fxpart.fx import CapabilityBasedPartitioner
from torch import nn
from torch.fx.passes.operator_support import create_op_support

warnings.simplefilter("ignore")
logging.disable(logging.ERROR)


def module_of(parameters, body, **parts):
    """A module whose `forward` has that source. `parts` become its attributes, and plain tensors its buffers."""
    scope = {"torch": torch, "F": nn.functional}
    exec(f"def forward(self, {parameters}):\n" + "".join(f" {line}\n" for line in body.splitlines()), scope)
    module = type("Model", (nn.Module,), {"forward": scope["forward"]})()
    for name, part in parts.items():
        module.register_buffer(name, part) if type(part) is torch.Tensor else setattr(module, name, part)
    return module


def traced(module, inputs, use):
    """Each form gives its graph and that graph's inputs to `use`, and returns what `use` does."""
    return use(torch.fx.symbolic_trace(module), inputs)


def exported(module, inputs, use):
    return use(torch.export.export(module, tuple(inputs)).module(), inputs)


def compiled(module, inputs, use):
    """`use` must return what the graph does."""
    torch._dynamo.reset_code(module.forward.__code__)

    def backend(graph, examples):
        return lambda *flat: use(graph, flat)

    return torch.compile(module, backend=backend, fullgraph=True, dynamic=False)(*inputs)


FORMS = {"traced": traced, "dynamo": compiled, "exported": exported}


def fused(graph, is_refused, **options):
    support = create_op_support(lambda _, node: node.name != "_guards_fn" and not is_refused(node))
    return CapabilityBasedPartitioner(graph, support, True, **options).partition_and_fuse()
