import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { DIST, screenshot, startSite } from "./harness.js";
import { node } from "./picture.js";
import { stored } from "./workshop.js";

const site = await startSite({ inTwoParts: true });
after(() => site.close());

const manual = await readFile(new URL("../../docs/embedding.md", import.meta.url), "utf8");
const [directExample, messageExample] = [...manual.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);

/** Puts the embedded page in a frame of a page that runs `script`, and collects what that logs. */
async function host(page, address, script) {
  const body = `<main><iframe src="${address}" width="900" height="480"></iframe></main>
    <script>const logged = []; console.log = (value) => logged.push(value); ${script}</script>`;
  await page.route("**/host.html", (route) => route.fulfill({ contentType: "text/html", body }));
  await page.goto(`${site.url}host.html`);
}

test("the manual's first example does what it says", () =>
  site.visit("", async (page) => {
    await host(page, "./?embed#new", `frames[0].addEventListener("warren-ready", () => { ${directExample} });`);
    await page.waitForFunction("logged.length === 2");
    assert.deepEqual(await page.evaluate("logged"), [["hello"], "dropped"]);
    await screenshot(page, "embedded");
    assert.equal(await page.frameLocator("iframe").getByRole("button", { name: "Share" }).count(), 0);
  }));

test("the manual's example of calls by message does what it says", () =>
  site.visit("", async (page) => {
    await host(page, "./?embed#example=animals", messageExample);
    await page.waitForFunction("logged.length === 1");
    assert.deepEqual(await page.evaluate("logged[0].map(({ name }) => name)"), ["Q1", "Q2"]);
  }));

test("the API has the declared methods, refuses mistakes, and saves nothing", () =>
  site.visit("?embed", async (page) => {
    await page.waitForFunction(() => window.warren);
    const types = await readFile(`${DIST}/warren.d.ts`, "utf8");
    const declared = [...types.matchAll(/^ {2}(\w+)\(/gm)].map(([, name]) => name);
    const present = await page.evaluate(() => Object.getOwnPropertyNames(Object.getPrototypeOf(window.warren)));
    assert.deepEqual(present.filter((name) => !/^(constructor|free|_)/.test(name)).sort(), declared.sort());

    const [kinds, queues] = await page.evaluate(() => {
      const { warren } = window;
      warren.load("queue q x-max-priority=5\nconsumer c on q manual prefetch=1");
      warren.pause();
      for (const priority of [0, 1, 5]) warren.publish("", "q", `p${priority}`, { priority, persistent: true, mandatory: false });
      warren.act("c: ack");
      warren.advance(0);
      return [warren.events().filter(({ message }) => message === 1).map(({ kind }) => kind), warren.snapshot().queues];
    });
    assert.deepEqual(kinds, ["published", "routed", "enqueued", "delivered", "acked"]);
    assert.deepEqual(queues, [{ vhost: "/", name: "q", ready: 1, unacked: 1, messages: ["p1"] }]);

    await assert.rejects(page.evaluate(() => window.warren.load("queue a\nqeueu b")), /2:1: `qeueu` is not a statement/);
    await assert.rejects(page.evaluate(() => window.warren.publish("", "q", "", { priorty: 1 })), /Did you mean `priority`/);
    await assert.rejects(page.evaluate(() => window.warren.advance(-1)), /milliseconds/);
    await node(page, "queue:q").waitFor();
    assert.equal(await stored(page), "{}");
  }));
