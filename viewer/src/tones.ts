// The style sheet has a few colours that are easy to tell apart. Further ones are made up, so that none repeats.

import { html } from "./dom";

const PALETTE = 8;
const GOLDEN_RATIO = 0.618034;
/** The hues outside these are orange and red, which mean something. */
const [FIRST_HUE, LAST_HUE] = [70, 330];

let defined = PALETTE;

/** The class of the style sheet that has the colour with this number. */
export function numberedTone(number: number): string {
  for (; defined <= number; defined++) {
    const hue = FIRST_HUE + ((defined * GOLDEN_RATIO) % 1) * (LAST_HUE - FIRST_HUE);
    const colour = `hsl(${hue.toFixed(1)} ${defined % 2 ? 35 : 75}% var(--tone-lightness))`;
    document.head.append(html("style", {}, `.tone-${defined} { --tone: ${colour} }`));
  }
  return `tone-${number}`;
}
