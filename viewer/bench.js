// Times the page of one model: node bench.js MODEL.pt2 [OPTIONS OF fxpart view]
// Each time runs to the frame after the one that shows the change, in a new tab, and is a median.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";

import { launch, newPage, writePage } from "./test/browser.js";

const RUNS = 7;

/** Runs in the page before its own script. */
function installClock() {
  window.painted = () =>
    new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now()))));
  window.firstDrawn = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(".drawing")) return;
      observer.disconnect();
      resolve(window.painted());
    });
    observer.observe(document, { childList: true, subtree: true });
  });
}

/** Runs in the page. Opens the largest group, its third layer, and that layer's largest part. */
async function measure() {
  const times = { "drawn, from navigation": await window.firstDrawn };
  const time = async (name, action) => {
    await window.painted();
    const start = performance.now();
    action();
    times[name] = (await window.painted()) - start;
  };
  const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
  const expand = (name, box) => box && time(`expand ${name}`, () => click(box.querySelector(".toggle")));
  const closedIn = (selector) => [...document.querySelectorAll(`${selector} .closed`)];
  const operators = (box) =>
    Number(/([\d,]+) ops?$/.exec(box.querySelector(".note")?.textContent)?.[1].replaceAll(",", "") ?? 0);
  const largest = (boxes) => boxes.sort((a, b) => operators(b) - operators(a))[0];

  await expand("the largest group", largest(closedIn(".drawing")));
  const layers = closedIn(".selected");
  await expand("a layer in it", layers[2]);
  await expand("the layer's largest part", largest(closedIn(".selected")));
  const search = document.getElementById("search");
  search.focus();
  search.value = "mul";
  await time("first search", () => search.dispatchEvent(new Event("input")));
  const [plain] = document.querySelectorAll("#overlays button");
  if (plain) await time("switch overlay", () => click(plain));
  return times;
}

const [model, ...options] = process.argv.slice(2);
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "fxpart-viewer-"));
const browser = await launch();
try {
  const file = path.join(folder, "page.html");
  const start = performance.now();
  const address = writePage(file, path.resolve(model), ...options);
  const written = performance.now() - start;
  const problems = [];
  const runs = [];
  while (runs.length < RUNS) {
    const page = await newPage(browser, problems);
    await page.addInitScript(installClock);
    await page.goto(address);
    runs.push(await page.evaluate(measure));
    await page.close();
  }
  if (problems.length > 0) throw new Error(problems.join("\n"));

  console.log(`${path.basename(model)} in Chromium ${browser.version()}, ${os.cpus()[0].model}`);
  console.log(
    `${"page".padEnd(34)}${(fs.statSync(file).size / 1e6).toFixed(2)} MB, written in ${Math.round(written)} ms`,
  );
  for (const name of Object.keys(runs[0])) {
    const times = runs.map((run) => Math.round(run[name])).sort((a, b) => a - b);
    console.log(`${name.padEnd(34)}${times[RUNS >> 1]} ms (${times[0]} to ${times.at(-1)})`);
  }
} finally {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
}
