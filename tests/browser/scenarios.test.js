// The scenario suite in the page's wasm, which must tell the very story that the native build tells.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { startSite } from "./harness.js";

const SUITE = path.resolve(import.meta.dirname, "../scenarios");
const WARREN = path.resolve(import.meta.dirname, "../../target/debug/warren");

test("every scenario passes in Chromium, with the native trace byte for byte", async (t) => {
  const site = await startSite();
  t.after(() => site.close());
  await site.visit("?embed", async (page) => {
    await page.waitForFunction(() => window.warren);
    const names = readdirSync(SUITE);
    assert(names.length > 0);
    for (const name of names) {
      const file = path.join(SUITE, name);
      // This throws if an expectation fails. Its last two lines are the result and the totals.
      const native = execFileSync(WARREN, ["run", "--trace", file], { encoding: "utf8", maxBuffer: 1 << 26 });
      const trace = await page.evaluate((text) => window.warren.trace(text), readFileSync(file, "utf8"));
      assert.equal(trace, `${native.split("\n").slice(0, -3).join("\n")}\n`, name);
    }
  });
});
