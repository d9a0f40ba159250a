// No line passes through a box that it does not enter, and no label or tag is covered, whatever is open.

import assert from "node:assert/strict";

import { collisions } from "./collisions.js";
import { denseBlock, encoderAndDecoder, nestedModules, randomNumbers, tangle } from "./graphs.js";
import { EXAMPLE, fixture, suite } from "./harness.js";

/** As the page opens, with groups opened and closed at random, and with all open. */
async function check(session, seed, graph, ...options) {
  const page = await session.open(graph, ...options);
  const below = randomNumbers(seed);
  const toggleOne = (choice) =>
    page.evaluate((number) => {
      const closed = document.querySelectorAll(".closed > .toggle");
      const toggles = number % 5 > 0 && closed.length > 0 ? closed : document.querySelectorAll(".toggle");
      toggles[number % toggles.length]?.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
    }, choice);
  const expectNone = async (state) => {
    const { found, lines } = await collisions(page);
    assert.deepEqual(found, [], `seed ${seed}, ${state}`);
    assert.ok(lines > 0);
  };
  await expectNone("at first");
  for (let round = 1; round <= 2; round++) {
    for (let count = 0; count < 3; count++) await toggleOne(below(1000));
    await expectNone(`in round ${round}`);
  }
  await page.keyboard.press("Escape");
  await page.keyboard.press("e");
  await expectNone("with all open");
  await page.close();
}

const SPLIT = ["--unsupported", "aten.relu"];

suite("collisions", {
  async "exported models, with the tags of overlays"(session) {
    await check(session, 1, fixture("classifier.partial"), "--preset", "xnnpack");
    await check(session, 2, fixture("decoder.default"), "-s", "linear,mul,Norm");
    await check(session, 8, fixture("classifier.qdq"), "--cost");
    await check(session, 3, fixture("branching.strict"), ...SPLIT);
    await check(session, 4, fixture("looping.default"));
    await check(session, 5, fixture("revised.default"), "--diff", EXAMPLE);
  },
  "an encoder and a decoder": (session) => check(session, 6, encoderAndDecoder(4)),
  "a dense block": (session) => check(session, 7, denseBlock(9), ...SPLIT),
  async "seeded graphs of nested modules"(session) {
    for (let seed = 1; seed <= 6; seed++) await check(session, seed, nestedModules(seed, 50), ...SPLIT);
  },
  async "seeded graphs of modules that feed each other"(session) {
    for (let seed = 1; seed <= 2; seed++) await check(session, seed, tangle(seed, 30));
  },
  async "the check sees a box that is moved onto a line or a label"(session) {
    const page = await session.open(EXAMPLE);
    await page
      .locator('[aria-label="hardswish"]')
      .evaluate((element) => element.setAttribute("transform", `${element.getAttribute("transform")} translate(0 30)`));
    const { found } = await collisions(page);
    assert.match(found.join(), /passes through hardswish.*hardswish covers "1×4×6×6/);
  },
});
