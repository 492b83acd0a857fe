// Starts `irdb lsp`, for files of IR and for the source files that they were compiled from.

import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient, type Location } from "vscode-languageclient/node";

import { findProgram } from "./program";
import { restrictedSetting } from "./settings";

const SOURCE_LANGUAGES = ["c", "cpp", "cuda-cpp", "objective-c", "objective-cpp", "rust", "swift"];

let client: LanguageClient | undefined;
/** Starts and stops run one after another. */
let lastRestart: Promise<void> = Promise.resolve();

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("irdb");
  const restart = () => {
    lastRestart = lastRestart
      .then(stop)
      .then(() => start(log))
      .catch((error: unknown) => {
        log.appendLine(String(error));
      });
  };
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("irdb.restart", restart),
    vscode.commands.registerCommand("irdb.showIr", showIr),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("irdb")) {
        restart();
      }
    }),
    vscode.workspace.onDidOpenTextDocument((document) => {
      if (client === undefined && isIr(document)) {
        restart();
      }
    }),
  );
  restart();
}

export async function deactivate(): Promise<void> {
  await lastRestart;
  await stop();
}

function isIr(document: vscode.TextDocument): boolean {
  return ["llvm", "sil"].includes(document.languageId) || /\.(ll|sil)$/.test(document.fileName);
}

function irPaths(): string[] {
  return restrictedSetting<string[]>("ir", []);
}

async function start(log: vscode.OutputChannel): Promise<void> {
  const ir = irPaths();
  // A C or Rust project that does not use irdb hears nothing of it.
  if (ir.length === 0 && !vscode.workspace.textDocuments.some(isIr)) {
    return;
  }
  const program = await findProgram();
  if (program.kind === "missing") {
    log.appendLine(`Cannot find ${program.name}`);
    void vscode.window.showErrorMessage("Cannot find irdb. Put it on the PATH, or set irdb.path.");
    return;
  }
  if (program.kind === "untrusted") {
    log.appendLine(`Not running ${program.path}`);
    void vscode.window.showWarningMessage("irdb is inside this workspace, and runs once you trust it.");
    return;
  }

  const documentSelector = [
    { language: "llvm" },
    { language: "sil" },
    { scheme: "file", pattern: "**/*.{ll,sil}" },
    ...(ir.length > 0 ? SOURCE_LANGUAGES.map((language) => ({ scheme: "file", language })) : []),
  ];
  const notes = vscode.workspace.getConfiguration("irdb").get<boolean>("notes", false);
  client = new LanguageClient(
    "irdb",
    "irdb",
    { command: program.path, args: ["lsp"] },
    { documentSelector, outputChannel: log, initializationOptions: { ir, notes } },
  );
  await client.start();
}

async function stop(): Promise<void> {
  const running = client;
  client = undefined;
  if (running?.needsStop()) {
    await running.dispose();
  }
}

/** Opens the IR beside the source. Where several functions hold the line, the user picks one. */
async function showIr(): Promise<void> {
  await lastRestart;
  const editor = vscode.window.activeTextEditor;
  if (editor === undefined || !SOURCE_LANGUAGES.includes(editor.document.languageId)) {
    void vscode.window.showInformationMessage("Put the cursor on a line of a source file first.");
    return;
  }
  if (client === undefined || irPaths().length === 0) {
    void vscode.window.showInformationMessage("Set irdb.ir to the folders that hold your IR.");
    return;
  }
  const { document, selection } = editor;
  const place = client.code2ProtocolConverter.asTextDocumentPositionParams(document, selection.active);
  const found = (await client.sendRequest(ExecuteCommandRequest.type, {
    command: "irdb.goToIr",
    arguments: [{ ...place, show: false }],
  })) as Location[];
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
