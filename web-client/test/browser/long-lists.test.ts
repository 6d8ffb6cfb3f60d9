// What keeps a page with thousands of worktrees quick: an event draws only the rows that it changes.
import assert from "node:assert/strict";
import { makeRepo } from "../support/repo";
import { becomes } from "../support/wait";
import { button, scenarios, tabs } from "../support/world";

const scenario = scenarios();

/** Runs in the page. Counts the reads of one worktree's path, which its row reads as it is drawn. */
function countDraws(path: string) {
  const parse = JSON.parse;
  globalThis.draws = 0;
  const get = () => {
    globalThis.draws++;
    return path;
  };
  JSON.parse = (text) =>
    parse(text, (_key, value) =>
      value?.path === path ? Object.defineProperty(value, "path", { get }) : value,
    );
}

scenario("a worktree's row is not drawn again for a change to something else", async (world) => {
  const { server } = world;
  const path = makeRepo(server, "shop", { "a.txt": "one\n" });
  const { id: repo } = await server.call("repo.add", { path });
  const idle = await server.call("worktree.create", { repo, name: "idle" });
  const { id } = await server.run("agent", "exec cat");
  const page = await world.blank();
  await page.addInitScript(countDraws, idle.path);
  await page.goto(`${world.relay.url}/#token=${server.token}`);
  await button(page, /^idle/).waitFor();
  const draws = (): Promise<number> => page.evaluate(() => globalThis.draws);
  const before = await draws();
  assert.ok(before > 0);

  const renames = 20;
  for (let count = 0; count < renames; count++) {
    await server.call("terminal.rename", { id, title: `title ${count}` });
    await becomes(async () => (await tabs(page)).at(-1), `title ${count}`);
  }
  // A scan of the worktree may end meanwhile, which does change its row.
  const added = (await draws()) - before;
  assert.ok(added < renames / 2, `the row was drawn ${added} more times`);
});
