// Starting an agent on a task.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { fromPalette, installStandIn, SIZES, withProfiles } from "../support/agents";
import { accessible } from "../support/axe";
import { git, makeRepo } from "../support/repo";
import { becomes } from "../support/wait";
import { button, choose, scenarios, shows } from "../support/world";

const scenario = scenarios();

async function fromSidebar(page: Page, row: string, command: string) {
  if (await button(page, "Open the sidebar").count()) await button(page, "Open the sidebar").tap();
  await page.locator(".branch-line", { has: button(page, `Actions for ${row}`) }).hover();
  await button(page, `Actions for ${row}`).click();
  await page.getByRole("menuitem", { name: command }).click();
}

for (const [size, options] of SIZES) {
  scenario(`a new agent gets its task, and a failure keeps the form: ${size}`, async (world) => {
    const { server } = world;
    await withProfiles(server);
    const folder = makeRepo(server, "site", { a: "" });
    git(server, folder, "branch", "taken");
    const site = await server.call("repo.add", { path: folder });
    const page = await world.open(options);
    await fromSidebar(page, "shop", "New agent…");
    await page.getByRole("radio", { name: "Stand-in", checked: true }).waitFor();
    assert.ok(await page.getByRole("radio", { name: "Claude Code Not installed" }).isDisabled());
    const [task, name] = [page.getByLabel("Task"), page.getByLabel("Name")];
    await page.getByLabel(/^Repository/).selectOption({ label: "site" });
    await task.fill("Fix the café's <b> login\nThen test it");
    await becomes(() => name.inputValue(), "fix-cafes-b-login");
    await accessible(page, "new agent");

    await name.fill("taken");
    await task.fill("Fix the login");
    await button(page, "Start").click();
    await page.getByRole("alert").getByText(/taken/).waitFor();
    assert.deepEqual(
      [await task.inputValue(), await name.inputValue()],
      ["Fix the login", "taken"],
    );
    await name.fill("login");
    await button(page, "Start").click();
    await shows(page, /heard: Fix the login/);
    const { agents } = await server.call("agent.list", {});
    assert.deepEqual(
      agents.map(({ agent }) => [agent.name, agent.repo]),
      [["login", site.id]],
    );
  });
}

scenario("with no agent installed, the form says what to install", async (world) => {
  await withProfiles(world.server, { installed: false });
  const page = await world.open();
  await button(page, /^main/).waitFor();
  await fromPalette(page, "New agent");
  await page.getByText(/No coding agent is installed.*absent-claude/).waitFor();
  await accessible(page, "no agent");
  installStandIn(world.server);
  await button(page, "Look again").click();
  await page.getByRole("radio", { name: "Stand-in", checked: true }).waitFor();
});

scenario("an agent starts in a worktree that exists, which its release leaves", async (world) => {
  const { server } = world;
  const repo = await withProfiles(server);
  const worktree = await server.call("worktree.create", { repo, name: "review" });
  const page = await world.open();
  await fromSidebar(page, "review", "New agent here…");
  await page.getByRole("radio", { name: "Stand-in", checked: true }).waitFor();
  await page.getByLabel("Task").fill("Review");
  await page.keyboard.press("Control+Enter");
  await shows(page, /heard: Review/);
  const [agent] = (await server.call("agent.list", {})).agents;
  assert.deepEqual([agent.agent.name, agent.worktree], ["review-2", worktree.id]);

  const other = await server.run("dev server", "", { worktree: worktree.id });
  await choose(page, "Release agent");
  await page.getByText("Its worktree is not its own, and stays.").waitFor();
  assert.equal(await page.getByText("also closes its other terminals").count(), 0);
  await button(page, "Release").click();
  await becomes(() => server.ids(), [other.id]);
  assert.ok(fs.existsSync(worktree.path));
});
