// Runs irdb for files of IR, and for the source files of a project.

import * as vscode from "vscode";
import { ExecuteCommandRequest, type Location } from "vscode-languageclient/node";

import { isIr, isSource } from "./documents";
import { Server } from "./server";

let active: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server();
  active = server;
  const restart = () => {
    server.restart();
  };
  const manifests = vscode.workspace.createFileSystemWatcher("**/{Cargo.toml,compile_commands.json}");
  context.subscriptions.push(
    server,
    manifests,
    vscode.commands.registerCommand("irdb.restart", restart),
    vscode.commands.registerCommand("irdb.showIr", () => showIr(server)),
    vscode.commands.registerCommand("irdb.showLog", () => {
      server.log.show(true);
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeWorkspaceFolders(restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("irdb")) {
        restart();
      }
    }),
    vscode.workspace.onDidOpenTextDocument((document) => {
      if (server.client === undefined && isIr(document)) {
        restart();
      }
    }),
    manifests.onDidCreate(() => {
      if (server.input.kind === "none") {
        restart();
      }
    }),
  );
  restart();
}

export async function deactivate(): Promise<void> {
  await active?.settled();
  await active?.stop();
}

/** Opens the IR beside the source. Where several functions hold the line, the user picks one. */
async function showIr(server: Server): Promise<void> {
  await server.settled();
  const editor = vscode.window.activeTextEditor;
  if (editor === undefined || !isSource(editor.document)) {
    void vscode.window.showInformationMessage("Put the cursor on a line of a source file first.");
    return;
  }
  const { client, withoutSources } = server;
  if (withoutSources !== undefined || !client?.isRunning()) {
    void vscode.window.showInformationMessage(withoutSources?.detail ?? "irdb is not running.");
    return;
  }
  const { document, selection } = editor;
  const place = client.code2ProtocolConverter.asTextDocumentPositionParams(document, selection.active);
  // The answer waits for the first optimized build.
  const progress = { location: vscode.ProgressLocation.Window, title: "Looking for the IR" };
  const request = { command: "irdb.goToIr", arguments: [{ ...place, show: false }] };
  const found = await vscode.window.withProgress(
    progress,
    () => client.sendRequest(ExecuteCommandRequest.type, request) as Promise<Location[]>,
  );
  const locations = await client.protocol2CodeConverter.asReferences(found);

  const [first] = locations;
  if (first === undefined) {
    void vscode.window.showInformationMessage("No IR comes from this line as it is now.");
  } else if (locations.length === 1) {
    await vscode.window.showTextDocument(first.uri, {
      viewColumn: vscode.ViewColumn.Beside,
      selection: first.range,
    });
  } else {
    await vscode.commands.executeCommand("editor.action.peekLocations", document.uri, selection.active, locations);
  }
}
