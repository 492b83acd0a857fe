// Starts and stops `irdb lsp`.

import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient, RevealOutputChannelOn, State } from "vscode-languageclient/node";

import { documentSelector, isIr } from "./documents";
import { Findings } from "./findings";
import { findProgram } from "./program";
import { findInput, type Input } from "./project";
import { expanded, restrictedSetting } from "./settings";
import { StatusItem, type Notice, type ServerStatus } from "./status";

const TRUST = "workbench.trust.manage";
const SETTINGS = { title: "Open Settings", command: "workbench.action.openSettings", arguments: ["irdb."] };

const WITHOUT_SOURCES: Partial<Record<Input["kind"], Notice>> = {
  none: {
    level: "idle",
    label: "no project",
    detail: "Found no Cargo.toml or compile_commands.json. Set irdb.project or irdb.ir.",
    command: SETTINGS,
  },
  off: { level: "idle", label: "off", detail: "irdb.build is off, and irdb.ir names no IR.", command: SETTINGS },
  untrusted: {
    level: "warning",
    label: "not trusted",
    detail: "irdb builds the project once you trust this workspace.",
    command: TRUST,
  },
};

const STOPPED: Notice = {
  level: "error",
  label: "the server has stopped",
  detail: "Click to start it again. The output of irdb may say why it stopped.",
  command: "irdb.restart",
};

export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel("irdb");
  client: LanguageClient | undefined;
  input: Input = { kind: "none" };
  private readonly status = new StatusItem();
  private readonly findings = new Findings();
  /** Starts and stops run one after another. */
  private lastChange: Promise<void> = Promise.resolve();

  /** Why source files are not checked, if they are not. */
  get withoutSources(): Notice | undefined {
    return WITHOUT_SOURCES[this.input.kind];
  }

  restart(): void {
    this.lastChange = this.lastChange
      .then(() => this.stop())
      .then(() => this.start())
      .catch((error: unknown) => {
        this.log.appendLine(String(error));
        this.status.show(STOPPED);
      });
  }

  async settled(): Promise<void> {
    await this.lastChange;
  }

  async stop(): Promise<void> {
    const running = this.client;
    this.client = undefined;
    this.findings.markOutOfDate();
    // One that does not answer is killed, and must not keep the next from starting.
    await running?.dispose().catch((error: unknown) => {
      this.log.appendLine(String(error));
    });
  }

  dispose(): void {
    vscode.Disposable.from(this.log, this.status, this.findings).dispose();
  }

  private async start(): Promise<void> {
    this.status.show({ level: "busy", label: "starting", detail: "The server is starting." });
    this.input = await findInput();
    const { input, withoutSources } = this;
    if (withoutSources !== undefined && !vscode.workspace.textDocuments.some(isIr)) {
      this.findings.dropInherited();
      this.status.show(withoutSources);
      return;
    }
    const program = await findProgram();
    if (program.kind === "missing") {
      const detail = `Cannot find ${program.name}. Put irdb on the PATH, or set irdb.path.`;
      this.status.show({ level: "error", label: "cannot find the program", detail, command: SETTINGS });
      return;
    }
    if (program.kind === "untrusted") {
      const detail = `${program.path} is inside this workspace, and runs once you trust it.`;
      this.status.show({ level: "warning", label: "not trusted", detail, command: TRUST });
      return;
    }

    const args = ["lsp", ...restrictedSetting<string[]>("args", []).map(expanded)];
    const initializationOptions = {
      project: input.kind === "project" ? input.manifest : null,
      // Even an empty list has the server tell its status.
      ir: input.kind === "ir" ? input.paths : [],
      notes: vscode.workspace.getConfiguration("irdb").get<boolean>("notes", false),
    };
    this.log.appendLine(`Starting ${program.path} with ${JSON.stringify(initializationOptions)}`);
    const client: LanguageClient = new LanguageClient(
      "irdb",
      "irdb",
      { command: program.path, args },
      {
        documentSelector: documentSelector(withoutSources === undefined),
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationOptions,
        // What ended the server would mostly end the next too, each time after a build.
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
        },
        middleware: {
          handleDiagnostics: (uri, diagnostics) => {
            if (this.client === client) {
              this.findings.set(uri, diagnostics);
            }
          },
        },
      },
    );
    this.client = client;
    this.follow(client);
    await client.start();
  }

  private follow(client: LanguageClient): void {
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped && this.client === client) {
        this.findings.markOutOfDate();
        this.status.show(STOPPED);
      }
    });
    client.onNotification("irdb/status", (status: ServerStatus) => {
      if (this.client !== client) {
        return;
      }
      this.status.showServer(status, this.withoutSources);
      if (status.state === "ready" || status.state === "error") {
        this.findings.dropInherited();
      }
    });
  }
}
