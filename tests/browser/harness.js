// Serves dist/ under a sub-path on a free port, and opens it in the system's Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";
import { gzipSync } from "node:zlib";
import axe from "axe-core";
import { chromium } from "playwright-core";

const ROOT = path.resolve(import.meta.dirname, "../..");
export const DIST = process.env.WARREN_DIST ?? path.join(ROOT, "dist");
const SUB_PATH = "/some/sub/path/";
const MEDIA_TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
  ".svg": "image/svg+xml",
};
const BROWSERS = [
  process.env.CHROMIUM,
  "/usr/bin/chromium",
  "/usr/bin/chromium-browser",
  "/usr/bin/google-chrome",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/** @returns {Promise<import("node:http").Server>} */
async function serveDist() {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const file = path.join(DIST, pathname.slice(SUB_PATH.length) || "index.html");
    if (!pathname.startsWith(SUB_PATH) || !existsSync(file)) return response.writeHead(404).end();
    response.writeHead(200, { "content-type": MEDIA_TYPES[path.extname(file)] ?? "application/octet-stream" });
    response.end(await readFile(file));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return server;
}

/** The gzipped size of all that a browser fetches from dist/. */
export async function firstLoadBytes() {
  const files = (await readdir(DIST)).filter((name) => path.extname(name) in MEDIA_TYPES);
  const sizes = await Promise.all(files.map(async (name) => gzipSync(await readFile(path.join(DIST, name)), { level: 9 }).length));
  return sizes.reduce((sum, size) => sum + size);
}

/** Starts the server and the browser. Call `close` when done. */
export async function startSite() {
  const executablePath = BROWSERS.find((file) => file && existsSync(file));
  assert(executablePath, "no Chromium found: install one, or set CHROMIUM to its path");
  const [server, browser] = await Promise.all([serveDist(), chromium.launch({ executablePath })]);
  const url = `http://127.0.0.1:${server.address().port}${SUB_PATH}`;
  return {
    url,
    /**
     * Runs `use` on the page as a new visitor. It fails if the page throws, logs an error or fetches from elsewhere.
     * @param {string} address relative to the site (such as "#/classroom"), or absolute
     * @param {(page: import("playwright-core").Page, expectOutage: () => void) => Promise<void>} use
     *   calls `expectOutage` before it kills the server, after which failed requests are no fault
     * @param {import("playwright-core").BrowserContextOptions} options
     */
    async visit(address, use, options = {}) {
      const context = await browser.newContext({ viewport: { width: 1360, height: 800 }, ...options });
      context.setDefaultTimeout(Number(process.env.WARREN_PATIENCE_MS ?? 60_000));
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
    async close() {
      await browser.close();
      server.close();
    },
  };
}

/**
 * Saves target/screenshots/NAME.png.
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
export async function screenshot(page, name) {
  await page.screenshot({ path: path.join(ROOT, "target/screenshots", `${name}.png`) });
}

/**
 * Fails on anything that axe-core calls serious or critical.
 * @param {import("playwright-core").Page} page
 */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`), []);
}
