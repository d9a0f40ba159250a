import assert from "node:assert/strict";

import { call, input, output } from "./graphs.js";
import {
  ask,
  box,
  chooseOverlay,
  clickBox,
  details,
  EXAMPLE,
  exportSvg,
  fixture,
  labels,
  search,
  selected,
} from "./harness.js";
import { suite, textOf, texts } from "./harness.js";

const ALL = ["-s", "nn.Conv2d", "--pattern", "relu(batch_norm(conv2d(x)))", "--preset", "xnnpack"];

/** What an XML parser makes of a file. */
function parseSvg(page, text) {
  return page.evaluate((source) => {
    const parsed = new DOMParser().parseFromString(source, "image/svg+xml");
    const all = (selector) => [...parsed.querySelectorAll(selector)];
    return {
      elements: [...new Set(all("*").map((element) => element.localName))].sort(),
      texts: all("text").map((element) => element.textContent),
      unpainted: all("rect:not([fill]), path:not([fill]), text:not([fill])").length,
    };
  }, text);
}

suite("content", {
  async "a click shows arguments, shapes, params and the source line"(session) {
    const page = await session.open(EXAMPLE);
    assert.deepEqual(await texts(page, "conv2d"), ["conv2d", "stem", "weight", "4×3×3×3", "bias", "4"]);
    await clickBox(page, "conv2d");
    const shown = await details(page);
    assert.match(shown, /aten\.conv2d\.default Result float32\[1, 4, 6, 6\] 576 B Module stem nn\.Conv2d/);
    assert.match(shown, /input image float32\[1, 3, 8, 8\] weight stem\.weight float32\[4, 3, 3, 3\]/);
    const [{ line }] = ask("sites", EXAMPLE, "-s", "hardswish").sites;
    assert.ok(shown.includes(`models.py:${line} in forward features = self.block(F.hardswish(self.stem(image)))`));
    await page.locator("#details").getByText("hardswish", { exact: true }).click();
    assert.equal(await selected(page), "hardswish");
    await box(page, "conv2d").getByText("bias", { exact: true }).click();
    assert.match(await details(page), /State stem\.bias/);
  },

  async "each overlay paints the nodes that its command reports"(session) {
    const page = await session.open(EXAMPLE, ...ALL, "--unsupported", "aten.add");
    await page.keyboard.press("e");
    const reports = {
      Sources: ask("partitions", EXAMPLE, "-s", "nn.Conv2d").partitions,
      Matches: ask("match", EXAMPLE, ALL[3]).matches,
      Quantization: ask("quant", EXAMPLE, "--preset", "xnnpack").matches,
      Split: ask("split", EXAMPLE, "--unsupported", "aten.add").partitions,
    };
    const place = () =>
      box(page, "relu_2")
        .locator("> .body")
        .evaluate((element) => element.getScreenCTM().f);
    const before = await place();
    for (const [overlay, regions] of Object.entries(reports)) {
      await chooseOverlay(page, overlay);
      const painted = await labels(page, ".box.marked:not(.tone-alert, .tone-inherited)");
      assert.ok(painted.length > 0);
      assert.deepEqual(painted.sort(), regions.flatMap((region) => region.nodes).sort(), overlay);
      assert.equal(await page.locator("#legend h2").textContent(), overlay);
      assert.equal(await place(), before);
    }
    await chooseOverlay(page, "Plain");
    assert.deepEqual(await labels(page, ".box.marked"), []);
    assert.ok(await page.locator("#legend").isHidden());
  },

  async "a closed box says what it holds, and the legend leads to it"(session) {
    const page = await session.open(EXAMPLE, "--unsupported", "aten.add");
    assert.deepEqual((await texts(page, "block")).slice(2), ["P0, P1", "1 fell back"]);
    assert.deepEqual((await texts(page, "head")).slice(2), ["P1"]);
    assert.match(
      await textOf(page.locator("#legend")),
      /partitions 2 fell back 1 .* aten\.add 1 partition if supported 1/,
    );
    await page.locator("#legend").getByText("fell back").click();
    assert.equal(await selected(page), "add");
    assert.match(await details(page), /Why it fell back aten\.add\.Tensor is unsupported/);
  },

  async "a member shows its partition's inputs, outputs and params"(session) {
    const page = await session.open(EXAMPLE, "-s", "Residual", "-s", "nn.BatchNorm2d");
    await search(page, "conv2d_2");
    const card = await textOf(page.locator("#details .card"));
    assert.match(
      card,
      /^Partition 0: Residual Holds 6 nodes Module block Inputs hardswish .* Outputs relu_1 .* Params block\.conv1\.weight/,
    );
    await search(page, "batch_norm");
    const titles = await page.locator("#details h4").allTextContents();
    assert.deepEqual(titles, ["Partition 1: nn.BatchNorm2d", "Partition 0: Residual"]);
  },

  async "a node says why it did not match or stays in float, as the commands do"(session) {
    const page = await session.open(EXAMPLE, ...ALL);
    await chooseOverlay(page, "Matches");
    for (const node of ["relu_1", "relu_2"]) {
      await search(page, node);
      const { reason } = ask("match", EXAMPLE, ALL[3], "--explain", node).explanation.miss;
      assert.equal(await page.locator(".reason").first().textContent(), reason);
    }
    await chooseOverlay(page, "Quantization");
    const [{ node, reason }] = ask("quant", EXAMPLE, "--preset", "xnnpack").unquantized;
    await search(page, node);
    assert.ok((await details(page)).includes(`Why it would stay in float ${reason}`));
  },

  async "quantize and dequantize nodes lie on edges and beside weights"(session) {
    const page = await session.open(
      fixture("classifier.qdq"),
      "--unsupported",
      "quantized_decomposed.quantize_per_tensor",
    );
    await page.keyboard.press("e");
    assert.deepEqual(
      (await labels(page)).filter((label) => label.includes("quantize")),
      [],
    );
    assert.ok((await texts(page, "conv2d")).includes("DQ"));
    const first = page.locator(".qdq.tone-alert", { hasText: /^Q·DQ int8quantize_per_tensor:/ });
    await first.click();
    assert.match(await details(page), /^quantize_per_tensor .* Why it fell back .* scale 0\.0039/);
    await search(page, "dequantize_per_tensor_9");
    assert.equal(await page.locator(".qdq.selected").count(), 1);
  },

  async "exports what is drawn, with its legend and no need of a style sheet"(session) {
    const page = await session.open(EXAMPLE, "-s", "nn.ReLU");
    await search(page, "batch_norm");
    const picture = await parseSvg(page, await exportSvg(page));
    assert.deepEqual(picture.elements, ["g", "path", "rect", "svg", "text", "title"]);
    for (const text of ["nn.ReLU: 3", "batch_norm", "head", "1×4×6×6"]) assert.ok(picture.texts.includes(text), text);
    assert.ok(!picture.texts.includes("linear"));
    assert.equal(picture.unpainted, 0);
  },

  async "text from the file stays text, in the page and in its export"(session) {
    const markup = `</script><!--<b a="'&amp;>`;
    const odd = `${markup}\x1b[31m\u202e\uffff`;
    const trace = `  File "/a/${markup.replace('"', "")}.py", line 7, in f\n    y = ${odd}\n`;
    const node = call(odd, "relu.default", ["x"], [[markup, `model.B${markup}`]], { stack_trace: trace });
    const second = call("next", "relu.default", [odd], [[markup, `model.B${markup}`]]);
    const page = await session.open(
      [input("x"), { ...node, kwargs: { [odd]: odd } }, second, output("next")],
      "-s",
      "aten.relu",
    );
    await search(page, "[31m");
    const escaped = `${markup}\\x1b[31m\\u202e\\uffff`;
    assert.equal(await page.locator("#details h2").textContent(), escaped);
    assert.equal(await page.locator("#details .frame code").first().textContent(), `y = ${escaped}`);
    assert.equal(await page.locator("script").count(), 2);
    assert.equal(await page.locator("b[a]").count(), 0);
    assert.equal(await (await session.visit(page.url())).locator("#details h2").textContent(), escaped);
    const picture = await parseSvg(page, await exportSvg(page));
    assert.deepEqual(picture.elements, ["g", "path", "rect", "svg", "text", "title"]);
    assert.ok(picture.texts.includes(markup));
  },

  async "a graph with no nodes, or none that is drawn, opens"(session) {
    const empty = await session.open([], "--unsupported", "aten.add");
    for (const key of ["ArrowDown", "e", "f", "c"]) await empty.keyboard.press(key);
    assert.deepEqual(await labels(empty), []);
    const page = await session.open([{ name: "w", op: "get_attr", target: "fc.weight" }]);
    await search(page, "fc.weight");
    assert.match(await details(page), /Nothing reads it/);
  },

  async "the page names the licences of what it includes"(session) {
    const page = await session.open(EXAMPLE);
    await page.keyboard.press("?");
    await page.getByText("Licences").click();
    assert.match(await textOf(page.locator("#help pre")), /@dagrejs\/dagre .* Permission is hereby granted.* d3-zoom/);
  },
});
