// History, search, keys, and what stays in view.

import assert from "node:assert/strict";

import { call, input, output, stackOfLayers } from "./graphs.js";
import { box, clickBox, EXAMPLE, fixture, isInWindow, labels, press, search, selected } from "./harness.js";
import { suite, textOf, toggle } from "./harness.js";

const view = (page) => page.locator("#stage").getAttribute("transform");
const hits = async (page, query) => {
  await page.locator("#search").fill(query);
  return page.locator("#hits b").allTextContents();
};
const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

suite("getting about", {
  async "Back undoes a jump, and Forward repeats it"(session) {
    const page = await session.open(stackOfLayers(40));
    await clickBox(page, "mask");
    const before = [await labels(page), await view(page)];
    await search(page, "gelu_30");
    await press(page, "ArrowDown");
    const after = await view(page);
    await page.goBack();
    assert.deepEqual([await labels(page), await view(page), await selected(page)], [...before, "mask"]);
    await page.goForward();
    assert.deepEqual([await view(page), await selected(page)], [after, "add_30"]);
    assert.match(page.url(), /#node=add_30$/);
  },

  async "a link to something that is missing says so"(session) {
    const address = session.write(EXAMPLE);
    const page = await session.visit(`${address}#node=gone&overlay=split`);
    assert.equal(await textOf(page.locator("#notice")), "This page has no node “gone” and no overlay “split”");
    await clickBox(page, "block");
    assert.equal(await textOf(page.locator("#notice")), "");
    await page.goto(`${address}#module=tail`);
    await page.getByText("This page has no module “tail”").waitFor();
    assert.equal(await selected(page), "");
  },

  async "a number fits only as a whole, and globs fit whole parts"(session) {
    const page = await session.open(stackOfLayers(80));
    assert.deepEqual(await hits(page, "layers.7 gelu"), ["gelu_7"]);
    assert.deepEqual(await hits(page, "gelu_7"), ["gelu_7"]);
    assert.equal((await hits(page, "layers.7? gelu")).length, 10);
    assert.equal((await hits(page, "layers.7* gelu")).length, 11);
    assert.deepEqual(await hits(page, "g*_12"), ["gelu_12"]);
    assert.deepEqual(await hits(page, "(gelu+["), []);
    const decoder = await session.open(fixture("decoder.default"));
    assert.deepEqual((await hits(decoder, "layers.*.mlp")).slice(0, 2), ["layers.0.mlp", "layers.1.mlp"]);
    assert.deepEqual(await hits(decoder, "layers.*.gate"), []);
    assert.deepEqual(await hits(decoder, "layers.**.gate aten.linear"), ["linear_2", "linear_6"]);
  },

  async "keys work as capitals, after a search, and after a click on a button or in the panel"(session) {
    const page = await session.open(EXAMPLE, "-s", "nn.ReLU");
    await press(page, "E");
    assert.deepEqual(await labels(page, ".open"), ["block", "head"]);
    await press(page, "Shift+C");
    assert.deepEqual(await labels(page, ".open"), []);
    await search(page, "nn.ReLU");
    await press(page, "n", "N");
    assert.equal(await selected(page), "relu_2");
    await press(page, "Shift+N", "c");
    for (const control of ["#zoom-in", "#legend summary >> nth=0", "#overlays button >> nth=0", "#details h2"]) {
      await clickBox(page, "block");
      await page.locator(control).click();
      await press(page, "Enter");
      assert.deepEqual(await labels(page, ".open"), ["block"], control);
      await press(page, "c");
    }
  },

  async "each of the help's other keys does something"(session) {
    const page = await session.open(stackOfLayers(40), "-s", "gelu");
    await search(page, "gelu_20");
    const state = () =>
      page.evaluate(() => document.documentElement.dataset.theme + document.querySelector("main").outerHTML);
    const pans = ["Shift+ArrowUp", "Shift+ArrowDown", "Shift+ArrowLeft", "Shift+ArrowRight", "PageUp", "PageDown"];
    for (const key of [...pans, "+", "-", "F", "G", "O", "M", "T", "Escape"]) {
      const before = await state();
      await press(page, key);
      assert.notEqual(await state(), before, key);
    }
    await Promise.all([page.waitForEvent("download"), press(page, "S")]);
  },

  async "expanding all, fitting, zooming and resizing keep the selection in view, and G returns to it"(session) {
    const page = await session.open(stackOfLayers(60));
    await search(page, "gelu_45");
    for (const keys of [["e"], ["f"], Array(16).fill("+"), ["PageUp", "PageUp", "PageUp", "g"]]) {
      await press(page, ...keys);
      assert.ok(await isInWindow(page, "gelu_45"), keys.join());
    }
    assert.equal((await labels(page, ".closed")).length, 0);
    await page.setViewportSize({ width: 700, height: 300 });
    await painted(page);
    assert.ok(await isInWindow(page, "gelu_45"));
  },

  async "the drawing cannot be panned out of sight"(session) {
    const page = await session.open(EXAMPLE);
    const inSight = () =>
      page.evaluate(() => {
        const window = document.getElementById("canvas").getBoundingClientRect();
        const rects = [...document.querySelectorAll(".outline")].map((each) => each.getBoundingClientRect());
        return rects.some(
          ({ left, right, top, bottom }) =>
            right > window.left + 20 &&
            left < window.right - 20 &&
            bottom > window.top + 20 &&
            top < window.bottom - 20,
        );
      });
    for (const [deltaX, deltaY] of [
      [9e3, 0],
      [9e3, 9e3],
      [-9e3, 0],
      [-9e3, -2e4],
    ]) {
      await page.locator("#canvas").dispatchEvent("wheel", { deltaX, deltaY });
      assert.ok(await inSight(), `${deltaX}, ${deltaY}`);
    }
    await press(page, "f");
    await page.mouse.move(20, 100);
    await page.mouse.down();
    await page.mouse.move(1390, 890);
    await page.mouse.up();
    assert.ok(await inSight());
  },

  async "the breadcrumbs lie above the drawing, and long names are shortened"(session) {
    const long = (letter) => `${letter}${"_very_long".repeat(30)}_end`;
    const modules = [
      [long("a"), "model.A"],
      [`${long("a")}.${long("b")}`, "model.B"],
    ];
    const nodes = [input("x")];
    for (let index = 0; index < 40; index++)
      nodes.push(call(`${long("n")}${index}`, "relu.default", [nodes.at(-1).name], modules));
    const page = await session.open([...nodes, output(nodes.at(-1).name)]);
    await search(page, "end30");
    const [crumbs, canvas] = [
      await page.locator("#whereabouts").boundingBox(),
      await page.locator("#canvas").boundingBox(),
    ];
    assert.ok(crumbs.y + crumbs.height <= canvas.y && crumbs.width < canvas.width);
    assert.match(
      await textOf(page.locator("#whereabouts")),
      /^a_very\S{1,10}…\S{1,10}_end ?b_very\S{1,10}…\S{1,10}_end$/,
    );
    const names = await page.locator("#details :is(h2, .link)").allTextContents();
    assert.ok(names.length >= 5 && names.every((name) => name.length <= 80 && name.includes("…")));
    assert.equal(await page.locator("#details h2 span").getAttribute("title"), `${long("n")}30`);
  },

  async "the legend is usable in a small window"(session) {
    const address = session.write(
      fixture("classifier.partial"),
      "--preset",
      "xnnpack",
      "-s",
      "relu",
      "--unsupported",
      "aten.add",
    );
    const page = await session.visit(`${address}#overlay=quantization`, { viewport: { width: 1366, height: 625 } });
    await toggle(page, "block");
    const panel = await page.locator("#legend").boundingBox();
    const colours = await page.locator("#legend .entry:has(.swatch)").all();
    assert.ok(colours.length >= 5);
    for (const line of colours) {
      const { y, height } = await line.boundingBox();
      assert.ok(y + height <= panel.y + panel.height);
    }
    assert.ok((await page.locator("#details").boundingBox()).height >= 250);
    await page.locator("#legend .findings .entry").first().click();
    assert.ok(await box(page, await selected(page)).isVisible());
  },
});
