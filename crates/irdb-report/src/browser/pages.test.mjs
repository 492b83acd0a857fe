// Writes a report of the project's samples, and uses its pages from disk in headless Chromium.
// docs/report.md says how to run it.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, afterEach, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const root = resolve(import.meta.dirname, "../../../../..");
const irdb = resolve(root, process.env.IRDB ?? "target/debug/irdb");
const executablePath =
  process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const folder = mkdtempSync(join(tmpdir(), "irdb report "));

const MARKUP = "</script><img src=x>";
writeFileSync(
  join(folder, "calls.ll"),
  `declare ptr @malloc(i64)
   define void @"${MARKUP}"() { call ptr @malloc(i64 1) call void @main() ret void }
   define void @main() { call void @"${MARKUP}"() ret void }
   define void @start() { call void @main() ret void }`,
);
const inputs = { packet: "packet.ll", log: "llvm-passes.log", calls: join(folder, "calls.ll") };
for (const [name, input] of Object.entries(inputs)) {
  const cwd = join(root, "tests/samples");
  const run = spawnSync(irdb, ["report", input, "-o", join(folder, name)], { cwd });
  // The log ends with a broken function.
  assert.equal(run.status, name === "log" ? 1 : 0, String(run.error ?? run.stderr));
}

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1100, height: 520 } });
/** @type {string[]} */
const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (message) => complaints.push(message.text()));
page.on("request", (request) => {
  if (!request.url().startsWith("file:")) complaints.push(request.url());
});
afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** @param {string} path */
const open = (path) => page.goto(pathToFileURL(join(folder, path)).href);

/** @param {string} selector */
const texts = (selector) => page.locator(`${selector}:visible`).allTextContents();

/** @param {string[]} keys */
const press = async (...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};

test("tables sort and filter by keyboard", async () => {
  await open("packet/index.html");
  const bytes = async () => (await texts("#costs td:nth-child(3)")).map(Number);
  await page.getByRole("button", { name: "Bytes" }).focus();
  await press("Enter", "Enter");
  assert.deepEqual(await bytes(), (await bytes()).sort((a, b) => a - b));
  assert.equal((await bytes()).at(-1), 12);

  await open("packet/index.html");
  await press("/");
  await page.keyboard.type("dangling");
  assert.deepEqual(await texts("#findings td.name"), ["reply"]);
  await press("Tab", "Space");
  assert.deepEqual(await texts("#findings td.name"), []);
});

test("a finding leads to its source, and from there to its IR", async () => {
  await open("packet/index.html");
  await page.getByRole("link", { name: "packet.c:24" }).first().click();
  assert.match(await page.innerText(".current"), /return header\.length/);
  await press("p");
  assert.match(await page.innerText(".current:is(.h4, .h5)"), /struct header header;/);
  await press("n", "Enter");
  assert.match(await page.innerText("#ir .current"), /load i32, ptr %length5/);
  assert.deepEqual(await texts("#source .linked i"), ["24"]);
});

test("source and IR are linked both ways, with definitions and uses", async () => {
  await open("packet/functions.html");
  await page.getByRole("link", { name: "parse", exact: true }).click();
  await page.locator("#source .line", { hasText: "header.kind == 1" }).click();
  assert.match((await texts("#ir .linked")).join(), /icmp eq/);
  await press("Enter", "ArrowRight", "ArrowRight", "d");
  assert.match(await page.innerText("#ir .current"), /%header = alloca/);
  await press("u");
  assert.deepEqual(await texts("#source .linked i"), ["21"]);

  await page.locator("var", { hasText: "%cmp" }).hover();
  assert.deepEqual(await texts(".lit"), ["%cmp", "%cmp"]);
  assert.match(await page.innerText("#status"), /defined on \d+: %cmp = icmp/);
});

test("a flame graph folds recursion, zooms by keyboard and keeps names as text", async () => {
  await open("calls/allocations.html");
  const names = (await texts("#flames button")).map((text) => text.split(" · ")[0]);
  assert.deepEqual(names, ["all entry points", "start", "main", MARKUP, "malloc"]);
  assert.equal(await page.locator("img").count(), 0);
  await page.locator("#flames button").first().focus();
  await press("ArrowDown", "ArrowDown", "Enter");
  assert.equal(await page.locator("#flames .above").count(), 2);
  await press("Escape");
  assert.equal(await page.locator("#flames .above").count(), 0);
  await press("ArrowDown", "o");
  assert.equal(await page.innerText("h1.name"), "start");
});

test("a pass opens to its diff", async () => {
  await open("log/passes.html");
  await page.locator("td a").first().click();
  await page.locator("summary").nth(1).focus();
  assert.deepEqual(await texts("del"), []);
  await press("Enter");
  assert.notDeepEqual(await texts("del"), []);
});

test("the pages follow the system's light or dark", async () => {
  await open("packet/stack.html");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(255, 255, 255)");
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await background(), "rgb(20, 23, 28)");
});
