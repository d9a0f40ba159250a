import assert from "node:assert/strict";

import { chain, input, output, stackOfLayers } from "./graphs.js";
import { box, clickBox, details, EXAMPLE, fixture, labels, legend, press, search, selected } from "./harness.js";
import { suite, texts } from "./harness.js";

suite("diff", {
  async "one drawing has what was removed, added and reshaped"(session) {
    const page = await session.open(fixture("revised.default"), "--diff", EXAMPLE);
    assert.match(await legend(page), /removed .*? 2 added 2 changed 0 reshaped .*? 3 /);
    assert.deepEqual((await texts(page, "block")).slice(1), ["Residual · 5 ops", "1 removed"]);
    await press(page, "e");
    assert.deepEqual(await labels(page, ".box.tone-removed"), ["before:hardswish", "before:batch_norm"]);
    assert.deepEqual(await labels(page, ".box.tone-added"), ["gelu", "dropout"]);
    assert.deepEqual(await labels(page, '[aria-label="block"] .gone'), ["before:batch_norm"]);
    await clickBox(page, "before:batch_norm");
    assert.match(
      await details(page),
      /Module block\.norm .*Only the earlier export has it.* read conv2d_1 .* was read by relu /i,
    );
    assert.deepEqual(await labels(page, ".producer"), ["conv2d_1"]);
    assert.equal(await page.locator(".edge.former.related").count(), 2);
    assert.equal(await selected(await session.visit(page.url())), "before:batch_norm");
    await search(page, "head.0");
    assert.match(await details(page), /What changed .*shape weight: \[8, 4\] → \[16, 4\]/);
  },

  async "a module that is gone has a group, beside those that stay"(session) {
    const page = await session.open(
      stackOfLayers(4),
      "--diff",
      session.json("before.json", { nodes: stackOfLayers(5) }),
    );
    await search(page, "layers.4");
    assert.deepEqual(await texts(page, "layers.4"), ["layers.4", "Layer · removed", "3 removed"]);
    assert.deepEqual(await labels(page), ["x", "mask", "layers.0–3", "layers.4", "output"]);
    assert.equal(await box(page, "layers.4").evaluate((element) => element.matches(".gone")), true);
  },

  async "exports that are alike say so, and ones with nothing in common stay small"(session) {
    const same = await session.open(fixture("classifier.strict"), "--diff", EXAMPLE);
    assert.match(await legend(same), /no difference/);
    const page = await session.open(
      [input("x"), output("x")],
      "--diff",
      session.json("before.json", { nodes: chain(3000) }),
    );
    assert.match(await legend(page), /removed .*? 3,000/);
    assert.ok((await labels(page)).length <= 150);
  },
});
