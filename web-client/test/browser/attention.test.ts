// Who needs input: the list on top, the count in the title, and notifications.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { accessible } from "../support/axe";
import { PHONE } from "../support/browser";
import { makeRepo, write } from "../support/repo";
import type { Server } from "../support/server";
import { becomes } from "../support/wait";
import { button, choose, enter, focused, pane, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

function ask(server: Server, id: string, message: string) {
  return server.call("agent.report", { id, state: "needs_input", message });
}

function onTop(page: Page) {
  return page
    .getByRole("navigation", { name: "Needs input" })
    .locator(".message")
    .allTextContents();
}

scenario("those that need input come first, the longest waiting on top", async (world) => {
  const { server } = world;
  const busy = await server.run("busy", "while sleep 0.2; do echo .; done");
  const script = "read; printf '\\e]9;May I <b>push</b>?\\a'; read; echo thanks";
  const late = await server.run("late", script);
  const early = await server.run("early", "");
  const page = await world.open();
  const dot = (name: string) => page.locator(".terminal-row", { hasText: name }).locator(".dot");
  await becomes(() => dot("busy").getAttribute("aria-label"), "Working");
  await server.call("agent.report", { id: early.id, state: "idle" });
  await page
    .getByTitle(/^Idle: since .*\d:\d\d.*, by its own report$/)
    .first()
    .waitFor();
  await ask(server, early.id, "Which database?");
  await becomes(() => onTop(page), ["Which database?"]);
  await server.call("terminal.send", { id: late.id, enter: true });
  await becomes(() => onTop(page), ["Which database?", "May I <b>push</b>?"]);
  await becomes(() => page.title(), "(2) busy · Berth");
  assert.equal(await focused(page), busy.id);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-scheme=${colorScheme}]`).waitFor();
    await accessible(page, "needs input");
  }

  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("option").first().getByText("Which database?").waitFor();
  await page.keyboard.press("Enter");
  await becomes(() => focused(page), early.id);
  await page.keyboard.press("Control+Shift+A");
  await becomes(() => focused(page), late.id);
  await enter(page, "yes");
  await becomes(() => onTop(page), ["Which database?"]);
  await becomes(() => page.title(), "(1) late · Berth");

  const phone = await world.open({ ...PHONE, reducedMotion: "reduce" });
  await button(phone, "1 terminal needs input").tap();
  await pane(phone, early.id).waitFor();
  await accessible(phone, "needs input, on a phone");
  await button(phone, "Open the sidebar").tap();
  await becomes(() => onTop(phone), ["Which database?"]);

  await phone.goto(`${world.relay.url}/#terminal=${busy.id}`);
  await pane(phone, busy.id).waitFor();
  await phone.goto("about:blank");
  await phone.goto(`${world.relay.url}/#terminal=${late.id}`);
  await shows(phone, /thanks/, late.id);
});

scenario(
  "a notification comes once for what is new and unseen, and opens its terminal",
  async (world) => {
    const { server, relay } = world;
    const ids: string[] = [];
    for (const name of ["shown", "hidden", "other"]) ids.push((await server.run(name, "")).id);
    const [shown, hidden, other] = ids;
    const page = await world.blank();
    await page.addInitScript(() => {
      globalThis.made = [];
      globalThis.Notification = new Proxy(Notification, {
        construct: (Real, words) => made[made.push(new Real(...words)) - 1],
      });
    });
    const made = () =>
      page.evaluate(() => globalThis.made.map(({ title, body }) => `${title}. ${body}`));
    await page.goto(`${relay.url}/#token=${server.token}`);
    await page.context().grantPermissions([]);
    await button(page, "Settings").click();
    await page.getByLabel("Notify me").click();
    await page.getByRole("alert").getByText("The browser blocks").waitFor();
    assert.equal(await page.getByLabel("Notify me").isChecked(), false);
    await page.context().grantPermissions(["notifications"]);
    await page.getByLabel("Notify me").click();
    await becomes(async () => (await made()).length, 1);
    assert.equal(await page.getByLabel("Notify me").isChecked(), true);

    await page.goto("about:blank");
    await ask(server, other, "old");
    await server.call("agent.wait", { id: other, for: ["needs_input"] });
    await page.goto(relay.url);
    await becomes(() => onTop(page), ["old"]);
    await ask(server, shown, "seen");
    await becomes(() => onTop(page), ["old", "seen"]);
    await ask(server, hidden, "new");
    await becomes(made, ["hidden: Needs input. new"]);

    await server.kill("SIGKILL");
    await page.getByText("Reconnecting.").waitFor();
    relay.cut();
    await server.start();
    await server.call("agent.report", { id: other, state: "working" });
    await server.call("agent.wait", { id: other, for: ["working"] });
    await ask(server, other, "meanwhile");
    relay.mend();
    await becomes(made, ["hidden: Needs input. new", "other: Needs input. meanwhile"]);

    await page.evaluate(() => globalThis.made[0].dispatchEvent(new Event("click")));
    await becomes(() => focused(page), hidden);
  },
);

scenario("an agent names its parent, and a release says what it kept", async (world) => {
  const { server } = world;
  const { id: repo } = await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) });
  const command = ["sh", "-c", "echo ready; exec sleep 1000"];
  const lead = await server.call("agent.start", { repo, name: "lead", command });
  const child = await server.call("agent.start", { repo, name: "child", command, parent: lead.id });
  write(child.cwd, { "unsaved.txt": "work" });
  const page = await world.open();
  await page.getByRole("img", { name: "Started by lead" }).click();
  await shows(page, /ready/, child.id);
  await choose(page, "Go to lead");
  await becomes(() => focused(page), lead.id);
  await choose(page, "Release agent");
  await page.getByLabel("Also release the 1 agent").check();
  await button(page, "Release").click();
  await page.getByText(/^Released “child”. Its worktree is kept.*unsaved\.txt/).waitFor();
  await becomes(() => tabs(page), []);
  assert.deepEqual([lead.cwd, child.cwd].map(fs.existsSync), [false, true]);
});
