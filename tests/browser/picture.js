// What the picture's tests do again and again.
import { deflateSync } from "node:zlib";

/** @typedef {import("../../www/split/browser.js").Page} Page */

/**
 * @param {Page} page
 * @param {string} name such as "queue:Q2"
 */
export const node = (page, name) => page.locator(`[data-node="${name}"]`);

/**
 * Waits until a node says `state` about itself, such as "1 ready, 0 unacked".
 * @param {Page} page
 * @param {string} name
 * @param {string} state
 */
export const shows = (page, name, state) => node(page, name).and(page.getByRole("button", { name: `, ${state}` })).waitFor();

/**
 * @param {Page} page
 * @param {string} name
 */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/**
 * Drags the scrubber to `ms`, which pauses, and waits for the picture to get there.
 * @param {Page} page
 * @param {number} ms
 */
export async function scrubTo(page, ms) {
  await page.getByRole("slider", { name: "Moment" }).fill(String(ms));
  await page.getByRole("timer").getByText(`${(ms / 1000).toFixed(1)} s`, { exact: true }).waitFor();
}

/**
 * @param {Page} page
 * @param {string} speed such as "4×"
 */
export async function playAt(page, speed) {
  await page.getByRole("combobox", { name: "Speed" }).selectOption(speed);
  await press(page, "Play");
}

/**
 * The address of a link that holds `text`, made without Warren's own code.
 * @param {string | Buffer} text
 */
export const linkTo = (text) => `#s=1.${deflateSync(text).toString("base64url")}`;
