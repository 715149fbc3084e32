// Measures a release build of the page: its download, its frames, a scrub, and an hour's memory.
// Run `make page` first, then `npm run benchmark` on a quiet machine.
import { readdir, readFile } from "node:fs/promises";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { DIST, startSite } from "./harness.js";
import { linkTo, playAt } from "./picture.js";

/** 25 groups of a producer, an exchange, 3 queues and 3 consumers; each producer sends 40 a second. */
const HEAVY = Array.from({ length: 25 }, (_, group) => [
  `exchange x${group} topic`,
  ...["a", "b", "c"].map((word) => {
    const queue = `q${group}${word}`;
    return `queue ${queue}\nbind ${queue} to x${group} ${word}.*\nconsumer c${group}${word} on ${queue} prefetch=5 takes=50ms`;
  }),
  `at ${group}ms producer p${group} to x${group} [a.x b.x c.x] "m {n}" every=25ms`,
])
  .flat()
  .join("\n");

/** Runs before the page: adds up the script time between one animation frame and the next. */
function instrument() {
  const meter = { frames: [], busy: 0, depth: 0, frameTime: 0 };
  const timed = (callback, isFrame) => (argument) => {
    if (isFrame && argument !== meter.frameTime) {
      meter.frames.push(meter.busy);
      Object.assign(meter, { busy: 0, frameTime: argument });
    }
    const start = performance.now();
    meter.depth++;
    try {
      return callback(argument);
    } finally {
      if (--meter.depth === 0) meter.busy += performance.now() - start;
    }
  };
  const { requestAnimationFrame, setTimeout, queueMicrotask } = window;
  window.requestAnimationFrame = (callback) => requestAnimationFrame(timed(callback, true));
  window.setTimeout = (callback, ms) => setTimeout(timed(callback), ms);
  // Yew renders in microtasks.
  window.queueMicrotask = (callback) => queueMicrotask(timed(callback));
  const instantiate = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = async (...parts) => {
    const made = await instantiate(...parts);
    meter.memory = made.instance.exports.memory;
    return made;
  };
  window.meter = meter;
}

/** Runs in the page: scrubs to `ms`, and gives the time until the clock is there and the picture drawn. */
async function scrub(ms) {
  const slider = document.querySelector("[type=range]");
  const start = performance.now();
  slider.max = Math.max(ms, slider.max);
  slider.value = ms;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  do await new Promise((drawn) => setTimeout(drawn));
  while (document.querySelector(".theatre").matches("[aria-busy=true]"));
  return performance.now() - start;
}

const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)].toFixed(1);
const megabytes = (page) => page.evaluate(() => (window.meter.memory.buffer.byteLength / 1e6).toFixed(0));

const files = (await readdir(DIST, { withFileTypes: true })).filter((file) => file.isFile());
const sizes = await Promise.all(files.map(async ({ name }) => gzipSync(await readFile(path.join(DIST, name)), { level: 9 }).length));
console.log(`first load: ${(sizes.reduce((sum, size) => sum + size) / 1000).toFixed(0)} kB gzipped`);

const site = await startSite();
const minutes = Number(process.argv[2] ?? 60);
for (const [name, address] of [["animals", ""], ["200 nodes, 1,000 messages a second", linkTo(HEAVY)]]) {
  await site.visit(address, async (page) => {
    await page.addInitScript(instrument);
    await page.reload();
    await page.locator(".node").first().waitFor();
    await page.evaluate(scrub, 3000);
    await playAt(page, "1×");
    await page.evaluate(() => window.meter.frames.splice(0));
    await page.waitForTimeout(10_000);
    const [frames, clock] = [await page.evaluate(() => window.meter.frames), await page.getByRole("timer").textContent()];
    console.log(`${name}: ${frames.length} frames in 10 s, from 3.0 s to ${clock}`);
    console.log(`  script time a frame: median ${percentile(frames, 0.5)} ms, 95th percentile ${percentile(frames, 0.95)} ms`);

    const memory = [];
    for (let sixth = 1; sixth <= 6; sixth++) {
      await page.evaluate(scrub, minutes * 10_000 * sixth);
      memory.push(await megabytes(page));
    }
    console.log(`  memory after each sixth of ${minutes} minutes: ${memory.join(", ")} MB`);
    const scrubs = [];
    for (let turn = 1; turn <= 20; turn++) {
      scrubs.push(await page.evaluate(scrub, Math.max(100, minutes * 60_000 - ((turn * 73_700) % 180_000))));
    }
    console.log(`  a scrub within the last 3 minutes: median ${percentile(scrubs, 0.5)} ms, slowest of 20 ${percentile(scrubs, 1)} ms`);
  });
}
await site.close();
