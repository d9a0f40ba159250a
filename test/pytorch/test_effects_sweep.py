"""`effects` predicts all that PyTorch's functions, methods, attributes and layers do, in every kind of live graph.

The samples are in float64, which the table of observed effects was not made from. Every sample is traced. Dynamo and
export are slower, so they get the sample of each callable that does most.
"""

import collections
import contextlib
import io
import itertools
import unittest
import warnings

import fxpart.fx
import torch
import torch_samples
from forms import FORMS, module_of
from fxpart._watch import storages_in, tensors_in, watch
from torch.utils._pytree import tree_flatten, tree_unflatten


def name_of(call):
    if call.op == "call_module":
        return f"nn.{type(call.target).__name__}"
    if call.op == "call_method" or call.target is getattr:
        return f"Tensor.{call.args[1] if call.target is getattr else call.target}"
    return f"{call.target.__module__}.{call.target.__name__}"


def in_float64(call):
    if call.op == "call_module":
        call.target.double()
    leaves, layout = tree_flatten((call.args, call.kwargs))
    is_float = [torch.is_tensor(leaf) and leaf.dtype == torch.float32 and not leaf.is_mkldnn for leaf in leaves]
    args, kwargs = tree_unflatten([x.double() if f else x for x, f in zip(leaves, is_float, strict=True)], layout)
    changed = call._replace(args=args, kwargs=kwargs)
    return changed if changed.works() else call


def eventfulness(call):
    call = call.copy()
    inputs = tensors_in([call.args, call.kwargs])
    seen = watch(call.run, inputs)
    is_dense = all(x.layout == torch.strided and not x.is_quantized for x in inputs)
    return is_dense, bool(set(storages_in(seen.result)) & set(storages_in(inputs))) + bool(seen.written) + seen.draws


def as_model(call):
    """A module that makes the call as a user would write it, and the call's tensors, which are its inputs."""
    inputs, constants = [], []

    def spell(value):
        if torch.is_tensor(value):
            inputs.append(value)
            return f"x{len(inputs) - 1}"
        if tensors_in(value):
            return f"[{', '.join(map(spell, value))}]" if isinstance(value, list) else f"({spell(list(value))[1:-1]},)"
        constants.append(value)
        return f"self.constants[{len(constants) - 1}]"

    words = [*map(spell, call.args), *(f"{key}={spell(value)}" for key, value in call.kwargs.items())]
    if call.op == "call_method":
        expression = f"{words[0]}.{call.target}({', '.join(words[1:])})"
    elif call.target is getattr:
        expression = f"x0.{call.args[1]}"
    else:
        expression = f"self.target({', '.join(words)})"
    parameters = ", ".join(f"x{i}" for i in range(len(inputs)))
    # A symbolic trace records an attribute only once it is used.
    return module_of(parameters, f"return ({expression},)", constants=constants, target=call.target), inputs


def unpredicted(form, call):
    """None if the call cannot be made into that kind of graph."""
    found = []

    def use(graph, inputs):
        # A graph that cannot run is PyTorch's failure. An error in the check is ours, and is reported.
        results = graph(*[x.clone() if torch.is_tensor(x) else x for x in inputs])
        try:
            found.append([str(item) for item in fxpart.fx.check_effects(graph, *inputs)])
        except Exception as error:
            found.append([repr(error)])
        return results

    # Export prints the graphs that it gives up on.
    with contextlib.suppress(Exception), contextlib.redirect_stderr(io.StringIO()):
        FORMS[form](*as_model(call.copy()), use)
    return found[0] if found else None


class Sweep(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.enterContext(warnings.catch_warnings(action="ignore"))

    def check(self, title, calls, least):
        torch.manual_seed(0)
        by_name = collections.defaultdict(list)
        for call in calls:
            by_name[name_of(call)].append(call)
        faults = {}
        for form in FORMS:
            tried = collections.Counter()
            for name, samples in by_name.items():
                for call in samples if form == "traced" else [max(samples, key=eventfulness)]:
                    if (found := unpredicted(form, call)) is not None:
                        tried[name] += 1
                    if found:
                        faults[form, name] = found
            print(f"{title}, {form}: {tried.total()} calls of {len(tried)} spellings, of {len(by_name)}")
            self.assertGreater(len(tried), least, form)
        self.assertEqual(faults, {})

    def test_opinfo_samples(self):
        calls = torch_samples.opinfo_calls([torch.float64], most=2)
        self.check("OpInfo", (call for call in calls if call.op == "call_function" and call.works()), 500)

    def test_every_public_method_and_attribute(self):
        sampled = (call for call in torch_samples.opinfo_calls([torch.float64], most=1) if call.op == "call_method")
        probes = torch_samples.probe_calls("call_method", torch_samples.public_methods(), most=1)
        calls = [*sampled, *torch_samples.attribute_calls()]
        for _, group in itertools.groupby(probes, name_of):
            calls += sorted(map(in_float64, group), key=eventfulness)[-3:]
        self.check("Tensor", (call for call in calls if call.works()), 500)

    def test_layers(self):
        calls = []
        for _, group in itertools.groupby(torch_samples.layer_calls(most=2), name_of):
            calls += map(in_float64, itertools.islice(group, 3))
        self.check("torch.nn", (call for call in calls if call.works()), 100)
