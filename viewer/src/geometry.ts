import { largest } from "./collections";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Rect extends Point, Size {}

export function around(center: Point, { width, height }: Size): Rect {
  return { x: center.x - width / 2, y: center.y - height / 2, width, height };
}

export function centerOf({ x, y, width, height }: Rect): Point {
  return { x: x + width / 2, y: y + height / 2 };
}

export function contains(rect: Rect, { x, y }: Point): boolean {
  return x > rect.x && x < rect.x + rect.width && y > rect.y && y < rect.y + rect.height;
}

export function overlap(a: Rect, b: Rect): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

export function isWithin(inner: Rect, outer: Rect): boolean {
  return contains(outer, inner) && contains(outer, { x: inner.x + inner.width, y: inner.y + inner.height });
}

export function extentOf(rects: Rect[]): Rect {
  if (rects.length === 0) return { x: 0, y: 0, width: 0, height: 0 };
  const most = (measure: (rect: Rect) => number) => largest(rects.map(measure), -Infinity);
  const [x, y] = [-most((rect) => -rect.x), -most((rect) => -rect.y)];
  const [right, bottom] = [most((rect) => rect.x + rect.width), most((rect) => rect.y + rect.height)];
  return { x, y, width: right - x, height: bottom - y };
}
