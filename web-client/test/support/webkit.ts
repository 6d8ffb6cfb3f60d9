// WebKitGTK on a display of its own, and as much of W3C WebDriver as one test needs.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import "./account";
import { eventually, PATIENCE_MS } from "./wait";

export const [CONTROL, SHIFT, ENTER] = ["\ue009", "\ue008", "\ue007"];

const RECORD_FAULTS = `
  const faults = (window.faults = []);
  console.error = (...parts) => faults.push(parts.join(" "));
  addEventListener("error", (event) => faults.push(event.message ?? event.target.outerHTML), true);
  addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.violatedDirective));`;

async function freePort() {
  const listener = net.createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as net.AddressInfo;
  await once(listener.close(), "close");
  return port;
}

export class WebKit {
  /** What the display, the driver and the browser have complained of. */
  log = "";
  private url = "";
  private readonly home = fs.mkdtempSync(path.join(os.tmpdir(), "berth-webkit-"));
  private readonly children: ChildProcess[] = [];

  async start() {
    process.once("exit", () => this.stop());
    const screen = "-displayfd 1 -nolisten tcp -screen 0 1440x900x24".split(" ");
    const xvfb = await this.spawn("Xvfb", screen);
    const [display] = await once(xvfb, "line", { signal: AbortSignal.timeout(PATIENCE_MS) });
    const port = await freePort();
    await this.spawn("WebKitWebDriver", [`--port=${port}`], {
      DISPLAY: `:${display}`,
      // There is no GPU, and no bus for accessibility or settings.
      WEBKIT_DISABLE_COMPOSITING_MODE: "1",
      NO_AT_BRIDGE: "1",
      GSETTINGS_BACKEND: "memory",
    });
    this.url = `http://127.0.0.1:${port}`;
    await eventually(() => this.send("status"));
    this.url += `/session/${(await this.send("session", { capabilities: {} })).sessionId}`;
  }

  stop() {
    for (const { pid, exitCode, signalCode } of this.children.splice(0).toReversed())
      if (exitCode === null && signalCode === null) process.kill(-pid, "SIGTERM");
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  async send(command: string, body?: object) {
    const post = body && { method: "POST", body: JSON.stringify(body) };
    const signal = AbortSignal.timeout(2 * PATIENCE_MS);
    const response = await fetch(`${this.url}/${command}`, { ...post, signal });
    const { value } = await response.json();
    assert.ok(response.ok, `${command}: ${value?.error} ${value?.message}`);
    return value;
  }

  /** WebDriver has no console to read, so `faults` knows only of those after the page has loaded. */
  async open(url: string) {
    await this.send("url", { url });
    await this.send("execute/sync", { script: RECORD_FAULTS, args: [] });
  }

  faults(): Promise<string[]> {
    return this.send("execute/sync", { script: "return window.faults", args: [] });
  }

  evaluate<T>(inPage: (...args) => T, ...args: unknown[]): Promise<T> {
    return this.send("execute/sync", { script: `return (${inPage})(...arguments)`, args });
  }

  texts(selector: string) {
    return this.evaluate(
      (all) => [...document.querySelectorAll(all)].map((found) => found.textContent),
      selector,
    );
  }

  /** Waits for a button that takes a press, and clicks it. */
  click(name: string) {
    const value = `//*[self::button or self::label][.//text()="${name}" or @aria-label="${name}"][not(@disabled or @aria-disabled="true")]`;
    return eventually(async () => {
      const [id] = Object.values(await this.send("element", { using: "xpath", value }));
      await this.send(`element/${id}/click`, {});
    });
  }

  /** Holds the keys down in turn, and lets them go. */
  press(...keys: string[]) {
    return this.strike([keys]);
  }

  type(text: string) {
    return this.strike([...text].map((key) => [key]));
  }

  private strike(chords: string[][]) {
    const actions = chords.flatMap((keys) => [
      ...keys.map((value) => ({ type: "keyDown", value })),
      ...keys.toReversed().map((value) => ({ type: "keyUp", value })),
    ]);
    return this.send("actions", { actions: [{ type: "key", id: "keyboard", actions }] });
  }

  /** In a process group of its own, which `stop` ends. Returns the lines that it prints. */
  private async spawn(program: string, args: string[], more = {}) {
    const env = { PATH: process.env.PATH, HOME: this.home, LANG: "C.UTF-8", ...more };
    const child = spawn(program, args, { env, detached: true });
    await once(child, "spawn");
    this.children.push(child);
    child.stderr.on("data", (text) => (this.log = (this.log + text).slice(-4000)));
    return createInterface(child.stdout);
  }
}
