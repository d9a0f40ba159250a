// What the overlays state, and how they colour it.

import assert from "node:assert/strict";
import path from "node:path";

import { ROOT } from "./browser.js";
import { call, chain, input, output } from "./graphs.js";
import { ask, box, chooseOverlay, details, EXAMPLE, fixture, labels, legend, press, search } from "./harness.js";
import { selected, suite } from "./harness.js";

const colourOf = (page, label) =>
  box(page, label)
    .locator("> .outline")
    .evaluate((element) => getComputedStyle(element).stroke);

suite("overlays", {
  async "a partly quantized export tells what is quantized from what the preset would quantize"(session) {
    const page = await session.open(fixture("classifier.partial"), "--preset", "xnnpack");
    await press(page, "e");
    const report = ask("quant", fixture("classifier.partial"), "--preset", "xnnpack");
    const quantized = await labels(page, ".node.marked:not(.tone-alert, .tone-planned, .tone-inherited)");
    assert.deepEqual(quantized.sort(), report.matches.flatMap(({ nodes }) => nodes).sort());
    const planned = await labels(page, ".node.tone-planned");
    assert.ok(planned.includes("conv2d") && planned.includes("linear_1"), planned.join());
    const inFloat = [...planned, ...(await labels(page, ".node.tone-alert"))];
    assert.deepEqual(inFloat.sort(), report.unquantized.map(({ node }) => node).sort());
    assert.ok((await legend(page)).includes(`in float the preset would quantize it ${planned.length}`));
    assert.match(await legend(page), /Shows what the graph has quantized/);
    await search(page, "linear_1");
    assert.match(
      await details(page),
      /Why it is not quantized .*head\.2\.weight in float the preset would quantize it as linear/,
    );
    assert.doesNotMatch(await details(page), /Quantized as/);
    await search(page, "linear");
    assert.match(await details(page), /Quantized as linear/);
  },

  async "a float export is not called quantized, and one with quantized weights is"(session) {
    const page = await session.open(EXAMPLE, "--preset", "xnnpack");
    assert.match(await legend(page), /planned .*Shows what the preset would quantize/);
    await search(page, "linear_1");
    assert.match(await details(page), /In float; would be quantized as linear/);
    const stored = await session.open(fixture("layer.subclass"), "--preset", "xnnpack");
    await search(stored, "linear");
    assert.match(await details(stored), /Quantized as linear/);
  },

  async "a selection is named, and a node outside it gets no other reason"(session) {
    const asked = ["-s", "linear", "--pattern", "relu(conv2d|linear(x))", "--preset", "xnnpack", "--lines"];
    const page = await session.open(fixture("classifier.partial"), ...asked, "--module", "head");
    await search(page, "conv2d_2");
    for (const overlay of ["Sources", "Matches", "Quantization", "Lines"]) {
      await chooseOverlay(page, overlay);
      assert.match(await legend(page), /outside the selection \d+ Selection --module head/);
      assert.ok((await details(page)).includes(`${overlay}: outside the selection`));
      assert.equal(await page.locator(".reason").count(), 0);
      assert.ok((await labels(page, ".tone-excluded")).includes("conv2d_2"));
    }
  },

  async "legends show the pattern, the support rules and the preset's notes"(session) {
    const [pattern, support] = [
      "relu(conv: conv1d|conv2d(x, weight, bias?))",
      path.join(ROOT, "examples", "npu_support.json"),
    ];
    const asked = ["--pattern", pattern, "--preset", "xnnpack", "--unsupported", "aten.add,aten.mul"];
    const page = await session.open(fixture("classifier.core"), ...asked);
    assert.ok((await legend(page)).includes(`Pattern ${pattern}`));
    await chooseOverlay(page, "Quantization");
    const { notes } = ask("quant", fixture("classifier.core"), "--preset", "xnnpack");
    assert.ok(notes.length > 0);
    for (const text of ["Preset xnnpack", ...notes]) assert.ok((await legend(page)).includes(text), text);
    await chooseOverlay(page, "Split");
    assert.match(await legend(page), /Supported every other call Unsupported aten\.add.*aten\.mul/);
    assert.match(await legend(await session.open(EXAMPLE, "--support", support)), /Supported .*conv/);
  },

  async "a miss names the reader that is missing"(session) {
    const page = await session.open(fixture("decoder.default"), "--pattern", "silu(linear(x))");
    await search(page, "layers.0.qkv");
    assert.equal(await page.locator(".reason").textContent(), "linear is read by unsqueeze, not silu");
  },

  async "an orange Q·DQ mark opens the node that fell back"(session) {
    const page = await session.open(
      fixture("classifier.qdq"),
      "--unsupported",
      "quantized_decomposed.dequantize_per_tensor",
    );
    await page.locator(".qdq.tone-alert", { hasText: /^Q·DQ/ }).first().click();
    assert.match(await details(page), /^dequantize_per_tensor\S* .* Why it fell back/);
  },

  async "a higher-order call that fell back is orange when it is open too"(session) {
    const page = await session.open(fixture("branching.strict"), "--unsupported", "aten.cos");
    await press(page, "e");
    assert.deepEqual(await labels(page, ".open.tone-alert"), ["cond"]);
  },

  async "partitions that meet differ in colour, however many lie between them in order"(session) {
    const nodes = [input("x")];
    for (let index = 0; index < 30; index++) {
      const earlier = [6, 8].flatMap((back) => (index >= back ? `kept${index - back}` : []));
      nodes.push(
        call(`kept${index}`, "add.Tensor", [nodes.at(-1).name, ...earlier]),
        call(`cut${index}`, "relu.default", [`kept${index}`]),
      );
    }
    const page = await session.open([...nodes, output("cut29")], "--unsupported", "aten.relu");
    const colours = await Promise.all(Array.from({ length: 30 }, (_, index) => colourOf(page, `kept${index}`)));
    colours.forEach((colour, index) => {
      for (const back of [1, 6, 8]) assert.notEqual(colour, colours[index - back], `${index} and ${index - back}`);
    });
  },

  async "no colour comes twice in a legend"(session) {
    const sources = "linear mul add pow mean rsqrt cat neg silu matmul softmax div chunk squeeze".split(" ");
    const page = await session.open(fixture("decoder.default"), "-s", sources.join());
    const colours = await page
      .locator("#legend .swatch")
      .evaluateAll((all) => all.map((each) => getComputedStyle(each).backgroundColor));
    assert.equal(new Set(colours).size, sources.length);
    assert.ok(!colours.includes("rgba(0, 0, 0, 0)"));
  },

  async "counts by source line are those of the sites command"(session) {
    const page = await session.open(fixture("decoder.default"), "-s", "mul", "--lines");
    await chooseOverlay(page, "Lines");
    const { sites } = ask("sites", fixture("decoder.default"), "-s", "mul");
    assert.ok(sites.length > 1);
    const lines = await page.locator("#legend .entry").allInnerTexts();
    assert.deepEqual(
      lines.map((text) => /^(\S+).*\s(\d+)$/s.exec(text).slice(1).join(" ")),
      sites.map(({ file, line, count }) => `${file}:${line} ${count}`),
    );
    await page.locator("#legend .entry").first().click();
    assert.ok((await details(page)).includes(`${sites[0].file}:${sites[0].line} in`));
    const bare = await session.open(chain(3), "--lines");
    assert.match(await legend(bare), /no Python stack 3 Counted calls: 3/);
  },

  async "a second click on a line of the legend steps on"(session) {
    const page = await session.open(EXAMPLE, "-s", "nn.ReLU");
    for (const expected of ["relu", "relu_1", "relu_2", "relu"]) {
      await page.locator("#legend .entry").click();
      assert.equal(await selected(page), expected);
    }
  },
});
