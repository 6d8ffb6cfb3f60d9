// The way back from a removal: kept folders are named, and rescues are listed, restored and dropped.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { accessible } from "../support/axe";
import { DESKTOP, PHONE } from "../support/browser";
import { commit, makeRepo, write } from "../support/repo";
import type { Server } from "../support/server";
import { becomes } from "../support/wait";
import { button, choose, doubleClick, enter, scenarios, shows } from "../support/world";

const scenario = scenarios();
const RESULTS = "1,2\n".repeat(1 << 19);
const IGNORED = { "data/results.csv": RESULTS, "node_modules/left-pad/index.js": "" };

async function addRepo(server: Server) {
  const path = makeRepo(server, "shop", { ".gitignore": "data/\nnode_modules/\n" });
  return { path, repo: (await server.call("repo.add", { path })).id };
}

/** Makes a worktree with an untracked file, and removes it by force. */
async function rescued(server: Server, repo: string, name: string) {
  const { id, path } = await server.call("worktree.create", { repo, name });
  write(path, { "notes.txt": `notes of ${name}` });
  await server.call("worktree.rm", { id, force: true });
  return path;
}

async function assertNamesData(page: Page, title: RegExp) {
  const folders = page
    .getByRole("dialog", { name: title })
    .getByLabel("Kept folders")
    .locator("li");
  await becomes(() => folders.allTextContents(), ["data2.0 MiB"]);
  assert.equal(await page.getByText("No unsaved work was found").count(), 0);
  await accessible(page, String(title));
}

function listed(page: Page) {
  return page.getByRole("list", { name: "Rescues" }).locator("strong").allTextContents();
}

scenario("a removal names the data that it moves, and leads to its rescue", async (world) => {
  const { server } = world;
  const { repo } = await addRepo(server);
  const { path } = await server.call("worktree.create", { repo, name: "task" });
  write(path, IGNORED);
  const page = await world.open();
  await button(page, "Actions for task").click();
  await page.getByRole("menuitem", { name: "Remove worktree" }).click();
  await assertNamesData(page, /^Remove “task”/);
  await button(page, "Remove").click();
  await assertNamesData(page, /^Removed “task”/);
  assert.equal(fs.existsSync(path), false);

  await button(page, "Show rescues").click();
  await page.getByText(/^shop · 2\.\d MiB · saved \d+ (s|min) ago$/).waitFor();
  await button(page, "Restore task").click();
  await button(page, "Restore").click();
  await page.getByRole("heading", { name: "task", exact: true }).waitFor();
  assert.equal(fs.readFileSync(`${path}/data/results.csv`, "utf8"), RESULTS);
});

scenario("a release names the data that it moves, before and after", async (world) => {
  const { server } = world;
  const { repo } = await addRepo(server);
  const command = ["sh", "-c", "echo ready; exec sleep 1000"];
  const agent = await server.call("agent.start", { repo, name: "survey", command });
  write(agent.cwd, IGNORED);
  const page = await world.open();
  await shows(page, /ready/);
  await choose(page, "Release agent");
  await assertNamesData(page, /^Release “survey”/);
  await button(page, "Release").click();
  await assertNamesData(page, /^Released “survey”/);
  await button(page, "Done").click();

  await page.keyboard.press("Control+Shift+K");
  await enter(page, "rescues");
  await becomes(() => listed(page), ["survey"]);
});

for (const [device, options] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  scenario(`a rescue is restored elsewhere and dropped on a ${device}`, async (world) => {
    const { server } = world;
    const { repo } = await addRepo(server);
    const page = await world.open({ ...options, reducedMotion: "reduce" });
    const showRescues = async () => {
      if (device === "phone") await button(page, "Open the sidebar").click();
      await button(page, "Rescues").click();
    };
    await showRescues();
    await page.getByText("There are no rescues.").waitFor();
    await rescued(server, repo, "a<b>old");
    const taken = await rescued(server, repo, "task");
    await becomes(async () => (await listed(page)).sort(), ["a<b>old", "task"]);
    await accessible(page, "rescues");
    assert.equal(await page.locator(".page").evaluate((it) => it.scrollWidth - it.clientWidth), 0);

    // Its folder is taken, and its branch has moved on.
    await server.call("worktree.create", { repo, name: "task", existing: true });
    commit(server, taken, { "later.txt": "" });
    await button(page, "Restore task").click();
    await button(page, "Restore").click();
    await page.getByRole("alert").getByText("Name another folder.").waitFor();
    await accessible(page, "restore");
    await page.getByLabel("Or in another folder").fill(`${server.home}/again`);
    await button(page, "Restore").click();
    await page.getByText(/^Restored “.*detached/).waitFor();
    assert.equal(fs.readFileSync(`${server.home}/again/notes.txt`, "utf8"), "notes of task");

    await showRescues();
    await doubleClick(page, button(page, "Drop task"));
    await accessible(page, "drop");
    await button(page, "Cancel").click();
    await button(page, "Drop task").click();
    await doubleClick(page, button(page, "Drop"), {
      between: () => becomes(() => listed(page), ["a<b>old"]),
    });
    const { rescues } = await server.call("rescue.list", {});
    assert.deepEqual(
      rescues.map(({ worktreeName }) => worktreeName),
      ["a<b>old"],
    );
    assert.equal(await page.getByRole("dialog").count(), 0);
  });
}
