// What is open, selected and painted, and the drawing that shows it.

import type { ZoomTransform } from "d3-zoom";

import type { NodeId } from "./data";
import { Drawing } from "./drawing";
import { Faces, HEADER } from "./faces";
import { around, centerOf, extentOf, isWithin, overlap } from "./geometry";
import type { Rect } from "./geometry";
import { Highlighter } from "./highlight";
import { Layout } from "./layout";
import type { Expansion } from "./layout";
import type { Box, Model, Target } from "./model";
import { Paint } from "./paint";
import type { Level } from "./placement";
import { Viewport } from "./viewport";

/** The page starts with its largest box open if it would show few others, or that box holds nearly all. */
const ENOUGH_TO_START = 4;
const NEARLY_ALL = 0.8;
/** Opening everything in a box stops before it would show more boxes than this. */
const MOST_BOXES = 1200;
const SMALLEST_WITH_TEXT = 0.15;
/** Text is written this far beyond the window. */
const OVERHANG = 100;
/** The part of a wide open box that holds its title. */
const TITLE_WIDTH = 300;

/** All that going back restores. */
export interface Snapshot {
  expansion: Expansion;
  selection: Target | undefined;
  paint: Paint | undefined;
  transform: ZoomTransform;
}

/** The boxes, and the stretches of line that are long enough to be followed out of sight of any box. */
function landmarksOf({ boxes, routes }: Level): Rect[] {
  const stretches = routes.flatMap(({ points }) =>
    points
      .slice(1)
      .map((end, index) =>
        extentOf([points[index] ?? end, end].map((point) => around(point, { width: 40, height: 0 }))),
      ),
  );
  return [...boxes, ...stretches.filter(({ height }) => height > 400)];
}

export class Viewer {
  readonly paints: Paint[];
  readonly viewport: Viewport;
  paint: Paint | undefined;
  selection: Target | undefined;
  drawing: Drawing;
  private readonly layout: Layout;
  private readonly listeners: (() => void)[] = [];
  private found: Target[] = [];
  private readonly jumpListeners: (() => void)[] = [];
  private readonly highlighter: Highlighter;

  constructor(
    readonly model: Model,
    private readonly canvas: SVGSVGElement,
    private readonly stage: SVGGElement,
  ) {
    this.paints = model.data.overlays.map((overlay) => new Paint(overlay, model.data.nodes.length));
    this.paint = this.paints[0];
    this.layout = new Layout(model, new Faces(model, this.paints));
    this.highlighter = new Highlighter(model, canvas);
    this.viewport = new Viewport(canvas, stage);
    this.openFirstLevels();
    this.drawing = this.draw();
    this.viewport.onMove(() => {
      if (this.writeText()) this.highlight();
    });
    this.followResizing();
  }

  /** Calls the listener now, and whenever the selection, the overlay or what is open changes. */
  subscribe(listener: () => void): void {
    this.listeners.push(listener);
    listener();
  }

  /** Calls the listener before each jump. */
  onJump(listener: () => void): void {
    this.jumpListeners.push(listener);
  }

  snapshot(): Snapshot {
    const { selection, paint } = this;
    return { expansion: this.layout.expansion, selection, paint, transform: this.viewport.transform };
  }

  restore({ expansion, selection, paint, transform }: Snapshot): void {
    this.layout.expansion = expansion;
    this.selection = selection;
    this.setPaint(paint);
    this.viewport.transform = transform;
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

  /** As `reveal`, as a step that can be taken back. */
  jumpTo(target: Target): void {
    for (const listener of this.jumpListeners) listener();
    this.reveal(target);
  }

  /** Opens what hides the target, selects it and puts it in the middle. */
  reveal(target: Target): void {
    for (const holder of target.box?.parent?.lineage() ?? []) this.layout.setOpen(holder, true);
    this.selection = target;
    if (target.box && !this.drawing.boxes.has(target.box)) this.redraw();
    else this.refresh();
    this.center(target.box);
  }

  returnToSelection(): void {
    this.center(this.selectedBox());
  }

  /** The drawn box at which the selection shows. */
  selectedBox(): Box | undefined {
    return this.drawing.shownFor(this.selection?.seenAt ?? this.selection?.box);
  }

  jumpToNode(node: NodeId): void {
    this.jumpTo(this.model.target(node));
  }

  /** Selects a box that is drawn, and scrolls no more than it takes to see its title. */
  stepTo(box: Box): void {
    this.canvas.focus({ preventScroll: true });
    this.select({ box, node: box.node });
    this.keepSelectionInView();
  }

  /** Lists the stubs beside a box one by one. */
  unfoldStubs(box: Box): void {
    this.selection = { box, node: box.node };
    this.changeInPlace(box, () => this.layout.unfoldStubs(box));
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
    this.changeInPlace(this.selectedBox() ?? box, () => {
      let shown = 0;
      for (let level = [box]; level.length > 0; level = level.flatMap((outer) => outer.children)) {
        shown += level.reduce((sum, outer) => sum + outer.children.length, 0);
        if (shown > MOST_BOXES) break;
        for (const outer of level) this.layout.setOpen(outer, true);
      }
    });
    if (box === this.model.root && !this.selectedBox()) this.showStart();
  }

  /** Goes back to how the page opened. */
  closeAll(): void {
    this.layout.expansion = { opened: [], unfolded: [] };
    this.openFirstLevels();
    this.selection = undefined;
    this.redraw();
    this.showStart();
  }

  showStart(): void {
    const [first] = this.drawing.top.boxes;
    this.viewport.fitReadably(this.whole(), first && first.x + first.width / 2);
  }

  fit(): void {
    this.viewport.fit(this.whole());
    this.keepSelectionInView();
  }

  zoomBy(factor: number): void {
    this.viewport.zoomBy(factor, this.rectOf(this.selectedBox()));
  }

  rectOf(box: Box | undefined): Rect | undefined {
    return box && this.drawing.boxes.get(box)?.rect;
  }

  private center(box: Box | undefined): void {
    const rect = this.rectOf(box);
    const holders = box?.lineage().flatMap((holder) => this.rectOf(holder) ?? []) ?? [];
    if (!box || !rect) return;
    this.viewport.jumpTo(rect, holders.reverse());
    this.keepSelectionInView();
  }

  /** Of an open box, the title. */
  private selectedRect(): Rect | undefined {
    const box = this.selectedBox();
    const rect = this.rectOf(box);
    return box && rect && this.isOpen(box)
      ? { ...rect, width: Math.min(rect.width, TITLE_WIDTH), height: HEADER }
      : rect;
  }

  private keepSelectionInView(): void {
    const rect = this.selectedRect();
    if (rect) this.viewport.include(rect);
  }

  /** The middle of the window's top stays where it is, and a selection that was in view stays in view. */
  private followResizing(): void {
    let { clientWidth: width, clientHeight: height } = this.canvas;
    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.canvas;
      if (clientWidth === 0 || clientHeight === 0 || (clientWidth === width && clientHeight === height)) return;
      const [rect, { scale }] = [this.rectOf(this.selectedBox()), this.viewport];
      const wasInView =
        rect && overlap(rect, { ...this.viewport.window(), width: width / scale, height: height / scale });
      this.viewport.panBy((clientWidth - width) / 2, 0);
      if (wasInView && !isWithin(rect, this.viewport.window())) this.keepSelectionInView();
      [width, height] = [clientWidth, clientHeight];
    }).observe(this.canvas);
  }

  private whole(): Rect {
    const { width, height } = this.drawing.top;
    return { x: 0, y: 0, width, height };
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
    this.keepSelectionInView();
  }

  private draw(): Drawing {
    const drawing = new Drawing(this.model, this.paint, this.layout.level(this.model.root));
    this.stage.replaceChildren(drawing.element);
    this.viewport.landmarks = landmarksOf(drawing.top);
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
    this.highlighter.update(this.drawing, this.paint, this.selection, this.found);
  }
}
