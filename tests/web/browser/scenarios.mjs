// What a person does in the browser. Each scenario is run by a test in ../browser.rs, in that test's workspace.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { launch } from "./chromium.mjs";

const [name, link, binary, server] = process.argv.slice(2);
const { origin, hash } = new URL(link);
const weir = (...args) => execFileSync(binary, args);
const addTask = (id, fields = "") => writeFileSync(`tasks/${id}.md`, `---\nstate: todo\n${fields}\n---\n# ${id}\n`);

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1100, height: 700 } });
page.setDefaultTimeout(60000);
const see = (text) => page.getByText(text).first().waitFor();
const click = (role, name) => page.getByRole(role, { name }).first().click();
const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.textContent.trim());

async function tabTo(text) {
  for (let presses = 0; (await focused()) !== text; presses++) {
    assert.ok(presses < 40, `the keyboard does not reach ${text}`);
    await page.keyboard.press("Tab");
  }
}

const scenarios = {
  async review() {
    await page.goto(link);
    await page.waitForFunction(() => localStorage.token);
    assert.equal(page.url(), `${origin}/`);
    assert.deepEqual(await page.context().cookies(), []);

    await click("link", "Review");
    await page.getByRole("link", { name: "one", exact: true }).click();
    await see("made in 1");
    await click("button", "Accept and merge");
    await see("tasks:one is merged.");

    await page.getByRole("link", { name: "two", exact: true }).click();
    await page.getByLabel("Reject").fill("Say <why> & how");
    await page.getByText("The task", { exact: true }).click();
    // Coming back to the tab brings an update, which must leave the note and the open text alone.
    weir("pause");
    await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    await see("The fleet is paused.");
    assert.ok(await page.getByText("Do it.").isVisible());
    await click("button", "Resume");
    await see("The fleet is resumed.");
    await click("button", "Reject and send back");
    await see("tasks:two is sent back.");
    await see("Nothing waits for review.");

    await click("button", "Retry tasks:three");
    await see("tasks:three has a fresh start.");
    await page.getByText("Parked until you act").waitFor({ state: "detached" });
  },

  async live() {
    await page.goto(origin);
    weir("claim", "--agent", "newcomer", "task-59");
    await page.locator("#agents").getByText("newcomer").waitFor();

    await page.goto(`${origin}/queue`);
    await page.keyboard.press("/");
    await page.keyboard.type("task-2");
    await see("Next 10");
    assert.equal(page.url(), `${origin}/queue?q=task-2`);
    await page.keyboard.press("ArrowLeft");
    addTask("task-2-new");
    await see("Next 11");
    await page.keyboard.type("4");
    assert.equal(await page.getByLabel("Search").inputValue(), "task-42");

    await page.goto(`${origin}/queue`);
    const row = page.getByRole("link", { name: "task-40" });
    await row.focus();
    const top = async () => Math.round((await row.boundingBox()).y);
    const before = await top();
    assert.ok((await page.evaluate(() => scrollY)) > 500);
    addTask("urgent-one", "priority: urgent");
    addTask("task-10", "priority: low");
    addTask("task-50", "priority: high");
    await see("high priority");
    assert.equal(await focused(), "task-40");
    assert.ok(Math.abs((await top()) - before) <= 2, "the row in view stays where it was");
    const shown = await page.locator(".queued .title").allTextContents();
    assert.deepEqual(shown, JSON.parse(weir("ready", "--json")).ready.slice(0, 50).map((work) => work.id));

    process.kill(server);
    await see("weir does not answer.");
  },

  async transcript() {
    await page.goto(link.replace("#", "sessions/1#"));
    const log = page.getByRole("log");
    const fromEnd = () => log.evaluate((log) => log.scrollHeight - log.scrollTop - log.clientHeight);
    appendFileSync("../out/said", "<b>first</b> news\n");
    await see("<b>first</b> news");
    assert.ok((await fromEnd()) < 2, "it follows the end");
    await log.evaluate((log) => log.scrollTo(0, 100));
    appendFileSync("../out/said", "second news\n");
    await see("second news");
    assert.equal(await log.evaluate((log) => log.scrollTop), 100);

    page.once("dialog", (question) => question.accept());
    await click("button", "Stop");
    await see("was stopped by a person");
  },

  async keyboard() {
    await page.goto(`${origin}/review`);
    await see("This dashboard needs its token");
    await tabTo("ask-token");
    await page.keyboard.press("Enter");
    await page.keyboard.type("a guess\n");
    await see("That is not this dashboard's token.");
    await page.keyboard.press("ControlOrMeta+A");
    await page.keyboard.type(`${link}\n`);
    await see("Delivered work");

    // With the cookie alone it can look, and is asked for the token before it acts.
    await page.evaluate(() => localStorage.clear());
    await page.reload();
    await tabTo("Skip to the content");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Tab");
    assert.equal(await focused(), "one");
    await page.keyboard.press("Enter");
    await see("made in 1");
    await page.waitForLoadState();
    await tabTo("Accept and merge");
    await page.keyboard.press("Enter");
    await see("This needs the token");
    await page.keyboard.type(`${hash.replace("#token=", "")}\n`);
    await see("tasks:one is merged.");
  },

  async phone() {
    await page.setViewportSize({ width: 390, height: 800 });
    const paths = ["", "queue", "queue?held=any", "work?id=one", "review", "review/1", "sessions", "sessions/2", "reports"];
    for (const path of paths) {
      assert.equal((await page.goto(`${origin}/${path}`)).status(), 200);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390, `/${path} is too wide`);
    }
    const brightness = async (colorScheme) => {
      await page.emulateMedia({ colorScheme });
      return page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
    };
    assert.ok((await brightness("light")) > 200 && (await brightness("dark")) < 50);
  },
};

const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(origin) || faults.push(`it asked for ${request.url()}`));
try {
  await scenarios[name]();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
