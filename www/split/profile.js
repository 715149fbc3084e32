// Plays the opening page, to learn which functions it runs. Its clocks are stopped, so each build learns the same.
import { openFolder, stopClocks } from "./browser.js";

/** @typedef {import("./browser.js").Page} Page */

const [DESKTOP, PHONE] = [{ width: 1360, height: 800 }, { width: 390, height: 844 }];
/** The longest frame that the page plays in full. */
const FRAME_MS = 100;

/** Runs in the page. The profile is written to fresh memory. */
function readProfile() {
  const { memory, __write_profile: write } = window.wasm;
  const [PAGE_BYTES, PAGES] = [1 << 16, 16];
  const start = memory.grow(PAGES) * PAGE_BYTES;
  const length = write(start, PAGES * PAGE_BYTES);
  return [...new Uint8Array(memory.buffer, start, length)];
}

/**
 * @param {Page} page
 * @param {number} count
 */
const play = (page, count) => page.evaluate(([count, ms]) => window.playFrames(count, ms), [count, FRAME_MS]);

/**
 * Watches for two hours, and does what loader.js does not hold back.
 * @param {Page} page
 */
async function stay(page) {
  await page.getByLabel("Speed").selectOption("60×");
  await play(page, 1200);
  await page.mouse.move(DESKTOP.width / 2, DESKTOP.height / 2);
  await page.getByLabel("Routing key").focus();
  for (const letter of "lazy.orange.rabbit.兔子兔子兔子兔子兔子..*.#") {
    await page.keyboard.insertText(letter);
    await play(page, 1);
  }
  await page.getByLabel("Routing key").fill("");
  await page.getByLabel("Routing key").blur();
  await page.setViewportSize(PHONE);
}

const VISITS = [
  { device: { viewport: DESKTOP }, readingMs: 0, goOn: stay },
  { device: { viewport: PHONE, reducedMotion: "reduce" }, readingMs: 100, goOn: (page) => page.setViewportSize(DESKTOP) },
];

/**
 * One profile for each kind of visit.
 * @param {string} folder the site, with an instrumented module whose exports are in `window.wasm`
 * @returns {Promise<Buffer[]>}
 */
export async function profiles(folder) {
  const site = await openFolder(folder);
  const visit = async ({ device, readingMs, goOn }) => {
    const page = await site.browser.newPage(device);
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => {
      throw error;
    });
    await page.addInitScript(stopClocks, readingMs);
    await page.goto(site.url);
    await page.evaluate(() => window.started);
    await play(page, 400);
    await goOn(page);
    // A picture of the page waits for its layout, which tells it of its new size.
    await page.screenshot();
    await play(page, 100);
    await page.evaluate(() => window.dispatchEvent(new Event("pagehide")));
    return Buffer.from(await page.evaluate(readProfile));
  };
  try {
    return await Promise.all(VISITS.map(visit));
  } finally {
    await site.close();
  }
}
