// One test's server, relay and pages. Any console error or uncaught exception fails the test.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import type {
  Browser,
  BrowserContext,
  BrowserContextOptions,
  Locator,
  Page,
} from "playwright-core";
import { DESKTOP, launch } from "./browser";
import { Relay } from "./relay";
import { Server } from "./server";
import { becomes, eventually, PATIENCE_MS } from "./wait";

export class World {
  readonly server: Server;
  readonly relay = new Relay(() => this.server.url);
  readonly faults: string[] = [];
  private readonly hosts: Server[] = [];
  private readonly contexts: BrowserContext[] = [];

  constructor(
    readonly browser: Browser,
    flags: string[] = [],
  ) {
    this.server = new Server(flags);
  }

  async start() {
    await this.server.start();
    await this.relay.start();
  }

  /** Starts another server, to which the world's own relays under this name. */
  async host(name: string) {
    const host = new Server();
    this.hosts.push(host);
    await host.start();
    await this.server.addHost(name, host);
    return host;
  }

  /** A page in a browser profile of its own. */
  async blank(options: BrowserContextOptions = DESKTOP) {
    const context = await this.browser.newContext(options);
    this.contexts.push(context);
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("weberror", (error) => this.faults.push(String(error.error().stack)));
    context.on(
      "console",
      (message) => message.type() === "error" && this.faults.push(message.text()),
    );
    // tsx names the functions that it compiles with this helper, also those that run in the page.
    await context.addInitScript("globalThis.__name = (named) => named");
    return context.newPage();
  }

  /** A page that is logged in as the owner, through the relay. */
  async open(options?: BrowserContextOptions) {
    const page = await this.blank(options);
    await page.goto(`${this.relay.url}/#token=${this.server.token}`);
    await page.locator(".workbench").waitFor();
    return page;
  }

  async stop() {
    for (const context of this.contexts) await context.close();
    this.relay.stop();
    await Promise.all([this.server, ...this.hosts].map((server) => server.stop()));
  }
}

let browser: Promise<Browser> | undefined;

/** Call once in a file, and make its tests with the result. Those of its `main` run in Firefox too. */
export function scenarios(chromiumFlags: string[] = []) {
  after(async () => (await browser)?.close());
  const run = (name: string, body: (world: World) => Promise<void>, serverFlags: string[] = []) =>
    test(name, { timeout: 20 * PATIENCE_MS }, async (t) => {
      const world = new World(await (browser ??= launch(chromiumFlags)), serverFlags);
      t.after(() => world.stop());
      await world.start();
      try {
        await body(world);
      } finally {
        for (const fault of world.faults) t.diagnostic(fault);
      }
      assert.deepEqual(world.faults, []);
    });
  const other: typeof run = process.env.SCENARIOS === "main" ? async () => {} : run;
  return Object.assign(other, { main: run });
}

export function pane(page: Page, id?: string) {
  return page.locator(id ? `.pane[data-terminal="${id}"]` : ".pane.focused");
}

export function button(page: Page, name: string | RegExp) {
  return page.getByRole("button", { name, exact: true });
}

/** The rows that a pane shows, without the empty ones at the end. */
export async function rows(page: Page, id?: string) {
  const texts = await pane(page, id).locator(".xterm-rows > div").allTextContents();
  return texts
    .map((text) => text.replaceAll("\u00a0", " ").trimEnd())
    .join("\n")
    .trimEnd()
    .split("\n");
}

export function shows(page: Page, pattern: RegExp, id?: string) {
  return eventually(async () => assert.match((await rows(page, id)).join("\n"), pattern));
}

export function tabs(page: Page) {
  return page.locator(".tab-name .clip").allTextContents();
}

/** The terminal that keys go to. */
export function focused(page: Page) {
  return page.evaluate(
    () => document.activeElement.closest<HTMLElement>(".pane")?.dataset.terminal,
  );
}

export async function enter(page: Page, command: string) {
  await page.keyboard.type(command);
  await page.keyboard.press("Enter");
}

export async function centre(target: Locator) {
  await target.waitFor();
  const { x, y, width, height } = await target.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Clicks that the browser counts as one gesture. The page has until `between` resolves to change. */
export async function doubleClick(
  page: Page,
  target: Locator,
  {
    button = "left" as "left" | "middle",
    clicks = 2,
    between = async (): Promise<unknown> => {},
  } = {},
) {
  await target.hover();
  for (let clickCount = 1; clickCount <= clicks; clickCount++) {
    if (clickCount > 1) await between();
    await page.mouse.down({ button, clickCount });
    await page.mouse.up({ button, clickCount });
  }
}

export async function choose(page: Page, action: string) {
  await button(page, "Terminal actions").click();
  await page.getByRole("menuitem", { name: action }).click();
}

/** The focused terminal's history and screen, as the page holds them. */
export async function history(page: Page) {
  await choose(page, "Show as text");
  const text = await page.locator("pre.text").textContent();
  await button(page, "Close dialog").click();
  return text.split("\n");
}

/** Makes a shell from the page, and waits for its prompt. */
export async function newShell(page: Page, chord = "Control+Shift+Enter") {
  const before = await focused(page);
  await page.keyboard.press(chord);
  await becomes(async () => ![before, undefined].includes(await focused(page)), true);
  await shows(page, /^\$/);
  return focused(page);
}
