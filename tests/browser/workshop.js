// What the workshop's tests share: the controls, as a person finds them.
import { readFile } from "node:fs/promises";

/** @typedef {import("../../www/split/browser.js").Page} Page */

/** @param {Page} page @param {string} name */
export const button = (page, name) => page.getByRole("button", { name, exact: true });
/** @param {Page} page */
export const editor = (page) => page.getByRole("textbox", { name: "Scenario text" });

/** @param {Page} page @param {string} menu @param {string} choice */
export async function choose(page, menu, choice) {
  await button(page, menu).click();
  await page.locator(":popover-open").getByRole("button", { name: choice, exact: true }).click();
}

/** Waits until the editor holds `text`. @param {Page} page @param {string} text */
export async function textIs(page, text) {
  try {
    await page.waitForFunction((wanted) => document.querySelector("textarea").value === wanted, text);
  } catch (cause) {
    throw new Error(`the text is\n${await editor(page).inputValue()}\nand not\n${text}`, { cause });
  }
}

/** @param {Page} page @param {string} choice an entry of the File menu @returns {Promise<string>} */
export async function download(page, choice) {
  const [file] = await Promise.all([page.waitForEvent("download"), choose(page, "File", choice)]);
  return readFile(await file.path(), "utf8");
}

/** @param {Page} page @param {string} name @param {string} text */
export async function drop(page, name, text) {
  const dataTransfer = await page.evaluateHandle(
    (file) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([file.text], file.name));
      return transfer;
    },
    { name, text },
  );
  await page.dispatchEvent("main", "dragover", { dataTransfer });
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

/** @param {Page} page @returns {Promise<string>} */
export async function shareLink(page) {
  await button(page, "Share").click();
  const link = await page.getByRole("textbox", { name: "Link" }).inputValue();
  await page.keyboard.press("Escape");
  return link;
}

/** @param {Page} page @returns {Promise<string>} */
export const stored = (page) => page.evaluate(() => JSON.stringify({ ...localStorage }));
