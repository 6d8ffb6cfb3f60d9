// Adding a repository: by a path from the home directory, as a bare store, and by cloning.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { accessible } from "../support/axe";
import { git, makeRepo, write } from "../support/repo";
import { button, enter, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario("a bare store is added by a path from the home directory", async (world) => {
  const { server } = world;
  git(server, server.home, "clone", "-q", "--bare", makeRepo(server, "o", { a: "" }), "shop/.bare");
  const page = await world.open();
  await button(page, "Add a repository").click();
  await page.getByLabel("Its path on the server").waitFor();
  await enter(page, "~/shop");
  await button(page, "New worktree in shop").click();
  await enter(page, "fix");
  await shows(page, /^\$/);
  await enter(page, "pwd");
  await shows(page, /\/shop\/fix$/m);
});

scenario("a URL is cloned with its progress, and a stopped clone leaves nothing", async (world) => {
  const { server } = world;
  const origin = makeRepo(server, "shop", { a: "one", ".gitattributes": "a filter=slow" });
  // The checkout waits for as long as the file `hold` exists.
  const hold = path.join(server.home, "hold");
  write(server.home, { hold: "" });
  const wait = `while [ -e '${hold}' ]; do sleep 0.05; done; cat`;
  git(server, server.home, "config", "--global", "filter.slow.smudge", wait);
  const before = fs.readdirSync(server.home);
  const page = await world.open();
  const start = async () => {
    await button(page, "Add a repository").click();
    await page.getByLabel("a URL to clone").fill(`file://${origin}`);
    await page.getByLabel("A new folder for it").fill("~/code/copy");
    await button(page, "Clone").click();
    await page.getByRole("status").getByText("Receiving objects: 100%").waitFor();
  };
  await start();
  await accessible(page, "a clone");
  await button(page, "Stop cloning").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.deepEqual(fs.readdirSync(server.home), before);

  await start();
  fs.rmSync(hold);
  await button(page, "New worktree in copy").waitFor();
  assert.equal(fs.readFileSync(path.join(server.home, "code/copy/a"), "utf8"), "one");
});
