// The address of each view, and a page that outlives its server's absence or upgrade.
import assert from "node:assert/strict";
import { makeRepo } from "../support/repo";
import { becomes } from "../support/wait";
import { button, focused, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario(
  "Back and reload keep to the views, and each browser tab and zoom to its own",
  async (world) => {
    const { server, relay } = world;
    const first = await server.run("first", "");
    const second = await server.run("second", "");
    const besides = await Promise.all(
      [first, second].map(({ id }) => server.call("terminal.split", { id })),
    );
    await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) });
    const page = await world.open();
    const isAt = (address: string) => becomes(() => new URL(page.url()).hash, address);
    await isAt(`#terminal=${first.id}`);
    await pane(page, besides[0].id).click();
    await page.keyboard.press("Control+Shift+Z");
    await becomes(() => page.locator(".pane:visible").count(), 1);
    await page.keyboard.press("Control+Shift+BracketRight");
    await isAt(`#terminal=${second.id}`);
    await becomes(() => page.locator(".pane:visible").count(), 2);

    const other = await page.context().newPage();
    await other.goto(`${relay.url}/#terminal=${first.id}`);
    await becomes(() => focused(other), first.id);
    await other.close();
    await page.reload();
    await becomes(() => focused(page), second.id);

    const { worktrees } = await server.call("worktree.list", {});
    await page.locator(".sidebar").getByRole("button", { name: /^main/ }).first().click();
    await isAt(`#worktree=${worktrees[0].id}`);
    await button(page, "Devices and sharing").click();
    await page.reload();
    await page.getByText("Who can get in").waitFor();
    await page.goBack();
    await button(page, "Start a terminal").waitFor();
    await page.goBack();
    await becomes(() => focused(page), second.id);
    await page.goBack();
    await becomes(() => focused(page), besides[0].id);

    // An entry whose terminal has been closed leads to what there is.
    await server.call("terminal.close", { id: second.id });
    await page.goForward();
    await isAt(`#terminal=${besides[0].id}`);
  },
);

scenario(
  "without its server the page says so, and after an upgrade it loads anew",
  async (world) => {
    const { server, relay } = world;
    await server.run("work", "echo ready");
    const page = await world.open();
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    await page.context().setOffline(true);
    await page.reload();
    await page.getByText("Berth is out of reach").waitFor();
    await page.context().setOffline(false);
    await shows(page, /ready/);

    let loads = 0;
    page.on("load", () => loads++);
    const reconnect = async () => {
      const asked = page.waitForResponse(`${relay.url}/`);
      relay.cut();
      await page.getByText("Reconnecting.").waitFor();
      relay.mend();
      await asked;
    };
    await reconnect();
    await shows(page, /ready/);
    assert.equal(loads, 0);
    await page.evaluate(() => {
      const real = fetch;
      globalThis.fetch = async (...words) =>
        new Response(
          (await (await real(...words)).text()).replace(/main-\w+\.js/, "main-LATER.js"),
        );
    });
    await reconnect();
    await becomes(() => loads, 1);
    await shows(page, /ready/);
  },
);

scenario(
  "an address outlasts a sign-in, a tap waits for its terminal, and Back returns to an empty view",
  async (world) => {
    const { server, relay } = world;
    const page = await world.blank();
    await page.goto(`${relay.url}/#devices`);
    await page.getByLabel("short code").fill(server.token);
    await button(page, "Sign in").click();
    await page.getByText("Who can get in").waitFor();

    const empty = await world.open();
    await button(empty, "Devices and sharing").click();
    await empty.getByText("Who can get in").waitFor();
    await empty.goBack();
    await empty.getByText("Who can get in").waitFor({ state: "detached" });
    await button(empty, "Devices and sharing").waitFor();

    const known = await server.run("known", "");
    await becomes(() => focused(empty), known.id);
    relay.cut();
    await empty.getByText("Reconnecting.").waitFor();
    const asking = await server.run("asking", "");
    await empty.evaluate(
      (data) => navigator.serviceWorker.dispatchEvent(new MessageEvent("message", { data })),
      `#terminal=${asking.id}`,
    );
    relay.mend();
    await becomes(() => focused(empty), asking.id);

    // The page may write its own address between a navigation and the event that tells of it.
    await empty.evaluate((address) => {
      const own = location.hash;
      location.hash = address;
      history.replaceState(null, "", own);
    }, `#terminal=${known.id}`);
    await becomes(() => focused(empty), known.id);

    const held = await empty.evaluate((address) => {
      location.hash = address;
      document.querySelector<HTMLElement>("[aria-label=Health]").click();
      return location.hash;
    }, `#terminal=${asking.id}`);
    assert.equal(held, `#terminal=${asking.id}`);
    await becomes(() => focused(empty), asking.id);
  },
);
