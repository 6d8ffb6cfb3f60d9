// Tabs, shells and repositories can be told apart, and found by their names.
import assert from "node:assert/strict";
import { makeRepo } from "../support/repo";
import { becomes } from "../support/wait";
import { button, enter, focused, newShell, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

scenario("a tab keeps its name without its first pane, and is found by it", async (world) => {
  const { server } = world;
  const page = await world.open();
  const first = await newShell(page);
  await page.locator(".tab-name").dblclick();
  await page.getByRole("dialog").waitFor();
  await enter(page, "backend");
  await becomes(() => tabs(page), ["backend"]);
  await becomes(() => focused(page), first);
  const second = await newShell(page, "Control+Shift+D");
  await server.call("terminal.close", { id: first });
  await becomes(() => page.locator(".pane").count(), 1);
  assert.deepEqual(await tabs(page), ["backend"]);

  await newShell(page);
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "backend");
  await becomes(() => focused(page), second);
});

scenario("namesakes differ, and a split starts where its neighbour is", async (world) => {
  const { server } = world;
  for (const owner of ["ours", "theirs"])
    await server.call("repo.add", { path: makeRepo(server, `${owner}/src/api`, { a: "" }) });
  const page = await world.open();
  await button(page, "New worktree in api (theirs)").click();
  await page.getByRole("dialog", { name: "New worktree in api (theirs)" }).waitFor();
  await button(page, "Cancel").click();
  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("option", { name: "api (ours) / main" }).waitFor();
  await page.keyboard.press("Escape");

  const first = await newShell(page);
  await newShell(page);
  await enter(page, "cd ours/src; echo moved");
  await shows(page, /^moved$/m);
  const third = await newShell(page, "Control+Shift+D");
  const names = () => page.locator(".terminal-row .name").allTextContents();
  assert.deepEqual(await names(), ["shell", "shell 2", "shell 3"]);
  assert.deepEqual(await tabs(page), ["shell", "shell 2"]);
  await server.call("terminal.close", { id: first });
  await becomes(names, ["shell 2", "shell 3"]);
  assert.match((await server.call("terminal.show", { id: third })).cwd, /\/ours\/src$/);
});
