// The item in the status bar: what irdb is doing, or what is wrong.

import * as path from "node:path";
import * as vscode from "vscode";

import { isSource } from "./documents";
import { workspaceFolders } from "./settings";

/** The parameters of `irdb/status`. */
export interface ServerStatus {
  state: "building" | "checking" | "ready" | "error";
  message: string;
  outOfDate: string[];
  notBuilt: string[];
}

export interface Notice {
  level: "busy" | "fine" | "idle" | "warning" | "error";
  label: string;
  detail: string;
  /** What a click does, if not to show the log. */
  command?: string | vscode.Command;
}

const ICONS = { busy: "sync~spin", fine: "check", idle: "circle-slash", warning: "warning", error: "error" };
const MAX_LABEL = 60;

export class StatusItem implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  private readonly listener = vscode.window.onDidChangeActiveTextEditor(() => {
    this.draw();
  });
  private server: ServerStatus | undefined;
  private notice: Notice | undefined;
  /** Why source files are not checked, if they are not. */
  private withoutSources: Notice | undefined;

  constructor() {
    this.item.name = "irdb";
  }

  /** For while no server speaks for itself. */
  show(notice: Notice): void {
    this.server = undefined;
    this.notice = notice;
    this.draw();
  }

  showServer(status: ServerStatus, withoutSources: Notice | undefined): void {
    this.server = status;
    this.withoutSources = withoutSources;
    this.draw();
  }

  dispose(): void {
    this.listener.dispose();
    this.item.dispose();
  }

  private draw(): void {
    const notice = this.server === undefined ? this.notice : this.describe(this.server);
    if (notice === undefined) {
      return;
    }
    const { level, label, detail, command } = notice;
    const short = label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL)}…` : label;
    // A compiler's message may hold what looks like an icon.
    this.item.text = `$(${ICONS[level]}) irdb: ${short.replaceAll("$(", "\\$(")}`;
    this.item.tooltip = detail;
    this.item.command = command ?? "irdb.showLog";
    const isAlarm = level === "warning" || level === "error";
    this.item.backgroundColor = isAlarm ? new vscode.ThemeColor(`statusBarItem.${level}Background`) : undefined;
    this.item.show();
  }

  private describe({ state, message, outOfDate, notBuilt }: ServerStatus): Notice {
    if (state === "error") {
      return { level: "error", label: headline(message), detail: message };
    }
    if (state !== "ready") {
      return { level: "busy", label: message, detail: message };
    }
    const document = vscode.window.activeTextEditor?.document;
    if (document !== undefined && isSource(document)) {
      const isActive = (uri: string) => uri === document.uri.toString();
      if (this.withoutSources !== undefined) {
        return this.withoutSources;
      }
      if (notBuilt.some(isActive)) {
        return { level: "idle", label: "this file is not checked", detail: "No IR comes from this file." };
      }
      if (outOfDate.some(isActive)) {
        return { level: "idle", label: "out of date", detail: "This file has changed since it was built." };
      }
    }
    return { level: "fine", label: "ready", detail: message };
  }
}

/** The start of the first problem, without the folders of its paths. */
function headline(message: string): string {
  const [first = ""] = message.split("\n");
  const brief = first.replace(/(does not compile): .*/, "$1");
  return workspaceFolders().reduce((text, folder) => text.replaceAll(folder + path.sep, ""), brief);
}
