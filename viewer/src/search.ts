// Finds nodes and groups by name, operator, module or source.

import { kindText } from "./faces";
import type { Box, Model, Target } from "./model";
import type { Paint } from "./paint";

/** A line in a list of results. */
export interface Hit {
  target: Target;
  title: string;
  detail: string;
}

interface Entry {
  target: Target;
  /** In lower case. Its own names count for more than what it is or where it is. */
  names: string[];
  kinds: string[];
  place: string;
}

const lower = (words: (string | undefined)[]) => words.flatMap((word) => (word ? [word.toLowerCase()] : []));

export function hitOf(model: Model, target: Target): Hit {
  const { box, node } = target;
  const path = model.moduleOf(box)?.path;
  const join = (...parts: (string | undefined)[]) => parts.filter(Boolean).join(" · ");
  if (node !== undefined) {
    const { state } = model.node(node);
    const { target: operator, label } = model.traits(node);
    const detail = state === undefined ? join(operator ?? label, path) : join(label, state);
    return { target, title: model.qualifiedName(node), detail };
  }
  const group = box?.group;
  if (!group) return { target, title: "", detail: "" };
  const isModule = group.kind === "module";
  return {
    target,
    title: (isModule ? path : undefined) ?? group.label,
    detail: join(kindText(group), isModule ? "" : path),
  };
}

export class Search {
  private entries: Entry[] | undefined;

  constructor(
    private readonly model: Model,
    private readonly paints: Paint[],
  ) {}

  /** Whatever has every word of the query: exact names first, and otherwise in the order in which they run. */
  find(query: string): Target[] {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean).map(wordOf);
    if (words.length === 0) return [];
    this.entries ??= this.index();
    const scored = this.entries.map((entry) => ({
      target: entry.target,
      score: words.reduce((sum, word) => sum + distance(entry, word), 0),
    }));
    return scored
      .filter(({ score }) => score < Infinity)
      .sort((a, b) => a.score - b.score)
      .map(({ target }) => target);
  }

  private index(): Entry[] {
    const { model } = this;
    const groupNames = ({ group }: Box) => [group?.label, group?.kind === "module" ? group.path : undefined];
    const groupKinds = ({ group }: Box) => {
      const isLayer = group?.source?.startsWith("nn.");
      return group?.kind === "repeat"
        ? []
        : [group?.source, group?.class, isLayer ? `torch.${group?.source ?? ""}` : ""];
    };
    const groups = model.boxes
      .filter((box) => box.parent && box.node === undefined)
      .map((box) => ({
        target: { box },
        names: lower(groupNames(box)),
        kinds: lower(groupKinds(box)),
        place: box.group?.path?.toLowerCase() ?? "",
      }));
    const nodes = model.data.nodes.map(({ name, state }, node) => {
      const target = model.target(node);
      const own = target.box?.node === node ? [target.box] : [];
      const { target: operator, label, family, function: spelling, callable } = model.traits(node);
      const packet = operator?.split(".").slice(0, 2).join(".");
      const tags = this.paints.flatMap((paint) => paint.marksOf(node).map((mark) => mark.region?.tag));
      return {
        target,
        names: lower([name, model.qualifiedName(node), state, ...own.flatMap(groupNames)]),
        kinds: lower([operator, packet, label, family, spelling, callable, ...own.flatMap(groupKinds), ...tags]),
        place: model.moduleOf(target.box)?.path?.toLowerCase() ?? "",
      };
    });
    const isDrawn = (entry: Entry) => entry.target.box?.node === entry.target.node;
    return [...groups, ...nodes.filter(isDrawn), ...nodes.filter((entry) => !isDrawn(entry))];
  }
}

/** How a word of the query fits a text. */
interface Word {
  isAll: (text: string) => boolean;
  /** Whether it is the last parts of a dotted name. */
  isEnd: (text: string) => boolean;
  isIn: (text: string) => boolean;
}

const WILDCARDS = new Map([
  ["*", "[^.]*"],
  ["?", "[^.]"],
  ["**.", "(?:[^.]*\\.)*"],
  ["**", ".*"],
]);

/** A number fits only as a whole, so `layers.7` is not in `layers.70`. A glob fits only whole parts, as in `--module`. */
function wordOf(word: string): Word {
  const source = word
    .replace(/\*{3,}/g, "**")
    .replace(/\*\*\.?|[^\w]/g, (sign) => WILDCARDS.get(sign) ?? escaped(sign));
  const test = (before: string, after: string) => {
    const expression = new RegExp(`${before}${source}${after}`);
    return (text: string) => expression.test(text);
  };
  const isIn = /[*?]/.test(word)
    ? test("(?:^|[.:])", "(?:$|\\.)")
    : test(/^\d/.test(word) ? "(?<!\\d)" : "", /\d$/.test(word) ? "(?!\\d)" : "");
  return { isAll: test("^", "$"), isEnd: test("\\.", "$"), isIn };
}

function escaped(sign: string): string {
  return `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function distance({ names, kinds, place }: Entry, { isAll, isEnd, isIn }: Word): number {
  if (names.some(isAll)) return 0;
  if (kinds.some(isAll) || names.some(isEnd)) return 1;
  if (names.some(isIn)) return 2;
  if (kinds.some(isIn)) return 3;
  return isIn(place) ? 4 : Infinity;
}
