// Each test gets pages of its own, and fails if one of them logs, throws or asks for anything.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { describe, after, before, it } from "node:test";

import { box, fxpart, launch, newPage, ROOT, writePage } from "./browser.js";

export { box };
export const EXAMPLE = path.join(ROOT, "examples", "classifier.pt2");

export const fixture = (name) => path.join(ROOT, "test", "fixtures", `${name}.torch2.13.pt2`);

export const ask = (...args) => JSON.parse(fxpart(...args, "--json"));

class Session {
  problems = [];
  pages = [];
  folder = fs.mkdtempSync(path.join(os.tmpdir(), "fxpart-viewer-"));

  constructor(browser) {
    this.browser = browser;
  }

  /** A path as it is, or else a list of nodes as a file of graph JSON. */
  file(graph) {
    return typeof graph === "string" ? graph : this.json("graph.json", { nodes: graph });
  }

  /** A file that is no graph, or a second graph. */
  json(name, content) {
    const file = path.join(this.folder, name);
    fs.writeFileSync(file, JSON.stringify(content));
    return file;
  }

  write(graph, ...options) {
    return writePage(path.join(this.folder, `${this.pages.length}.html`), this.file(graph), ...options);
  }

  async blank(options) {
    const page = await newPage(this.browser, this.problems, options);
    this.pages.push(page);
    return page;
  }

  async visit(address, options) {
    const page = await this.blank(options);
    await page.goto(address);
    await page.waitForSelector(".drawing", { state: "attached" });
    return page;
  }

  open(graph, ...options) {
    return this.visit(this.write(graph, ...options));
  }

  async close() {
    for (const page of this.pages) await page.close();
    fs.rmSync(this.folder, { recursive: true });
  }
}

/** `tests` maps each name to a function of a Session. They share one browser. */
export function suite(name, tests, launchBrowser = launch) {
  describe(name, () => {
    let browser;
    before(async () => (browser = await launchBrowser()));
    after(() => browser.close());
    for (const [title, body] of Object.entries(tests)) {
      it(title, async () => {
        const session = new Session(browser);
        try {
          await body(session);
        } finally {
          await session.close();
          assert.deepEqual(session.problems, []);
        }
      });
    }
  });
}

export function labels(page, selector = ".box") {
  return page.locator(selector).evaluateAll((boxes) => boxes.map((each) => each.getAttribute("aria-label")));
}

export async function selected(page) {
  return (await labels(page, ".box.selected")).join();
}

/** The text of the box itself, not of the boxes in it. */
export function texts(page, label) {
  return box(page, label).locator("> text, > g:not([role]) > text").allTextContents();
}

export function clickBox(page, label) {
  return box(page, label).locator("> .title").click();
}

export function toggle(page, label) {
  return box(page, label).locator("> .toggle").click();
}

export async function search(page, query) {
  await page.keyboard.press("/");
  await page.locator("#search").fill(query);
  await page.keyboard.press("Enter");
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export function details(page) {
  return textOf(page.locator("#details"));
}

export function legend(page) {
  return textOf(page.locator("#legend"));
}

export function chooseOverlay(page, title) {
  return page.locator("#overlays").getByText(title).click();
}

/** Whether the box, with all that it holds, is within the drawing's window. */
export function isInWindow(page, label) {
  return box(page, label)
    .locator("> .outline")
    .evaluate((element) => {
      const [inner, outer] = [element, document.getElementById("canvas")].map((each) => each.getBoundingClientRect());
      return (
        inner.left >= outer.left && inner.right <= outer.right && inner.top >= outer.top && inner.bottom <= outer.bottom
      );
    });
}

/** An element's text, with each run of white space as one space. */
export async function textOf(locator) {
  return (await locator.innerText()).replace(/\s+/g, " ");
}

export async function exportSvg(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("#export").click()]);
  return fs.readFileSync(await download.path(), "utf8");
}

/** Has the page write the text that is outside the window too, by an export that is not saved. */
export function writeAllText(page) {
  return page.evaluate(() => {
    HTMLAnchorElement.prototype.click = () => {};
    document.getElementById("export").click();
  });
}
