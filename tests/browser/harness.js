// Serves dist/ under a sub-path on a free port, and opens it in the system's Chromium.
import assert from "node:assert/strict";
import path from "node:path";
import axe from "axe-core";
import { openFolder } from "../../www/split/browser.js";

/** @typedef {import("../../www/split/browser.js").Page} Page */

const ROOT = path.resolve(import.meta.dirname, "../..");
export const DIST = process.env.WARREN_DIST ?? path.join(ROOT, "dist");

/** Runs before the page, which loads both its parts at once if anything is saved. */
function askForWholePage() {
  if (origin !== "null") localStorage.setItem("warren.visited", "");
}

/**
 * Starts the server and the browser. Call `close` when done.
 * @param {{inTwoParts?: boolean}} options as for a first visit, in which early events take effect late
 */
export async function startSite({ inTwoParts = false } = {}) {
  const { browser, url, close } = await openFolder(DIST);
  return {
    url,
    /**
     * Runs `use` on the page as a new visitor. It fails if the page throws, logs an error or fetches from elsewhere.
     * @param {string} address relative to the site (such as "#/classroom"), or absolute
     * @param {(page: Page, expectOutage: () => void) => Promise<void>} use
     *   calls `expectOutage` before it kills the server, after which failed requests are no fault
     * @param {import("../../www/split/browser.js").Device} options
     */
    async visit(address, use, options = {}) {
      const context = await browser.newContext({ viewport: { width: 1360, height: 800 }, ...options });
      context.setDefaultTimeout(Number(process.env.WARREN_PATIENCE_MS ?? 60_000));
      if (!inTwoParts) await context.addInitScript(askForWholePage);
      const target = new URL(address, url);
      const faults = [];
      let isServerDown = false;
      const page = await context.newPage();
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (line) => {
        // Chromium logs every 4xx answer, and a refused login is not the page's fault.
        const isExpected = /status of 4\d\d/.test(line.text()) || (isServerDown && /status of 503|net::ERR_/.test(line.text()));
        if (line.type() === "error" && !isExpected) faults.push(line.text());
      });
      page.on("request", (request) => {
        if (![target.origin, "null"].includes(new URL(request.url()).origin)) faults.push(`fetched ${request.url()}`);
      });
      try {
        await page.goto(target.href);
        await page.locator("main").waitFor();
        await use(page, () => {
          isServerDown = true;
        });
      } finally {
        await context.close();
        assert.deepEqual(faults, []);
      }
    },
    close,
  };
}

/**
 * Saves target/screenshots/NAME.png.
 * @param {Page} page
 * @param {string} name
 */
export async function screenshot(page, name) {
  await page.screenshot({ path: path.join(ROOT, "target/screenshots", `${name}.png`) });
}

/**
 * Fails on anything that axe-core calls serious or critical.
 * @param {Page} page
 */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`), []);
}
