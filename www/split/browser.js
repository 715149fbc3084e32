// A folder of static files, opened in the system's Chromium. The browser tests use this too.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").BrowserContextOptions} Device */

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

/**
 * Serves `folder` under a sub-path on a free port, and starts the browser. Call `close` when done.
 * @param {string} folder
 */
export async function openFolder(folder) {
  const executablePath = BROWSERS.find((file) => file && existsSync(file));
  assert(executablePath, "no Chromium found: install one, or set CHROMIUM to its path");
  const browser = await chromium.launch({ executablePath });
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const file = path.join(folder, pathname.slice(SUB_PATH.length) || "index.html");
    if (!pathname.startsWith(SUB_PATH) || !existsSync(file)) return response.writeHead(404).end();
    response.writeHead(200, { "content-type": MEDIA_TYPES[path.extname(file)] ?? "application/octet-stream" });
    response.end(await readFile(file));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return {
    browser,
    url: `http://127.0.0.1:${server.address().port}${SUB_PATH}`,
    async close() {
      await browser.close();
      server.close();
    },
  };
}

/**
 * Runs before a page. It stops the page's clocks, and gives it `playFrames(count, ms)` to move them.
 * @param {number} readingMs what each look at a clock adds, to pass for a slow machine
 */
export function stopClocks(readingMs) {
  const timers = new Map();
  let [nowMs, lateMs, lastId] = [0, 0, 0];
  const start = (call, ms = 0, everyMs = undefined) => {
    timers.set(++lastId, { call, atMs: nowMs + ms, everyMs });
    return lastId;
  };
  const cancel = (id) => timers.delete(id);
  const read = () => {
    lateMs += readingMs;
    return nowMs + lateMs;
  };
  performance.now = read;
  Date.now = read;
  Object.assign(window, {
    setTimeout: (call, ms) => start(call, ms),
    setInterval: (call, ms) => start(call, ms, ms),
    requestAnimationFrame: start,
    clearTimeout: cancel,
    clearInterval: cancel,
    cancelAnimationFrame: cancel,
    async playFrames(count, ms) {
      for (let frame = 0; frame < count; frame++) {
        nowMs += ms;
        for (const [id, timer] of [...timers]) {
          if (timer.atMs > nowMs || !timers.has(id)) continue;
          if (timer.everyMs) timer.atMs += timer.everyMs;
          else timers.delete(id);
          timer.call(nowMs);
          // Yew renders in a microtask.
          await Promise.resolve();
        }
      }
    },
  });
}
