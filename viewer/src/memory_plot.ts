// Live memory over the run. Each call is a step of equal width.

import { at, clamp, largest } from "./collections";
import type { NodeId, PlotData } from "./data";
import { html, svg } from "./dom";
import { amountText } from "./format";
import type { Viewer } from "./viewer";

/** A click goes to the highest step this many pixels around it, since a step may be thinner than a pixel. */
const REACH = 2;

export class MemoryPlot {
  readonly element: HTMLElement;
  private readonly canvas: SVGSVGElement;
  private readonly readout = html("output");
  private readonly cursor = svg("path", { class: "cursor" });
  private readonly chosen = svg("path", { class: "chosen" });
  private readonly steps = new Map<NodeId, number>();

  constructor(
    private readonly viewer: Viewer,
    private readonly data: PlotData,
  ) {
    const { nodes, bytes, isPartial } = data;
    nodes.forEach((node, step) => this.steps.set(node, step));
    const peak = largest(bytes);
    const outline = bytes.map((live) => `V${(1 - live / Math.max(peak, 1)).toFixed(3)}h1`).join("");
    this.canvas = svg(
      "svg",
      {
        viewBox: `0 0 ${Math.max(nodes.length, 1)} 1`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": "Live memory over the run",
      },
      svg("path", { class: "area", d: `M0 1${outline}V1z` }),
      this.cursor,
      this.chosen,
    );
    const title = html("b", {}, `Live memory over the run, peak ${amountText("bytes", peak, isPartial)}`);
    this.element = html("div", { id: "plot" }, html("p", {}, title, this.readout), this.canvas);
    if (nodes.length === 0) return;
    this.canvas.addEventListener("mousemove", (event) => {
      this.point(this.cursor, this.stepAt(event));
    });
    this.canvas.addEventListener("mouseleave", () => {
      this.point(this.cursor, undefined);
      this.showSelection();
    });
    this.canvas.addEventListener("click", (event) => {
      viewer.jumpToNode(at(nodes, this.stepAt(event)));
    });
  }

  showSelection(): void {
    this.point(this.chosen, this.steps.get(this.viewer.selection?.node ?? -1));
  }

  private stepAt({ clientX }: MouseEvent): number {
    const { bytes } = this.data;
    const { left, width } = this.canvas.getBoundingClientRect();
    const under = (x: number) => clamp(Math.floor(((x - left) / width) * bytes.length), 0, bytes.length - 1);
    let best = under(clientX);
    if (width / bytes.length > 2 * REACH) return best;
    for (let step = under(clientX - REACH); step <= under(clientX + REACH); step++)
      if (at(bytes, step) > at(bytes, best)) best = step;
    return best;
  }

  private point(marker: SVGElement, step: number | undefined): void {
    marker.setAttribute("d", step === undefined ? "" : `M${step + 0.5} 0v1`);
    const { nodes, bytes, isPartial } = this.data;
    this.readout.textContent =
      step === undefined
        ? ""
        : `${amountText("bytes", at(bytes, step), isPartial)} at ${this.viewer.model.qualifiedName(at(nodes, step))}`;
  }
}
