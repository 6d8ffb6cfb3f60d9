// Releasing an agent says what else it closes, what it moves, and which worktrees it has kept.
import assert from "node:assert/strict";
import fs from "node:fs";
import { accessible } from "../support/axe";
import { PHONE } from "../support/browser";
import { makeRepo, write } from "../support/repo";
import { becomes } from "../support/wait";
import { button, choose, scenarios, shows } from "../support/world";

const scenario = scenarios();
const command = ["sh", "-c", "echo ready; exec sleep 1000"];

scenario("a release names the other terminals that it closes", async (world) => {
  const { server } = world;
  const { id: repo } = await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) });
  const lead = await server.call("agent.start", { repo, name: "lead", command });
  const child = await server.call("agent.start", { repo, name: "child", command, parent: lead.id });
  await server.run("dev server", "", { worktree: lead.worktree });
  await server.run("test watcher", "", { worktree: child.worktree });
  const elsewhere = await server.run("elsewhere", "");
  const page = await world.open();
  await page.goto(`${world.relay.url}/#terminal=${lead.id}`);
  await shows(page, /ready/, lead.id);
  await choose(page, "Release agent");
  const named = page.getByRole("list", { name: "Terminals that are closed" }).locator("li");
  await page.getByText("also closes its other terminals").waitFor();
  assert.match((await named.allTextContents()).join("\n"), /^dev server[^\n]*$/);
  await page.getByLabel("Also release the 1 agent").check();
  await named.getByText("test watcher").waitFor();
  assert.equal(await named.count(), 2);
  await accessible(page, "release");
  await button(page, "Release").click();
  await becomes(() => server.ids(), [elsewhere.id]);
});

scenario("every notice of a kept worktree stays, however many follow", async (world) => {
  const { server } = world;
  const { id: repo } = await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) });
  const lead = await server.call("agent.start", { repo, name: "lead", command });
  write(lead.cwd, { "unsaved.txt": "work" });
  for (let n = 0; n < 8; n++) {
    const name = `child-${n}`;
    const { cwd } = await server.call("agent.start", { repo, name, command, parent: lead.id });
    if (n < 4) write(cwd, { "unsaved.txt": "work" });
  }
  const copies = "for n in 1 2 3 4 5 6; do printf '\\e]52;c;%s\\a' $(printf text$n | base64); done";
  const copier = await server.run("copier", `echo waiting; read; ${copies}`);
  const page = await world.open({ ...PHONE, reducedMotion: "reduce" });
  await page.goto(`${world.relay.url}/#terminal=${lead.id}`);
  await shows(page, /ready/, lead.id);
  await choose(page, "Release agent");
  await page.getByText("The worktree of “lead” will stay").waitFor();
  await page.getByLabel("Also release the 8 agents").check();
  await button(page, "Release").click();
  const kept = page.getByText(/^Released “.*”. Its worktree is kept.*unsaved\.txt/);
  await becomes(() => kept.count(), 5);

  await page.goto(`${world.relay.url}/#terminal=${copier.id}`);
  await shows(page, /waiting/);
  await server.call("terminal.send", { id: copier.id, enter: true });
  await page.getByText("Ready to copy: text6").waitFor();
  assert.equal(await kept.count(), 5);
  await accessible(page, "many notices");
  await page.locator(".notice", { hasText: "“lead”" }).getByLabel("Dismiss").tap();
  await becomes(() => kept.count(), 4);
  assert.ok(fs.existsSync(`${lead.cwd}/unsaved.txt`));
});
