import * as vscode from "vscode";

/** A setting that a workspace may give only once it is trusted. */
export function restrictedSetting<T>(name: "path" | "ir", fallback: T): T {
  const settings = vscode.workspace.getConfiguration("irdb");
  const value = vscode.workspace.isTrusted ? settings.get<T>(name) : settings.inspect<T>(name)?.globalValue;
  return value ?? fallback;
}
