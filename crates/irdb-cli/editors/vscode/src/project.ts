// Where the IR of source files comes from.

import * as vscode from "vscode";

import { absolute, restrictedSetting } from "./settings";

/** In the order in which they are tried. Deeper ones are mostly other people's, or samples. */
const MANIFESTS = [
  "Cargo.toml",
  "compile_commands.json",
  "*/compile_commands.json",
  "*/*/compile_commands.json",
  "*/Cargo.toml",
];

export type Input =
  | { kind: "project"; manifest: string }
  | { kind: "ir"; paths: string[] }
  /** A build runs the project's own code, such as its build scripts. */
  | { kind: "untrusted" }
  | { kind: "off" }
  | { kind: "none" };

export async function findInput(): Promise<Input> {
  const named = restrictedSetting<string>("project", "").trim();
  const paths = restrictedSetting<string[]>("ir", []);
  const mayBuild = vscode.workspace.getConfiguration("irdb").get<boolean>("build", true);
  if (paths.length > 0 && (named === "" || !mayBuild)) {
    return { kind: "ir", paths: paths.map(absolute) };
  }
  if (!mayBuild) {
    return { kind: "off" };
  }
  const manifest = named === "" ? await findManifest() : absolute(named);
  if (manifest === undefined) {
    return { kind: "none" };
  }
  return vscode.workspace.isTrusted ? { kind: "project", manifest } : { kind: "untrusted" };
}

async function findManifest(): Promise<string | undefined> {
  for (const folder of vscode.workspace.workspaceFolders ?? []) {
    // A build folder is often among `files.exclude`, which this pattern replaces.
    const skipped = new vscode.RelativePattern(folder, "{*/*/*/*,.git,node_modules}/**");
    for (const pattern of MANIFESTS) {
      const found = await vscode.workspace.findFiles(new vscode.RelativePattern(folder, pattern), skipped);
      const [first] = found.map((uri) => uri.fsPath).sort();
      if (first !== undefined) {
        return first;
      }
    }
  }
  return undefined;
}
