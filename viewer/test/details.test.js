import assert from "node:assert/strict";

import { call, input, output } from "./graphs.js";
import { ask, chooseOverlay, clickBox, details, EXAMPLE, fixture, press, search, suite, textOf } from "./harness.js";

const traced = (name, read, trace) => call(name, "relu.default", [read], [], { stack_trace: trace });

suite("details", {
  async "a stack keeps every line, whatever its form"(session) {
    const foreign = "model.cpp(12): forward\nmain.cpp(3): main";
    const python =
      'Traceback:\n  File "a.py", line 1, in f\n    y = g(\n        x)\n  [Previous line repeated 3 more times]\n  File "b.py", line 2, in g\nx.relu()';
    const page = await session.open([
      input("x"),
      traced("one", "x", foreign),
      traced("two", "one", python),
      output("two"),
    ]);
    await clickBox(page, "one");
    assert.match(await details(page), /not in Python's form model\.cpp\(12\): forward main\.cpp\(3\): main/);
    await clickBox(page, "two");
    await page.getByText("Whole stack, 2 frames").click();
    assert.equal(await page.locator(".stack").innerText(), python);
  },

  async "a group has the source line under which it runs"(session) {
    const page = await session.open(EXAMPLE);
    await clickBox(page, "block");
    const [{ line }] = ask("sites", EXAMPLE, "-s", "hardswish").sites;
    assert.match(
      await details(page),
      new RegExp(`source line models\\.py:${line} in forward features = self\\.block`, "i"),
    );
    assert.match(await details(page), /starts at models\.py:\d+ in forward y = self\.act\(self\.norm/i);
  },

  async "a call with several results lists them"(session) {
    const page = await session.open(fixture("spellings.default"));
    await search(page, "max_1");
    assert.match(await details(page), /Results \[0\] float32\[2\] 8 B \[1\] int64\[2\] 16 B/);
  },

  async "a size that is not recorded is nowhere zero"(session) {
    const block = [["block", "model.Block"]];
    const weight = { name: "w", op: "get_attr", target: "block.weight" };
    const nodes = [
      input("x"),
      weight,
      call("y", "linear.default", ["x", "w"], block),
      call("z", "relu.default", ["y"], block),
      output("z"),
    ];
    const page = await session.open(nodes, "--preset", "xnnpack", "--unsupported", "aten.relu", "--cost", "-k", "2");
    for (const overlay of await page.locator("#overlays button").allTextContents()) {
      await chooseOverlay(page, overlay);
      for (const query of ["block", "y", "block.weight", ""]) {
        await (query ? search(page, query) : press(page, "Escape"));
        assert.doesNotMatch(await textOf(page.locator("body")), /\b0 (B|FLOP)\b/, `${overlay}, ${query}`);
      }
    }
    assert.match(await details(page), /Attributes unknown size in 1 tensor/);
    await search(page, "y");
    assert.match(await details(page), /Result not recorded/);
  },
});
