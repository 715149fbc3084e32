// The playground's picture, used by pointer and keys.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { assertAccessible, screenshot, startSite } from "./harness.js";
import { linkTo, node, playAt, press, scrubTo, shows } from "./picture.js";

const site = await startSite();
after(() => site.close());

const inspector = (page) => page.getByRole("complementary", { name: "Inspector" });
const says = (page, text) => inspector(page).getByText(text).first().waitFor();
const centre = async (locator) => {
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
};

test("lazy.pink.rabbit lights two bindings and arrives in Q2, once", () =>
  site.visit("", async (page) => {
    await page.getByRole("button", { name: "Pause", exact: true }).waitFor();
    await scrubTo(page, 500);
    await page.getByLabel("Routing key").pressSequentially("lazy.pink.rabbit");
    await page.getByText("✓ #=pink.rabbit").waitFor();
    assert.deepEqual(await page.locator(".edge.hit .key").allTextContents(), ["*.*.rabbit", "lazy.#"]);
    assert.deepEqual(await page.locator(".edge.miss .remark").allTextContents(), ["✗ word 2 is pink"]);

    await page.locator(".edge.miss .pill").click();
    await says(page, 'word 2 of the key is "pink"');
    await page.getByLabel("Routing key").press("Enter");
    await page.getByRole("checkbox", { name: "Pause on drop" }).check();
    await press(page, "Play");
    await node(page, "queue:Q2").locator(".token", { hasText: "Y" }).waitFor();
    await scrubTo(page, 3000);
    await shows(page, "queue:Q2", "1 ready, 1 unacked");
    await shows(page, "queue:Q1", "0 ready, 0 unacked");

    await node(page, "queue:Q2").locator(".token", { hasText: "Y" }).click();
    await says(page, "C2 is at its prefetch limit of 1");
    await says(page, 'zoo sends "your message" to animals with key "lazy.pink.rabbit"');
    assert.equal(await inspector(page).getByText('Q2 takes "your message"').count(), 1);
    await assertAccessible(page);
  }));

test("a headers binding explains itself header by header", () =>
  site.visit("#example=headers", async (page) => {
    await page.getByLabel("Headers", { exact: true }).fill("format=pdf type=alert");
    await page.getByRole("button", { name: /pdf-reports, does not match/ }).press("Enter");
    await says(page, "all of these headers are needed");
    assert.deepEqual(await inspector(page).locator(".pairs .bad :is(b, span)").allTextContents(), ["type=report", "alert"]);
    await page.getByRole("button", { name: /anything-urgent, matches/ }).waitFor();
    await page.locator(".inspector:focus").waitFor();
    await page.keyboard.press("Escape");
    await inspector(page).waitFor({ state: "detached" });
    assert.match(await page.locator(":focus > title").textContent(), /to pdf-reports/);

    await press(page, "Examples");
    await page.getByRole("button", { name: /^Stocks/ }).click();
    await press(page, "More about the message");
    assert.equal(await page.getByLabel("Headers", { exact: true }).inputValue(), "");
  }));

test("messages are acked, requeued, rejected and fetched by hand, and a dead client's go back", () =>
  site.visit("#example=manual-ack", async (page) => {
    await scrubTo(page, 6000);
    await shows(page, "queue:inbox", "3 ready, 2 unacked");
    await playAt(page, "4×");
    await node(page, "consumer:reader").press("Enter");
    await says(page, "at its prefetch limit of 2");
    const settle = (letter, verdict) =>
      inspector(page).getByRole("listitem").filter({ hasText: letter }).getByRole("button", { name: verdict, exact: true }).click();
    await settle("letter 2", "Ack");
    await shows(page, "queue:inbox", "2 ready, 2 unacked");
    await settle("letter 3", "Nack and requeue");
    await node(page, "queue:inbox").getByText("↻").waitFor();
    await settle("letter 1", "Reject");
    await page.getByRole("button", { name: "dropped: 1 rejected" }).waitFor();
    await press(page, "Disconnect");
    await shows(page, "queue:inbox", "3 ready, 0 unacked");
    await node(page, "queue:inbox").press("Enter");
    await says(page, "Nobody consumes from inbox");
    await press(page, "Get one message");
    await shows(page, "consumer:you", "1 held");
  }));

const UNPLUGGED = `queue safe durable
queue unsafe
publish "" safe "kept" persistent
publish "" safe "not kept"
publish "" unsafe "gone too" persistent`;

test("pulling the plug shows what survives, and what RabbitMQ might have lost", () =>
  site.visit(linkTo(UNPLUGGED), async (page) => {
    await scrubTo(page, 3000);
    await press(page, "Pull the plug");
    await page.getByText("The broker is down.").waitFor();
    await press(page, "Plug it back in");
    await press(page, "Play");
    await page.getByText(/Messages kept: 1\. Lost: 2\..*RabbitMQ might have lost/).waitFor();
    await page.getByRole("button", { name: "dropped: 2 lost in restart" }).press("Enter");
    await inspector(page).getByRole("button", { name: "not kept" }).first().click();
    await says(page, "because it was not persistent");
  }));

test("a 406 closes one channel, and says what to do", () =>
  site.visit("#example=channels", async (page) => {
    await scrubTo(page, 5500);
    await page.getByText(/406 PRECONDITION_FAILED - inequivalent arg 'durable'/).waitFor();
    await page.getByText("Declaring again cannot change a queue").waitFor();
    assert.deepEqual(await node(page, "consumer:worker").locator(".channel .end").allTextContents(), ["open", "closed: 406"]);
  }));

test("time can be stepped, skipped, stopped at a drop, and taken back", () =>
  site.visit("#example=overflow", async (page) => {
    await scrubTo(page, 2100);
    const caption = page.getByRole("list", { name: "What just happened" }).getByRole("listitem").last();
    await press(page, "Step");
    await caption.getByText("readings routes it to keep-newest and keep-oldest.").waitFor();
    await page.getByRole("button", { name: "Play", exact: true }).waitFor();
    await shows(page, "queue:keep-newest", "2 ready");
    await press(page, "Skip to the next event");
    await caption.getByText('sensor sends "reading 4"').waitFor();
    await press(page, "Skip to the next event");
    await shows(page, "queue:keep-newest", "3 ready");
    await page.getByRole("checkbox", { name: "Pause on drop" }).check();
    await playAt(page, "4×");
    await page.getByRole("button", { name: /^dropped: 1 / }).waitFor();
    await page.getByRole("button", { name: "Play" }).waitFor();

    await scrubTo(page, 1000);
    await page.getByRole("button", { name: "dropped: nothing" }).waitFor();
    await node(page, "queue:keep-oldest").press("Enter");
    await press(page, "Purge");
    await scrubTo(page, 20000);
    assert.deepEqual(await node(page, "queue:keep-oldest").locator(".token").allTextContents(), ["2", "3", "4"]);
  }));

test("nodes are dragged, and the picture is panned, zoomed and fitted, by pointer and by keys", () =>
  site.visit("#example=stocks", async (page) => {
    await scrubTo(page, 100);
    const [market, ticker] = [node(page, "exchange:market").locator(".body"), node(page, "producer:ticker").locator(".body")];
    const drag = async ([x, y], dx, dy) => {
      await page.mouse.move(x, y);
      await page.mouse.down();
      await page.mouse.move(x + dx, y + dy, { steps: 3 });
      await page.mouse.up();
    };
    const near = (found, wanted) => assert(Math.hypot(found[0] - wanted[0], found[1] - wanted[1]) < 3, `${found} is not ${wanted}`);
    const [[x, y], home, { width }] = [await centre(market), await centre(ticker), await ticker.boundingBox()];
    await drag([x, y], 0, -90);
    near(await centre(market), [x, y - 90]);
    near(await centre(ticker), home);
    await drag([40, y + 100], 50, 20);
    near(await centre(ticker), [home[0] + 50, home[1] + 20]);
    await press(page, "Zoom in");
    await node(page, "queue:exact").press("Enter");
    await press(page, "Close the inspector");
    await node(page, "exchange:market").press("+");
    assert((await ticker.boundingBox()).width > width * 1.5);
    await press(page, "Fit the picture");
    near(await centre(ticker), home);
    await node(page, "exchange:market").press("ArrowDown");
    assert((await centre(market))[1] > y - 80);
  }));

test("a pinch zooms the picture and not the page, on a screen and on a touchpad", () =>
  site.visit(
    "?embed#example=stocks",
    async (page) => {
      const market = node(page, "exchange:market").locator(".body");
      const [[x, y], { width }] = [await centre(market), await market.boundingBox()];
      const session = await page.context().newCDPSession(page);
      const touch = (type, ...reaches) =>
        session.send("Input.dispatchTouchEvent", { type, touchPoints: reaches.map((reach, id) => ({ id, x: x + reach, y })) });
      await touch("touchStart", -30, 30);
      for (const reach of [40, 50, 60]) await touch("touchMove", -reach, reach);
      await touch("touchEnd");
      const pinched = await market.boundingBox();
      assert(Math.abs(pinched.width / width - 2) < 0.05, `${width} px became ${pinched.width}`);
      assert(Math.abs(pinched.x + pinched.width / 2 - x) < 3);

      const pinchOnTouchpad = (svg) => svg.dispatchEvent(new WheelEvent("wheel", { ctrlKey: true, deltaY: 60, bubbles: true, cancelable: true }));
      assert.equal(await page.locator(".picture").evaluate(pinchOnTouchpad), false, "the browser is told to do nothing");
      assert((await market.boundingBox()).width < pinched.width * 0.9);
      assert.equal(await page.evaluate(() => visualViewport.scale), 1);
    },
    { hasTouch: true },
  ));

test("names and bodies stay text, in the page and in its SVG; Chinese can be typed", () =>
  site.visit(linkTo('exchange 动物 topic\nqueue "<script>a()</script>\\u{1}"\nbind "<script>a()</script>\\u{1}" to 动物 兔子.*'), async (page) => {
    const field = page.getByLabel("Routing key");
    await field.focus();
    const ime = await page.context().newCDPSession(page);
    for (const text of ["t", "tu", "tuzi"]) {
      await ime.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length });
      await page.getByText(`✗ word 1 is ${text}`).waitFor();
    }
    await ime.send("Input.insertText", { text: "兔子.白" });
    await page.getByText("✓ *=白").waitFor();
    await press(page, "More about the message");
    await page.getByLabel("Body").fill("<img src=x onerror=a()>胡萝卜");
    await field.press("Enter");
    await page.locator(".queue .token").click();
    await says(page, "<img src=x onerror=a()>胡萝卜");

    const saving = page.waitForEvent("download");
    await press(page, "Save the picture as SVG");
    const svg = await readFile(await (await saving).path(), "utf8");
    const found = await page.evaluate((svg) => {
      const file = new DOMParser().parseFromString(svg, "image/svg+xml");
      return [file.querySelectorAll("parsererror, script, img").length, [...file.querySelectorAll(".name")].map((name) => name.textContent)];
    }, svg);
    assert.deepEqual(found, [0, ["动物", "<script>a()</script>\ufffd", "you", "Dropped"]]);
    assert.doesNotMatch(svg, /var\(--(ink|paper|sans)|light-dark/);
  }));

test("an endless loop gets a message", () =>
  site.visit(linkTo('queue q\nconsumer c on q requeues=100%\npublish "" q "again"'), async (page) => {
    await page.locator(".notice.bad").waitFor();
    await press(page, "Examples");
    await page.getByRole("button", { name: /^Fanout/ }).click();
    await node(page, "exchange:news").waitFor();
  }));

test("on a phone it is legible, fits, and passes axe in the dark", () =>
  site.visit(
    "",
    async (page) => {
      await scrubTo(page, 7000);
      await screenshot(page, "phone");
      assert.equal(await page.evaluate(() => document.querySelector("main").scrollWidth), 390);
      const { height } = await node(page, "queue:Q1").locator(".name").boundingBox();
      assert(height >= 10, `a name is ${height} px high`);
      await node(page, "consumer:C2").locator(".name").tap();
      await says(page, "prefetch limit");
      await screenshot(page, "phone-inspector");
      await assertAccessible(page);
      await press(page, "Examples");
      await assertAccessible(page);
    },
    { viewport: { width: 390, height: 844 }, hasTouch: true, colorScheme: "dark" },
  ));

test("with reduced motion a dot stands still on each stretch", () =>
  site.visit(
    linkTo('queue q\nproducer p to "" q every=1s'),
    async (page) => {
      const places = await page.evaluate(async () => {
        const seen = new Set();
        for (let frames = 0; frames < 30; await new Promise(requestAnimationFrame)) {
          const dots = document.querySelectorAll(".token.flying");
          for (const dot of dots) seen.add(dot.style.translate);
          frames += dots.length;
        }
        return seen.size;
      });
      assert(places <= 2, `dots were in ${places} places`);
    },
    { reducedMotion: "reduce" },
  ));
