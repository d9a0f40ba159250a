// Writes pages with the command and opens them from disk in a headless browser.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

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

function findBrowser(variable, ...names) {
  const candidates = process.env.PATH.split(path.delimiter).flatMap((folder) =>
    names.map((name) => path.join(folder, name)),
  );
  const found = process.env[variable] ?? candidates.find(fs.existsSync);
  if (!found) throw new Error(`install ${names[0]}, or name it in the variable ${variable}`);
  return found;
}

export function launch() {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath: findBrowser("CHROMIUM", "chromium"), args });
}

/** An ordinary Firefox, driven by WebDriver BiDi. Without DNS it cannot call home. */
export function launchFirefox() {
  const executablePath = findBrowser("FIREFOX", "firefox-esr", "firefox");
  return firefox.launch({ channel: "moz-firefox", executablePath, firefoxUserPrefs: { "network.dns.disabled": true } });
}

/** `problems` collects what the page logs or throws, and any request but that for the page itself. */
export async function newPage(browser, problems, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true, ...options });
  page.setDefaultTimeout(15_000);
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
