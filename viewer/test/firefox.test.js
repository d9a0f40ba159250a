// The main paths, in a second engine.

import assert from "node:assert/strict";

import { launchFirefox } from "./browser.js";
import { collisions } from "./collisions.js";
import { denseBlock } from "./graphs.js";
import { box, chooseOverlay, clickBox, details, EXAMPLE, fixture, isInWindow, labels, press } from "./harness.js";
import { search, selected, suite, toggle } from "./harness.js";

const tests = {
  async "opens, expands, selects, searches, pans and goes back"(session) {
    const page = await session.open(EXAMPLE, "--unsupported", "aten.add");
    await toggle(page, "block");
    await clickBox(page, "add");
    assert.match(await details(page), /Why it fell back/);
    await search(page, "head.? relu");
    assert.equal(await selected(page), "relu_2");
    assert.ok(await isInWindow(page, "relu_2"));
    await page.evaluate(() => history.back());
    await page.waitForSelector('.selected[aria-label="add"]');
    assert.deepEqual(await labels(page, ".open"), ["block"]);
    await press(page, "PageDown", "PageDown");
    assert.ok(!(await isInWindow(page, "add")));
    await press(page, "g");
    assert.ok(await isInWindow(page, "add"));
  },

  async "follows a link, opens a run of stubs, and draws nothing over anything"(session) {
    const page = await session.visit(`${session.write(denseBlock(9), "--unsupported", "aten.relu")}#node=cat_8`);
    await box(page, "cat_8").locator(".run").click();
    assert.equal(await box(page, "cat_8").locator(".stub").count(), 7);
    assert.deepEqual((await collisions(page)).found, []);
  },

  async "shows heat, the table of modules and the plot of memory"(session) {
    const page = await session.open(EXAMPLE, "--cost");
    await chooseOverlay(page, "Memory");
    assert.ok((await labels(page, ".box.heated")).includes("block"));
    await page.locator("#plot svg").click({ position: { x: 3, y: 20 } });
    assert.equal(await selected(page), "conv2d");
    await press(page, "m");
    await page.locator("#modules").getByText("head.2").click();
    assert.equal(await selected(page), "linear_1");
  },

  async "shows a diff and counts by line"(session) {
    const page = await session.open(fixture("revised.default"), "--diff", EXAMPLE, "--lines");
    await chooseOverlay(page, "Diff");
    await page.locator("#legend .entry").first().click();
    assert.equal(await selected(page), "before:hardswish");
  },
};

suite("firefox", tests, launchFirefox);
