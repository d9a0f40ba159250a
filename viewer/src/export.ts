// Saves the drawing as an SVG file that needs no style sheet, so that any program shows it alike.

import { largest } from "./collections";
import { html, svg } from "./dom";
import { grouped } from "./format";
import type { Paint } from "./paint";
import { FONT_FAMILY, NOTE, textWidth } from "./text";
import type { Viewer } from "./viewer";

const PAINTED = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-opacity"];
const LEGEND_ROW = 18;
const LEGEND_MARGIN = 18;

function legendOf(paint: Paint | undefined): { element: SVGElement; width: number; height: number } {
  const lines = (paint?.data.categories ?? []).map((category) => {
    const { label, note, bar } = category;
    const count = bar === undefined ? `: ${grouped(paint?.countedNodes(category).length ?? 0)}` : "";
    return { tone: paint?.toneOf(category) ?? "", text: `${label}${count}${note ? ` (${note})` : ""}` };
  });
  if (paint?.heat)
    lines.unshift({ tone: "heated", text: `${paint.data.title}: ${paint.heat.text(paint.heat.total) || "none"}` });
  const rows = lines.map(({ tone, text }, index) => {
    const y = LEGEND_MARGIN + index * LEGEND_ROW;
    return [
      svg("rect", { class: `stripe ${tone}`, x: LEGEND_MARGIN, y, width: 11, height: 11, rx: 3 }),
      svg("text", { x: 2 * LEGEND_MARGIN, y: y + 10, "font-size": NOTE.size }, text),
    ];
  });
  return {
    element: svg("g", { class: "drawing", "font-family": FONT_FAMILY }, rows),
    width: largest(lines.map(({ text }) => 3 * LEGEND_MARGIN + textWidth(text, NOTE))),
    height: lines.length && LEGEND_MARGIN + lines.length * LEGEND_ROW,
  };
}

function svgText({ drawing, paint, model }: Viewer): string {
  drawing.write();
  const legend = legendOf(paint);
  const width = Math.ceil(Math.max(drawing.top.width, legend.width));
  const height = Math.ceil(drawing.top.height + legend.height);
  const picture = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("title", {}, model.data.title),
    svg("rect", { class: "backdrop", width, height }),
    legend.element,
    svg("g", { transform: `translate(0 ${legend.height})` }, drawing.element.cloneNode(true)),
  );
  for (const element of picture.querySelectorAll(".selected, .related, .producer, .found")) {
    element.classList.remove("selected", "related", "producer", "found");
  }
  // Styles are computed only within the document, and all are read before any is written.
  const holder = document.body.appendChild(html("div", { hidden: "" }, picture));
  const styles = [...picture.querySelectorAll("rect, path, text")].map((element) => {
    const style = getComputedStyle(element);
    return { element, values: PAINTED.map((name) => [name, style.getPropertyValue(name)] as const) };
  });
  holder.remove();
  for (const { element, values } of styles) for (const [name, value] of values) element.setAttribute(name, value);
  // XML has no way to write these two.
  return new XMLSerializer().serializeToString(picture).replace(/[\uFFFE\uFFFF]/g, "\uFFFD");
}

export function saveSvg(viewer: Viewer): void {
  const address = URL.createObjectURL(new Blob([svgText(viewer)], { type: "image/svg+xml" }));
  html("a", { href: address, download: `${viewer.model.data.title.replace(/\.(pt2|json)$/, "")}.svg` }).click();
  setTimeout(() => {
    URL.revokeObjectURL(address);
  }, 60_000);
}
