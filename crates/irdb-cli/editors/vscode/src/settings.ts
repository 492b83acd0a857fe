// The user's settings, and the paths in them.

import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

/** A setting that a workspace may give only once it is trusted. */
export function restrictedSetting<T>(name: "path" | "args" | "project" | "ir", fallback: T): T {
  const settings = vscode.workspace.getConfiguration("irdb");
  const value = vscode.workspace.isTrusted ? settings.get<T>(name) : settings.inspect<T>(name)?.globalValue;
  return value ?? fallback;
}

export function workspaceFolders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
}

/** Replaces a leading `~`, and `${workspaceFolder}`. */
export function expanded(text: string): string {
  // A function keeps a `$` in a folder's name from being read as a pattern.
  return text.replace(/^~(?=$|[/\\])/, () => homedir()).replaceAll("${workspaceFolder}", () => firstFolder());
}

/** A relative path starts at the first workspace folder. */
export function absolute(text: string): string {
  return path.resolve(firstFolder(), expanded(text));
}

function firstFolder(): string {
  return workspaceFolders()[0] ?? "";
}
