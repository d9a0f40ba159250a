import assert from "node:assert/strict";

import { call, denseBlock, encoderAndDecoder, input, output } from "./graphs.js";
import { box, clickBox, details, fixture, isInWindow, labels, press, search, selected, suite } from "./harness.js";

const stubsOf = (page, label) => box(page, label).locator("> .stub > text").allTextContents();

suite("stubs", {
  async "every input of a cat is named, and a run of them opens"(session) {
    const page = await session.open(denseBlock(12));
    await search(page, "cat_10");
    assert.deepEqual(await stubsOf(page, "cat_10"), ["x", "dense1 … dense8 (8)"]);
    await box(page, "cat_10").locator(".run").click();
    const each = Array.from({ length: 8 }, (_, index) => `dense${index + 1}`);
    assert.deepEqual(await stubsOf(page, "cat_10"), ["x", ...each]);
    await search(page, "cat_7");
    await press(page, "Enter");
    assert.deepEqual(await stubsOf(page, "cat_7"), ["x", ...each.slice(0, 5)]);
  },

  async "selecting a node marks its producers"(session) {
    const page = await session.open(denseBlock(12));
    await search(page, "cat_4");
    assert.deepEqual(await labels(page, ".producer"), ["x", "dense1", "dense2", "dense3"]);
    await clickBox(page, "relu_4");
    assert.deepEqual(await labels(page, ".producer"), ["cat_4"]);
  },

  async "a stub names the outermost group that its ends do not share, and Enter goes there"(session) {
    const page = await session.open(encoderAndDecoder(4));
    await search(page, "decoder_mul_2");
    assert.deepEqual(await stubsOf(page, "decoder_mul_2"), ["encoder", "mask"]);
    await box(page, "decoder_mul_2").locator(".stub").first().click();
    assert.deepEqual(await labels(page, ".producer"), ["encoder"]);
    await press(page, "Enter");
    assert.equal(await selected(page), "encoder_dropout_3");
    assert.ok(await isInWindow(page, "encoder_dropout_3"));
  },

  async "a stub also names the value if its group has several"(session) {
    const rotary = [["rotary", "model.Rotary"]];
    const nodes = [input("x"), call("cos", "cos.default", ["x"], rotary), call("sin", "sin.default", ["x"], rotary)];
    for (let index = 0; index < 6; index++)
      nodes.push(call(`n${index}`, "addcmul.default", [index ? `n${index - 1}` : "x", "cos", "sin"]));
    const page = await session.open([...nodes, output("n5")]);
    await search(page, "n4");
    assert.deepEqual(await stubsOf(page, "n4"), ["rotary: cos", "rotary: sin"]);
  },

  async "a stub keeps the quantize and dequantize nodes of its edge"(session) {
    const convert = (name, from) => ({
      name,
      op: "call_function",
      target: `quantized_decomposed.${name}_per_tensor.default`,
      args: [{ node: from }, 1, 0],
    });
    const nodes = [input("x"), convert("quantize", "x"), convert("dequantize", "quantize")];
    for (let index = 0; index < 6; index++)
      nodes.push(call(`n${index}`, "add.Tensor", [nodes.at(-1).name, "dequantize"]));
    const page = await session.open([...nodes, output("n5")]);
    await box(page, "n4").locator(".qdq").click();
    assert.match(await details(page), /^quantize /);
  },

  async "the predicate of a cond is marked, and an input of its branch says what feeds it"(session) {
    const page = await session.open(fixture("branching.strict"));
    await search(page, "cond");
    for (const key of ["f", "Enter"]) {
      await press(page, key);
      assert.deepEqual(await page.locator(".predicate > text").allTextContents(), ["predicate"]);
      assert.match(await page.locator(".predicate > title").textContent(), /^gt: bool/);
    }
    await search(page, "true_graph_0:getitem");
    assert.match(await details(page), /Fed by getitem/);
  },
});
