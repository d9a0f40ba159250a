// What is open, selected and painted, and the drawing that shows it.

import type { NodeId } from "./data";
import { Drawing } from "./drawing";
import { HEADER } from "./faces";
import { around, centerOf } from "./geometry";
import type { Rect } from "./geometry";
import { Layout } from "./layout";
import type { Box, Model, Target } from "./model";
import { Paint } from "./paint";
import { Viewport } from "./viewport";

/** The page starts with its largest box open if it would show few others, or that box holds nearly all. */
const ENOUGH_TO_START = 4;
const NEARLY_ALL = 0.8;
/** Opening everything in a box stops before it would show more boxes than this. */
const MOST_BOXES = 1200;
const SMALLEST_WITH_TEXT = 0.15;
/** How far stubs and tags may reach beyond their box. */
const OVERHANG = 200;

export class Viewer {
  readonly paints: Paint[];
  readonly viewport: Viewport;
  paint: Paint | undefined;
  selection: Target | undefined;
  drawing: Drawing;
  private readonly layout: Layout;
  private readonly listeners: (() => void)[] = [];
  private found: Target[] = [];
  private highlighted: [Element, string][] = [];

  constructor(
    readonly model: Model,
    private readonly canvas: SVGSVGElement,
    private readonly stage: SVGGElement,
  ) {
    this.paints = model.data.overlays.map((overlay) => new Paint(overlay, model));
    this.paint = this.paints[0];
    this.layout = new Layout(model);
    this.viewport = new Viewport(canvas, stage);
    this.openFirstLevels();
    this.drawing = this.draw();
    this.viewport.onMove(() => {
      if (this.writeText()) this.highlight();
    });
    this.showStart();
  }

  /** Calls the listener now, and whenever the selection, the overlay or what is open changes. */
  subscribe(listener: () => void): void {
    this.listeners.push(listener);
    listener();
  }

  isOpen(box: Box): boolean {
    return this.layout.isOpen(box);
  }

  setPaint(paint: Paint | undefined): void {
    this.paint = paint;
    this.redraw();
  }

  select(target: Target | undefined): void {
    this.selection = target;
    this.refresh();
  }

  /** Outlines the boxes that are or hold these. */
  setFound(targets: Target[]): void {
    this.found = targets;
    this.highlight();
  }

  /** Opens what hides the target, selects it and puts it in the middle. */
  jumpTo(target: Target): void {
    for (const holder of target.box?.parent?.lineage() ?? []) this.layout.setOpen(holder, true);
    this.selection = target;
    if (target.box && !this.drawing.boxes.has(target.box)) this.redraw();
    else this.refresh();
    const rect = this.rectOf(target.box);
    const holders = target.box?.lineage().flatMap((holder) => this.rectOf(holder) ?? []) ?? [];
    if (rect) this.viewport.jumpTo(rect, holders.reverse());
  }

  jumpToNode(node: NodeId): void {
    this.jumpTo(this.model.target(node));
  }

  /** Selects a box that is drawn, and scrolls no more than it takes to see its title. */
  stepTo(box: Box): void {
    this.canvas.focus({ preventScroll: true });
    this.select({ box, node: box.node });
    const rect = this.rectOf(box);
    if (rect)
      this.viewport.include(this.isOpen(box) ? { ...rect, width: Math.min(rect.width, 300), height: HEADER } : rect);
  }

  /** Also selects the box. */
  toggle(box: Box): void {
    this.selection = { box, node: box.node };
    const opens = !this.isOpen(box);
    this.changeInPlace(box, () => {
      this.layout.setOpen(box, opens);
      // A box that holds only another would take a second click for nothing.
      for (let only = box; opens && only.children.length === 1 && only.children[0]; only = only.children[0]) {
        this.layout.setOpen(only.children[0], true);
      }
    });
  }

  /** Level by level, as far as the page stays quick. */
  openAll(box: Box): void {
    this.changeInPlace(box, () => {
      let shown = 0;
      for (let level = [box]; level.length > 0; level = level.flatMap((outer) => outer.children)) {
        shown += level.reduce((sum, outer) => sum + outer.children.length, 0);
        if (shown > MOST_BOXES) break;
        for (const outer of level) this.layout.setOpen(outer, true);
      }
    });
    if (box === this.model.root) this.showStart();
  }

  /** Goes back to how the page opened. */
  closeAll(): void {
    for (const box of this.model.boxes) this.layout.setOpen(box, false);
    this.openFirstLevels();
    this.selection = undefined;
    this.redraw();
    this.showStart();
  }

  fit(): void {
    this.viewport.fit(this.whole());
  }

  rectOf(box: Box | undefined): Rect | undefined {
    return box && this.drawing.boxes.get(box)?.rect;
  }

  private whole(): Rect {
    const { width, height } = this.drawing.top;
    return { x: 0, y: 0, width, height };
  }

  private showStart(): void {
    const [first] = this.drawing.top.boxes;
    this.viewport.fitReadably(this.whole(), first && first.x + first.width / 2);
  }

  private openFirstLevels(): void {
    let shown = 0;
    for (let box: Box | undefined = this.model.root; box;) {
      const { children, calls }: Box = box;
      this.layout.setOpen(box, true);
      shown += children.filter((child) => child.calls > 0).length;
      const main: Box | undefined = children.find((child) => child.opens && child.calls > calls / 2);
      const isWorthOpening: boolean =
        shown < ENOUGH_TO_START || (main?.calls ?? 0) > this.model.root.calls * NEARLY_ALL;
      box = isWorthOpening && main?.group?.kind !== "repeat" ? main : undefined;
      shown -= 1;
    }
  }

  /** Keeps the top of the box where it is on the screen, then scrolls if it does not fit. */
  private changeInPlace(box: Box, change: () => void): void {
    const before = this.rectOf(box);
    change();
    this.redraw();
    const after = this.rectOf(box);
    if (!before || !after) return;
    const { scale } = this.viewport;
    const shift = before.x + before.width / 2 - (after.x + after.width / 2);
    this.viewport.panBy(shift * scale, (before.y - after.y) * scale);
    this.viewport.include(after, true);
  }

  private draw(): Drawing {
    const drawing = new Drawing(this.model, this.paint, this.layout.level(this.model.root));
    this.stage.replaceChildren(drawing.element);
    return drawing;
  }

  private redraw(): void {
    this.drawing = this.draw();
    this.refresh();
  }

  private writeText(): boolean {
    const window = this.viewport.window();
    const area = around(centerOf(window), { width: window.width + 2 * OVERHANG, height: window.height + 2 * OVERHANG });
    return this.viewport.scale >= SMALLEST_WITH_TEXT && this.drawing.write(area);
  }

  private refresh(): void {
    this.writeText();
    this.highlight();
    for (const listener of this.listeners) listener();
  }

  private highlight(): void {
    for (const [element, name] of this.highlighted) element.classList.remove(name);
    this.highlighted = [];
    const add = (element: Element | undefined, name: string) => {
      if (!element || element.classList.contains(name)) return;
      element.classList.add(name);
      this.highlighted.push([element, name]);
    };
    const elementFor = (box: Box | undefined) => {
      const shown = this.drawing.shownFor(box);
      return shown && this.drawing.boxes.get(shown)?.element;
    };
    for (const { box } of this.found) add(elementFor(box), "found");

    const { box, node } = this.selection ?? {};
    const isWhole = box !== undefined && box.node === node;
    if (isWhole) add(elementFor(box), "selected");
    for (const part of this.drawing.parts.get(node ?? -1) ?? []) add(part, "selected");
    for (const member of this.paint?.marksOf(node)[0]?.region?.nodes ?? []) {
      add(elementFor(this.model.boxOf(member)), "related");
    }
    const own = new Set(isWhole ? [...box.incoming, ...box.outgoing] : []);
    for (const { element, links } of this.drawing.lines) {
      const touches = links.some((link) => own.has(link) || link.value === node || link.via.some((id) => id === node));
      if (touches) add(element, "related");
    }

    document.getElementById("current")?.removeAttribute("id");
    elementFor(box)?.setAttribute("id", "current");
    this.canvas.setAttribute("aria-activedescendant", box ? "current" : "");
  }
}
