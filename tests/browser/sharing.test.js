import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, screenshot, startSite } from "./harness.js";
import { linkTo, node } from "./picture.js";
import { button, choose, download, drop, editor, shareLink, stored, textIs } from "./workshop.js";

const site = await startSite();
after(() => site.close());

const DEFINITIONS = JSON.stringify({
  users: [{ name: "secret-user", password: "secret-password", limits: { "max-channels": 1 } }],
  parameters: [{ component: "shovel", name: "move", value: { "src-uri": "amqp://a:secret-uri@host" } }],
  exchanges: [{ name: "orders", type: "topic" }],
  queues: [{ name: "eu" }, { name: "log", arguments: { "x-queue-type": "stream" } }],
  bindings: [{ source: "orders", destination: "eu", routing_key: "eu.#" }],
});

async function startWork(page, text, queue) {
  await choose(page, "File", "New");
  await editor(page).fill(text);
  await node(page, `queue:${queue}`).waitFor();
}

test("work survives a reload, and editing somebody's link leaves it as it was", () =>
  site.visit("", async (page) => {
    await startWork(page, "// Mine\nqueue mine", "mine");
    await page.reload();
    await node(page, "queue:mine").waitFor();
    const before = await stored(page);
    await page.goto(site.url + linkTo("// Theirs\nqueue theirs\n"));
    await node(page, "queue:theirs").waitFor();
    assert.equal(await stored(page), before);

    await choose(page, "Add", "Queue");
    await page.goto(site.url);
    await node(page, "queue:Q1").waitFor();
    await button(page, "File").click();
    await screenshot(page, "file-menu");
    await assertAccessible(page);
    await button(page, "Mine").click();
    await button(page, "Text").click();
    await textIs(page, "// Mine\nqueue mine");
  }));

test("two tabs that edit one piece of work lose nothing", () =>
  site.visit("", async (page) => {
    await startWork(page, "queue both", "both");
    const other = await page.context().newPage();
    await other.goto(page.url());
    await choose(other, "Add", "Exchange");
    await node(other, "exchange:X1").waitFor();
    await choose(page, "Add", "Queue");
    await node(page, "queue:Q1").waitFor();
    assert.match(await stored(page), /exchange X1/);
    assert.match(await stored(page), /queue Q1/);
  }));

test("work saved in format 1 opens, a newer format is left alone, and a full store is told of", () =>
  site.visit("", async (page) => {
    const newer = "warren-work 2 9999999999999\nsomething else";
    await page.evaluate((value) => {
      localStorage.setItem("warren.work.1", "warren-work 1 1700000000000\nqueue old\n");
      localStorage.setItem("warren.work.2", value);
    }, newer);
    await page.reload();
    await node(page, "queue:old").waitFor();
    await page.evaluate(() => {
      for (let size = 1 << 22; size >= 1; size >>= 1) {
        try {
          localStorage.setItem(`${size}`, "x".repeat(size));
        } catch {
          // Try a smaller piece.
        }
      }
    });
    await choose(page, "Add", "Consumer");
    await page.getByText("The browser will not store this work").waitFor();
    assert.equal(await page.evaluate(() => localStorage.getItem("warren.work.2")), newer);
  }));

test("a link replays exactly what was done, chance included", async () => {
  const text = 'queue q x-dead-letter-exchange=amq.fanout\nqueue dead\nbind dead to amq.fanout\nconsumer c on q takes=300ms rejects=50%\nproducer p to "" q "{n}" every=400ms\n';
  const queuesAt = (page, ms) =>
    page.evaluate((then) => {
      window.warren.pause();
      window.warren.advance(then - window.warren.snapshot().nowMs);
      return window.warren.snapshot().queues;
    }, ms);
  let link;
  let seen;
  await site.visit(linkTo(text), async (page) => {
    await page.waitForFunction(() => window.warren);
    await queuesAt(page, 20_000);
    await page.evaluate(() => window.warren.publish("", "dead", "by hand"));
    await button(page, "Share").click();
    await screenshot(page, "share");
    await button(page, "Copy link").click();
    await page.getByText("The link is on the clipboard.").waitFor();
    link = await page.evaluate(() => navigator.clipboard.readText());
    seen = await queuesAt(page, 25_000);
  }, { permissions: ["clipboard-read", "clipboard-write"] });
  await site.visit(link, async (page) => {
    await page.waitForFunction(() => window.warren);
    assert.deepEqual(await queuesAt(page, 25_000), seen);
    assert.match(await page.evaluate(() => window.warren.text()), /at 20s publish "" dead "by hand"/);
  });
});

test("a file saved on Windows opens, and is saved and exported again", () =>
  site.visit("", async (page) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), choose(page, "File", "Open a scenario or definitions file…")]);
    await chooser.setFiles({ name: "a.warren", mimeType: "text/plain", buffer: Buffer.from("\ufeffQUEUE 订单 durable\r\ncrash\r\nrestart\r\n") });
    await node(page, "queue:订单").waitFor();
    assert.equal(await download(page, "Save as a file"), "QUEUE 订单 durable\ncrash\nrestart\n");
    assert.equal(JSON.parse(await download(page, "RabbitMQ definitions")).queues[0].name, "订单");
    assert.match(await download(page, "Python program (pika)"), /queue_declare\("订单", durable=True\)/);
    assert.match(await download(page, "PHP program (php-amqplib)"), /queue_declare\("订单", durable: true/);
    await page.getByText("line 2: crash").waitFor();
  }));

test("a dropped definitions file is drawn and marked, and its secrets go nowhere", () =>
  site.visit("", async (page) => {
    await drop(page, "definitions.json", DEFINITIONS.replace(/]}$/, ",\n]}"));
    await node(page, "queue:eu").waitFor();
    await page.getByText("line 1: a stray comma").waitFor();
    await page.getByRole("region", { name: "Warnings" }).getByText(/Left out: queue log.*streams/).waitFor();
    await screenshot(page, "dropped-definitions");
    assert.match(await stored(page), /queue eu/);
    assert.doesNotMatch(await stored(page), /secret/);
    await page.goto(await shareLink(page));
    await button(page, "Text").click();
    assert.doesNotMatch(await editor(page).inputValue(), /secret/);

    await drop(page, "cut.json", DEFINITIONS.slice(0, 90));
    await page.getByText("It may have been cut short").waitFor();
    await editor(page).fill(DEFINITIONS.slice(0, 90));
    await button(page, "Share").click();
    await page.getByText("The text is JSON").waitFor();
    assert.doesNotMatch(await stored(page), /secret/);
    await editor(page).fill(DEFINITIONS.replaceAll('"eu"', '"us"'));
    await node(page, "queue:us").waitFor();
    assert.doesNotMatch(await stored(page), /secret/);
  }));

test("a tall topology opens legibly, follows the keyboard, and can be seen whole", () => {
  const queues = Array.from({ length: 33 }, (_, n) => `queue q${n} x-dead-letter-exchange=late\nbind q${n} to events key.${n}\n`);
  return site.visit(linkTo(`exchange events topic\nexchange late fanout\n${queues.join("")}`), async (page) => {
    const isInSight = (name) =>
      node(page, name).evaluate((it) => {
        const [{ y, height }, canvas] = [it.getBoundingClientRect(), it.closest(".canvas").getBoundingClientRect()];
        return y >= canvas.top && y + height <= canvas.bottom;
      });
    await node(page, "queue:q32").waitFor();
    await page.getByText("Drag to see the rest").waitFor();
    assert((await node(page, "queue:q0").locator(".name").boundingBox()).height >= 10);
    assert.deepEqual([await isInSight("queue:q0"), await isInSight("queue:q32")], [true, false]);
    await node(page, "queue:q32").focus();
    assert.deepEqual([await isInSight("queue:q0"), await isInSight("queue:q32")], [false, true]);
    await button(page, "Fit the picture").click();
    assert.deepEqual([await isInSight("queue:q0"), await isInSight("queue:q32")], [true, true]);
  });
});

test("a link that cannot be shown gets a message, and the page goes on working", () =>
  site.visit("", async (page) => {
    const loop = 'queue q\nconsumer c on q requeues=100%\npublish "" q "again"';
    for (const [address, message] of [
      [linkTo("queue q\n".repeat(50)).slice(0, -4), /incomplete or damaged/],
      ["#s=9.abc", /format version 9/],
      [linkTo(Buffer.alloc(200 << 20)), /too large for a link/],
      [linkTo(Array.from({ length: 100_000 }, (_, n) => `queue q${n}\n`).join("")), /too large to play/],
      [linkTo("queue\n"), /has mistakes/],
      [linkTo(loop), /endless|loop/i],
      ["#work=5", /not in this browser/],
    ]) {
      await page.goto(site.url + address);
      await page.getByText(message).first().waitFor();
    }
    await choose(page, "Add", "Queue");
    await node(page, "queue:Q1").waitFor();
  }));

test("a stranger's names stay text in the editor, the forms, the warnings and the wire", () => {
  const name = "<img src=x onerror=window.escaped=1>";
  const text = `// ${name}\nqueue "${name}" x-expire=1 "${name}"="${name}"\nconsumer "${name}" on "${name}"\npublish "" "${name}" "${name}"`;
  return site.visit(linkTo(text), async (page) => {
    await button(page, "Warnings 1").click();
    await page.getByRole("region", { name: "Warnings" }).getByRole("button", { name: /Line 2/ }).click();
    assert.equal(await page.getByRole("textbox", { name: "Name", exact: true }).inputValue(), name);
    await button(page, "Wire").click();
    await page.getByRole("region", { name: "Wire" }).locator("summary", { hasText: name }).first().waitFor();
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => window.escaped), undefined);
  });
});
