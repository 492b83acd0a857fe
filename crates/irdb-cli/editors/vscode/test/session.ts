// VS Code in a browser, with the packaged extension installed.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type Browser, type Page } from "playwright-core";
import which from "which";

const PATIENCE_MS = 120_000;
/** Keeps Chromium from calling home. */
const OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];

export interface Setup {
  /** An empty folder for VS Code's own files. */
  home: string;
  workspace: string;
  userSettings: Record<string, unknown>;
  isTrusted: boolean;
}

export class Session {
  private constructor(
    private readonly server: ChildProcess,
    private readonly browser: Browser,
    readonly page: Page,
  ) {}

  static async start(setup: Setup): Promise<Session> {
    const server = startServer(setup);
    let browser: Browser | undefined;
    try {
      const address = await addressOf(server);
      const executablePath = which.sync(process.env.CHROMIUM ?? "chromium");
      browser = await chromium.launch({ executablePath, args: OFFLINE });
      const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
      page.setDefaultTimeout(PATIENCE_MS);
      await page.route(
        (url) => url.hostname !== "127.0.0.1",
        (route) => route.abort(),
      );
      await page.goto(`${address}?folder=${encodeURIComponent(setup.workspace)}`);
      await page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
      return new Session(server, browser, page);
    } catch (error) {
      await browser?.close();
      stopServer(server);
      throw error;
    }
  }

  async stop(): Promise<void> {
    await this.browser.close();
    stopServer(this.server);
  }

  /** Opens a file that the explorer shows. */
  async open(name: string): Promise<void> {
    await this.page.locator(".explorer-folders-view").getByText(name, { exact: true }).dblclick();
    await this.page.locator(`.monaco-editor[data-uri$="/${name}"] .view-line`).first().waitFor();
  }

  async command(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.page.locator(".quick-input-box input").fill(`>${title}`);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: title }).first().click();
  }

  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.command("Reload Window")]);
    await this.page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
  }

  async save(): Promise<void> {
    await this.page.keyboard.press("Control+S");
    await this.page.locator(".tab.dirty").waitFor({ state: "detached" });
  }

  /** irdb's item in the status bar, while it has this text. */
  status(text: string) {
    return this.page.locator('[id="irdb.irdb.status"]', { hasText: text });
  }

  /** A row of the Problems panel. */
  problem(text: string) {
    return this.page.locator(".markers-panel .monaco-list-row", { hasText: text }).first();
  }

  /** The line of an editor that shows this text, which may include a hint. */
  line(text: string) {
    // The editor draws each space as a no-break space.
    const pattern = text.replace(/[^\w ]/g, "\\$&").replaceAll(" ", "\\s*");
    return this.page.locator(".view-line", { hasText: new RegExp(pattern) }).first();
  }

  async screenshot(name: string): Promise<void> {
    // For fades to end.
    await sleep(700);
    await this.page.screenshot({ path: path.join("screenshots", `${name}.png`) });
  }
}

function startServer({ home, userSettings, isTrusted }: Setup): ChildProcess {
  const settings = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "extensions.autoCheckUpdates": false,
    "files.autoSave": "off",
    "security.workspace.trust.startupPrompt": "never",
    ...userSettings,
  };
  // To VS Code the server is a remote machine, whose paths have a settings file of their own.
  for (const owner of ["User", "Machine"]) {
    mkdirSync(path.join(home, owner), { recursive: true });
    writeFileSync(path.join(home, owner, "settings.json"), JSON.stringify(settings));
  }

  // code-server needs the Node that is installed beside it. An empty gallery keeps it off the network.
  const program = which.sync(process.env.CODE_SERVER ?? "code-server");
  const PATH = [path.dirname(program), process.env.PATH].join(path.delimiter);
  const env = { ...process.env, PATH, EXTENSIONS_GALLERY: "{}", XDG_DATA_HOME: home, XDG_CACHE_HOME: home };
  const own = ["--user-data-dir", home, "--config", path.join(home, "config.yaml")];
  execFileSync(program, [...own, "--install-extension", path.resolve("irdb.vsix")], { env });

  const flags = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
  if (isTrusted) {
    flags.push("--disable-workspace-trust");
  }
  return spawn(program, [...own, ...flags], { env, detached: true, stdio: ["ignore", "pipe", "inherit"] });
}

/** Its whole process group, since the command may be a script that passes on no signal. */
function stopServer({ pid, exitCode }: ChildProcess): void {
  if (pid !== undefined && exitCode === null) {
    process.kill(-pid);
  }
}

async function addressOf({ stdout }: ChildProcess): Promise<string> {
  if (stdout !== null) {
    for await (const line of createInterface({ input: stdout })) {
      const address = /http:\/\/127\.0\.0\.1:\d+\//.exec(line);
      if (address !== null) {
        setImmediate(() => stdout.resume());
        return address[0];
      }
    }
  }
  throw new Error("code-server ended without listening");
}
