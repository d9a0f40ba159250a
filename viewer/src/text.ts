// The drawing's type faces, and how wide text is in them.

import { entry } from "./collections";

export const FONT_FAMILY = 'system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif';

export interface Font {
  size: number;
  weight: number;
}

export const TITLE: Font = { size: 13, weight: 600 };
export const NOTE: Font = { size: 11, weight: 400 };
export const TAG: Font = { size: 10, weight: 600 };

const rulers = new Map<Font, { context: CanvasRenderingContext2D | null; widths: Map<string, number> }>();

export function textWidth(text: string, font: Font): number {
  const { context, widths } = entry(rulers, font, () => {
    const canvas = document.createElement("canvas").getContext("2d");
    if (canvas) canvas.font = `${font.weight} ${font.size}px ${FONT_FAMILY}`;
    return { context: canvas, widths: new Map<string, number>() };
  });
  return entry(widths, text, () => Math.ceil(context?.measureText(text).width ?? text.length * font.size * 0.6));
}

/** Cuts the middle out of text that is too wide, since names tend to differ at their ends. */
export function fitted(text: string, font: Font, width: number): string {
  const characters = Array.from(text);
  let shown = text;
  for (let kept = characters.length; kept > 1 && textWidth(shown, font) > width;) {
    kept = Math.min(kept - 1, Math.floor((kept * width) / textWidth(shown, font)));
    const head = Math.ceil(kept / 2);
    shown = `${characters.slice(0, head).join("")}…${characters.slice(characters.length - kept + head).join("")}`;
  }
  return shown;
}

/** Drops the last items of a list that is too wide. */
export function fittedList(list: string, font: Font, width: number): string {
  const items = list.split(", ", 40);
  let shown = items.join(", ");
  while (items.length > 1 && textWidth(shown, font) > width) {
    items.pop();
    shown = `${items.join(", ")}, …`;
  }
  return fitted(shown, font, width);
}
