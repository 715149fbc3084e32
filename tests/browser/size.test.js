// The first load, and how the rest of the page arrives.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { stopClocks } from "../../www/split/browser.js";
import { assertAccessible, screenshot, startSite } from "./harness.js";
import { node, press } from "./picture.js";
import { drop } from "./workshop.js";

const site = await startSite({ inTwoParts: true });
after(() => site.close());

const MOST_BYTES = 500_000;
const REST = "**/rest-*.wasm";
const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, colorScheme: "dark" };

for (const [name, device] of [["a desktop", {}], ["a phone", PHONE]]) {
  test(`on ${name}, opening the page and leaving it running fetches at most 500 kB gzipped`, (t) =>
    site.visit("", async (page) => {
      const fetched = [];
      // Routing turns the cache off, and sees each request before it is answered.
      await page.route("**", async (route) => {
        const response = await route.fetch();
        fetched.push([route.request().url(), gzipSync(await response.body()).length]);
        await route.fulfill({ response });
      });
      await page.reload();
      await page.getByRole("button", { name: /^consumer C1, 1 held/ }).waitFor();
      const opening = fetched.splice(0);
      const bytes = opening.reduce((sum, [, size]) => sum + size, 0);
      t.diagnostic(`${bytes} bytes gzipped`);
      assert(bytes <= MOST_BYTES, opening.join("\n"));

      await page.addInitScript(stopClocks, 0);
      await page.reload();
      await page.locator("main").waitFor();
      await page.evaluate(() => window.playFrames(3000, 100));
      assert.match(await page.getByRole("timer").textContent(), /^[45]:/);
      const addresses = new Set(opening.map(([address]) => address));
      assert.deepEqual(fetched.filter(([address]) => !addresses.has(address)), []);
    }, device));
}

/** Keeps the rest from arriving until the returned function is called. A request that blocks the page fails. */
async function delayRest(page) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route(REST, (route) => (route.request().resourceType() === "xhr" ? route.abort() : released.then(() => route.continue())));
  await node(page, "queue:Q1").waitFor();
  return release;
}

test("while the rest is on its way the picture runs and a key lights it, and what else was done follows", () =>
  site.visit("", async (page) => {
    const release = await delayRest(page);
    await page.getByLabel("Routing key").click();
    await page.keyboard.type("lazy.pink.rabbit");
    await page.getByText("✓ #=pink.rabbit").waitFor();
    await page.keyboard.press("Enter");
    await page.getByRole("combobox", { name: "Speed" }).selectOption("2×");
    await page.getByRole("checkbox", { name: "Pause on drop" }).click();
    await node(page, "queue:Q2").locator(".name").click();
    await page.getByRole("alert").getByText("Loading…").waitFor();
    const moment = await page.getByRole("timer").textContent();
    await page.getByRole("timer").filter({ hasNotText: moment }).waitFor();
    await screenshot(page, "loading");
    await assertAccessible(page);

    release();
    await page.getByRole("complementary").getByRole("heading", { name: "Q2" }).waitFor();
    assert.equal((await page.evaluate(() => window.warren.text())).match(/publish animals lazy.pink.rabbit/g).length, 1);
    assert.equal(await page.getByRole("combobox", { name: "Speed" }).inputValue(), "2×");
    assert(await page.getByRole("checkbox", { name: "Pause on drop" }).isChecked());
    assert.equal(await page.getByRole("alert").count(), 0);
  }));

test("a file that is dropped before the rest has come is opened", () =>
  site.visit("", async (page) => {
    const release = await delayRest(page);
    await drop(page, "early.warren", "queue early");
    release();
    await node(page, "queue:early").waitFor();
  }));

test("a script's call fetches the rest at once", () =>
  site.visit("", async (page) => {
    await page.waitForFunction(() => window.warren);
    await assert.rejects(page.evaluate(() => window.warren.load("qeueu b")), /`qeueu` is not a statement/);
    await page.getByRole("link", { name: "Classroom" }).click();
    await page.getByRole("heading", { name: "The ten-minute tour" }).waitFor();
  }));

test("a part that cannot be fetched gets a message, and another try works", () =>
  site.visit("", async (page, expectOutage) => {
    expectOutage();
    await page.route(REST, (route) => route.abort());
    // One event is one try. A whole click is several, of which the last might outlive the outage.
    await page.getByRole("button", { name: "Examples" }).dispatchEvent("click");
    await page.getByRole("alert").getByText("could not be loaded").waitFor();
    await page.unroute(REST);
    await press(page, "Examples");
    await page.getByRole("button", { name: /^Fanout/ }).click();
    await node(page, "exchange:news").waitFor();

    await page.route(REST, (route) => route.fulfill({ status: 404 }));
    await page.reload();
    await page.getByRole("alert").getByText("could not be loaded").waitFor();
  }));
