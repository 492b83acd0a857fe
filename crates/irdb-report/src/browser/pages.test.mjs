// Writes a report of the project's samples, and uses its pages from disk in headless Chromium.
// docs/development.md says how to run it.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after, afterEach, beforeEach, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const root = resolve(import.meta.dirname, "../../../..");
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

// Two files have one base name, and a path goes two calls down into the other.
const project = {
  "app/util.c": `#include <stdlib.h>
int last(int *);
int read_last(int *count_of_all_the_items_that_were_read_from_the_input, int is_done) {
  if (is_done)
    free(count_of_all_the_items_that_were_read_from_the_input);
  return last(count_of_all_the_items_that_were_read_from_the_input); /* ${MARKUP} */
}
int unset(void) { int x; return x; }
`,
  "lib/util.c": `#include <stdlib.h>
static int peek(int *p) {
  return *p;
}
int last(int *p) {
  return peek(p);
}
void *make(size_t n) { return malloc(n); }
`,
};
for (const [name, text] of Object.entries(project)) {
  mkdirSync(dirname(join(folder, name)));
  writeFileSync(join(folder, name), text);
}
const commands = Object.keys(project).map((file) => ({ directory: folder, file, command: `cc -c ${file}` }));
writeFileSync(join(folder, "compile_commands.json"), JSON.stringify(commands));

// More functions than get a page, and the last of them too thin to be drawn.
const leaves = Array.from({ length: 1600 }, (_, nth) => `leaf${nth}`);
writeFileSync(
  join(folder, "many.ll"),
  `declare ptr @malloc(i64)
   ${leaves.map((name) => `define void @${name}() { call ptr @malloc(i64 1) ret void }`).join("\n")}
   define void @main() { ${leaves.map((name) => `call void @${name}()`).join("\n")} ret void }`,
);

const inputs = {
  packet: ["packet.ll"],
  log: ["llvm-passes.log"],
  calls: [join(folder, "calls.ll")],
  many: [join(folder, "many.ll")],
  project: [join(folder, "compile_commands.json"), "--cache-dir", join(folder, "cache")],
};
for (const [name, input] of Object.entries(inputs)) {
  const cwd = join(root, "tests/samples");
  const run = spawnSync(irdb, ["report", ...input, "-o", join(folder, name)], { cwd });
  // The log ends with a broken function.
  assert.equal(run.status, name === "log" ? 1 : 0, String(run.error ?? run.stderr));
}

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
beforeEach(() => page.setViewportSize({ width: 1100, height: 520 }));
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

test("a finding tells its path across files, step by step", async () => {
  await open("project/index.html");
  assert.deepEqual(await texts("#findings td:nth-child(3)"), ["app/util.c:6", "app/util.c:8"]);
  await page.locator("#findings .message").first().click();
  await page.waitForURL(/#step-1$/);
  assert.deepEqual(await texts("#path h2"), [
    "read_last in app/util.c",
    "last in lib/util.c",
    "peek in lib/util.c",
  ]);
  const count = await page.locator(".bubble").count();
  const lines = [];
  for (let step = 1; step <= count; step++) {
    assert.deepEqual(await texts("[aria-current] .ordinal"), [String(step), String(step)]);
    assert.equal(await page.innerText("#position"), `Step ${step} of ${count}`);
    const line = page.locator(".bubble[aria-current]").locator("xpath=preceding-sibling::div[i][1]");
    lines.push(await line.locator("span").innerText());
    await press("n");
  }
  assert.match(lines.join(), /free\(count.*return last\(count.*return peek\(p\).*return \*p/);
  assert.match(await page.innerText(".bubble.fault"), /after it is freed/);
  assert.equal(await page.locator("img").count(), 0);

  await press("p", "]");
  await page.waitForFunction(() => document.title.startsWith("uninit-read"));
  await page.goBack();
  assert.equal(await page.innerText("#position"), `Step ${count - 1} of ${count}`);
});

test("source and IR are coloured", async () => {
  await open("project/functions.html");
  await page.getByRole("link", { name: "make", exact: true }).click();
  assert.deepEqual(await texts("#source .k"), ["return"]);
  assert.ok((await texts("#ir .g")).includes("@malloc"));
  /** @param {string} selector */
  const colour = (selector) => page.locator(selector).first().evaluate((it) => getComputedStyle(it).color);
  assert.equal(new Set(await Promise.all(["#ir span", "#ir .k", "#ir .t", "#ir .g"].map(colour))).size, 4);
});

test("no page is wider than a screen of 420 px, or of 730", async () => {
  for (const width of [420, 730]) {
    await page.setViewportSize({ width, height: 700 });
    for (const report of ["project", "log"]) {
      for (const name of readdirSync(join(folder, report)).filter((it) => it.endsWith(".html"))) {
        await open(`${report}/${name}`);
        const tooWide = await page.evaluate(() =>
          Array.from(document.querySelectorAll("html, .pane, #path section"))
            .filter((it) => it.scrollWidth > it.clientWidth)
            .map((it) => `${it.tagName}: ${it.scrollWidth}`),
        );
        assert.deepEqual(tooWide, [], `${report}/${name} at ${width}`);
      }
    }
  }
});

test("a path is followed by its buttons at 420 px", async () => {
  await page.setViewportSize({ width: 420, height: 500 });
  await open("project/index.html");
  await page.locator("#findings .message").first().click();
  await page.waitForURL(/#step-1$/);
  for (let left = await page.locator(".bubble").count(); left > 1; left--) {
    await page.getByRole("button", { name: "Next step" }).click();
  }
  const box = await page.locator(".depth2 .bubble[aria-current]").boundingBox();
  assert.ok(box && box.y > 0 && box.y + box.height < 500 && box.x + box.width <= 420);
});

test("a search finds the functions without a page, and boxes too thin to draw", async () => {
  await open("many/functions.html");
  await page.getByRole("searchbox").fill("leaf1599");
  assert.equal(await page.innerText("output"), "1 of 1,601, 0 with a page");
  assert.deepEqual(await texts("#others li"), ["leaf1599 · many.ll"]);

  await open("many/allocations.html");
  await page.getByRole("searchbox").fill("leaf1599");
  assert.match(await page.innerText("#matches"), /^1 of 1,602 functions/);
  assert.deepEqual(await texts(".match"), []);
  assert.deepEqual(await texts(".leads"), ["all entry points · 1,600", "main · 1,600"]);
  await press("Enter");
  assert.deepEqual(await texts(".match"), ["leaf1599 · 1"]);
  assert.match(await page.innerText("#status"), /no page, as it found no room/);
  await page.getByRole("button", { name: "malloc" }).focus();
  assert.match(await page.innerText("#status"), /no page, as the program has no IR for it/);
});

test("Back keeps the sort and the zoom", async () => {
  await open("packet/index.html");
  const bytes = () => texts("#costs td:nth-child(3)");
  const ranked = await bytes();
  await page.getByRole("button", { name: "Bytes" }).dblclick();
  const sorted = await bytes();
  assert.notDeepEqual(sorted, ranked);
  await page.locator("#costs td a").first().click();
  await page.goBack();
  assert.deepEqual(await bytes(), sorted);

  await open("calls/allocations.html");
  await page.getByRole("button", { name: "main" }).click();
  await press("o");
  await page.waitForURL(/function-/);
  await page.goBack();
  assert.equal(await page.locator("#flames .above").count(), 2);
});

test("scripts and pages write numbers in one way", async () => {
  await open("many/index.html");
  assert.ok((await texts(".cards b")).includes("3,200"));
  assert.match(await page.innerText("#costs .lead"), /unknown size counts as 256 bytes/);
  // numbers.rs has the same table.
  const values = [0, 0.00012345, 0.12345, 12, 999.6, 28482.4, 1234567, 1.5e12];
  const expected = ["0", "1.23e-4", "0.123", "12", "1,000", "28,482", "1,234,567", "1.5e12"];
  assert.deepEqual(await page.evaluate((all) => all.map(formatNumber), values), expected);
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
