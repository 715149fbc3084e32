// The Live view, served by the real binary, with a real PHP client.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { assertAccessible, screenshot, startSite } from "./harness.js";

const WARREN = path.resolve(import.meta.dirname, "../../target/debug/warren");
let site;
before(async () => {
  site = await startSite();
});
after(() => site.close());

async function serve(folder, httpPort) {
  const flags = ["--port", "0", "--http-port", httpPort, "--data-dir", folder];
  const child = spawn(WARREN, ["serve", ...flags], { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const ports = {};
  for await (const line of createInterface(child.stdout)) {
    const [, scheme, port] = line.match(/(http|amqp):\/\/[\d.]+:(\d+)/) ?? [];
    ports[scheme] = port;
    if (ports.amqp) return { ...ports, kill: () => child.kill("SIGKILL") && exited };
  }
  assert.fail("the broker did not start");
}

/** Runs `use` on the login form of a new broker. */
async function withBroker(use, options) {
  const folder = await mkdtemp(path.join(tmpdir(), "warren-live-"));
  let running = await serve(folder, "0");
  const url = `http://127.0.0.1:${running.http}`;
  const broker = {
    php: (job) => promisify(execFile)("php", [path.join(import.meta.dirname, "live.php"), running.amqp, job]),
    kill: () => running.kill(),
    async start() {
      running = await serve(folder, running.http);
    },
    async api(method, route, body) {
      const headers = { authorization: `Basic ${btoa("guest:guest")}`, "content-type": "application/json" };
      const response = await fetch(`${url}/api/${route}`, { method, headers, body: JSON.stringify(body) });
      assert(response.ok, `${route}: ${response.status}`);
      return method === "GET" && response.json();
    },
  };
  try {
    await site.visit(`${url}/#/live`, (page, expectOutage) => use(page, broker, expectOutage), options);
  } finally {
    await running.kill();
    await rm(folder, { recursive: true });
  }
}

const press = (within, name) => within.getByRole("button", { name, exact: typeof name === "string" }).click();
const shows = (within, text) => within.getByText(text).first().waitFor();
const node = (page, id) => page.locator(`[data-node="${id}"]`);
const counts = (page, name, figure) => page.locator(".live-counts div", { hasText: new RegExp(`^${name}${figure}$`) }).waitFor();

async function logIn(page, password = "guest") {
  await page.getByLabel("User").fill("guest");
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

async function watch(page) {
  await logIn(page);
  await page.getByText("connected", { exact: true }).waitFor();
}

async function submit(page, fields, button) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
  await press(dialog, button);
}

test("on a static host, Live says how to get a broker", () =>
  site.visit("#/live", async (page) => {
    await shows(page, "warren serve");
    await assertAccessible(page);
    await screenshot(page, "live-none");
  }));

test("a login is refused, accepted, kept over a reload, and ended", () =>
  withBroker(async (page, broker) => {
    await logIn(page, "wrong");
    await shows(page, "That name and password were refused.");
    await assertAccessible(page);
    await screenshot(page, "live-login");
    await watch(page);
    await page.reload();
    await shows(page, "Nothing is declared yet.");
    await press(page, "Log out guest");
    await page.getByLabel("Password").waitFor();
    await page.reload();
    await watch(page);
    await broker.api("PUT", "users/guest", { password: "another", tags: "administrator" });
    await shows(page, "The broker no longer accepts this login.");
  }));

test("the broker sends a file of the page only if the browser's copy differs", () =>
  withBroker(async (page) => {
    const ask = (tag) => fetch(page.url(), { headers: { "if-none-match": tag } });
    const fresh = await ask('"old"');
    assert.deepEqual([fresh.status, (await ask(fresh.headers.get("etag"))).status], [200, 304]);
  }));

test("a PHP script's messages are shown with their reasons, and its topology can be copied", () =>
  withBroker(async (page, broker) => {
    await watch(page);
    await broker.php("shop");
    await counts(page, "unroutable", "1");
    await press(page, /^Messages/);
    const inspector = page.getByRole("complementary", { name: "Inspector" });
    await press(page.locator(".live-list"), /^spoilt.*no consumer/);
    await shows(inspector, /orders gives up "spoilt": client \d+ turned it down without requeue/);
    await shows(inspector, 'orders dead-letters "spoilt" (rejected) to failures');
    await screenshot(page, "live-journey");
    await press(page.locator(".live-list"), /^stray/);
    await shows(inspector, /word 1 of the key is "refund"/);
    await shows(inspector, 'No queue takes "stray", so it is dropped.');
    await shows(page.locator(".live-list"), "<b>茶</b>");

    await press(page, /^Warnings 1/);
    await press(page.locator(".live-list"), /x-expire/);
    await inspector.getByRole("heading", { name: "failed", exact: true }).waitFor();
    await broker.php("mistake");
    await shows(page, "406 PRECONDITION_FAILED");
    await assertAccessible(page);
    await screenshot(page, "live-warning");

    await press(page, "Copy to playground");
    await page.getByRole("heading", { name: "Your scenario" }).waitFor();
    await page.getByRole("button", { name: /^queue orders, 0 ready/ }).waitFor();
    await node(page, "exchange:failures").waitFor();
  }));

test("declare, bind, publish, peek, and only after a confirmation purge and delete", () =>
  withBroker(
    async (page, broker) => {
      await watch(page);
      const dialog = page.getByRole("dialog");
      const queue = () => broker.api("GET", `queues/%2F/${encodeURIComponent("信/件")}`);
      await press(page, "New exchange");
      await dialog.getByLabel("Type").selectOption("topic");
      await submit(page, { Name: "post" }, "Declare");
      await node(page, "exchange:post").waitFor();
      await press(page, "New queue");
      await submit(page, { Name: ".." }, "Declare");
      await shows(dialog, "cannot be used as a name");
      await submit(page, { Name: "信/件", Arguments: "x-message-ttl=-1" }, "Declare");
      await shows(dialog, "invalid arg 'x-message-ttl'");
      await submit(page, { Arguments: "x-message-ttl=1h" }, "Declare");
      await node(page, "queue:信/件").click();
      assert.deepEqual([(await queue()).arguments["x-message-ttl"], (await queue()).durable], [3_600_000, true]);

      await press(page, "Bind");
      await submit(page, { "To exchange": "post", "Binding key": "letter.#" }, "Bind");
      await shows(page, "Bound 信/件 to post.");
      await press(page, "Publish");
      await submit(page, { Exchange: "post", "Routing key": "parcel" }, "Publish");
      await shows(page, "Published, but no queue took it.");
      await press(page, "Publish here");
      await dialog.getByLabel("Body").fill("dear <i>you</i>");
      await dialog.getByLabel("Properties").fill("persistent expiration=30m headers={stamp=2}");
      await assertAccessible(page);
      await screenshot(page, "live-publish");
      await press(dialog, "Publish");
      await counts(page, "ready", "1");
      assert.doesNotMatch(await node(page, "producer:HTTP API").textContent(), /gone/);

      await press(page, "Peek");
      for (const text of ["dear <i>you</i>", "1800000", "stamp"]) await shows(dialog, text);
      await screenshot(page, "live-peek");
      await page.keyboard.press("Escape");

      await press(page, "Purge");
      await shows(dialog, "This destroys its 1 ready message");
      await assertAccessible(page);
      await page.keyboard.press("Enter");
      await dialog.waitFor({ state: "hidden" });
      assert.equal((await queue()).messages_ready, 1);
      await press(page, "Purge");
      await press(dialog, "Purge");
      await counts(page, "ready", "0");
      await press(page, "Delete");
      await press(dialog, "Delete");
      await node(page, "queue:信/件").waitFor({ state: "detached" });
    },
    { colorScheme: "dark" },
  ));

test("a flood is sampled with exact counts and reasons, and a restart is recovered from", () =>
  withBroker(
    async (page, broker, expectOutage) => {
      await watch(page);
      await Promise.all([broker.php("flood"), shows(page, "come from a sample")]);
      await counts(page, "ready", "5,000");
      await page.getByRole("button", { name: /^queue orders, 5,?000 ready/ }).waitFor();
      await screenshot(page, "live-phone");
      await press(page, /^Messages/);
      await page.getByRole("searchbox").fill("dropped");
      await press(page.locator(".live-list"), /^stray/);
      await shows(page.getByRole("complementary"), /word 1 of the key is "refund"/);
      assert(await page.evaluate(() => document.querySelector("main").scrollWidth <= 390));

      await broker.api("DELETE", "queues/%2F/orders/contents");
      expectOutage();
      await broker.kill();
      await shows(page, "The broker is not answering.");
      await broker.start();
      await shows(page, "The broker has restarted.");
      await broker.php("shop");
      await page.getByRole("button", { name: /^queue orders, 1 ready/ }).waitFor();
    },
    { viewport: { width: 390, height: 800 } },
  ));

test("among 1,000 queues one is found by sorting or searching, and shown with its neighbours", () =>
  withBroker(async (page, broker) => {
    const names = Array.from({ length: 1000 }, (_, number) => `tenant-${number}`);
    const regions = ["north", "east", "south", "west"];
    await broker.api("POST", "definitions/%2F", {
      exchanges: regions.map((name) => ({ name, type: "direct" })),
      queues: names.map((name) => ({ name })),
      bindings: names.map((name, index) => ({ source: regions[index % 4], destination: name, destination_type: "queue", routing_key: name })),
    });
    const letter = { routing_key: "tenant-777", payload: "hello", payload_encoding: "string", properties: {} };
    await broker.api("POST", "exchanges/%2F/east/publish", letter);
    await watch(page);
    await shows(page, "Showing tenant-777 and its neighbours, of 1,000 queues.");
    const rows = page.getByRole("table", { name: "Queues" }).locator("tbody tr");
    const first = (name) => rows.first().getByRole("button", { name, exact: true }).waitFor();
    await first("tenant-0");
    await press(page, "Queue");
    await first("tenant-999");
    await press(page, "Ready");
    await first("tenant-777");
    await press(page.getByRole("table"), "tenant-777");
    await shows(page.getByRole("complementary"), "hello");
    await assertAccessible(page);
    await screenshot(page, "live-thousand");

    await page.getByRole("searchbox").fill("ANT-42");
    await first("tenant-42");
    assert.equal(await rows.count(), 11);
    await press(page.getByRole("table"), "tenant-424");
    await node(page, "queue:tenant-424").waitFor();
    await node(page, "queue:tenant-777").waitFor({ state: "detached" });
    const drawn = await page.locator("[data-node]").evaluateAll((nodes) => nodes.map((it) => it.dataset.node));
    assert.deepEqual(drawn.sort(), ["exchange:north", "queue:tenant-424"]);
    await page.getByRole("searchbox").fill("west");
    await press(page.locator(".live-list"), "west");
    await node(page, "queue:tenant-3").waitFor();
  }));
