// Draws a layout as SVG, and remembers which element shows what. Frames and lines are drawn at once; text, which
// is what takes a browser time, only when it comes into the window.

import { append, at, clamp, largest } from "./collections";
import type { NodeId } from "./data";
import { appendContent, svg } from "./dom";
import type { Child } from "./dom";
import { ARROW, GAP, HEADER, LONGEST_TAG, PADDING, ROW, tagWidth } from "./faces";
import type { Pill } from "./faces";
import { typeText } from "./format";
import { around, overlap } from "./geometry";
import type { Point, Rect } from "./geometry";
import type { Box, Link, Model, Target } from "./model";
import { isAlert } from "./paint";
import type { Paint } from "./paint";
import type { Level, Placed, Route } from "./placement";
import { pathThrough } from "./routes";
import { bar, cap, closedFrame, rect, tag, text } from "./shapes";
import { STUB_LEAD, stubRoom } from "./stubs";
import type { Stub } from "./stubs";
import { fitted, fittedList, FONT_FAMILY, NOTE, TAG, textWidth, TITLE } from "./text";

function closedBoxes({ boxes }: Level): Box[] {
  return boxes.flatMap(({ box, inner }) => (inner ? closedBoxes(inner) : box));
}

function edgeClass(links: Link[]): string {
  return links.every(({ kind }) => kind === "former") ? "edge former" : "edge";
}

export class Drawing {
  readonly element: SVGGElement;
  /** The boxes that no closed box hides, in the order in which they run. */
  readonly boxes = new Map<Box, { element: SVGElement; rect: Rect }>();
  readonly lines: { element: SVGElement; links: Link[] }[] = [];
  /** The rows, pills and stubs that stand for a node. */
  readonly parts = new Map<NodeId, SVGElement[]>();
  private readonly targets = new Map<Element, Target>();
  /** The largest amount of any box that is shown closed. It gets the deepest colour. */
  private readonly hottest: number;
  private unwritten: { area: Rect; write: () => void }[] = [];

  constructor(
    private readonly model: Model,
    private readonly paint: Paint | undefined,
    readonly top: Level,
  ) {
    const heat = paint?.heat;
    this.hottest = heat ? largest(closedBoxes(top).map((box) => heat.ofBox(box).value)) : 0;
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

  private line({ points, wires, hasHead }: Route): SVGElement {
    const tip = at(points, points.length - 1);
    const links = wires.flatMap((wire) => wire.links);
    const element = svg(
      "g",
      { class: edgeClass(links) },
      svg("path", { class: "line", d: pathThrough(points) }),
      hasHead && svg("path", { class: "head", d: `M${tip.x} ${tip.y}l-3.5 -6h7z` }),
    );
    this.lines.push({ element, links });
    return element;
  }

  private label({ label, labelAt: { x, y }, wires, to }: Route): Child {
    if (!label) return undefined;
    const left = x - label.width / 2;
    const values = wires.map((wire) => wire.value);
    const width = textWidth(label.text, NOTE);
    const area = { x: left + label.width - width - 5, y: y - 6.5, width: width + 4, height: 13 };
    const shape = svg(
      "g",
      { class: at(wires, 0).kind === "predicate" ? "shape predicate" : "shape" },
      rect("", area, 3),
      text("", NOTE, area.x + 2, y, label.text),
    );
    return [
      label.text !== "" && this.part(shape, values, to?.box),
      label.pill && this.pill(label.pill, left, y, to?.box),
    ];
  }

  /** It takes the colour of the node that most needs a look, and selects that one. */
  private pill({ text: content, nodes }: Pill, x: number, y: number, seenAt: Box | undefined): SVGElement {
    const marked = nodes.flatMap(
      (node) =>
        this.paint
          ?.marksOf(node)
          .slice(0, 1)
          .map((mark) => ({ node, ...mark })) ?? [],
    );
    const alert = marked.find(({ category }) => isAlert(category));
    const shown = alert ?? marked.filter(({ category }) => category.tone !== "excluded").at(-1);
    const ordered = alert ? [alert.node, ...nodes.filter((node) => node !== alert.node)] : nodes;
    return this.part(tag(`qdq ${shown ? `marked ${shown.tone}` : ""}`, x, y, content), ordered, seenAt);
  }

  /** Makes an element select the first of some nodes, and name them all in its tooltip. */
  private part(element: SVGElement, nodes: NodeId[], seenAt: Box | undefined, isFar = false): SVGElement {
    const describe = (node: NodeId) => {
      const { name, state = name } = this.model.node(node);
      return [state, typeText(this.model.traits(node))].filter(Boolean).join(": ");
    };
    element.append(svg("title", {}, nodes.map(describe).join("\n")));
    this.targets.set(element, { ...this.model.target(at(nodes, 0)), seenAt, isFar });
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

    const role = box.opens || box.node === undefined ? "" : this.model.traits(box.node).role;
    const kind = box.opens ? `group ${inner ? "open" : "closed"}` : `node ${role}`;
    const traits = [box.params.length > 0 && "weighted", box.isRemoved && "gone", this.colour(placed, element)];
    element.setAttribute("class", ["box", kind, ...traits].filter(Boolean).join(" "));
    appendContent(element, inner ? this.openGroup(placed, inner, corner) : closedFrame(placed, role));
    const [left, right] = [stubRoom(placed.stubs), stubRoom(placed.outlets)];
    const area = {
      x: corner.x - left.width,
      y: corner.y,
      width: left.width + width + right.width,
      height: Math.max(height, left.height, right.height),
    };
    this.later(area, element, () => [
      this.stubs(placed.stubs, placed, "stub"),
      this.stubs(placed.outlets, placed, "outlet"),
      box.opens ? !inner && this.closedGroup(placed) : this.node(placed),
    ]);
    return element;
  }

  /** The classes that paint a box. Heat goes by the square root, so that small amounts still show. */
  private colour({ box, inner }: Placed, element: SVGElement): string | undefined {
    const amount = !inner && this.paint?.heat?.ofBox(box).value;
    if (amount) {
      element.style.setProperty("--heat", Math.sqrt(amount / this.hottest).toFixed(3));
      return "marked heated";
    }
    // The frame of an open higher-order call has the colour of the call itself.
    const tone = box.opens && !inner ? this.paint?.holdings(box).tone : this.paint?.marksOf(box.node)[0]?.tone;
    return tone && `marked ${tone}`;
  }

  /** Stubs that reach below their box join it by a rail. */
  private stubs(stubs: Stub[], { box, width, height, inner }: Placed, kind: "stub" | "outlet"): Child {
    const top = Math.max(0, (inner ? HEADER : height) - stubs.length * ROW) / 2;
    return stubs.map((stub, index) => {
      const y = top + (index + 0.5) * ROW;
      const atBox = clamp(y, 4, height - 4);
      const [d, tip] =
        kind === "stub"
          ? [`M${-STUB_LEAD} ${y}h8V${atBox}H0`, `0 ${atBox}`]
          : [`M${width} ${atBox}h8V${y}H${width + STUB_LEAD}`, `${width + STUB_LEAD} ${y}`];
      const line = svg(
        "g",
        { class: edgeClass(stub.links) },
        svg("path", { class: "line", d }),
        svg("path", { class: "head", d: `M${tip}l-6 -3v6z` }),
      );
      this.lines.push({ element: line, links: stub.links });
      const x = kind === "stub" ? -STUB_LEAD - stub.width : width + STUB_LEAD;
      return [
        line,
        this.part(tag(`far ${kind}${stub.isRun ? " run" : ""}`, x, y, stub.text), stub.nodes, box, true),
        stub.pill && this.pill(stub.pill, x + stub.width - stub.pill.width, y, box),
      ];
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
      cap("header", width, HEADER),
      svg("g", { role: "group" }, this.level(inner, corner)),
      // Lines cross the header in plain sight, except behind its text.
      rect("header", { x: 4, y: 6, width: face.headerWidth - 10, height: HEADER - 12 }, 0),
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
      return text("note", NOTE, left, y + 2, fittedList([...new Set(names)].join(", "), NOTE, room));
    }
    const { heat } = this.paint;
    if (heat) {
      const amount = heat.ofBox(box);
      const track = { x: left, y: height - 12, width: room, height: 5 };
      return [
        text("caption", NOTE, left, y, heat.textWithShare(amount)),
        rect("stripe tone-none", track, 1),
        amount.value > 0 && rect("stripe", { ...track, width: Math.max(2, (room * amount.value) / this.hottest) }, 1),
      ];
    }
    const { stripes, caption, alert } = this.paint.holdings(box);
    const shownAlert = fitted(alert, NOTE, room * 0.7);
    return [
      text("caption", NOTE, left, y, fittedList(caption, NOTE, room - textWidth(shownAlert, NOTE) - 4)),
      text("caption alert", NOTE, width - PADDING, y, shownAlert, "end"),
      bar(stripes, { x: left, y: height - 12, width: room, height: 5 }),
    ];
  }

  private node({ box, face, width }: Placed): Child {
    const label = fitted(this.paint?.tagOf(box) ?? "", TAG, LONGEST_TAG);
    const start = face.rows.length > 0 ? PADDING : (width - face.headerWidth - (label ? face.tagRoom : 0)) / 2;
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
      return [this.part(row, nodes, box), pill && this.pill(pill, right + 6, y, box)];
    });
    return [
      text("title", TITLE, start, HEADER / 2, face.title),
      text("note", NOTE, start + face.headerWidth - textWidth(face.note, NOTE), HEADER / 2 + 0.5, face.note),
      rows,
      label !== "" && tag(this.paint?.heat ? "amount" : "region", width - 5 - tagWidth(label), HEADER / 2, label),
    ];
  }
}
