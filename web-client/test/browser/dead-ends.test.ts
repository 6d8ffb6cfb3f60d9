// Hooks that fail, change or cannot be read always leave a way on.
import assert from "node:assert/strict";
import fs from "node:fs";
import { makeRepo, write } from "../support/repo";
import { becomes } from "../support/wait";
import { button, enter, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

function hooks(text: string) {
  return { "berth.toml": `[hooks]\n${text}\n` };
}

async function startCreate(page, name: string) {
  await button(page, "New worktree in shop").click();
  await page.getByLabel("Name, and its branch").fill(name);
  await page.getByLabel("Trust these hooks").check();
}

scenario("a setup hook leads to a shell, and its failure says why until a rerun", async (world) => {
  const { server } = world;
  const folder = makeRepo(server, "shop", hooks("setup = 'test -e ~/mended'"));
  await server.call("repo.add", { path: folder });
  const page = await world.open();
  await startCreate(page, "task");
  await button(page, "Create").click();
  await button(page, /^task Setup failed/).waitFor();
  write(server.home, { mended: "" });
  await button(page, "Restart").click();
  await becomes(() => page.getByText("Setup failed").count(), 0);
  await becomes(() => tabs(page), ["shell"]);
  await shows(page, /^\$/);
  await enter(page, "echo in $BERTH_WORKTREE_NAME");
  await shows(page, /^in task$/m);

  write(folder, hooks("setup = 'sleep 60'\ntimeout = '300ms'"));
  await startCreate(page, "slow");
  await button(page, "Create").click();
  await page.getByText("The setup hook ran out of time").waitFor();
  await shows(page, /^\$/);
});

scenario("hooks that change under the create dialog are shown anew", async (world) => {
  const { server } = world;
  const folder = makeRepo(server, "shop", hooks("setup = 'touch ~/old'"));
  await server.call("repo.add", { path: folder });
  const page = await world.open();
  await startCreate(page, "task");
  write(folder, hooks("setup = 'touch ~/new'"));
  await button(page, "Create").click();
  await page.getByText("touch ~/new").waitFor();
  assert.doesNotMatch(await page.getByRole("alert").textContent(), /--|berth repo|r_/);
  assert.equal(await page.getByLabel("Trust these hooks").isChecked(), false);
  await page.getByLabel("Trust these hooks").check();
  await button(page, "Create").click();
  await becomes(() => fs.existsSync(`${server.home}/new`), true);
});

scenario("a removal gets past a hook that is untrusted, failing or unreadable", async (world) => {
  const { server } = world;
  const folder = makeRepo(server, "shop", { a: "" });
  const { id: repo } = await server.call("repo.add", { path: folder });
  for (const name of ["one", "two", "three"]) await server.call("worktree.create", { repo, name });
  const page = await world.open();
  const ask = async (name: string, text: string) => {
    write(folder, hooks(text));
    await button(page, `Actions for ${name}`).click();
    await page.getByRole("menuitem", { name: "Remove worktree" }).click();
  };
  const remove = async (name: string, action: string) => {
    await button(page, action).click();
    await page.getByText(`Removed “${name}”.`).waitFor();
  };
  await ask("one", "archive = [");
  await page.getByText(/berth\.toml.*line/).waitFor();
  await remove("one", "Remove without the hook");

  await ask("two", "archive = 'touch ~/archived; exit 3'");
  await page.getByText("touch ~/archived").waitFor();
  await remove("two", "Remove without the hook");
  assert.equal(fs.existsSync(`${server.home}/archived`), false);

  await ask("three", "archive = 'touch ~/archived; exit 3'");
  await page.getByLabel("Trust these hooks").check();
  await button(page, "Remove").click();
  const failure = page.getByRole("alert").getByText("exited with code 3");
  assert.match(await failure.textContent(), /terminal “archive hook”\. .*Skip its archive hook/);
  assert.equal(fs.existsSync(`${server.home}/archived`), true);
  await page.getByLabel("Skip its archive hook").check();
  await remove("three", "Remove without the hook");
});
