// The findings that the editor shows. They outlast the server, so that its end is not taken for a fix.

import * as vscode from "vscode";

/** The server marks findings in the same way. */
const MARK = "(out of date) ";

export class Findings implements vscode.Disposable {
  private readonly collection = vscode.languages.createDiagnosticCollection("irdb");
  /** The files whose findings come from an earlier server, by URI. */
  private readonly inherited = new Map<string, vscode.Uri>();

  set(uri: vscode.Uri, diagnostics: vscode.Diagnostic[]): void {
    this.inherited.delete(uri.toString());
    this.collection.set(uri, diagnostics);
  }

  markOutOfDate(): void {
    for (const [uri, diagnostics] of [...this.collection]) {
      for (const diagnostic of diagnostics.filter(({ message }) => !message.startsWith(MARK))) {
        diagnostic.message = MARK + diagnostic.message;
      }
      this.collection.set(uri, diagnostics);
      this.inherited.set(uri.toString(), uri);
    }
  }

  /** For when the new server has said all that it has to say. */
  dropInherited(): void {
    for (const uri of this.inherited.values()) {
      this.collection.delete(uri);
    }
    this.inherited.clear();
  }

  dispose(): void {
    this.collection.dispose();
  }
}
