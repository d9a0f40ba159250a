// Heat, the table of modules, the plot of memory, and stages.

import assert from "node:assert/strict";

import { call, input, output } from "./graphs.js";
import { ask, box, chooseOverlay, clickBox, details, EXAMPLE, exportSvg, fixture, isInWindow } from "./harness.js";
import { labels, legend, press, search, selected, suite, textOf, texts } from "./harness.js";

const depthOf = (page, label) =>
  box(page, label)
    .locator("> .tint")
    .evaluate((element) => Number(getComputedStyle(element).fillOpacity));
const column = (page, number) => page.locator(`#modules td:nth-child(${number})`).allTextContents();

suite("costs", {
  async "flops are heat, summed in a closed group"(session) {
    const page = await session.open(EXAMPLE, "--cost");
    // Two for each multiply-add: the stem has 4 × 6 × 6 × 27 of them, the block 4 × 6 × 6 × (36 + 4), the head 48.
    assert.equal(ask("cost", EXAMPLE).flops, 7776 + 11520 + 96);
    assert.match(await legend(page), /Total 19\.4 kFLOP .* aten\.conv2d 19\.3 kFLOP 3 aten\.linear 96 FLOP 2/);
    assert.equal((await texts(page, "block")).at(-1), "11.5 kFLOP · 59.4%");
    assert.ok((await texts(page, "conv2d")).includes("7.78 kFLOP"));
    assert.deepEqual(await labels(page, ".box.heated"), ["conv2d", "block", "head"]);
    const [block, stem, head] = await Promise.all(["block", "conv2d", "head"].map((label) => depthOf(page, label)));
    assert.ok(block > stem && stem > head && head > 0);
    await clickBox(page, "head");
    assert.match(await details(page), /Flops 96 FLOP · 0\.5% Weights 232 B · /);
    assert.match(await exportSvg(page), /Flops: 19\.4 kFLOP/);
  },

  async "what cannot be counted is unknown, and makes its groups lower bounds"(session) {
    const block = [["block", "model.Block"]];
    const tensor = { value: { dtype: "float32", shape: [4, 4] } };
    const nodes = [
      input("x"),
      call("known", "mm.default", ["x", "x"], block),
      { ...call("odd", "", ["known"], block), target: "mylib.odd.default" },
    ];
    const page = await session.open([...nodes.map((node) => ({ ...node, ...tensor })), output("odd")], "--cost");
    assert.match(await legend(page), /unknown .*? 1 Total ≥ 128 FLOP/);
    await search(page, "odd");
    assert.ok((await texts(page, "odd")).includes("unknown"));
    assert.match(await details(page), /Flops unknown .*no formula fits mylib\.odd/);
    await chooseOverlay(page, "Memory");
    assert.match(await legend(page), /Total 128 B/);
  },

  async "measured time is heat, and a call without a time is unknown"(session) {
    const times = session.json("times.json", { conv2d: 0.002, conv2d_1: 0.0005, relu: 0.00025 });
    const page = await session.open(EXAMPLE, "--times", times);
    assert.ok((await texts(page, "conv2d")).includes("2 ms"));
    assert.equal((await texts(page, "block")).at(-1), "≥ 750 µs · 27.3%");
    assert.equal((await texts(page, "head")).at(-1), "unknown");
  },

  async "the table of modules sorts by any column, and leads to a module"(session) {
    const page = await session.open(EXAMPLE, "--cost");
    await press(page, "m");
    assert.deepEqual(await page.locator("#modules th").allTextContents(), [
      "Module",
      "Class",
      "Ops",
      "Flops",
      "Weights",
      "Memory",
    ]);
    assert.deepEqual((await column(page, 1)).slice(0, 4), ["block", "block.conv1", "stem", "block.conv2"]);
    await page.locator("#modules th").getByText("Weights").click();
    assert.deepEqual((await column(page, 5)).slice(0, 4), ["720 B", "576 B", "448 B", "232 B"]);
    for (const first of [
      ["block", "block.act", "block.act@2"],
      ["stem", "pool", "head.2"],
    ]) {
      await page.locator("#modules th").getByText("Module").click();
      assert.deepEqual((await column(page, 1)).slice(0, 3), first);
    }
    await page.locator("#modules").getByText("block.act@2").click();
    assert.equal(await selected(page), "relu_1");
    assert.ok(await isInWindow(page, "relu_1"));
  },

  async "a click in the plot of live memory selects the node"(session) {
    const page = await session.open(fixture("decoder.default"), "--cost");
    assert.equal(await page.locator("#plot").count(), 0);
    await chooseOverlay(page, "Memory");
    const {
      peak_bytes: peak,
      peak_node: { node },
    } = ask("cost", fixture("decoder.default"));
    const calls = ask("nodes", fixture("decoder.default")).nodes.filter(
      ({ op, target }) => op === "call_function" && target !== "operator.getitem",
    );
    const plot = page.locator("#plot svg");
    const { width } = await plot.boundingBox();
    await plot.click({
      position: { x: ((calls.findIndex(({ name }) => name === node) + 0.5) / calls.length) * width, y: 20 },
    });
    assert.equal(await selected(page), node);
    assert.ok(await isInWindow(page, node));
    assert.equal(
      await textOf(page.locator("#plot p")),
      `Live memory over the run, peak ${peak} B ${peak} B at ${node}`,
    );
  },

  async "stages are painted as the command cuts them, with their balance"(session) {
    const page = await session.open(EXAMPLE, "-k", "2");
    await press(page, "e");
    const { stages, bottleneck } = ask("stages", EXAMPLE, "-k", "2");
    for (const [number, { nodes }] of stages.entries())
      assert.deepEqual(await labels(page, `.node.tone-${number}`), nodes);
    const bars = await page
      .locator("#legend .meter i")
      .evaluateAll((all) => all.map((bar) => Math.round(parseFloat(bar.style.width))));
    assert.deepEqual(
      bars,
      stages.map(({ cost }) => Math.round((100 * cost) / bottleneck)),
    );
    assert.match(
      await legend(page),
      /stage 0 7\.78 kFLOP stage 1 11\.6 kFLOP .*Bottleneck 11\.6 kFLOP, 1\.20 times the mean/,
    );
    await search(page, "linear");
    assert.match(await details(page), /Stage 1 .* Cost 11\.6 kFLOP .* Takes 576 B/);
    assert.match(await legend(await session.open(EXAMPLE, "--max-bytes", "100")), /No cut .*weight/);
  },
});
