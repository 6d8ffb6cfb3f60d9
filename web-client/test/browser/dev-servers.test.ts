// Real Vite and real Next.js with their default settings, in previews: directly and behind Caddy.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import type { Page } from "playwright-core";
import { DESKTOP } from "../support/browser";
import { behindCaddy, CHROMIUM_FLAGS, PUBLIC_URL, SERVER_FLAGS } from "../support/caddy";
import { makeRepo, write } from "../support/repo";
import { PATIENCE_MS } from "../support/wait";
import { button, scenarios, type World } from "../support/world";

const scenario = scenarios(CHROMIUM_FLAGS);
const PACKAGES = fileURLToPath(new URL("../apps", import.meta.url));
/** Next.js compiles at the first request, and on a busy machine that takes long. */
const SLOWLY = { timeout: 4 * PATIENCE_MS };

interface Framework {
  command: string;
  files: Record<string, string>;
  /** The file that holds the heading's text. */
  heading(text: string): Record<string, string>;
  /** Uses what else the framework checks origins for. */
  exercise?(page: Page): Promise<void>;
}

const VITE: Framework = {
  // It knows no PORT, and takes the first free port from 5173 on.
  command: "vite",
  files: { "index.html": '<h1></h1><script type="module" src="/main.js"></script>' },
  heading: (text) => ({
    "main.js": `document.querySelector("h1").textContent = "${text}"; import.meta.hot.accept();`,
  }),
};

const NEXT: Framework = {
  command: "NEXT_TELEMETRY_DISABLED=1 NODE_OPTIONS=--require=$PWD/offline.cjs next dev",
  files: {
    // It asks a registry for its latest version, which a test must not.
    "offline.cjs": `const dns = require("dns"), { lookup } = dns;
      dns.lookup = (host, ...more) =>
        host === "localhost" || require("net").isIP(host) ? lookup(host, ...more) : more.at(-1)(new Error("offline"));`,
    "app/layout.js": "export default ({ children }) => <html><body>{children}</body></html>;",
    "app/page.js": `import { cookies } from "next/headers";
      import Heading from "./heading";
      async function signIn() {
        "use server";
        (await cookies()).set("session", process.env.BERTH_WORKTREE_NAME, { httpOnly: true });
      }
      export default async function Page() {
        const session = (await cookies()).get("session")?.value ?? "nobody";
        return <form action={signIn}><Heading /><button>Sign in</button><p>Hello, {session}</p></form>;
      }`,
  },
  heading: (text) => ({
    "app/heading.js": `"use client"; export default function Heading() { return <h1>${text}</h1>; }`,
  }),
  // A server action, whose session the other worktree does not get.
  async exercise(page) {
    await page.getByText("Hello, nobody").waitFor();
    await button(page, "Sign in").click();
    await page.getByText(/Hello, (one|two)/).waitFor(SLOWLY);
  },
};

async function develop(world: World, framework: Framework, url: string) {
  const { server } = world;
  // Next.js follows no link out of its checkout, so each worktree gets hard links to this copy.
  execFileSync("cp", ["-r", "node_modules", server.root], { cwd: PACKAGES });
  const main = makeRepo(server, "shop", {
    ...framework.files,
    ...framework.heading("main"),
    ".gitignore": "node_modules",
    "package.json": fs.readFileSync(`${PACKAGES}/package.json`, "utf8"),
    "berth.toml": `[hooks]\nsetup = 'cp -al ${server.root}/node_modules .'
      [run]\ndev = 'PATH=node_modules/.bin:$PATH ${framework.command}'`,
  });
  await server.call("repo.add", { path: main });
  await server.call("repo.trust", { id: main });
  const context = await world.browser.newContext(DESKTOP);
  try {
    context.setDefaultTimeout(PATIENCE_MS);
    // An edit before the socket for hot reload has had its greeting would be missed.
    await context.addInitScript(`WebSocket = class extends WebSocket {
      constructor(...given) {
        super(...given);
        this.addEventListener("message", () => (window.isListening = true));
      }
    }`);
    const page = await context.newPage();
    await page.goto(`${url}/#token=${server.token}`);
    const apps = [];
    for (const name of ["one", "two"]) {
      const { path } = await server.call("worktree.create", { repo: main, name });
      write(path, framework.heading(name));
      await page.locator(".worktree .row", { hasText: name }).click();
      await page.locator(".empty").getByRole("button", { name: "Run dev" }).click();
      const offer = page.locator(".notice", { hasText: "offers a page at localhost" });
      await offer.waitFor(SLOWLY);
      const [app] = await Promise.all([
        context.waitForEvent("page"),
        offer.getByRole("button", { name: "Open" }).click(),
      ]);
      await app.getByRole("heading", { name }).waitFor(SLOWLY);
      await app.waitForFunction(() => window.isListening, null, SLOWLY);
      await framework.exercise?.(app);
      await app.evaluate(() => (window.wasNotReloaded = true));
      apps.push({ name, path, app });
      await page.bringToFront();
    }
    const origins = [page, ...apps.map(({ app }) => app)].map((it) => new URL(it.url()).origin);
    assert.equal(new Set(origins).size, 3, origins.join());
    for (const { name, path, app } of apps) {
      await app.bringToFront();
      write(path, framework.heading(`${name}, edited`));
      await app.getByRole("heading", { name: `${name}, edited` }).waitFor(SLOWLY);
      assert.equal(await app.evaluate(() => window.wasNotReloaded), true);
      if (framework.exercise)
        await app.reload().then(() => app.getByText(`Hello, ${name}`).waitFor());
    }
    await assertApart(apps[0].app, origins, server.token);
  } finally {
    await context.close();
  }
}

/** A script of the app reads no secret, and reaches neither Berth nor its neighbour. */
async function assertApart(app: Page, [berth, , neighbour]: string[], token: string) {
  await app.evaluate("globalThis.__name = (named) => named");
  const seen = await app.evaluate(
    async ([berth, neighbour]) => {
      const opens = (origin: string, path: string, protocols: string[] = []) =>
        new Promise((resolve) => {
          const socket = new WebSocket(origin.replace("http", "ws") + path, protocols);
          socket.onopen = socket.onerror = ({ type }) => resolve(type === "open");
        });
      const reads = (url: string) =>
        fetch(url, { credentials: "include" }).then(
          () => true,
          () => false,
        );
      const frame = document.body.appendChild(
        Object.assign(document.createElement("iframe"), { src: berth }),
      );
      await new Promise((resolve) => (frame.onload = resolve));
      return {
        stored: JSON.stringify([
          { ...localStorage },
          { ...sessionStorage },
          document.cookie,
          document.referrer,
        ]),
        reached: [
          window.opener !== null,
          frame.contentDocument !== null,
          await opens(berth, "/ws"),
          await reads(`${berth}/metrics`),
          await reads(neighbour),
          await opens(neighbour, "/", ["vite-ping"]),
        ],
      };
    },
    [berth, neighbour],
  );
  assert.ok(!seen.stored.includes(token) && !seen.stored.includes("berth"), seen.stored);
  assert.deepEqual(seen.reached, [false, false, false, false, false, false]);
}

for (const [name, framework] of Object.entries({ Vite: VITE, "Next.js": NEXT })) {
  scenario(`${name} loads and reloads hot in two worktrees`, (world) =>
    develop(world, framework, world.server.url),
  );
  scenario(
    `${name} does so behind Caddy, over TLS`,
    (world) => behindCaddy(world.server, () => develop(world, framework, PUBLIC_URL)),
    SERVER_FLAGS,
  );
}
