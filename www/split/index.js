// Splits the page's module into what the opening page runs and the rest. docs/architecture.md says why and how.
//
//   node www/split LINKED WHOLE OUT
//
// LINKED is the module as the linker wrote it, WHOLE is the site that Trunk made of it, and OUT is replaced.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { splitConstants } from "./constants.js";
import { profiles } from "./profile.js";
import { functionsOf, withCustomSection, withoutLinking } from "./wasm.js";

const FEATURES = ["bulk-memory", "multivalue", "mutable-globals", "nontrapping-float-to-int", "reference-types", "sign-ext"];

const [linked, whole, out] = process.argv.slice(2);
const scratch = mkdtempSync(path.join(tmpdir(), "warren-split-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** @param {string} name */
const read = (name) => readFileSync(path.join(scratch, name));
/** @param {string} name @param {Buffer | string} bytes */
const write = (name, bytes) => writeFileSync(path.join(scratch, name), bytes);
/** @param {string} tool @param {string[]} words */
const binaryen = (tool, ...words) => execFileSync(tool, [...FEATURES.map((it) => `--enable-${it}`), ...words], { cwd: scratch, stdio: "inherit" });

const [module, glue] = [".wasm", ".js"].map((end) => readdirSync(whole).find((name) => name.endsWith(end)));

/**
 * Trunk's page, with another script and without its early fetch of the whole module.
 * @param {string} script
 */
function pageWith(script) {
  const page = readFileSync(path.join(whole, "index.html"), "utf8");
  const [trunkScript, preload] = [/<script\b.*?<\/script>/s, /<link[^>]*\.wasm[^>]*>/];
  assert(trunkScript.test(page) && preload.test(page), "Trunk's page has a script and preloads the module");
  return page.replace(preload, "").replace(trunkScript, () => `<script type="module">${script}</script>`);
}

/** Writes opening.wasm and rest.wasm, and gives the names of the functions in the rest. */
async function splitFunctions() {
  cpSync(whole, scratch, { recursive: true });
  write("whole.wasm", withoutLinking(read(module)));
  // Functions with like names have like code, which gzip finds if it stands together.
  binaryen("wasm-opt", "--reorder-functions-by-name", "-g", "whole.wasm", "-o", "whole.wasm");
  binaryen("wasm-split", "--instrument", "whole.wasm", "-o", module);
  write("index.html", pageWith(`import init from "./${glue}"; window.started = init("./${module}").then((wasm) => { window.wasm = wasm; });`));
  const names = (await profiles(scratch)).map((profile, index) => {
    write(`${index}.profile`, profile);
    return `${index}.profile`;
  });
  binaryen("wasm-split", "--merge-profiles", ...names, "-o", "all.profile");
  const split = (...words) => binaryen("wasm-split", "whole.wasm", "--profile=all.profile", "-o1", "opening.wasm", "-o2", "rest.wasm", ...words);
  split("-g");
  const absent = new Set(functionsOf(read("rest.wasm")).map(({ name }) => name));
  // Without -g the parts know each other's functions by short names.
  split();
  return absent;
}

/**
 * Blanks the constants that the opening part cannot reach, and gives them.
 * @param {Set<string>} absent the functions that it lacks
 */
function takeConstants(absent) {
  const { address, whole, needed } = splitConstants(readFileSync(linked), absent);
  const opening = read("opening.wasm");
  const at = opening.indexOf(whole);
  assert(at >= 0, `the site was not made from ${linked}`);
  needed.copy(opening, at);
  write("opening.wasm", opening);
  return { address, blanked: whole.map((byte, index) => byte - needed[index]) };
}

/**
 * A part's name holds its hash, as parts of two builds must never meet.
 * @param {string} part
 * @param {Buffer} bytes
 */
function publish(part, bytes) {
  const name = `${part}-${createHash("sha256").update(bytes).digest("hex").slice(0, 16)}.wasm`;
  writeFileSync(path.join(out, name), bytes);
  return `./${name}`;
}

const constants = takeConstants(await splitFunctions());

rmSync(out, { recursive: true, force: true });
cpSync(whole, out, { recursive: true, filter: (file) => !file.endsWith(module) });
const parts = {
  glue: `./${glue}`,
  opening: publish("opening", read("opening.wasm")),
  rest: publish("rest", withCustomSection(read("rest.wasm"), "constants", constants.blanked)),
  constantsAt: constants.address,
};
const loader = readFileSync(new URL("loader.js", import.meta.url), "utf8");
writeFileSync(path.join(out, "index.html"), pageWith(`${loader}\nstart(${JSON.stringify(parts)});`));
