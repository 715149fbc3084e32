import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, screenshot, startSite } from "./harness.js";
import { linkTo, node } from "./picture.js";
import { button, choose, editor, textIs } from "./workshop.js";

const site = await startSite();
after(() => site.close());

const STILL = { reducedMotion: "reduce" };
const SHOP = `// The shop
exchange orders topic // all of them
queue eu
bind eu to orders eu.# // Europe
consumer clerk on eu takes=1s
producer web to orders eu.fr "order {n}" every=1s
`;

async function enter(page, label, value) {
  const field = page.getByRole("region", { name: "Edit" }).getByRole("textbox", { name: label, exact: true }).last();
  await field.fill(value);
  await field.press("Enter");
}

test("a topology is built by pointer, and the text keeps in step", () =>
  site.visit("", async (page) => {
    await choose(page, "File", "New");
    await choose(page, "Add", "Exchange");
    await choose(page, "Add", "Queue");
    await enter(page, "Name", "jobs");
    await enter(page, "Message TTL", "30s");
    await enter(page, "Argument name", "x-expires");
    await page.getByRole("textbox", { name: "Argument value" }).first().fill("1m");
    await page.getByRole("checkbox", { name: "durable" }).check();
    const declared = "exchange X1 topic\nqueue jobs durable x-message-ttl=30s x-expires=1m\n";
    await textIs(page, declared);

    await node(page, "exchange:X1").hover();
    await page.locator('[data-handle="exchange:X1"]').dragTo(node(page, "queue:jobs"));
    await enter(page, "Binding key", "job.*");
    await choose(page, "Add", "Consumer");
    await page.getByRole("combobox", { name: "Acks" }).selectOption({ label: "when I press ack" });
    await choose(page, "Add", "Producer");
    await enter(page, "Keys, in turn", "job.a job.b");
    await page.getByRole("checkbox", { name: "confirms" }).check();
    const rest = 'consumer C1 on jobs takes=1s manual\nproducer P1 to X1 [job.a job.b] "message {n}" every=2s confirms\n';
    await textIs(page, `${declared}bind jobs to X1 job.*\n${rest}`);
    await page.getByRole("button", { name: /^queue jobs, 0 ready, [1-9] unacked/ }).waitFor();
    await screenshot(page, "building");
    await assertAccessible(page);
  }, STILL));

test("renaming and deleting keep the comments, and are undone and redone", () =>
  site.visit(linkTo(SHOP), async (page) => {
    await button(page, "Text").click();
    await node(page, "exchange:orders").press("Enter");
    await enter(page, "Name", "订单");
    const renamed = SHOP.replaceAll("orders", "订单");
    await textIs(page, renamed);
    await node(page, "queue:eu").press("Enter");
    await page.keyboard.press("Delete");
    const deleted = '// The shop\nexchange 订单 topic // all of them\n// Europe\nproducer web to 订单 eu.fr "order {n}" every=1s\n';
    await textIs(page, deleted);
    await node(page, "queue:eu").waitFor({ state: "detached" });
    await page.keyboard.press("Control+z");
    await textIs(page, renamed);
    await button(page, "Undo").click();
    await textIs(page, SHOP);
    await node(page, "exchange:orders").waitFor();
    await button(page, "Redo").click();
    await page.keyboard.press("Control+Shift+z");
    await textIs(page, deleted);
  }));

test("nodes are connected without a pointer, and a wrong value is explained", () =>
  site.visit(linkTo("queue a\nqueue b\nconsumer c on a\n"), async (page) => {
    await button(page, "Text").press("Enter");
    await node(page, "queue:b").press("Enter");
    await button(page, "Connect to").press("Enter");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await textIs(page, "queue a\nqueue b\nconsumer c on b\n");
    await enter(page, "Each takes", "soon");
    await page.getByRole("alert").getByText("is not a duration").waitFor();
    await enter(page, "Each takes", "2s");
    await textIs(page, "queue a\nqueue b\nconsumer c on b takes=2s\n");
  }));

test("typing redraws the picture, and a mistake is marked where it is", () =>
  site.visit(linkTo(SHOP), async (page) => {
    await button(page, "Text").click();
    await editor(page).press("Control+End");
    await page.keyboard.type("queue us durabel");
    assert.equal(await page.locator(".mistake").textContent(), "durabel");
    await page.getByRole("button", { name: /Line 7.*Did you mean durable/ }).click();
    assert.equal(await editor(page).evaluate((area) => area.value.slice(area.selectionStart)), "durabel");
    await screenshot(page, "editor-mistake");
    await assertAccessible(page);
    await page.keyboard.press("Shift+End");
    await page.keyboard.type("durable");
    await node(page, "queue:us").waitFor();
  }));

test("names can be typed through an input method, in the text and in a form", () =>
  site.visit(linkTo("producer p to amq.topic k every=50ms\nqueue "), async (page) => {
    const session = await page.context().newCDPSession(page);
    const compose = async (letters, chosen) => {
      for (let length = 1; length <= letters.length; length++) {
        await session.send("Input.imeSetComposition", { text: letters.slice(0, length), selectionStart: length, selectionEnd: length });
        // Long enough for the page to render again in the middle of the word.
        await page.waitForTimeout(100);
      }
      await session.send("Input.insertText", { text: chosen });
    };
    await editor(page).press("Control+End");
    await compose("dingdan", "订单");
    await node(page, "queue:订单").press("Enter");
    await page.getByRole("textbox", { name: "Name", exact: true }).press("End");
    await compose("duilie", "队列");
    await page.keyboard.press("Enter");
    await textIs(page, "producer p to amq.topic k every=50ms\nqueue 订单队列");
  }));

test("a warning leads to its node and line, and goes when it is put right", () =>
  site.visit(linkTo("queue a\nqueue b x-expire=1h\n"), async (page) => {
    await button(page, "Warnings 1").click();
    await page.getByRole("region", { name: "Warnings" }).getByRole("button", { name: /Line 2.*Did you mean x-expires/ }).click();
    await screenshot(page, "warnings");
    await assertAccessible(page);
    const name = page.getByRole("textbox", { name: "Argument name" }).first();
    await name.fill("x-expires");
    await name.press("Enter");
    await page.getByText("Nothing looks wrong.").waitFor();
  }, { colorScheme: "dark" }));

test("the wire view shows a client's frames up to the present, and a queue has charts", () =>
  site.visit(linkTo(`${SHOP}wait 20s\nadmin: queue eu durable\nexpect admin refused 406\n`), async (page) => {
    await page.waitForFunction(() => window.warren);
    await page.evaluate(() => [window.warren.pause(), window.warren.advance(21_000)]);
    await button(page, "Wire").click();
    const wire = page.getByRole("region", { name: "Wire" });
    await wire.locator("li.in.bad", { hasText: "channel.close" }).getByText("406").first().waitFor();
    await node(page, "consumer:clerk").click();
    await wire.locator("li.out", { hasText: "basic.ack" }).first().waitFor();
    const frames = await wire.locator("summary b").allTextContents();
    assert.deepEqual(frames.slice(0, 3), ["protocol", "connection.start", "connection.start-ok"]);
    const first = frames.indexOf("basic.deliver");
    assert.deepEqual(frames.slice(first, first + 3), ["basic.deliver", "header", "body"]);

    await node(page, "queue:eu").click();
    await page.getByRole("region", { name: "Charts" }).getByText("in 1", { exact: true }).waitFor();
    await screenshot(page, "wire-and-charts");
    await assertAccessible(page);
  }));

test("the tools fit a phone", () =>
  site.visit(linkTo(SHOP), async (page) => {
    for (const name of ["Text", "Wire", "File"]) await button(page, name).click();
    const menu = await page.locator(":popover-open").boundingBox();
    assert(menu.x >= 0 && menu.x + menu.width <= 390);
    await screenshot(page, "workshop-phone");
    assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth), 390);
  }, { viewport: { width: 390, height: 844 } }));
