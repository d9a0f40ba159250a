import type { Traits } from "./data";

export function grouped(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function counted(count: number, one: string, several = `${one}s`): string {
  return `${grouped(count)} ${count === 1 ? one : several}`;
}

function byteSize(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${power === 0 ? bytes : (bytes / 1024 ** power).toFixed(1)} ${units[power] ?? ""}`;
}

/** `4.0 KiB`, `4.0 KiB + unknown` or `unknown`, as the command prints it. */
export function totalSize(sizes: (number | undefined)[]): string {
  const known = sizes.reduce((sum: number, size) => sum + (size ?? 0), 0);
  if (!sizes.includes(undefined)) return byteSize(known);
  return known === 0 ? "unknown" : `${byteSize(known)} + unknown`;
}

/** `float32[1, 64]`, as the command prints it. */
export function typeText({ dtype = "", shape }: Traits): string {
  return shape ? `${dtype}[${shape.join(", ")}]` : dtype;
}

/** `1×64`, with the dtype unless it is the usual one. */
export function shapeText({ dtype = "", shape }: Traits, usualDtype: string): string {
  if (!shape) return dtype;
  const sizes = shape.join("×");
  return dtype === usualDtype || dtype === "" ? sizes || "scalar" : `${dtype}[${sizes}]`;
}
