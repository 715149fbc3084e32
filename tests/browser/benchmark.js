// Measures a release build of the page: its frames, a scrub, and an hour's memory.
// Run `make page` first, then `npm run benchmark`. Two arguments give the minutes, and the heavy scenario's scale.
import { startSite } from "./harness.js";
import { linkTo, playAt } from "./picture.js";

const minutes = Number(process.argv[2] ?? 60);
const scale = Number(process.argv[3] ?? 1);

/** 25 groups of a producer, an exchange, 3 queues and 3 consumers; each producer sends 40 a second. */
const HEAVY = Array.from({ length: 25 * scale }, (_, group) => [
  `exchange x${group} topic`,
  ...["a", "b", "c"].map((word) => {
    const queue = `q${group}${word}`;
    return `queue ${queue}\nbind ${queue} to x${group} ${word}.*\nconsumer c${group}${word} on ${queue} prefetch=5 takes=50ms`;
  }),
  `at ${group}ms producer p${group} to x${group} [a.x b.x c.x] "m {n}" every=25ms`,
])
  .flat()
  .join("\n");

/** Runs before the page, to get hold of its memory. */
function watchMemory() {
  const instantiate = WebAssembly.instantiate;
  WebAssembly.instantiate = async (...parts) => {
    const made = await instantiate(...parts);
    window.memory = made.exports.memory;
    return made;
  };
}

/**
 * The main thread's CPU time from each animation frame to the next, in ms, for trace events of these names.
 * CPU time, unlike time on the wall, hardly depends on what else the machine is doing.
 * @param {object[]} trace
 * @param {string[]} names
 */
function timePerFrame(trace, names) {
  const { pid, tid } = trace.find(({ name }) => name === "FireAnimationFrame");
  const events = trace.filter((event) => event.pid === pid && event.tid === tid && event.tdur).sort((a, b) => a.ts - b.ts || b.dur - a.dur);
  const frames = [0];
  let countedUntil = 0;
  for (const { name, ts, dur, tdur } of events) {
    if (names.includes(name) && ts >= countedUntil) {
      frames[frames.length - 1] += tdur / 1000;
      countedUntil = ts + dur;
    }
    if (name === "FireAnimationFrame") frames.push(0);
  }
  return frames;
}

/** Runs in the page: scrubs to `ms`, and waits until the picture shows it. */
async function scrub(ms) {
  const slider = document.querySelector("[type=range]");
  slider.max = Math.max(ms, slider.max);
  slider.value = ms;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  do await new Promise((drawn) => setTimeout(drawn));
  while (document.querySelector(".theatre").matches("[aria-busy=true]"));
}

const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)].toFixed(1);
const megabytes = (page) => page.evaluate(() => (window.memory.buffer.byteLength / 1e6).toFixed(0));

const site = await startSite();
for (const [name, address] of [["animals", ""], [`${200 * scale} nodes, ${1000 * scale} messages a second`, linkTo(HEAVY)]]) {
  await site.visit(address, async (page) => {
    await page.addInitScript(watchMemory);
    await page.reload();
    await page.locator(".node").first().waitFor();
    await page.evaluate(scrub, 3000);
    await playAt(page, "1×");
    const browser = page.context().browser();
    await browser.startTracing(page, { categories: ["devtools.timeline", "disabled-by-default-devtools.timeline", "v8.execute"] });
    await page.waitForTimeout(10_000);
    const { traceEvents } = JSON.parse(await browser.stopTracing());
    console.log(name);
    for (const [work, names] of [["script", ["FireAnimationFrame", "TimerFire", "RunMicrotasks"]], ["with style, layout and paint", ["RunTask"]]]) {
      const frames = timePerFrame(traceEvents, names);
      console.log(`  ${work}: median ${percentile(frames, 0.5)} ms, 95th percentile ${percentile(frames, 0.95)} ms, over ${frames.length} frames`);
    }

    const memory = [];
    for (let sixth = 1; sixth <= 6; sixth++) {
      await page.evaluate(scrub, minutes * 10_000 * sixth);
      memory.push(await megabytes(page));
    }
    console.log(`  memory after each sixth of ${minutes} minutes: ${memory.join(", ")} MB`);
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
    const cpuMs = async () => (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value * 1000;
    const scrubs = [];
    for (let turn = 1; turn <= 20; turn++) {
      const before = await cpuMs();
      await page.evaluate(scrub, minutes * 60_000 - ((turn * 73_700) % Math.min(180_000, minutes * 60_000)));
      scrubs.push((await cpuMs()) - before);
    }
    console.log(`  a scrub within the last 3 minutes: median ${percentile(scrubs, 0.5)} ms, slowest of 20 ${percentile(scrubs, 1)} ms`);
  });
}
await site.close();
