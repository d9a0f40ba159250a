import assert from "node:assert/strict";

import { call, input, output } from "./graphs.js";
import { clickBox, details, fixture, search, suite, texts } from "./harness.js";

const weight = (name, shape, state = {}) => ({
  ...input(name),
  value: { dtype: "float32", shape },
  state: { kind: "parameter", name, ...state },
});

suite("weights and sizes", {
  async "a module counts tied weights once, and says when a size is unknown"(session) {
    const block = [["block", "model.Block"]];
    const page = await session.open([
      weight("a", [4]),
      weight("b", [4], { tied_to: "a" }),
      weight("c", [null]),
      input("x"),
      call("first", "mul.Tensor", ["x", "a"], block),
      call("second", "mul.Tensor", ["first", "b"], block),
      call("third", "mul.Tensor", ["second", "c"], block),
      output("third"),
    ]);
    assert.match(await details(page), /Parameters 16 B \+ unknown in 2 tensors/);
    await clickBox(page, "block");
    assert.match(await details(page), /State 16 B \+ unknown in 2 tensors/);
  },

  async "a size that depends on data is unknown"(session) {
    const page = await session.open(fixture("selecting.default"));
    assert.match(await details(page), /Ranges 4 <= s\d+ <= 64/);
    await search(page, "relu");
    assert.match(await details(page), /Result float32\[u0, 2\] unknown/);
  },

  async "the inner tensors of a subclass are their reader's params"(session) {
    const page = await session.open(fixture("layer.subclass"));
    assert.ok((await texts(page, "linear")).includes("qdata"));
    await search(page, "0.weight.qdata");
    assert.match(await details(page), /Result int8\[8, 32\] 256 B State 0\.weight\.qdata/);
  },
});
