/** The item at an index that the page's data vouches for. */
export function at<T>(items: readonly T[], index: number): T {
  const item = items[index];
  if (item === undefined) throw new RangeError(`no item ${index} among ${items.length}`);
  return item;
}

/** The map's entry, which `make` supplies on first use. */
export function entry<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

export function append<K, V>(map: Map<K, V[]>, key: K, value: V): void {
  entry(map, key, () => []).push(value);
}

export function largest(values: Iterable<number>, floor = 0): number {
  for (const value of values) floor = Math.max(floor, value);
  return floor;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(Math.max(value, low), high);
}
