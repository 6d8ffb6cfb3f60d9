// Several hosts in one page: one login, one list of questions, and hosts that do not answer.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { fromPalette } from "../support/agents";
import { accessible } from "../support/axe";
import { DESKTOP } from "../support/browser";
import { asFirstRelease } from "../support/first-release";
import { makeRepo, write } from "../support/repo";
import { isAlive, type Server } from "../support/server";
import { becomes, eventually } from "../support/wait";
import { button, enter, focused, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();
const STILL = { ...DESKTOP, reducedMotion: "reduce" } as const;

function ask(server: Server, id: string, message: string) {
  return server.call("agent.report", { id, state: "needs_input", message });
}

/** Each row of the list of questions as "host title". */
function asking(page: Page) {
  return page
    .locator(".asking .row")
    .evaluateAll((rows) =>
      rows.map((row) =>
        [".host-name", ".name"].map((part) => row.querySelector(part)?.textContent).join(" "),
      ),
    );
}

function section(page: Page, host: string) {
  return page.getByRole("listitem", { name: host, exact: true });
}

function row(page: Page, title: string) {
  return page.locator(".terminal-row", { hasText: title });
}

function hash(page: Page) {
  return page.evaluate(() => location.hash);
}

function storedAboutHosts(page: Page) {
  return page.evaluate(() =>
    Object.entries(localStorage).filter((entry) => /:hosts\/|east\//.test(entry.join())),
  );
}

scenario(
  "one login reaches the questions, terminals, reviews and previews of all hosts",
  async (world) => {
    const { server, relay } = world;
    const [east, west] = await Promise.all([world.host("east"), world.host("west")]);
    const { name: own } = await server.call("host.list", {});
    const local = await server.run("local", "echo at home");
    const menu = await west.run("menu", "select it in tea coffee; do echo got $it; break; done");
    const shell = await east.call("terminal.create", { title: "typist" });
    await east.call("repo.add", { path: makeRepo(east, "shop", { "cart.js": "old line\n" }) });
    const task = await east.call("worktree.create", { repo: "shop", name: "task" });
    write(task.path, { "cart.js": "new line\n" });
    const serve = `require("http").createServer((_, response) => response.setHeader("content-type", "text/html")
    .end('<link rel="icon" href="data:,"><h1>Served in the west</h1>')).listen(0, "localhost")`;
    await west.call("terminal.create", { title: "app", command: [process.execPath, "-e", serve] });
    const received: string[] = [];
    relay.toPage = ({ raw }) => received.push(String(raw)) > 0;

    const page = await world.open(STILL);
    await becomes(() => asking(page), ["west menu"]);
    await ask(server, local.id, "Which database?");
    await becomes(() => asking(page), ["west menu", `${own} local`]);
    await becomes(() => page.title(), `(2) local · ${own} · Berth`);
    await accessible(page, "hosts");

    await page.keyboard.press("Control+Shift+A");
    await becomes(() => hash(page), `#host=west&terminal=${menu.id}`);
    const coffee = page.getByRole("button", { name: "coffee" }).and(page.locator(".question *"));
    await becomes(() => coffee.getAttribute("aria-disabled").then((it) => it === "true"), false);
    await coffee.click();
    await shows(page, /got coffee/, menu.id);
    await becomes(() => asking(page), [`${own} local`]);

    await fromPalette(page, "typist");
    await becomes(() => focused(page), shell.id);
    await enter(page, "echo $HOME");
    await shows(page, new RegExp(east.home));
    assert.equal(await page.locator(".top-bar .host-badge").textContent(), "On east");
    assert.equal(await page.locator(".row[aria-current]").count(), 1);
    await page.goBack();
    await pane(page, menu.id).waitFor();

    // A dialog acts on the host whose menu opened it, and says so, whichever host is shown.
    await button(page, "Actions for east").click();
    await page.getByRole("menuitem", { name: "Add a repository" }).click();
    await page.getByRole("dialog").getByTitle("On the host east").waitFor();
    await button(page, "Close dialog").click();

    // Keys that are typed at once wait for the new terminal, and go to no other host's.
    await button(page, "New terminal on east").click();
    await enter(page, "echo early in $HOME");
    await shows(page, new RegExp(`early in ${east.home}`));

    const opened = page.context().waitForEvent("page");
    await section(page, "west").locator(".ports").click();
    await (await opened).getByRole("heading", { name: "Served in the west" }).waitFor();
    await (await opened).close();

    const showPreviews = async (host: string) => {
      await button(page, `Actions for ${host}`).click();
      await page.getByRole("menuitem", { name: "Ports and previews" }).click();
    };
    await showPreviews(own);
    await page.getByText("No terminal listens on a port").waitFor();
    await button(page, "Close dialog").click();
    await showPreviews("west");
    await button(page, /^Share port/).click();
    await button(page, "Create link").click();
    const link = await page.getByLabel("Link", { exact: true }).inputValue();
    const guest = await world.blank();
    await guest.goto(link);
    await guest.getByRole("heading", { name: "Served in the west" }).waitFor();
    await button(page, "Close dialog").click();
    await showPreviews("west");
    const closePreview = button(page, /^Close the preview/);
    await closePreview.click();
    await closePreview.waitFor({ state: "detached" });
    await assert.rejects(guest.goto(link), /ERR_CONNECTION_REFUSED/);

    await page.goto("about:blank");
    await page.goto(`${relay.url}/#host=east&changes=${task.id}`);
    await page.locator(".patch").getByText("new line").waitFor();

    const frames = [...received, ...relay.fromHosts].join("\n");
    assert.ok(frames.includes("got coffee") && frames.includes(east.url), "frames were recorded");
    for (const { token } of [east, west]) assert.ok(!frames.includes(token), "a host's token came");
    // The first message of each socket is the relay's. Whatever follows reaches the host.
    const withToken = relay.toHosts.filter((message) => message.includes(server.token));
    assert.deepEqual(new Set(withToken), new Set([JSON.stringify({ token: server.token })]));

    // The settings name a folded repository by its host.
    await section(page, "east").locator(".host-tree [aria-expanded=true]").first().click();
    assert.notDeepEqual(await storedAboutHosts(page), []);
    await button(page, "Settings").click();
    await button(page, "Sign out").click();
    await page.getByLabel("short code").waitFor();
    await becomes(() => relay.openSockets, []);
    assert.deepEqual(await storedAboutHosts(page), []);

    const dialled = relay.paths.length;
    const { token } = await server.call("token.create", { readOnly: true });
    await page.goto(`${relay.url}/#token=${token}`);
    await shows(page, /at home/);
    await page.goto(`${relay.url}/#host=east&terminal=${shell.id}`);
    await becomes(() => hash(page), `#terminal=${local.id}`);
    assert.doesNotMatch(await page.locator(".workbench").textContent(), /east|west/);
    assert.deepEqual(
      relay.paths.slice(dialled).filter((path) => path.includes("/hosts/")),
      [],
    );
  },
);

scenario(
  "a host that does not answer delays no other, and its close is pending until it is back",
  async (world) => {
    const { server, relay } = world;
    const [east, west] = await Promise.all([world.host("east"), world.host("west")]);
    await server.addHost("strict", { url: west.url, token: server.token });
    const shell = await west.call("terminal.create", { title: "typist" });
    const doomed = await east.run("doomed", "echo working");
    const curious = await east.run("curious", "");
    await ask(east, curious.id, "Shall I?");
    const page = await world.open(STILL);
    await row(page, "doomed").click();
    await shows(page, /working/, doomed.id);

    // A host's refusal is no refusal of the page's own token.
    await section(page, "strict").getByText("Token refused").waitFor();

    process.kill(east.pid, "SIGSTOP");
    try {
      await page.keyboard.press("Control+Shift+X");
      await page.getByRole("dialog").getByTitle("On the host east").waitFor();
      await button(page, "Close terminal").click();
      await row(page, "doomed").getByText("Close pending").waitFor();
      await row(page, "typist").click();
      await becomes(() => focused(page), shell.id);
      await enter(page, "echo $((6 * 7))");
      await shows(page, /^42$/m);
      await section(page, "east")
        .locator(".host-row")
        .getByText(/Slow|Out of reach/)
        .waitFor();
    } finally {
      await east.kill("SIGKILL");
    }
    await section(page, "east").getByText("Out of reach").waitFor();
    await row(page, "doomed").click();
    await pane(page, doomed.id).getByText("east has not confirmed the close").waitFor();
    await page.locator(".banner").getByText("Its terminals may well be running").waitFor();
    assert.equal(
      await row(page, "curious").getByRole("img").first().getAttribute("aria-label"),
      "Needs input",
    );
    await page.locator(".asking .row", { hasText: "Shall I?" }).getByText("Last heard").waitFor();
    await accessible(page, "a host that is gone");

    await page.reload();
    await page.getByRole("heading", { name: "Waiting for east" }).waitFor();
    await page.locator(".banner").getByText("1 terminal will be closed once it is back").waitFor();
    // The close is sent although nothing of its host is in sight.
    await row(page, "typist").click();
    await section(page, "east").locator(".host-row").click();
    const { pid } = doomed;
    assert.ok(isAlive(pid));
    await east.start();
    await server.addHost("east", east);
    await eventually(async () =>
      assert.deepEqual([await east.ids(), isAlive(pid)], [[curious.id], false]),
    );
    assert.deepEqual(relay.calls("terminal.close"), [], "the close went to the page's own server");
  },
);

scenario("of many hosts only those in use get a socket, and all are heard", async (world) => {
  const { server, relay } = world;
  const host = await world.host("h10");
  const { id } = await host.run("curious", "echo ready");
  // A host that refuses its token counts like any other, and takes no server of its own.
  for (let number = 11; number <= 25; number++)
    await server.call("host.add", { name: `h${number}`, url: host.url, token: server.token });
  const lone = await world.host("lone");
  const quiet = await lone.run("quiet", "echo in the back");
  const page = await world.blank(STILL);
  await page.addInitScript(() => {
    localStorage.setItem("berth:/:settings", JSON.stringify({ notify: true }));
    const shown = [];
    class Recorded extends EventTarget {
      static permission = "granted";
      constructor(
        readonly title,
        readonly options,
      ) {
        super();
        shown.push(this);
      }
      close() {}
    }
    Object.assign(window, { shown, Notification: Recorded });
  });
  await page.goto(`${relay.url}/#token=${server.token}`);
  await section(page, "lone").getByText("1 terminal").waitFor();
  await ask(lone, quiet.id, "Anyone?");
  await becomes(() => asking(page), ["lone quiet"]);
  await becomes(() => page.evaluate("shown.map(({ options }) => options.body)"), ["Anyone?\nlone"]);
  assert.equal(relay.dials, 1);
  await page.evaluate("shown[0].dispatchEvent(new Event('click'))");
  await shows(page, /in the back/, quiet.id);

  const line = (name: string) => section(page, name).locator(".host-row");
  await line("h10").click();
  await section(page, "h10").locator(".terminal-row").waitFor();
  assert.ok(relay.openSockets.includes("/hosts/h10/ws"));
  // With these and the one that is shown, it is one too many.
  for (let number = 11; number <= 25; number++) await line(`h${number}`).dispatchEvent("click");
  await becomes(() => relay.openSockets.includes("/hosts/h10/ws"), false);
  const expanded = ["h10", "h11", "lone"].map((name) => line(name).getAttribute("aria-expanded"));
  assert.deepEqual(await Promise.all(expanded), ["false", "true", "true"]);

  // Keys must not go on to another host's terminal when this one is taken off the list.
  await server.call("host.rm", { name: "lone" });
  await page.locator(".banner").getByText("This server has no host named lone").waitFor();
  assert.equal(await focused(page), quiet.id);
  await fromPalette(page, "h10");
  await becomes(() => hash(page), `#host=h10&terminal=${id}`);
});

scenario("a mistake in the file of hosts is shown although no host is listed", async (world) => {
  const { server } = world;
  await server.kill("SIGTERM");
  write(server.root, { "hosts.toml": "oops" });
  await server.start();
  const page = await world.open(STILL);
  await page.locator(".sidebar").getByText("hosts.toml:1").waitFor();
  await button(page, "Add a repository").waitFor();
});

scenario(
  "a host of the first release is labelled, and its terminals outlast an outage",
  async (world) => {
    const { server, relay } = world;
    const host = await world.host("old");
    const { id: repo } = await host.call("repo.add", { path: makeRepo(host, "shop", { a: "" }) });
    const task = await host.call("worktree.create", { repo, name: "task" });
    const { id } = await host.call("terminal.create", { worktree: task.id });
    const old = await asFirstRelease(host);
    try {
      await server.addHost("old", old);
      const page = await world.blank(STILL);
      await page.goto(`${relay.url}/#token=${server.token}`);
      await section(page, "old").getByText("Earlier release").waitFor();
      await section(page, "old").locator(".terminal-row").click();
      await shows(page, /^\$/, id);

      relay.cut();
      await section(page, "old").getByText("Unknown").waitFor();
      await enter(page, "echo $((6 * 7))");
      relay.mend();
      await shows(page, /^42$/m);

      await page.keyboard.press("Control+Shift+G");
      await page.getByRole("heading", { name: "old runs an earlier release" }).waitFor();
      await fromPalette(page, "New agent");
      await page.getByRole("dialog", { name: "Not on this release" }).waitFor();
      assert.ok(old.missed.includes("link.list"));
      assert.deepEqual(await page.locator(".notice, .problem").allTextContents(), []);
    } finally {
      old.stop();
    }
  },
);
