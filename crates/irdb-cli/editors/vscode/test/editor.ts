// Uses the packaged extension as a person would. The README says how to run this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import * as path from "node:path";
import { test, type TestContext } from "node:test";

import { Session, type Setup } from "./session";

const IRDB = path.resolve(process.env.IRDB ?? "../../../../target/debug/irdb");
const CLANG = process.env.CLANG ?? "clang";

const SOURCE = `#include <stdlib.h>
#include <string.h>

struct page { char bytes[4096]; };

struct page *duplicate(const struct page *from) {
  struct page *to = malloc(sizeof *to);
  if (to) *to = *from;
  return to;
}

int first_byte(const struct page *from) {
  struct page *scratch = duplicate(from);
  if (!scratch) return -1;
  free(scratch);
  return scratch->bytes[0];
}
`;

const SIL = `sil_stage canonical

import Builtin

class Node {}

// Gives back a copy.
sil hidden [ossa] @keep : $@convention(thin) (@guaranteed Node) -> @owned Node {
bb0(%0 : @guaranteed $Node):
  %1 = copy_value %0 : $Node
  %2 = copy_value %0 : $Node
  return %1 : $Node
}
`;

const MANIFEST = `[package]
name = "greeter"
version = "0.1.0"
edition = "2021"

[[bin]]
name = "greeter"
path = "main.rs"
`;

const MAIN = `mod cell;

#[inline(never)]
pub fn keep(name: &str) -> String {
    name.to_owned()
}

const FILLED: usize = 12;

fn main() {
    for name in std::env::args() {
        println!("{} {}", keep(&name), cell::last());
    }
}
`;

const CELL = `union Slot { head: [u8; crate::FILLED], all: (i32, i32, i32) }
pub fn last() -> i32 {
    let slot = Slot { head: [1; crate::FILLED] };
    unsafe { if slot.all.2 > 0 { 1 } else { 2 } }
}
`;

function compile(workspace: string): void {
  mkdirSync(path.join(workspace, "ir"), { recursive: true });
  const flags = ["-g", "-S", "-emit-llvm", "-fno-discard-value-names"];
  execFileSync(CLANG, [...flags, "app.c", "-o", "ir/app.ll"], { cwd: workspace });
}

function workspaceWith(files: Record<string, string>): Pick<Setup, "home" | "workspace"> {
  const top = mkdtempSync(path.join(tmpdir(), "irdb-vscode-"));
  process.on("exit", () => {
    rmSync(top, { recursive: true, force: true, maxRetries: 5 });
  });
  const workspace = path.join(top, "my project");
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(workspace, name)), { recursive: true });
    writeFileSync(path.join(workspace, name), text);
  }
  return { home: path.join(top, "home"), workspace };
}

/** A built project, whose own settings name its IR. */
function project(settings: Record<string, unknown>): Pick<Setup, "home" | "workspace"> {
  const folders = workspaceWith({
    ".vscode/settings.json": JSON.stringify({ "irdb.ir": ["${workspaceFolder}/ir"], ...settings }),
    "app.c": SOURCE,
    "keep.sil": SIL,
  });
  compile(folders.workspace);
  return folders;
}

async function start(context: TestContext, setup: Setup): Promise<Session> {
  const session = await Session.start(setup);
  context.after(async () => {
    await session.screenshot(`end of ${context.name}`);
    await session.stop();
  });
  return session;
}

void test("source and IR", async (context) => {
  const folders = project({});
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  for (const command of [["init"], ["add", "keep.sil"], [...author, "commit", "-m", "Start"]]) {
    execFileSync("git", command, { cwd: folders.workspace, stdio: "ignore" });
  }
  const session = await start(context, { ...folders, userSettings: { "irdb.path": IRDB }, isTrusted: true });
  const { page } = session;

  await session.open("app.c");
  await session.line("malloc(sizeof *to); allocates 4 KB").waitFor();
  await session.line("*to = *from; copies 4 KB").waitFor();
  await session.line("duplicate(from); allocates 4 KB").waitFor();
  await page.keyboard.press("Control+Shift+M");
  await session.problem("use-after-free").getByText("Ln 16").waitFor();
  await session.screenshot("1 findings and hints");

  await session.line("duplicate(from);").getByText("duplicate").hover();
  await page.locator(".monaco-hover", { hasText: "malloc" }).waitFor();
  await session.screenshot("2 hover");

  await session.line("#include <string.h>").click();
  await page.keyboard.press("End");
  await page.keyboard.type("\n// Two lines that\n// are not saved.");
  await session.problem("use-after-free").getByText("Ln 18").waitFor();
  await session.line("*to = *from; copies 4 KB").waitFor();
  await session.status("out of date").waitFor();
  await session.screenshot("3 unsaved edit");

  await session.line("*to = *from;").click();
  await session.command("Show the IR of This Line");
  await session.line("@llvm.memcpy").waitFor();
  await session.screenshot("4 jump to the IR");
  await page.keyboard.press("Control+Home");
  await page.locator(".codelens-decoration", { hasText: "1 heap" }).waitFor();

  await session.command("Close All Editors in Group");
  await session.line("free(scratch);").click();
  await page.keyboard.press("Control+Shift+K");
  await session.save();
  rmSync(path.join(folders.workspace, "ir"), { recursive: true });
  await session.status("ir does not exist").waitFor();
  await session.problem("(out of date)").waitFor();
  compile(folders.workspace);
  await session.problem("memory-leak").waitFor();
  await session.problem("use-after-free").waitFor({ state: "detached" });
  await session.line("*to = *from; copies 4 KB").waitFor();
  await session.screenshot("5 after a clean build");

  await session.open("keep.sil");
  await session.line("%1 owned = copy_value").waitFor();
  await session.problem("%2").waitFor();
  const colours = await session
    .line("copy_value")
    .locator("span span")
    .evaluateAll((spans) => spans.map((span) => getComputedStyle(span).color));
  assert.ok(new Set(colours).size >= 4, colours.join());
  await session.screenshot("6 SIL");

  // Git's old version has the fault, and the file does not.
  await session.line("%2 owned = copy_value").click();
  await page.keyboard.press("Control+Shift+K");
  await session.save();
  await session.problem("%2").waitFor({ state: "detached" });
  await page.locator('.tab [aria-label*="Modified"]').waitFor();
  await page.locator(".editor-actions").getByLabel("Open Changes").click();
  await page.locator(".monaco-diff-editor .line-delete").first().waitFor();
  await session.screenshot("6 a diff");
  assert.equal(await page.locator(".monaco-diff-editor .squiggly-error").count(), 0);
  assert.equal(await session.problem("%2").count(), 0);
});

void test("a Cargo project", async (context) => {
  const folders = workspaceWith({ "Cargo.toml": MANIFEST, "main.rs": MAIN, "cell.rs": CELL });
  // Through this script the test can find the server that it has started.
  const program = path.join(folders.workspace, "../irdb");
  const userSettings = { "irdb.path": `~/${path.relative(homedir(), program)}` };
  const session = await start(context, { ...folders, userSettings, isTrusted: true });
  const { keyboard } = session.page;
  const replaceLine = async (text: string, by: string) => {
    await session.line(text).click();
    await keyboard.press("End");
    await keyboard.press("Shift+Home");
    await keyboard.insertText(by);
    await session.save();
  };

  await session.status("cannot find the program").waitFor();
  writeFileSync(program, `#!/bin/sh\necho $$ > "$0.pid"\nexec "${IRDB}" "$@"\n`, { mode: 0o755 });
  await session.command("Restart the Server");
  await session.status("ready").waitFor();
  await session.open("main.rs");
  await session.line("name.to_owned() allocates").getByText("allocates").hover();
  await session.page.locator(".monaco-hover", { hasText: "to_owned" }).waitFor();
  await session.screenshot("cargo 1 the reason for a hint");

  await keyboard.press("Control+Shift+M");
  await replaceLine("const FILLED", "const FILLED: usize = 6;");
  await session.problem("cell.rs").waitFor();
  await session.problem("uninit-read").waitFor();
  await session.status("ready").waitFor();
  await session.screenshot("cargo 2 a finding in a closed file");

  await replaceLine("mod cell;", "mod cell; nonsense");
  await session.status("does not compile").waitFor();
  await session.problem("(out of date)").waitFor();
  await session.reload();
  await session.status("does not compile").waitFor();
  await session.problem("(out of date)").waitFor();
  await session.screenshot("cargo 3 broken, after a reload");
  await replaceLine("mod cell;", "mod cell;");
  await session.problem("(out of date)").waitFor({ state: "detached" });
  await session.status("ready").waitFor();

  process.kill(Number(readFileSync(`${program}.pid`, "utf8")));
  await session.problem("(out of date)").waitFor();
  await session.status("the server has stopped").waitFor();
  await session.screenshot("cargo 4 a dead server");
  await session.status("the server has stopped").click();
  await session.problem("(out of date)").waitFor({ state: "detached" });

  await session.problem("uninit-read").dblclick();
  await session.line("slot.all").getByText("slot").click();
  await keyboard.press("Control+.");
  await session.page.locator(".action-widget").getByText("Ignore this finding").waitFor();
  await session.screenshot("cargo 5 the quick fix");
  await keyboard.press("Enter");
  await session.line("// irdb: ignore[uninit-read]").waitFor();
  await session.save();
  await session.problem("uninit-read").waitFor({ state: "detached" });

  await session.open("main.rs");
  await session.line("name.to_owned() allocates").getByText("name").click();
  await session.command("Show the IR of This Line");
  await session.line("__rust_alloc(").waitFor();
  await session.screenshot("cargo 6 the instruction that allocates");
});

void test("workspace trust", async (context) => {
  // The workspace names a program outside it, and the user one inside it.
  const folders = project({ "irdb.path": "../by-workspace" });
  const { workspace } = folders;
  for (const name of ["../by-workspace", "by-user"]) {
    const script = `#!/bin/sh\ntouch "$0.ran"\nexec "${IRDB}" "$@"\n`;
    writeFileSync(path.join(workspace, name), script, { mode: 0o755 });
  }
  const hasRun = (name: string) => existsSync(path.join(workspace, `${name}.ran`));
  const session = await start(context, { ...folders, userSettings: { "irdb.path": "./by-user" }, isTrusted: false });
  const { page } = session;

  await session.open("keep.sil");
  await session.status("not trusted").waitFor();
  await session.screenshot("7 untrusted");
  assert.ok(!hasRun("../by-workspace") && !hasRun("by-user"));

  await page.locator(".statusbar").getByText("Restricted Mode").click();
  await page.locator(".workspace-trust-editor").getByRole("button", { name: /^Trust\b/ }).first().click();
  await page.locator(".statusbar").getByText("Restricted Mode").waitFor({ state: "detached" });
  await page.locator('[id="status.problems"]', { hasText: "1" }).waitFor();
  assert.ok(hasRun("../by-workspace"));
});
