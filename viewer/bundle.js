// Meson's two steps for the viewer. Both write only where they are told to.
//
//   node bundle.js install NPM_DIR                     installs the locked packages that bundling needs
//   node bundle.js build NPM_DIR OUTPUT.cpp DEPFILE    writes the page as a C++ source

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";

const here = path.dirname(fileURLToPath(import.meta.url));
const sources = path.join(here, "src");
const manifests = ["package.json", "package-lock.json"];
const read = (...parts) => fs.readFileSync(path.join(...parts), "utf8");

function install(npmDir) {
  const lock = read(here, "package-lock.json");
  const stamp = path.join(npmDir, "installed-lock.json");
  if (fs.existsSync(stamp) && read(stamp) === lock) return;
  fs.mkdirSync(npmDir, { recursive: true });
  fs.rmSync(stamp, { force: true });
  for (const name of manifests) fs.writeFileSync(path.join(npmDir, name), read(here, name));
  const quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];
  const impatient = ["--prefer-offline", "--fetch-retries=1", "--fetch-retry-mintimeout=1000", "--fetch-timeout=30000"];
  const npm = spawnSync("npm", ["ci", "--omit=dev", "--ignore-scripts", ...quiet, ...impatient], {
    cwd: npmDir,
    stdio: ["ignore", "ignore", "inherit"],
  });
  if (npm.status !== 0) process.exit(1);
  // npm passes over a failed download of esbuild's optional binary.
  loadEsbuild(npmDir).transformSync("");
  fs.writeFileSync(stamp, lock);
}

function loadEsbuild(npmDir) {
  return createRequire(path.join(npmDir, "package.json"))("esbuild");
}

/** The licence of every package that the script may hold, each text once. */
function notices(npmDir) {
  const namesByText = new Map();
  for (const [folder, entry] of Object.entries(JSON.parse(read(here, "package-lock.json")).packages)) {
    if (folder === "" || entry.dev || folder.includes("esbuild")) continue;
    const text = read(npmDir, folder, "LICENSE").trim();
    const name = `${folder.split("node_modules/").at(-1)} ${entry.version}`;
    namesByText.set(text, [...(namesByText.get(text) ?? []), name]);
  }
  const sections = [...namesByText].map(([text, names]) => `${names.join(", ")}\n\n${text}`);
  return `This page includes the following software.\n\n${sections.join("\n\n\n")}`.replaceAll("<", "&lt;");
}

function compile(npmDir, entry) {
  const packages = Object.keys(JSON.parse(read(here, "package.json")).dependencies);
  return loadEsbuild(npmDir).buildSync({
    entryPoints: [path.join(sources, entry)],
    // An alias is resolved in the working directory, so a node_modules beside the sources plays no part.
    absWorkingDir: npmDir,
    alias: Object.fromEntries(packages.map((name) => [name, name])),
    bundle: true,
    format: "iife",
    target: "es2022",
    minify: true,
    legalComments: "none",
    write: false,
  }).outputFiles[0].text;
}

function cppLiteral(text) {
  const escaped = (byte) =>
    byte >= 32 && byte < 127 && !'"\\?'.includes(String.fromCharCode(byte))
      ? String.fromCharCode(byte)
      : `\\${byte.toString(8).padStart(3, "0")}`;
  return `"${Array.from(Buffer.from(text), escaped).join("")}"sv`;
}

function build(npmDir, output, depfile) {
  install(npmDir);
  const parts = { notices: notices(npmDir), style: compile(npmDir, "page.css"), script: compile(npmDir, "main.ts") };
  const halves = read(sources, "page.html")
    .split("{{data}}")
    .map((half) => cppLiteral(half.replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name])));
  fs.writeFileSync(
    output,
    '#include "view/page_template.hpp"\n\nfxpart::view::PageTemplate fxpart::view::page_template() {\n' +
      `  using namespace std::string_view_literals;\n  return {${halves.join(",\n          ")}};\n}\n`,
  );
  const inputs = [
    ...fs.readdirSync(sources).map((name) => path.join(sources, name)),
    ...manifests.map((name) => path.join(here, name)),
  ];
  const forNinja = (file) => file.replace(/[ #]/g, "\\$&").replaceAll("$", "$$$$");
  fs.writeFileSync(depfile, `${forNinja(output)}: ${inputs.map(forNinja).join(" ")}\n`);
}

const [step, npmDir, ...files] = process.argv.slice(2);
({ install, build })[step](path.resolve(npmDir), ...files);
