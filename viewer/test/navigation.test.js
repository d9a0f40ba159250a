import assert from "node:assert/strict";
import fs from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chain, output, stackOfLayers } from "./graphs.js";
import { box, clickBox, EXAMPLE, fixture, isInWindow, labels, press, search, selected } from "./harness.js";
import { suite, textOf, texts, toggle } from "./harness.js";

const TOP = ["image", "conv2d", "hardswish", "block", "adaptive_avg_pool2d", "flatten", "head", "output"];

suite("navigation", {
  async "opens as the collapsed module tree, and expands and collapses in place"(session) {
    const page = await session.open(EXAMPLE);
    assert.deepEqual(await labels(page), TOP);
    assert.deepEqual(await texts(page, "block"), ["block", "Residual · 6 ops"]);
    await toggle(page, "head");
    assert.deepEqual(await labels(page, ".open .box"), ["linear", "relu_2", "linear_1"]);
    assert.ok(await isInWindow(page, "head"));
    await box(page, "head").locator("> .title").dblclick();
    assert.deepEqual(await labels(page), TOP);
  },

  async "keeps an opened box where it was"(session) {
    const page = await session.open(stackOfLayers(40));
    await toggle(page, "layers.0–39");
    const corner = () => box(page, "layers.1").locator("> .outline").boundingBox();
    const before = await corner();
    await toggle(page, "layers.1");
    const after = await corner();
    assert.ok(after.height > 2 * before.height);
    assert.ok(Math.hypot(after.y - before.y, after.x + after.width / 2 - before.x - before.width / 2) < 2);
  },

  async "walks, opens and closes by keyboard"(session) {
    const page = await session.open(EXAMPLE);
    await press(page, "ArrowDown");
    assert.ok(TOP.includes(await selected(page)));
    await clickBox(page, "hardswish");
    await press(page, "ArrowDown", "ArrowRight", "ArrowRight", "ArrowDown");
    assert.equal(await selected(page), "batch_norm");
    await press(page, "ArrowLeft", "ArrowLeft");
    assert.equal(await selected(page), "block");
    assert.deepEqual(await labels(page), TOP);
    await press(page, "Enter", "Escape", "e");
    assert.deepEqual(await labels(page, ".open"), ["block", "head"]);
    await press(page, "c");
    assert.deepEqual(await labels(page), TOP);
  },

  async "pans, zooms and fits, by mouse and by keyboard"(session) {
    const page = await session.open(EXAMPLE);
    const place = () => box(page, "block").locator("> .outline").boundingBox();
    const start = await place();
    await page.mouse.move(100, 300);
    await page.mouse.down();
    await page.mouse.move(150, 330);
    await page.mouse.up();
    const dragged = await place();
    assert.deepEqual([dragged.x - start.x, dragged.y - start.y].map(Math.round), [50, 30]);
    await page.locator("#canvas").dispatchEvent("wheel", { deltaY: 30 });
    assert.equal(Math.round((await place()).y - start.y), 0);
    await page.locator("#canvas").dispatchEvent("wheel", { deltaY: -100, ctrlKey: true });
    const zoomed = await place();
    assert.ok(zoomed.width > start.width);
    await press(page, "+", "+", "+", "Shift+ArrowDown", "Shift+ArrowDown");
    assert.ok((await place()).width > zoomed.width);
    assert.ok(!(await isInWindow(page, "image")));
    await press(page, "f");
    assert.ok((await isInWindow(page, "image")) && (await isInWindow(page, "output")));
  },

  async "folds repeated layers, and draws what they all read as a stub"(session) {
    const page = await session.open(stackOfLayers(126));
    assert.deepEqual(await labels(page), ["x", "mask", "layers.0–125", "output"]);
    assert.ok((await texts(page, "layers.0–125")).includes("× 126"));
    await toggle(page, "layers.0–125");
    assert.equal((await labels(page, ".closed")).length, 126);
    await search(page, "layers.100");
    assert.deepEqual(await box(page, "layers.100").locator(".stub text").allTextContents(), ["mask"]);
    assert.equal(await textOf(page.locator("#whereabouts")), "layers.0–125");
    await box(page, "layers.100").locator(".stub").dblclick();
    assert.equal(await selected(page), "mask");
    assert.ok(await isInWindow(page, "mask"));
  },

  async "draws a result that every layer returns as a stub too"(session) {
    const caches = Array.from({ length: 126 }, (_, index) => `gelu_${index}`);
    const page = await session.open([...stackOfLayers(126).slice(0, -1), output("add_125", ...caches)]);
    await search(page, "layers.60");
    assert.deepEqual(await box(page, "layers.60").locator(".outlet text").allTextContents(), ["output"]);
    await box(page, "layers.60").locator(".outlet").dblclick();
    assert.equal(await selected(page), "output");
  },

  async "opens a long graph without modules as chunks"(session) {
    const page = await session.open(chain(20_000));
    assert.ok((await labels(page)).length <= 150);
    await search(page, "n12345");
    assert.equal(await selected(page), "n12345");
    assert.ok(await isInWindow(page, "n12345"));
    assert.ok((await labels(page)).length <= 300);
  },

  async "opens a higher-order call into its graphs"(session) {
    const page = await session.open(fixture("branching.strict"));
    await search(page, "aten.cos");
    assert.equal(await selected(page), "false_graph_0:cos");
    assert.deepEqual(await labels(page, ".open"), ["0", "cond", "false_graph_0"]);
  },

  async "searches by name, operator, module and source"(session) {
    const page = await session.open(EXAMPLE);
    const expected = {
      relu_1: "relu_1",
      "aten.batch_norm": "batch_norm",
      "block.conv2": "conv2d_2",
      head: "head",
      Residual: "block",
      "nn.Linear": "linear",
      "F.hardswish": "hardswish",
      "head relu": "relu_2",
    };
    for (const [query, label] of Object.entries(expected)) {
      await search(page, query);
      assert.equal(await selected(page), label, query);
      assert.ok(await isInWindow(page, label), query);
      await press(page, "c");
    }
  },

  async "lists results, steps through them, and says when there are none"(session) {
    const page = await session.open(EXAMPLE);
    await page.locator("#search").fill("nn.ReLU");
    assert.deepEqual(await page.locator("#hits b").allTextContents(), ["relu", "relu_1", "relu_2"]);
    assert.deepEqual(await labels(page, ".found"), ["block", "head"]);
    await page.locator("#hits li").nth(1).click();
    assert.equal(await selected(page), "relu_1");
    await press(page, "n");
    assert.equal(await selected(page), "relu_2");
    assert.equal(await page.locator("#hit-count").textContent(), "3 of 3");
    await page.locator("#search").fill("softmax");
    assert.equal(await textOf(page.locator("#hits")), "Nothing found");
  },

  async "links to a node or a module, with its overlay"(session) {
    const page = await session.open(EXAMPLE, "-s", "nn.ReLU", "--unsupported", "aten.add");
    await search(page, "relu_1");
    await press(page, "o");
    assert.match(page.url(), /#node=relu_1&overlay=split$/);
    const other = await session.visit(page.url());
    assert.equal(await selected(other), "relu_1");
    assert.equal(await other.locator("#overlays [aria-pressed=true]").textContent(), "Split");
    await other.goto(page.url().replace(/#.*/, "#module=head"));
    await other.waitForSelector('.selected[aria-label="head"]');
  },

  async "follows the system's theme, and switches it"(session) {
    const address = session.write(EXAMPLE);
    const brightness = (page) =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]));
    const dark = await session.visit(address, { colorScheme: "dark" });
    assert.ok((await brightness(dark)) < 64);
    assert.ok((await brightness(await session.visit(address, { colorScheme: "light" }))) > 192);
    await dark.locator("#theme").click();
    assert.ok((await brightness(dark)) > 192);
  },

  async "works in a notebook's sandboxed frame that is hidden at first"(session) {
    const file = fileURLToPath(session.write(EXAMPLE));
    const escaped = fs.readFileSync(file, "utf8").replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    const attributes = 'hidden sandbox="allow-scripts" width="900" height="600"';
    fs.writeFileSync(file, `<!doctype html><meta charset="utf-8"><iframe ${attributes} srcdoc="${escaped}"></iframe>`);
    const page = await session.blank();
    await page.goto(pathToFileURL(file).href);
    await page.locator("iframe").evaluate((element) => (element.hidden = false));
    const frame = page.frameLocator("iframe");
    await toggle(frame, "block");
    await clickBox(frame, "batch_norm");
    assert.equal(await frame.locator("#details h2").textContent(), "batch_norm");
  },
});
