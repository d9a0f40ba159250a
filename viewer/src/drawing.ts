// Draws a layout as SVG, and remembers which element shows what. Frames and lines are drawn at once; text, which
// is what takes a browser time, only when it comes into the window.

import { append, at, clamp } from "./collections";
import type { NodeId, RegionData } from "./data";
import { appendContent, svg } from "./dom";
import type { Child } from "./dom";
import { ARROW, GAP, HEADER, PADDING, ROW, STUB_LEAD, tagWidth } from "./faces";
import type { Pill, Stub } from "./faces";
import { typeText } from "./format";
import { around, overlap } from "./geometry";
import type { Point, Rect } from "./geometry";
import type { Level, Placed, Route } from "./placement";
import type { Box, Link, Model, Target } from "./model";
import type { Paint, Stripe } from "./paint";
import { pathThrough } from "./routes";
import { fitted, FONT_FAMILY, NOTE, TAG, textWidth, TITLE } from "./text";
import type { Font } from "./text";

const RADIUS = 6;
const TAG_HEIGHT = 14;

/** `y` is the middle of the line. */
function text(className: string, font: Font, x: number, y: number, content: string, anchor?: string): Child {
  const style = { "font-size": font.size, "font-weight": font.weight, "text-anchor": anchor };
  return content !== "" && svg("text", { class: className, x, y: y + font.size * 0.35, ...style }, content);
}

function rect(className: string, { x, y, width, height }: Rect, rx = RADIUS): SVGElement {
  return svg("rect", { class: className, x, y, width, height, rx });
}

/** A rectangle whose lower corners are square. */
function cap(className: string, width: number, height: number): SVGElement {
  const corner = `a${RADIUS} ${RADIUS} 0 0 1 ${RADIUS}`;
  const d = `M0 ${height}V${RADIUS}${corner} -${RADIUS}H${width - RADIUS}${corner} ${RADIUS}V${height}z`;
  return svg("path", { class: className, d });
}

function tag(className: string, x: number, y: number, content: string): SVGElement {
  const width = tagWidth(content);
  return svg(
    "g",
    { class: `tag ${className}` },
    rect("", { x, y: y - TAG_HEIGHT / 2, width, height: TAG_HEIGHT }, TAG_HEIGHT / 2),
    text("", TAG, x + width / 2, y, content, "middle"),
  );
}

/** However few its nodes, a stripe is wide enough to see. */
function bar(stripes: Stripe[], area: Rect): Child {
  const least = 3;
  const perNode = (area.width - stripes.length * least) / stripes.reduce((sum, stripe) => sum + stripe.nodes, 0);
  let x = area.x;
  return stripes.map(({ tone, nodes }) => {
    const width = least + nodes * perNode;
    x += width;
    return rect(`stripe ${tone}`, { ...area, x: x - width, width: width - 0.75 }, 1);
  });
}

/** A repeat looks like a pile, and an input or output is round. */
function closedFrame({ box, face, width, height }: Placed, role: string): Child {
  const frame = { x: 0, y: 0, width, height };
  const hasRows = face.rows.length > 0;
  const radius = (role === "input" || role === "output") && !hasRows ? HEADER / 2 : RADIUS;
  return [
    box.group?.kind === "repeat" && [8, 4].map((offset) => rect("sheet", { ...frame, x: offset, y: offset / 1.5 })),
    rect("body", frame, radius),
    hasRows ? cap("tint", width, HEADER) : rect("tint", frame, radius),
    rect("outline", frame, radius),
  ];
}

export class Drawing {
  readonly element: SVGGElement;
  /** The boxes that no closed box hides, in the order in which they run. */
  readonly boxes = new Map<Box, { element: SVGElement; rect: Rect }>();
  readonly lines: { element: SVGElement; links: Link[] }[] = [];
  /** The rows, pills and stubs that stand for a node. */
  readonly parts = new Map<NodeId, SVGElement[]>();
  private readonly targets = new Map<Element, Target>();
  private readonly tagged = new Set<Box>();
  private unwritten: { area: Rect; write: () => void }[] = [];

  constructor(
    private readonly model: Model,
    private readonly paint: Paint | undefined,
    readonly top: Level,
  ) {
    const attributes = { class: paint ? "drawing painted" : "drawing", "font-family": FONT_FAMILY };
    this.element = svg("g", attributes, this.level(top, { x: 0, y: 0 }));
  }

  /** Writes the text within an area, or all of it. Returns whether any was missing. */
  write(area?: Rect): boolean {
    const before = this.unwritten;
    this.unwritten = before.filter((part) => {
      const isDue = !area || overlap(area, part.area);
      if (isDue) part.write();
      return !isDue;
    });
    return this.unwritten.length < before.length;
  }

  targetAt(element: Element | null): Target | undefined {
    while (element && !this.targets.has(element)) element = element.parentElement;
    return element ? this.targets.get(element) : undefined;
  }

  /** The box itself if it is drawn, or else the closed box that hides it. */
  shownFor(box: Box | undefined): Box | undefined {
    while (box && !this.boxes.has(box)) box = box.parent;
    return box;
  }

  private later(area: Rect, parent: Element, content: () => Child): void {
    this.unwritten.push({ area, write: () => appendContent(parent, content()) });
  }

  private level(level: Level, origin: Point): Child {
    this.chooseTagged(level);
    const labels = svg("g");
    for (const route of level.routes) {
      const center = { x: origin.x + route.labelAt.x, y: origin.y + route.labelAt.y };
      if (route.label) this.later(around(center, route.label), labels, () => this.label(route));
    }
    return [
      level.routes.map((route) => this.line(route)),
      labels,
      level.boxes.map((placed) => this.box(placed, origin)),
    ];
  }

  /** Within each open box, a region is named at its highest node. */
  private chooseTagged({ boxes }: Level): void {
    const named = new Set<RegionData>();
    for (const { box } of [...boxes].sort((a, b) => a.y - b.y)) {
      const region = box.opens ? undefined : this.paint?.marksOf(box.node)[0]?.region;
      if (!region || named.has(region)) continue;
      named.add(region);
      this.tagged.add(box);
    }
  }

  private line({ points, wires, hasHead }: Route): SVGElement {
    const tip = at(points, points.length - 1);
    const element = svg(
      "g",
      { class: "edge" },
      svg("path", { class: "line", d: pathThrough(points) }),
      hasHead && svg("path", { class: "head", d: `M${tip.x} ${tip.y}l-3.5 -6h7z` }),
    );
    this.lines.push({ element, links: wires.flatMap((wire) => wire.links) });
    return element;
  }

  private label({ label, labelAt: { x, y }, wires }: Route): Child {
    if (!label) return undefined;
    const left = x - label.width / 2;
    const values = wires.map((wire) => wire.value);
    const width = textWidth(label.text, NOTE);
    const area = { x: left + label.width - width - 2, y: y - 6.5, width: width + 4, height: 13 };
    const shape = svg("g", { class: "shape" }, rect("", area, 3), text("", NOTE, area.x + 2, y, label.text));
    return [label.text !== "" && this.part(shape, values), label.pill && this.pill(label.pill, left, y)];
  }

  private pill({ text: content, nodes }: Pill, x: number, y: number): SVGElement {
    const marks = nodes.flatMap((node) => this.paint?.marksOf(node)[0] ?? []);
    const mark = marks.find(({ category }) => category.tone === "alert") ?? marks.at(-1);
    return this.part(tag(`qdq ${mark ? `marked ${mark.tone}` : ""}`, x, y, content), nodes);
  }

  /** Makes an element select the first of some nodes, and name them all in its tooltip. */
  private part(element: SVGElement, nodes: NodeId[]): SVGElement {
    const describe = (node: NodeId) => {
      const { name, state = name } = this.model.node(node);
      return [state, typeText(this.model.traits(node))].filter(Boolean).join(": ");
    };
    element.append(svg("title", {}, nodes.slice(0, 20).map(describe).join("\n")));
    this.targets.set(element, this.model.target(at(nodes, 0)));
    for (const node of nodes) append(this.parts, node, element);
    return element;
  }

  private box(placed: Placed, origin: Point): SVGElement {
    const { box, inner, x, y, width, height } = placed;
    const name = box.node === undefined ? box.group?.label : this.model.qualifiedName(box.node);
    const element = svg("g", {
      transform: `translate(${x} ${y})`,
      role: "treeitem",
      "aria-label": name,
      "aria-expanded": box.opens ? String(inner !== undefined) : undefined,
    });
    const corner = { x: origin.x + x, y: origin.y + y };
    this.boxes.set(box, { element, rect: { ...corner, width, height } });
    this.targets.set(element, { box, node: box.node });

    const tone = box.opens ? this.paint?.holdings(box).tone : this.paint?.marksOf(box.node)[0]?.tone;
    const role = box.opens || box.node === undefined ? "" : this.model.traits(box.node).role;
    const kind = box.opens ? `group ${inner ? "open" : "closed"}` : `node ${role}`;
    const isPainted = tone !== undefined && !inner;
    element.setAttribute(
      "class",
      `box ${kind}${box.params.length ? " weighted" : ""}${isPainted ? ` marked ${tone}` : ""}`,
    );
    appendContent(element, inner ? this.openGroup(placed, inner, corner) : closedFrame(placed, role));
    this.later({ ...corner, width, height }, element, () => [
      this.stubs(placed.stubs, placed, "stub"),
      this.stubs(placed.outlets, placed, "outlet"),
      box.opens ? !inner && this.closedGroup(placed) : this.node(placed),
    ]);
    return element;
  }

  private stubs(stubs: Stub[], { width, height }: Placed, kind: "stub" | "outlet"): Child {
    return stubs.map((stub, index) => {
      const y = Math.max(0, height - stubs.length * ROW) / 2 + (index + 0.5) * ROW;
      const atBox = clamp(y, 8, height - 8);
      const [from, to] =
        kind === "stub" ? [`${-STUB_LEAD} ${y}`, `0 ${atBox}`] : [`${width} ${atBox}`, `${width + STUB_LEAD} ${y}`];
      const line = svg(
        "g",
        { class: "edge" },
        svg("path", { class: "line", d: `M${from}L${to}` }),
        svg("path", { class: "head", d: `M${to}l-6 -3v6z` }),
      );
      this.lines.push({ element: line, links: stub.links });
      const x = kind === "stub" ? -STUB_LEAD - stub.width : width + STUB_LEAD;
      return [line, this.part(tag(`far ${kind}`, x, y, stub.text), stub.nodes)];
    });
  }

  private groupTitle({ face, inner }: Placed): Child {
    const y = HEADER / 2 + (inner ? 0 : 1);
    const arrow = inner ? `M${PADDING} ${y - 2}l4 4l4 -4` : `M${PADDING + 2} ${y - 4}l4 4l-4 4`;
    const titleEnd = PADDING + ARROW + textWidth(face.title, TITLE);
    return [
      svg(
        "g",
        { class: "toggle" },
        rect("", { x: 2, y: 2, width: PADDING + ARROW - 3, height: HEADER - 4 }, 4),
        svg("path", { d: arrow }),
      ),
      text("title", TITLE, PADDING + ARROW, y, face.title),
      face.badge !== "" && tag("repeats", titleEnd + GAP, y, face.badge),
    ];
  }

  private openGroup(placed: Placed, inner: Level, corner: Point): Child {
    const { face, width, height } = placed;
    const frame = { x: 0, y: 0, width, height };
    const noteStart = face.headerWidth - PADDING - textWidth(face.note, NOTE);
    return [
      rect("body", frame),
      svg("g", { role: "group" }, this.level(inner, corner)),
      cap("header", width, HEADER),
      rect("outline", frame),
      this.groupTitle(placed),
      text("note", NOTE, noteStart, HEADER / 2, face.note),
    ];
  }

  private closedGroup(placed: Placed): Child {
    return [
      this.groupTitle(placed),
      text("note", NOTE, PADDING + ARROW, HEADER + 4, placed.face.note),
      this.model.data.overlays.length > 0 && this.holdings(placed),
    ];
  }

  /** With no overlay, the room that one would take says what the box holds. */
  private holdings({ box, width, height }: Placed): Child {
    const [left, y] = [PADDING + ARROW, HEADER + ROW + 5];
    const room = width - left - PADDING;
    if (!this.paint) {
      const names = box.children.flatMap(
        (child) => child.group?.label ?? (child.node === undefined ? [] : this.model.traits(child.node).label),
      );
      return text("note", NOTE, left, y + 2, fitted([...new Set(names)].join(", "), NOTE, room));
    }
    const { stripes, caption, alert } = this.paint.holdings(box);
    const shownAlert = fitted(alert, NOTE, room * 0.7);
    return [
      text("caption", NOTE, left, y, fitted(caption, NOTE, room - textWidth(shownAlert, NOTE) - 4)),
      text("caption alert", NOTE, width - PADDING, y, shownAlert, "end"),
      bar(stripes, { x: left, y: height - 12, width: room, height: 5 }),
    ];
  }

  private node({ box, face, width }: Placed): Child {
    const start = face.rows.length > 0 ? PADDING : (width - face.headerWidth) / 2;
    const rows = face.rows.map(({ name, shape, nodes, pill }, index) => {
      const y = HEADER + 3 + (index + 0.5) * ROW;
      const right = width - PADDING - (pill ? pill.width + 4 : 0);
      const row = svg(
        "g",
        { class: "param" },
        rect("", { x: 3, y: y - ROW / 2, width: width - 6, height: ROW }, 3),
        text("", NOTE, PADDING, y, name),
        text("note", NOTE, right, y, shape, "end"),
      );
      return [this.part(row, nodes), pill && this.pill(pill, right + 6, y)];
    });
    return [
      text("title", TITLE, start, HEADER / 2, face.title),
      text("note", NOTE, start + face.headerWidth - textWidth(face.note, NOTE), HEADER / 2 + 0.5, face.note),
      rows,
      this.regionTag(box, width),
    ];
  }

  private regionTag(box: Box, width: number): Child {
    const region = this.paint?.marksOf(box.node)[0]?.region;
    if (!region || !this.tagged.has(box)) return undefined;
    const content = fitted(region.tag, TAG, 110);
    const clearOfEdges = box.incoming.length > 1 ? width - 8 : width / 2 + 7;
    return tag("region", Math.max(clearOfEdges, width + 8 - tagWidth(content)), -3, content);
  }
}
