// Which irdb to run.

import { realpath } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import which from "which";

import { absolute, expanded, restrictedSetting, workspaceFolders } from "./settings";

export type Program =
  | { kind: "found"; path: string }
  | { kind: "missing"; name: string }
  | { kind: "untrusted"; path: string };

export async function findProgram(): Promise<Program> {
  const name = expanded(restrictedSetting<string>("path", "").trim()) || "irdb";
  const wanted = path.basename(name) === name ? name : absolute(name);
  const found = await which(wanted, { nothrow: true });
  if (found === null) {
    return { kind: "missing", name };
  }
  // The user's own setting, or the PATH, may lead into the workspace too.
  const program = path.resolve(found);
  if (!vscode.workspace.isTrusted && (await isInsideAny(program, workspaceFolders()))) {
    return { kind: "untrusted", path: program };
  }
  return { kind: "found", path: program };
}

/** Either as it is named, or after following links. */
async function isInsideAny(file: string, folders: string[]): Promise<boolean> {
  const holder = await realpath(path.dirname(file));
  const spellings = [file, path.join(holder, path.basename(file)), await realpath(file)];
  for (const folder of folders) {
    for (const root of [folder, await realpath(folder).catch(() => folder)]) {
      if (spellings.some((spelling) => isInside(spelling, root))) {
        return true;
      }
    }
  }
  return false;
}

function isInside(file: string, folder: string): boolean {
  const relative = path.relative(folder, file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}
