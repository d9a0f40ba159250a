// Writes pages with the command and opens them from disk in headless Chromium.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const FXPART = process.env.FXPART ?? path.join(ROOT, "build", "tools", "fxpart");

export function fxpart(...args) {
  return execFileSync(FXPART, args, { encoding: "utf8", maxBuffer: Infinity, stdio: "pipe" });
}

/** Returns the page's address. */
export function writePage(file, input, ...options) {
  fxpart("view", input, ...options, "-o", file);
  return pathToFileURL(file).href;
}

export function launch() {
  const folders = process.env.PATH.split(path.delimiter);
  const executablePath =
    process.env.CHROMIUM ?? folders.map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
  if (!executablePath) throw new Error("install chromium, or name a Chromium in the variable CHROMIUM");
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args });
}

/** `problems` collects what the page logs or throws, and any request but that for the page itself. */
export async function newPage(browser, problems, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true, ...options });
  page.on("console", (message) => problems.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => problems.push(`error: ${error.stack}`));
  page.on("request", (request) => {
    const isPage = request.isNavigationRequest() && request.url().startsWith("file:");
    if (!isPage) problems.push(`request: ${request.url()}`);
  });
  return page;
}

export function box(page, label) {
  return page.locator(`.box[aria-label=${JSON.stringify(label)}]`);
}
