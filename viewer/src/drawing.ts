// Draws a layout as SVG, and remembers which element shows what.

import { append, at } from "./collections";
import type { NodeId } from "./data";
import { replaceContent, svg } from "./dom";
import type { Child } from "./dom";
import { ARROW, GAP, HEADER, PADDING, ROW, STUB_LEAD, tagWidth } from "./faces";
import type { Pill } from "./faces";
import { typeText } from "./format";
import type { Level, Placed } from "./layout";
import type { Box, Link, Model, Target } from "./model";
import type { Paint, Stripe } from "./paint";
import { pathThrough } from "./routes";
import type { Point, Rect, Route } from "./routes";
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

export class Drawing {
  readonly element: SVGGElement;
  /** The boxes that are in sight, in the order in which they run. */
  readonly boxes = new Map<Box, { element: SVGElement; rect: Rect }>();
  readonly lines: { element: SVGElement; links: Link[] }[] = [];
  /** The rows, pills and stubs that stand for a node. */
  readonly parts = new Map<NodeId, SVGElement[]>();
  private readonly targets = new Map<Element, Target>();

  constructor(
    private readonly model: Model,
    private readonly paint: Paint | undefined,
    readonly top: Level,
  ) {
    const attributes = { class: paint ? "drawing painted" : "drawing", "font-family": FONT_FAMILY };
    this.element = svg("g", attributes, this.level(top, { x: 0, y: 0 }));
  }

  targetAt(element: Element | null): Target | undefined {
    while (element && !this.targets.has(element)) element = element.parentElement;
    return element ? this.targets.get(element) : undefined;
  }

  /** The box itself if it is in sight, or else the closed box that hides it. */
  shownFor(box: Box | undefined): Box | undefined {
    while (box && !this.boxes.has(box)) box = box.parent;
    return box;
  }

  private level(level: Level, origin: Point): Child {
    return [
      level.routes.map((route) => this.line(route)),
      level.routes.map((route) => this.label(route)),
      level.boxes.map((placed) => this.box(placed, origin)),
    ];
  }

  private line({ points, wires, hasHead }: Route): SVGElement {
    const [before, tip] = [at(points, points.length - 2), at(points, points.length - 1)];
    const back = tip.y < before.y ? 6 : -6;
    const element = svg(
      "g",
      { class: "edge" },
      svg("path", { class: "line", d: pathThrough(points) }),
      hasHead && svg("path", { class: "head", d: `M${tip.x} ${tip.y}l-3.5 ${back}h7z` }),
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
      return `${state}: ${typeText(this.model.traits(node))}`;
    };
    element.append(svg("title", {}, nodes.slice(0, 20).map(describe).join("\n")));
    this.targets.set(element, this.model.target(at(nodes, 0)));
    for (const node of nodes) append(this.parts, node, element);
    return element;
  }

  private box(placed: Placed, origin: Point): SVGElement {
    const { box, inner, x, y, width, height } = placed;
    const name = box.opens || box.node === undefined ? box.group?.label : this.model.qualifiedName(box.node);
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
    let content: Child;
    if (inner) content = this.openGroup(placed, inner, corner);
    else content = box.opens ? this.closedGroup(placed) : this.node(placed, role);
    replaceContent(element, this.stubs(placed), content);
    return element;
  }

  private stubs({ stubs, height }: Placed): Child {
    return stubs.map(({ text: content, wires, width }, index) => {
      const y = height / 2 + (index - (stubs.length - 1) / 2) * ROW;
      const end = Math.min(Math.max(y, 8), height - 8);
      const line = svg(
        "g",
        { class: "edge" },
        svg("path", { class: "line", d: `M${-STUB_LEAD} ${y}L-4 ${end}` }),
        svg("path", { class: "head", d: `M0 ${end}l-6 -3v6z` }),
      );
      this.lines.push({ element: line, links: wires.flatMap((wire) => wire.links) });
      const values = wires.map((wire) => wire.value);
      return [line, this.part(tag("stub", -STUB_LEAD - width, y, content), values)];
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
    const { box, face, width, height } = placed;
    const frame = { x: 0, y: 0, width, height };
    const sheets = box.group?.kind === "repeat" ? [8, 4] : [];
    return [
      sheets.map((offset) => rect("sheet", { ...frame, x: offset, y: offset / 1.5 })),
      rect("body", frame),
      rect("tint", frame),
      rect("outline", frame),
      this.groupTitle(placed),
      text("note", NOTE, PADDING + ARROW, HEADER + 4, face.note),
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

  private node({ box, face, width, height }: Placed, role: string): Child {
    const frame = { x: 0, y: 0, width, height };
    const radius = (role === "input" || role === "output") && face.rows.length === 0 ? HEADER / 2 : RADIUS;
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
      rect("body", frame, radius),
      face.rows.length > 0 ? cap("tint", width, HEADER) : rect("tint", frame, radius),
      rect("outline", frame, radius),
      text("title", TITLE, start, HEADER / 2, face.title),
      text("note", NOTE, start + face.headerWidth - textWidth(face.note, NOTE), HEADER / 2 + 0.5, face.note),
      rows,
      this.regionTag(box, width),
    ];
  }

  /** A region is named at its first node within each open box. */
  private regionTag(box: Box, width: number): Child {
    const region = this.paint?.marksOf(box.node)[0]?.region;
    const regionOf = (other: Box) => (other.opens ? undefined : this.paint?.marksOf(other.node)[0]?.region);
    if (!region || box.parent?.children.find((sibling) => regionOf(sibling) === region) !== box) return undefined;
    const content = fitted(region.tag, TAG, 110);
    return tag("region", Math.max(width / 2 + 7, width + 8 - tagWidth(content)), -3, content);
  }
}
