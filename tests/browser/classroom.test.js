import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { assertAccessible, screenshot, startSite } from "./harness.js";

const site = await startSite();
after(() => site.close());

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();
const verdict = (page, text) => page.locator(".class-verdict", { hasText: text }).waitFor();
const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();
const queueHolds = (page, queue, count) =>
  page.getByRole("button", { name: `queue ${queue}, ${count} ready` }).waitFor();

async function pick(page, name) {
  await press(page, name);
  await page.getByRole("button", { name, exact: true, pressed: true }).waitFor();
}

async function answer(page, label, text) {
  await page.getByLabel(label).fill(text);
  await page.keyboard.press("Enter");
}

async function save(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
  return { name: download.suggestedFilename(), mimeType: "text/plain", buffer: await readFile(await download.path()) };
}

test("a first visit follows the tour, and its progress can be carried elsewhere", async () => {
  let exported;
  await site.visit("#/classroom", async (page) => {
    await heading(page, "The ten-minute tour");
    await assertAccessible(page);
    await screenshot(page, "classroom-home");
    await follow(page, "Start the tour");

    await page.locator('[data-node="queue:oranges"]').click();
    await page.getByRole("button", { name: "oranges", pressed: true }).waitFor();
    await pick(page, "rabbits");
    await press(page, "Send it and see");
    await verdict(page, "Right.");
    await queueHolds(page, "rabbits", 1);
    await follow(page, "Next");

    for (const name of ["star", "hash", "all"]) await pick(page, name);
    await press(page, "Send it and see");
    await verdict(page, "needs exactly one word");
    await page.getByRole("button", { name: "Play", exact: true }).waitFor();
    await queueHolds(page, "hash", 0);
    await screenshot(page, "classroom-wrong-prediction");
    await assertAccessible(page);
    await press(page, "Play");
    await queueHolds(page, "hash", 1);
    await follow(page, "Next");

    await page.getByLabel("Your pattern").fill("*.error");
    await page.getByRole("button", { name: "wrong web.login.error" }).waitFor();
    await page.getByLabel("Your pattern").fill("#.*.error");
    await page.getByRole("button", { name: "right web.login.error" }).waitFor();
    await press(page, "Check");
    await verdict(page, "misses the key error");
    await screenshot(page, "classroom-counterexample");
    await answer(page, "Your pattern", "error #.*.error");
    await verdict(page, "Proved");
    await follow(page, "Next");

    await press(page, "No key can do that");
    await verdict(page, "There is such a key");
    await press(page, "Hint");
    await page.getByText("One pattern fixes the first word").waitFor();
    await press(page, "Show solution (no credit)");
    await verdict(page, "A solution.");
    await follow(page, "Next");

    await press(page, "Myth");
    await verdict(page, "Right.");
    await follow(page, "Next");

    for (const move of ['publish "" jobs "invoice"', "wait 1s", "disconnect worker"]) {
      await press(page, move);
      await page.locator(".class-listing", { hasText: move }).waitFor();
    }
    await press(page, "Run the attack");
    await verdict(page, "You broke it");
    await follow(page, "See the whole course");
    await page.reload();
    exported = await save(page, "Export progress");
  });
  await site.visit("#/classroom", async (page) => {
    await page.getByLabel("Import progress").setInputFiles({ ...exported, buffer: exported.buffer.subarray(0, 50) });
    await page.getByRole("alert").filter({ hasText: "damaged" }).waitFor();
    await page.getByLabel("Import progress").setInputFiles(exported);
    await page.getByRole("link", { name: "Go on with the course" }).waitFor();
    const marks = await page.locator(".class-tour .class-badge").evaluateAll((all) => all.map((badge) => badge.title));
    assert.deepEqual(marks, ["right", "wrong", "right", "seen", "right", "right"]);
  });
});

test("a repair survives a reload, and works on a phone in the dark", () =>
  site.visit("#/classroom/exercise/delay-queue", async (page) => {
    const editor = page.getByLabel("Yours to change");
    await editor.fill("queue delay x-message-ttl=3s");
    await press(page, "Run the test");
    await verdict(page, "needs somewhere to go");
    await page.reload();
    assert.equal(await editor.inputValue(), "queue delay x-message-ttl=3s");
    await editor.fill("queue delay x-message-ttl=3000 x-dead-letter-exchange=ready");
    await press(page, "Run the test");
    await verdict(page, "RabbitMQ does not");
    await assertAccessible(page);
    await screenshot(page, "classroom-phone");
    assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth), 390);
  }, { viewport: { width: 390, height: 780 }, colorScheme: "dark" }));

test("progress from a newer Warren is left alone, and a cut link is named", () =>
  site.visit("#a=1.eNorLE0t", async (page) => {
    await page.getByRole("alert").filter({ hasText: "incomplete or damaged" }).waitFor();
    const newer = '{"format":"warren-progress","version":2}';
    await page.evaluate((text) => localStorage.setItem("warren.classroom.progress", text), newer);
    await page.goto(`${site.url}#/classroom/exercise/write-star`);
    await page.reload();
    await answer(page, "Your pattern", "*.orange.*");
    await verdict(page, "Right.");
    await page.getByRole("alert").filter({ hasText: "version 2" }).waitFor();
    assert.equal(await page.evaluate(() => localStorage.getItem("warren.classroom.progress")), newer);
  }));

test("the 90-minute class is one click away, and drills go on", () =>
  site.visit("#/classroom/teach", async (page) => {
    await press(page, "Use the 90-minute class");
    await press(page, "Remove Count the words");
    await page.getByRole("button", { name: "Remove Count the words" }).waitFor({ state: "detached" });
    await follow(page, "Try it");
    await answer(page, "Your name", "Ann");
    await heading(page, "Ann");
    assert.equal(await page.getByRole("listitem").count(), 23);

    await page.goto(`${site.url}#/classroom/drill/1/3/1`);
    await page.getByText("exactly three words that ends with lazy").waitFor();
    await answer(page, "Your pattern", "*.*.lazy");
    await page.getByText("1 solved").waitFor();
    await follow(page, "Next");
    await heading(page, "Hit the target");
  }));

test("a teacher makes an assignment, two students hand in, and the teacher grades", () =>
  site.visit("#/classroom/teach", async (teacher) => {
    await teacher.getByLabel("Title").fill("第一周 <b>");
    await teacher.getByText("Words and wildcards").click();
    await teacher.getByRole("checkbox", { name: "Count the words" }).click();
    await press(teacher, "+ pattern");
    await teacher.getByRole("button", { name: "Remove Late trains" }).waitFor();
    const source = teacher.getByLabel("The assignment as text");
    const text = (await source.inputValue()).replaceAll("late", "晚点");
    await source.fill(text.replace("kind:", "knd:"));
    await teacher.getByRole("alert").filter({ hasText: "needs kind:" }).waitFor();
    await source.fill(text);
    await press(teacher, "Preview Late trains");
    await answer(teacher, "Your pattern", "#.晚点");
    await verdict(teacher, "Right.");
    await press(teacher, "← Back to the assignment");
    await teacher.getByRole("spinbutton", { name: "How many" }).fill("1");
    await press(teacher, "Add level 2");
    await teacher.getByRole("button", { name: "Remove drills" }).waitFor();
    const link = await teacher.getByLabel("The link for your students").inputValue();
    await assertAccessible(teacher);
    await screenshot(teacher, "classroom-desk");

    await follow(teacher, "Worksheet");
    await teacher.getByLabel("list your students").fill("王芳\n=cmd");
    await teacher.keyboard.press("Tab");
    await teacher.getByRole("region", { name: "Answer key =cmd" }).waitFor();
    const key = await teacher.getByRole("region", { name: "Answer key 王芳" }).locator("pre").allTextContents();
    assert.deepEqual(key.slice(0, 2), ["three", "#.晚点"]);
    const drillOf = (name) => teacher.getByRole("region", { name: `Worksheet ${name}` }).locator("li").last().textContent();
    assert.notEqual(await drillOf("王芳"), await drillOf("=cmd"));
    await screenshot(teacher, "classroom-worksheet");

    const files = [];
    const student = (name, queue, patterns, solveDrill) =>
      site.visit(link, async (page) => {
        await heading(page, "第一周 <b>");
        await answer(page, "Your name", name);
        await follow(page, "Start");
        await press(page, queue);
        await press(page, "Send it and see");
        await follow(page, "Next");
        for (const pattern of patterns) await answer(page, "Your pattern", pattern);
        await verdict(page, patterns.length > 1 ? "Right." : "Not yet.");
        await page.getByRole("link", { name: /^(Next|Skip)$/ }).click();
        await heading(page, "Hit the target");
        await solveDrill(page);
        await follow(page, "Finish");
        files.push(await save(page, "Save my hand-in"));
      });
    await student("王芳", "three", ["*.晚点", "#.#.晚点"], (page) => answer(page, "Your key", key[2]));
    await student("=cmd", "two", ["*.晚点"], (page) => press(page, "Show solution (no credit)"));

    await teacher.goBack();
    await follow(teacher, "Grade hand-ins");
    await teacher.getByLabel("Choose hand-ins").setInputFiles([files[0], { ...files[0], name: "again.json" }]);
    await heading(teacher, "By student (1)");
    const dataTransfer = await teacher.evaluateHandle((text) => {
      const dropped = new DataTransfer();
      dropped.items.add(new File([text], "dropped.json"));
      dropped.items.add(new File([text.slice(0, 80)], "cut.json"));
      return dropped;
    }, files[1].buffer.toString());
    await teacher.locator(".class-drop").dispatchEvent("drop", { dataTransfer });
    await heading(teacher, "By student (2)");
    assert.match(await teacher.getByRole("alert").textContent(), /again\.json: repeated.*cut\.json: damaged/);
    await teacher.getByRole("cell", { name: "2 × *.晚点" }).waitFor();
    await assertAccessible(teacher);
    await screenshot(teacher, "classroom-grades");
    const csv = await save(teacher, "Save as CSV");
    assert.deepEqual(csv.buffer.toString().split("\r\n"), [
      '\ufeff"student","score","out of","star-counts","my-pattern-1","drill.3"',
      `"'=cmd","0","3","wrong","wrong","seen"`,
      '"王芳","3","3","right","right","right"',
      "",
    ]);
  }));
