// The dialog that makes a worktree, in a repository that has a remote.
import assert from "node:assert/strict";
import path from "node:path";
import { commit, git, makeRepo } from "../support/repo";
import { button, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario("a create can fetch first, and says where its branch started", async (world) => {
  const { server } = world;
  const remote = makeRepo(server, "remote", { "a.txt": "one\n" });
  const folder = path.join(server.home, "shop");
  git(server, server.home, "clone", "-q", remote, folder);
  commit(server, remote, { "a.txt": "two\n" });
  git(server, remote, "branch", "late");
  await server.call("repo.add", { path: folder });
  const page = await world.open();

  await button(page, "New worktree in shop").click();
  await page.getByLabel("Name, and its branch").fill("late");
  await page.getByLabel("Check out a branch that already exists").check();
  await button(page, "Create").click();
  await page.getByRole("alert").getByText("has no branch").waitFor();
  await page.getByLabel("Fetch from the remotes first").check();
  await button(page, "Create").click();
  await page.getByText("starts from origin/late and tracks it").waitFor();
  await shows(page, /^\$/);
  const made = await server.call("worktree.show", { id: "late" });
  assert.equal(git(server, made.path, "show", "HEAD:a.txt"), "two\n");

  await button(page, "New worktree in shop").click();
  await page.getByLabel("Name, and its branch").fill("fresh");
  await button(page, "Create").click();
  await page.getByText(/fresh: the base .* is 1 commit behind origin\//).waitFor();
});
