// Uses the packaged extension as a person would. The README says how to run this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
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

function compile(workspace: string): void {
  mkdirSync(path.join(workspace, "ir"), { recursive: true });
  const flags = ["-g", "-S", "-emit-llvm", "-fno-discard-value-names"];
  execFileSync(CLANG, [...flags, "app.c", "-o", "ir/app.ll"], { cwd: workspace });
}

/** A built project, whose own settings name its IR. */
function project(settings: Record<string, unknown>): Pick<Setup, "home" | "workspace"> {
  const top = mkdtempSync(path.join(tmpdir(), "irdb-vscode-"));
  process.on("exit", () => {
    rmSync(top, { recursive: true, force: true, maxRetries: 5 });
  });
  const workspace = path.join(top, "my project");
  mkdirSync(path.join(workspace, ".vscode"), { recursive: true });
  writeFileSync(path.join(workspace, ".vscode/settings.json"), JSON.stringify({ "irdb.ir": ["ir"], ...settings }));
  writeFileSync(path.join(workspace, "app.c"), SOURCE);
  writeFileSync(path.join(workspace, "keep.sil"), SIL);
  compile(workspace);
  return { home: path.join(top, "home"), workspace };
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
  const session = await start(context, { ...folders, userSettings: { "irdb.path": IRDB }, isTrusted: true });
  const { page } = session;
  const problem = (text: string) => page.locator(".markers-panel .monaco-list-row", { hasText: text }).first();

  await session.open("app.c");
  await session.line("malloc(sizeof *to); allocates 4 KB").waitFor();
  await session.line("*to = *from; copies 4 KB").waitFor();
  await session.line("duplicate(from); allocates 4 KB").waitFor();
  await page.keyboard.press("Control+Shift+M");
  await problem("use-after-free").getByText("Ln 16").waitFor();
  await session.screenshot("1 findings and hints");

  await session.line("duplicate(from);").getByText("duplicate").hover();
  await page.locator(".monaco-hover", { hasText: "malloc" }).waitFor();
  await session.screenshot("2 hover");

  await session.line("#include <string.h>").click();
  await page.keyboard.press("End");
  await page.keyboard.type("\n// Two lines that\n// are not saved.");
  await problem("use-after-free").getByText("Ln 18").waitFor();
  await session.line("*to = *from; copies 4 KB").waitFor();
  await session.screenshot("3 unsaved edit");

  await session.line("*to = *from;").click();
  await session.command("Show the IR of This Line");
  await session.line("@llvm.memcpy").waitFor();
  await page.locator(".codelens-decoration", { hasText: "1 heap" }).waitFor();
  await session.screenshot("4 jump to the IR");

  await session.command("Close All Editors in Group");
  await session.line("free(scratch);").click();
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.press("Control+S");
  await page.locator(".tab.dirty").waitFor({ state: "detached" });
  rmSync(path.join(folders.workspace, "ir"), { recursive: true });
  compile(folders.workspace);
  await problem("memory-leak").waitFor();
  await problem("use-after-free").waitFor({ state: "detached" });
  await session.line("*to = *from; copies 4 KB").waitFor();
  await session.screenshot("5 after a clean build");

  await session.open("keep.sil");
  await session.line("%1 owned = copy_value").waitFor();
  await problem("%2").waitFor();
  const colours = await session
    .line("copy_value")
    .locator("span span")
    .evaluateAll((spans) => spans.map((span) => getComputedStyle(span).color));
  assert.ok(new Set(colours).size >= 4, colours.join());
  await session.screenshot("6 SIL");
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
  await page.locator(".notification-toast", { hasText: "runs once you trust it" }).waitFor();
  await session.screenshot("7 untrusted");
  assert.ok(!hasRun("../by-workspace") && !hasRun("by-user"));

  await page.locator(".statusbar").getByText("Restricted Mode").click();
  await page.locator(".workspace-trust-editor").getByRole("button", { name: /^Trust\b/ }).first().click();
  await page.locator(".statusbar").getByText("Restricted Mode").waitFor({ state: "detached" });
  await page.locator('[id="status.problems"]', { hasText: "1" }).waitFor();
  assert.ok(hasRun("../by-workspace"));
});
