// Opens every example from the gallery, and saves a screenshot of it in each theme.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, screenshot, startSite } from "./harness.js";
import { press, scrubTo } from "./picture.js";

const site = await startSite();
after(() => site.close());

/** Runs in the page, with its real fonts: each text that lies on another, or sticks out of its box. */
function textFaults() {
  const texts = [...document.querySelectorAll(".picture text")].filter((text) => text.textContent && !text.closest(".token, .tag, .mark"));
  const box = (element) => element.getBoundingClientRect();
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  return texts.flatMap((text, index) => {
    const home = text.closest(".node")?.querySelector(".body") ?? (text.matches(".key") && text.parentNode.querySelector(".pill"));
    const sticksOut = home && (box(text).left < box(home).left || box(text).right > box(home).right);
    const strangers = [...texts.slice(0, index), ...document.querySelectorAll(".picture :is(.body, .pill)")].filter((other) => other !== home);
    const covered = strangers.filter((other) => overlap(box(text), box(other)));
    return sticksOut || covered.length ? [text.textContent] : [];
  });
}

test("no label overlaps anything in any example", () =>
  site.visit("", async (page) => {
    const titles = await page.locator(".example strong").allTextContents();
    assert(titles.length >= 17);
    for (const title of titles) {
      await press(page, "Examples");
      await page.locator(".example").getByText(title, { exact: true }).click();
      await page.getByRole("heading", { name: title, level: 1 }).waitFor();
      await scrubTo(page, title === "Heavy traffic" ? 2000 : 7300);
      // The widest fonts that a system may fall back on, and then the page's own choice.
      for (const fonts of ['"DejaVu Sans", Verdana', ""]) {
        await page.evaluate((fonts) => document.documentElement.style.setProperty("--sans", fonts), fonts);
        assert.deepEqual(await page.evaluate(textFaults), [], `${title} ${fonts}`);
      }
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        await screenshot(page, `gallery/${title.toLowerCase().replaceAll(" ", "-")}-${colorScheme}`);
        if (title === "Channels and a 406") await assertAccessible(page);
      }
    }
  }));
