// Follows the drawn lines from box to box, by their coordinates alone, and compares them with the graph's edges.

import assert from "node:assert/strict";

import { fxpart } from "./browser.js";
import { denseBlock, encoderAndDecoder, nestedModules, stackOfLayers, tangle } from "./graphs.js";
import { writeAllText, fixture, suite } from "./harness.js";

/** Runs in the page. */
function readDrawing() {
  const toStage = (element) => document.getElementById("stage").getCTM().inverse().multiply(element.getCTM());
  const at = (element, x, y) => new DOMPoint(x, y).matrixTransform(toStage(element));
  const boxes = [...document.querySelectorAll(".box")].map((element) => {
    const { width, height } = element.querySelector(":scope > .body").getBBox();
    const { x, y } = at(element, 0, 0);
    return { element, label: element.getAttribute("aria-label"), x, y, width, height };
  });
  const boxAt = (point, side) =>
    boxes.find(
      ({ x, y, width, height }) => point.x > x && point.x < x + width && Math.abs(point.y - y - side * height) < 0.5,
    );
  const lines = [...document.querySelectorAll(":not(.box) > .edge")].map((edge) => {
    const path = edge.querySelector(".line");
    const [start, end] = [0, path.getTotalLength()].map((length) => path.getPointAtLength(length));
    return { start: at(path, start.x, start.y), end: at(path, end.x, end.y), hasHead: edge.children.length > 1 };
  });
  const edges = lines
    .filter((line) => line.hasHead)
    .map((last) => {
      const before = ({ start }) =>
        lines.find(({ end, hasHead }) => !hasHead && Math.hypot(end.x - start.x, end.y - start.y) < 0.5);
      let first = last;
      while (before(first)) first = before(first);
      return [boxAt(first.start, 1)?.label, boxAt(last.end, 0)?.label];
    });
  const stubs = [...document.querySelectorAll(".stub")].flatMap((stub) =>
    stub
      .querySelector("title")
      .textContent.split("\n")
      .map((line) => [line.split(":")[0], stub.parentElement.getAttribute("aria-label")]),
  );
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const overlaps = boxes.flatMap((a) =>
    boxes
      .filter((b) => a !== b && overlap(a, b) !== (a.element.contains(b.element) || b.element.contains(a.element)))
      .map((b) => `${a.label} ${b.label}`),
  );
  return { labels: boxes.map(({ label }) => label), edges: [...edges, ...stubs], overlaps };
}

/** `operands` says what feeds each input of a nested graph, and which call passes it on. */
async function check(session, graph, operands = []) {
  const page = await session.open(graph);
  await page.keyboard.press("e");
  await writeAllText(page);
  const drawing = await page.evaluate(readDrawing);
  assert.deepEqual(drawing.overlaps, []);

  const qualified = (graphPath, name) => (graphPath ? `${graphPath}:${name}` : name);
  const { nodes } = JSON.parse(fxpart("nodes", session.file(graph), "--json"));
  const byName = new Map(nodes.map((node) => [qualified(node.graph, node.name), node]));
  const isFolded = ({ target }) => target === "operator.getitem" || target?.startsWith("quantized_decomposed.");
  const origin = (name) => {
    const node = byName.get(name);
    return node && isFolded(node) ? origin(qualified(node.graph, node.inputs[0])) : name;
  };
  const expected = new Set();
  for (const [name, node] of byName) {
    if (isFolded(node) || node.op === "placeholder" || node.op === "get_attr") continue;
    assert.ok(drawing.labels.includes(name), `${name} has no box`);
    for (const read of node.inputs.map((each) => origin(qualified(node.graph, each)))) {
      if (drawing.labels.includes(read) && byName.get(read).op !== "get_attr") expected.add(`${read} -> ${name}`);
    }
  }
  for (const [operand, through, inputs] of operands) {
    assert.ok(expected.delete(`${operand} -> ${through}`), `${through} does not read ${operand}`);
    for (const input of inputs) expected.add(`${operand} -> ${input}`);
  }
  assert.ok(expected.size > 0);
  assert.deepEqual(
    [...new Set(drawing.edges.map(([from, to]) => `${origin(from)} -> ${to}`))].sort(),
    [...expected].sort(),
  );
}

const FIXTURES = ["classifier.qdq", "decoder.core", "dynamic.core", "mutating.core"];

const inLoop = (name) => [`while_loop_cond_graph_0:${name}`, `while_loop_body_graph_0:${name}`];
const LOOPS = [
  ["zeros", "while_loop", inLoop("arg0_1")],
  ["x", "while_loop", inLoop("arg1_1")],
  ["sum_1", "while_loop", inLoop("arg2_1")],
  ["while_loop", "scan", ["scan_combine_graph_0:arg0_1"]],
  ["steps", "scan", ["scan_combine_graph_0:arg1_1"]],
];

suite("edges", {
  ...Object.fromEntries(FIXTURES.map((name) => [name, (session) => check(session, fixture(name))])),
  "repeated layers": (session) => check(session, stackOfLayers(7)),
  "an encoder and a decoder": (session) => check(session, encoderAndDecoder(4)),
  "a dense block": (session) => check(session, denseBlock(12)),
  async "nested modules, and modules that feed each other"(session) {
    for (const seed of [1, 2, 3]) for (const make of [nestedModules, tangle]) await check(session, make(seed, 40));
  },
  "the operands of cond and of a no_grad block": (session) =>
    check(session, fixture("branching.strict"), [
      ["sin", "linear", ["submod_1:sin"]],
      ["linear", "cond", ["true_graph_0:getitem", "false_graph_0:getitem"]],
    ]),
  "the operands of while_loop and scan": (session) => check(session, fixture("looping.default"), LOOPS),
});
