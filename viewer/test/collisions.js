// Finds what is drawn over something else, from coordinates alone.

import { writeAllText } from "./harness.js";

/** Runs in the page. */
function findCollisions() {
  const fromScreen = document.getElementById("stage").getCTM().inverse();
  const placed = (element) => {
    const { e, f } = fromScreen.multiply(element.getCTM());
    // Things may touch, and glyphs have some air around them.
    const { x, y, width, height } = element.getBBox();
    return { element, left: e + x + 1, top: f + y + 1, right: e + x + width - 1, bottom: f + y + height - 1 };
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const nameOf = (element) => element.closest(".box")?.getAttribute("aria-label") ?? "the graph";
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const isWithin = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;

  /** A line as small rectangles: its straight parts whole, and its curves point by point. */
  const piecesOf = (path) => {
    const { e, f } = fromScreen.multiply(path.getCTM());
    const pieces = [];
    let [x, y] = [0, 0];
    const add = (x1, y1, x2, y2) =>
      pieces.push({
        left: e + Math.min(x1, x2),
        right: e + Math.max(x1, x2),
        top: f + Math.min(y1, y2),
        bottom: f + Math.max(y1, y2),
      });
    for (const [, command, text] of path.getAttribute("d").matchAll(/([A-Za-z])([^A-Za-z]*)/g)) {
      const n = text.split(" ").map(Number);
      const [endX, endY] = { M: n, V: [x, n[0]], H: [n[0], y], h: [x + n[0], y], C: n.slice(4) }[command];
      const cubic = (t, a, b, c, d) =>
        (1 - t) ** 3 * a + 3 * t * (1 - t) ** 2 * b + 3 * t * t * (1 - t) * c + t ** 3 * d;
      const point = (t) => [cubic(t, x, n[0], n[2], endX), cubic(t, y, n[1], n[3], endY)];
      if (command === "C") for (let step = 0; step < 32; step++) add(...point(step / 32), ...point((step + 1) / 32));
      else if (command !== "M") add(x, y, endX, endY);
      [x, y] = [endX, endY];
    }
    return pieces;
  };

  const boxes = all(".box > .outline").map(placed);
  const labels = all(".shape > rect, .tag > rect, .box > text, .param > text").map(placed);
  const lines = all(".edge > .line").map((path) => ({ ...placed(path), pieces: piecesOf(path) }));
  const crosses = (line, area) => line.pieces.some((piece) => overlap(piece, area));
  /** The boxes in which an element is meant to lie. A stub belongs to a box, and lies beside it. */
  const holds = (box, element) => {
    const isBeside =
      element.closest(".edge, .far, .qdq")?.parentElement === box.element.parentElement &&
      !isWithin(placed(element), box);
    return box.element.parentElement.contains(element) && !isBeside;
  };

  const found = [];
  for (const box of boxes) {
    const name = nameOf(box.element);
    for (const line of lines) {
      if (crosses(line, box) && !holds(box, line.element))
        found.push(`a line in ${nameOf(line.element)} passes through ${name}`);
    }
    for (const other of [...boxes, ...labels]) {
      if (other === box || !overlap(other, box) || (boxes.includes(other) && holds(other, box.element))) continue;
      if (!holds(box, other.element) || !isWithin(other, box))
        found.push(`${name} covers "${other.element.parentElement.textContent.slice(0, 40)}"`);
    }
  }
  labels.forEach((label, index) => {
    const text = (label.element.matches("text") ? label.element : label.element.parentElement).textContent;
    if (labels.slice(index + 1).some((other) => overlap(label, other)))
      found.push(`"${text}" lies under another label`);
    // A label of an edge lies on its own line. An open group's title lies on its header, over the lines that enter.
    const isOnEdge = label.element.matches(":not(.box) > :is(.shape, .qdq) > rect");
    const isTitle = label.element.matches(".open > text, .open > .repeats > rect");
    if (!isTitle && lines.filter((line) => crosses(line, label)).length > (isOnEdge ? 1 : 0))
      found.push(`a line crosses "${text}"`);
  });
  return { found, lines: lines.length };
}

/** Sentences on what collides, and how many lines were looked at. */
export async function collisions(page) {
  await writeAllText(page);
  return page.evaluate(findCollisions);
}
