// The SVG elements that boxes and labels are made of.

import { svg } from "./dom";
import type { Child } from "./dom";
import { HEADER, tagWidth } from "./faces";
import type { Rect } from "./geometry";
import type { Stripe } from "./paint";
import type { Placed } from "./placement";
import { TAG } from "./text";
import type { Font } from "./text";

const RADIUS = 6;
const TAG_HEIGHT = 14;

/** `y` is the middle of the line. */
export function text(className: string, font: Font, x: number, y: number, content: string, anchor?: string): Child {
  const style = { "font-size": font.size, "font-weight": font.weight, "text-anchor": anchor };
  return content !== "" && svg("text", { class: className, x, y: y + font.size * 0.35, ...style }, content);
}

export function rect(className: string, { x, y, width, height }: Rect, rx = RADIUS): SVGElement {
  return svg("rect", { class: className, x, y, width, height, rx });
}

/** A rectangle whose lower corners are square. */
export function cap(className: string, width: number, height: number): SVGElement {
  const corner = `a${RADIUS} ${RADIUS} 0 0 1 ${RADIUS}`;
  const d = `M0 ${height}V${RADIUS}${corner} -${RADIUS}H${width - RADIUS}${corner} ${RADIUS}V${height}z`;
  return svg("path", { class: className, d });
}

export function tag(className: string, x: number, y: number, content: string): SVGElement {
  const width = tagWidth(content);
  return svg(
    "g",
    { class: `tag ${className}` },
    rect("", { x, y: y - TAG_HEIGHT / 2, width, height: TAG_HEIGHT }, TAG_HEIGHT / 2),
    text("", TAG, x + width / 2, y, content, "middle"),
  );
}

/** However few its nodes, a stripe is wide enough to see. */
export function bar(stripes: Stripe[], area: Rect): Child {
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
export function closedFrame({ box, face, width, height }: Placed, role: string): Child {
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
