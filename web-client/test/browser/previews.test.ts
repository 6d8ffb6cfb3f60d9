// Previews in the page: opening, waiting, sharing, a reused origin, scripts and sign-ins.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Locator, Page } from "playwright-core";
import { accessible } from "../support/axe";
import { PHONE } from "../support/browser";
import { makeRepo } from "../support/repo";
import type { Server } from "../support/server";
import { becomes, eventually } from "../support/wait";
import { button, pane, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios(["--host-resolver-rules=MAP box.example 127.0.0.1"]);
const ONE_PORT = ["--preview-ports=6761-6761"];
/** It names itself and the path in every page. Its service worker answers for every address. */
const APP = `const [name, port] = process.argv.slice(1);
  const worker = 'onfetch = (event) => event.respondWith(new Response("<h1>kept</h1>", { headers: { "content-type": "text/html" } }))';
  const server = require("http").createServer(({ url }, response) => {
    console.log("asked", url);
    response.setHeader("content-type", url === "/worker.js" ? "text/javascript" : "text/html");
    response.setHeader("cache-control", "max-age=3600");
    response.end(url === "/worker.js" ? worker : '<link rel="icon" href="data:,"><h1>' + name + " " + url + "</h1>");
  }).listen(Number(port), "localhost", () => console.log("ready at localhost:" + server.address().port + "/start"));`;

async function startApp(server: Server, name: string, port = 0) {
  const command = [process.execPath, "-e", APP, name, String(port)];
  const { id } = await server.call("terminal.create", { title: name, command });
  const printed = async () => /localhost:(\d+)/.exec((await server.lines(id)).join(""))[1];
  return { id, port: Number(await eventually(printed)) };
}

async function opens(page: Page, target: Locator | (() => Promise<void>)) {
  const click = typeof target === "function" ? target() : target.click();
  return (await Promise.all([page.context().waitForEvent("page"), click]))[0];
}

function heading(page: Page, text: string) {
  return page.getByRole("heading", { name: text, exact: true }).waitFor();
}

/** Chromium logs each refusal, and each request to a gateway that is down, as an error. */
function forgiveRefusals(faults: string[]) {
  faults.splice(
    0,
    faults.length,
    ...faults.filter((it) => !/Failed to load resource|WebSocket/.test(it)),
  );
}

scenario(
  "a port and a printed address open a preview, which waits while the app is down",
  async (world) => {
    const { server } = world;
    const { id, port } = await startApp(server, "app");
    const page = await world.open();
    const first = await opens(page, button(page, `:${port}`));
    await heading(first, "app /");
    assert.ok(![String(port), new URL(page.url()).port].includes(new URL(first.url()).port));

    await page.bringToFront();
    const row = await pane(page).locator(".xterm-rows > div").first().boundingBox();
    await page.mouse.move(row.x + 120, row.y + 5);
    await page.mouse.move(row.x + 130, row.y + 6);
    await pane(page).locator(".xterm-cursor-pointer").waitFor();
    const second = await opens(page, () => page.mouse.click(row.x + 130, row.y + 6));
    await heading(second, "app /start");
    assert.equal(new URL(second.url()).origin, new URL(first.url()).origin);

    await server.call("terminal.close", { id });
    await second.reload();
    await heading(second, `Waiting for port ${port}`);
    await accessible(second, "waiting");
    await server.kill("SIGKILL");
    await second.waitForEvent("requestfailed");
    await server.start();
    await startApp(server, "again", port);
    await heading(second, "again /start");
    forgiveRefusals(world.faults);
  },
);

scenario(
  "the list of ports shares a preview with another browser, and closes it",
  async (world) => {
    const { server } = world;
    const { port } = await startApp(server, "app");
    const page = await world.open();
    const showList = async () => {
      await page.keyboard.press("Control+Shift+P");
      await page.keyboard.type("ports and previews");
      await page.keyboard.press("Enter");
    };
    await showList();
    await button(page, `Share port ${port}`).click();
    await button(page, "Create link").click();
    const link = await page.getByLabel("Link", { exact: true }).inputValue();
    const guest = await world.blank(PHONE);
    await guest.goto(link);
    await heading(guest, "app /");

    await button(page, "Close dialog").click();
    await showList();
    const close = button(page, `Close the preview of port ${port}`);
    await close.waitFor();
    await accessible(page, "previews");
    await close.click();
    await close.waitFor({ state: "detached" });
    await assert.rejects(guest.goto(link), /ERR_CONNECTION_REFUSED/);
  },
);

for (const host of ["127.0.0.1", "box.example"])
  scenario(
    `a reused origin at ${host} inherits no storage, cookie, cache or service worker`,
    async (world) => {
      const { server } = world;
      const page = await world.blank();
      const enter = async (name: string) => {
        const { id, url } = await server.call("preview.open", {
          port: (await startApp(server, name)).port,
        });
        await page.goto(url.replace("127.0.0.1", host));
        await heading(page, `${name} /`);
        return id;
      };
      const left = () =>
        page.evaluate(async () => [
          localStorage.length,
          document.cookie,
          (await indexedDB.databases()).length,
          (await navigator.serviceWorker?.getRegistrations())?.length ?? 0,
        ]);
      const old = await enter("old");
      await page.evaluate(async () => {
        localStorage.draft = document.cookie = "draft=old";
        await new Promise((resolve) => (indexedDB.open("old").onsuccess = resolve));
        await navigator.serviceWorker?.register("/worker.js");
        await navigator.serviceWorker?.ready;
      });
      // Only a secure origin has service workers.
      assert.deepEqual(await left(), [1, "draft=old", 1, host === "box.example" ? 0 : 1]);
      await server.call("preview.close", { id: old });
      await enter("new");
      await becomes(left, [0, "", 0, 0]);
      forgiveRefusals(world.faults);
    },
    ONE_PORT,
  );

scenario("Run shows a script that is not trusted before it starts it", async (world) => {
  const { server } = world;
  const main = makeRepo(server, "shop", {
    "berth.toml": '[run]\ndev = "touch ran; echo on $PORT; cat"',
  });
  await server.call("repo.add", { path: main });
  const page = await world.open();
  await page.locator(".worktree .row").click();
  await page.locator(".top-bar").getByRole("button", { name: "Run dev" }).click();
  await page.getByText("touch ran; echo on $PORT").waitFor();
  await button(page, "Run").click();
  await page.getByRole("alert").getByText("only once it is trusted").waitFor();
  assert.ok(!fs.existsSync(`${main}/ran`));
  await page.getByLabel("Trust these hooks").check();
  await button(page, "Run").click();
  const { ports } = await server.call("worktree.show", { id: main });
  await shows(page, new RegExp(`on ${ports.first}`));
  assert.deepEqual(await tabs(page), ["dev"]);
  await page.locator(".terminal-row .detail", { hasText: /^touch ran/ }).waitFor();
});

scenario(
  "a sign-in is offered on a phone, opens at a tap, and ends with a pasted address",
  async (world) => {
    const { server } = world;
    const page = await world.open(PHONE);
    const script = `"$NODE" -e "$APP" cli 0 > >(tee out) & until grep -s ready out; do sleep 0.1; done
    "$BROWSER" "https://id.example/authorize?redirect_uri=http%3A%2F%2Flocalhost%3A1%2F"; wait`;
    const { id } = await server.run("login", script, { env: { NODE: process.execPath, APP } });
    const offer = page.locator(".notice", { hasText: "“login” offers a page at id.example" });
    await offer.waitFor();
    // It is still there after a reload, and nothing has opened it.
    await page.reload();
    await offer.waitFor();
    assert.equal(page.context().pages().length, 1);
    const body = '<link rel="icon" href="data:,"><h1>Sign in</h1>';
    await page
      .context()
      .route("https://id.example/**", (it) => it.fulfill({ contentType: "text/html", body }));
    await heading(await opens(page, offer.getByRole("button", { name: "Open" })), "Sign in");
    await becomes(async () => (await server.call("link.list", {})).offers, []);

    await page.bringToFront();
    await page.getByLabel("Address").fill(`${server.url}/?code=1`);
    await button(page, "Deliver").click();
    await page.getByRole("alert").getByText("No process of terminal “login” listens").waitFor();
    await accessible(page, "sign-in");
    const [, port] = /localhost:(\d+)/.exec((await server.lines(id)).join(""));
    await page.getByLabel("Address").fill(`localhost:${port}/callback?code=1`);
    await button(page, "Deliver").click();
    await page.getByText("The address was delivered.").waitFor();
    await shows(page, /asked \/callback\?code=1/);
  },
);
