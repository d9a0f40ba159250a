// Panning and zooming.

import { select } from "d3-selection";
import { zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { D3ZoomEvent, ZoomTransform } from "d3-zoom";

import { clamp } from "./collections";
import { overlap } from "./geometry";
import type { Point, Rect } from "./geometry";

const BORDER = 20;
const LARGEST_FIT = 1.15;
/** Below this scale labels are hard to read, so nothing goes there unasked. */
const READABLE = 0.7;

/** Panning stops before less than this much of the drawing is left in the window. */
const LEAST_IN_SIGHT = 40;

/** Where a span should start so that as much of it as possible, and its start, is within a length. */
function intoView(start: number, size: number, length: number): number {
  return Math.max(BORDER, Math.min(start, length - BORDER - size));
}

/** How far a span must move to reach into a length. */
function intoSight(start: number, size: number, length: number): number {
  const least = Math.min(LEAST_IN_SIGHT, size, length / 2);
  return clamp(start, least - size, length - least) - start;
}

export class Viewport {
  /** Panning and zooming leave one of these in sight. */
  landmarks: Rect[] = [];
  private readonly behavior = zoom<SVGSVGElement, unknown>();
  private readonly surface;
  private readonly listeners: (() => void)[] = [];

  constructor(
    private readonly canvas: SVGSVGElement,
    stage: SVGGElement,
  ) {
    this.surface = select(canvas);
    this.behavior
      .scaleExtent([0.002, 4])
      .clickDistance(4)
      .constrain((transform) => this.keptInSight(transform))
      // A pinch on a touchpad arrives as a wheel event with Ctrl, in small steps.
      .filter((event: MouseEvent) => (event.type === "wheel" ? event.ctrlKey || event.metaKey : !event.button))
      .wheelDelta((event: WheelEvent) => -clamp(event.deltaY * (event.deltaMode ? 0.1 : 0.01), -0.3, 0.3))
      .on("zoom", ({ transform }: D3ZoomEvent<SVGSVGElement, unknown>) => {
        stage.setAttribute("transform", transform.toString());
        this.announce();
      });
    this.surface.call(this.behavior).on("dblclick.zoom", null);
    canvas.addEventListener("wheel", this.scroll, { passive: false });
  }

  get scale(): number {
    return zoomTransform(this.canvas).k;
  }

  get transform(): ZoomTransform {
    return zoomTransform(this.canvas);
  }

  set transform(transform: ZoomTransform) {
    this.behavior.transform(this.surface, transform);
  }

  /** Calls the listener whenever the window shows another part of the drawing. */
  onMove(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** In pixels of the screen. */
  panBy(x: number, y: number): void {
    this.behavior.translateBy(this.surface, x / this.scale, y / this.scale);
  }

  /** About the top of `focus` if that is in the window, and else about the middle. */
  zoomBy(factor: number, focus: Rect | undefined): void {
    if (!focus || !overlap(focus, this.window())) return this.behavior.scaleBy(this.surface, factor);
    const [x, y] = this.transform.apply([focus.x + focus.width / 2, focus.y]);
    this.behavior.scaleBy(this.surface, factor, [
      clamp(x, 0, this.canvas.clientWidth),
      clamp(y, 0, this.canvas.clientHeight),
    ]);
  }

  /** The part of the drawing that is in the window. */
  window(): Rect {
    const [x, y] = zoomTransform(this.canvas).invert([0, 0]);
    return { x, y, width: this.canvas.clientWidth / this.scale, height: this.canvas.clientHeight / this.scale };
  }

  fit(rect: Rect): void {
    this.frame(rect, this.scaleToFit(rect));
  }

  /** Fits, unless that makes it too small to read; then it shows the top. */
  fitReadably(rect: Rect, focus = rect.x + rect.width / 2): void {
    this.frame(rect, Math.max(this.scaleToFit(rect), READABLE), focus);
  }

  /** Moves as little as it takes to show the rectangle, or its top. */
  include(rect: Rect, mayShrink = false): void {
    const wanted = mayShrink ? Math.max(this.scaleToFit(rect), READABLE) : this.scale;
    const [left, top] = zoomTransform(this.canvas).apply([rect.x, rect.y]);
    const scale = Math.min(this.scale, wanted);
    const { clientWidth, clientHeight } = this.canvas;
    const width = rect.width * scale;
    const shrunkLeft = left + (rect.width * this.scale - width) / 2;
    const x = width > clientWidth - 2 * BORDER ? (clientWidth - width) / 2 : intoView(shrunkLeft, width, clientWidth);
    this.place(rect, { x, y: intoView(top, rect.height * scale, clientHeight) }, scale);
  }

  /** Shows the rectangle at a size that can be read, with the whole width of the first of its holders that fits. */
  jumpTo(rect: Rect, holders: Rect[]): void {
    const scale = Math.max(Math.min(this.scaleToFit(rect), Math.max(this.scale, 1)), READABLE);
    const { x, width } = holders.find((holder) => holder.width * scale <= this.canvas.clientWidth) ?? rect;
    this.frame({ ...rect, x, width }, scale);
  }

  private keptInSight(transform: ZoomTransform): ZoomTransform {
    const { clientWidth, clientHeight } = this.canvas;
    const { k } = transform;
    let least: Point | undefined;
    for (const { x, y, width, height } of this.landmarks) {
      const [left, top] = transform.apply([x, y]);
      const move = { x: intoSight(left, width * k, clientWidth), y: intoSight(top, height * k, clientHeight) };
      if (!least || Math.hypot(move.x, move.y) < Math.hypot(least.x, least.y)) least = move;
    }
    return least ? transform.translate(least.x / k, least.y / k) : transform;
  }

  private announce(): void {
    for (const listener of this.listeners) listener();
  }

  private scaleToFit({ width, height }: Rect): number {
    const { clientWidth, clientHeight } = this.canvas;
    return clamp(
      Math.min((clientWidth - 2 * BORDER) / width, (clientHeight - 2 * BORDER) / height),
      0.002,
      LARGEST_FIT,
    );
  }

  private frame(rect: Rect, scale: number, focus = rect.x + rect.width / 2): void {
    const { clientWidth, clientHeight } = this.canvas;
    const middle = rect.width * scale > clientWidth ? focus - rect.x : rect.width / 2;
    const corner = {
      x: clientWidth / 2 - middle * scale,
      y: Math.max(BORDER, (clientHeight - rect.height * scale) / 2),
    };
    this.place(rect, corner, scale);
  }

  private place(point: Point, onScreen: Point, scale: number): void {
    this.transform = zoomIdentity.translate(onScreen.x - point.x * scale, onScreen.y - point.y * scale).scale(scale);
  }

  private readonly scroll = (event: WheelEvent): void => {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return;
    const step = event.deltaMode ? -24 : -1;
    if (event.shiftKey && event.deltaX === 0) this.panBy(event.deltaY * step, 0);
    else this.panBy(event.deltaX * step, event.deltaY * step);
  };
}
