"""Perplexity of a pretrained language model under dynamic int8: quantize_language_model.py [MODEL]

MODEL is a name on the Hugging Face Hub, or a folder. ExecuTorch's XNNPACKQuantizer runs beside the preset.
"""

import dataclasses
import sys

import torch
import transformers
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from fxpart.quantizer import PresetQuantizer
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

TEXT = """
The ferry leaves the harbour at seven, and by then the market on the quay has been open for two hours. Most of the
people who ride it work on the mainland and come home after dark. They know the crew by name, and they know which
seats stay dry when the wind is from the west. In winter the crossing can take twice as long, and on a few days each
year the boat does not sail at all. The school then closes, because three of its five teachers live across the water.

A bridge has been planned for forty years. Engineers have measured the sea floor, drawn the towers and added up the
cost, and each new government has asked them to do it again. The islanders are divided. Shop owners would like the
visitors that a road would bring, while farmers fear that land would become too expensive for their children. The
doctor says only that she would like to get a patient to hospital in less than an hour.

Bread is simple to make but hard to make well. Mix flour, water, salt and a little yeast, and leave the dough in a
cool place overnight. In the morning, fold it a few times, shape it, and let it rise again while the oven heats. Steam
during the first ten minutes keeps the crust soft, so that the loaf can grow. When it sounds hollow, take it out and
wait until it is cold before you cut it.

A compiler reads a program, checks that it follows the rules of the language, and translates it into instructions that
a machine can run. Along the way it removes work that is not needed and keeps the values that are used most often
close at hand. A good compiler also explains its complaints, so that the person who made a mistake can find it and put
it right.
"""
WINDOW = 64


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, use_cache=False).logits


def perplexity(model: torch.nn.Module, windows: torch.Tensor) -> float:
    losses = [torch.nn.functional.cross_entropy(model(window[None])[0, :-1], window[1:]) for window in windows]
    return float(torch.stack(losses).mean().exp())


@torch.no_grad()  # type: ignore[misc]
def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    model = Logits(transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)).eval()
    text = " ".join(TEXT.split())
    windows = (
        transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
        .input_ids[0]
        .unfold(0, WINDOW, WINDOW)
    )
    program = torch.export.export(model, (windows[:1],))
    baseline = perplexity(model, windows)
    print(f"{name}, {windows.numel()} tokens\n  float: {baseline:.2f}")

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
    # The inputs of a Llama's last projections have outliers, which one scale for each tensor serves badly.
    spared = {"**.down_proj": dataclasses.replace(config, input_activation=None)}
    quantizers = {
        "transformer": PresetQuantizer("transformer", config),
        "transformer, down_proj inputs in float": PresetQuantizer("transformer", config, module_configs=spared),
        "ExecuTorch": xnnpack.XNNPACKQuantizer().set_global(config),
    }
    for label, quantizer in quantizers.items():
        prepared = prepare_pt2e(program.module(), quantizer)
        prepared(windows[:1])  # Lets the observers see the weights.
        measured = perplexity(convert_pt2e(prepared), windows)
        print(f"  {label}: {measured:.2f} ({measured / baseline - 1:+.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:2])
