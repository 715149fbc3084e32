import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startSite } from "./harness.js";

const site = await startSite();
after(() => site.close());

test("the chosen theme survives a reload", () =>
  site.visit("", async (page) => {
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.getByRole("button", { name: "Switch between light and dark" }).click();
    const dark = await paper();
    assert.notEqual(dark, light);
    await page.reload();
    await page.locator("html[data-theme=dark] main").waitFor();
    assert.equal(await paper(), dark);
  }));
