import type { Traits, Unit } from "./data";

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

function scaled(value: number, units: string[]): string {
  // Rounding comes first, or 999.9 would read as 1000.
  const rounded = Number(value.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), units.length - 1);
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${units[power] ?? ""}`;
}

const AMOUNTS: Record<Unit, (value: number) => string> = {
  flops: (value) =>
    scaled(
      value,
      ["", "k", "M", "G", "T", "P", "E"].map((prefix) => `${prefix}FLOP`),
    ),
  bytes: byteSize,
  nanoseconds: (value) => scaled(value, ["ns", "µs", "ms", "s"]),
};

/** `1.81 GFLOP`. If something unknown is missing from it, `≥ 1.81 GFLOP` or `unknown`. */
export function amountText(unit: Unit, value: number, isPartial = false): string {
  if (!isPartial) return AMOUNTS[unit](value);
  return value === 0 ? "unknown" : `≥ ${AMOUNTS[unit](value)}`;
}

/** Never rounded to none or all. */
export function percentText(fraction: number): string {
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  return `${(fraction < 1 ? Math.min(100 * fraction, 99.9) : 100 * fraction).toFixed(1)}%`;
}

/** Cuts the middle out of a long name, since names tend to differ at their ends. */
export function shortened(text: string, most: number): string {
  const characters = Array.from(text);
  if (characters.length <= most) return text;
  const half = Math.floor((most - 1) / 2);
  return `${characters.slice(0, half).join("")}…${characters.slice(-half).join("")}`;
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
