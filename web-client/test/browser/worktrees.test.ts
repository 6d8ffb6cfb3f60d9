// Repositories and worktrees: making one, reading its changes, and removing it.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import fs from "node:fs";
import { accessible } from "../support/axe";
import { commit, git, makeRepo, write } from "../support/repo";
import { becomes, eventually } from "../support/wait";
import { button, enter, focused, newShell, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

async function act(page, name: string, action: string) {
  await button(page, `Actions for ${name}`).click();
  await page.getByRole("menuitem", { name: action }).click();
}

scenario(
  "a worktree is made, shows its changes, and is removed with its work saved",
  async (world) => {
    const { server } = world;
    const folder = makeRepo(server, "shop", { "src/cart.js": "one\ntwo\n" });
    await server.run("elsewhere", "");
    const page = await world.open();
    await button(page, "Add a repository").click();
    await page.getByLabel("Its path on the server").waitFor();
    await enter(page, server.home);
    await page.getByRole("alert").waitFor();
    await page.getByLabel("Its path on the server").fill(folder);
    await button(page, "Add").click();
    await button(page, "New worktree in shop").click();
    await enter(page, "fix-cart");
    await shows(page, /^\$/);
    assert.equal((await tabs(page)).length, 1, "a worktree has tabs of its own");
    await enter(page, "git branch --show-current");
    await shows(page, /^fix-cart$/m);

    const { path } = await server.call("worktree.show", { id: "fix-cart" });
    commit(server, path, { "committed.txt": "kept on the branch\n" });
    const odd = "-<img src=x>\n.txt";
    write(path, { "src/cart.js": "one\n<b>2</b>\n", [odd]: "new\n" });
    await page.keyboard.press("Control+Shift+G");
    const lines = (kind) =>
      page
        .locator(`.diff-line.${kind} code`)
        .allTextContents()
        .then((texts) => texts.sort());
    await becomes(
      async () => [await lines("added"), await lines("removed")],
      [["<b>2</b>", "new"], ["two"]],
    );
    await accessible(page, "changes");
    await page.getByLabel("Whole branch").check();
    await becomes(() => lines("added"), ["<b>2</b>", "kept on the branch", "new"]);
    await page.locator(".files .row", { hasText: "-<img src=x>␊.txt" }).click();
    await becomes(() => lines("added"), ["new"]);

    await act(page, "fix-cart", "Remove worktree");
    await page.getByRole("list", { name: "What would be lost" }).getByText("src/cart.js").waitFor();
    await page.getByText("closes its 1 terminal").waitFor();
    await accessible(page, "removal");
    assert.equal(await page.locator("body :is(b, img[src=x])").count(), 0);
    await button(page, "Save the work and remove").click();
    const restore = await page
      .getByRole("dialog", { name: "Removed" })
      .locator("pre")
      .textContent();
    assert.equal(fs.existsSync(path), false);
    await button(page, "Done").click();
    await becomes(() => tabs(page), ["elsewhere"]);
    assert.equal(await page.locator(".worktree").count(), 1);
    execSync(restore, { env: server.env, stdio: "ignore" });
    assert.equal(fs.readFileSync(`${path}/${odd}`, "utf8"), "new\n");
  },
);

scenario(
  "hooks run only once they are read, and a removal shows its progress and can be retried",
  async (world) => {
    const { server } = world;
    const archive = "until [ -e ~/verdict ]; do sleep 0.05; done; exit $(cat ~/verdict)";
    const folder = makeRepo(server, "shop", {
      "berth.toml": `[hooks]\nsetup = 'touch ~/set-up'\narchive = '${archive}'\n`,
    });
    git(server, folder, "branch", "a<b>c");
    await server.call("repo.add", { path: folder });
    const page = await world.open();
    await button(page, "New worktree in shop").click();
    await page.getByText("touch ~/set-up").waitFor();
    await page.getByLabel("Name, and its branch").fill("a<b>c");
    await page.getByLabel("Check out a branch that already exists").check();
    await button(page, "Create").click();
    await shows(page, /^\$/);
    assert.equal(fs.existsSync(`${server.home}/set-up`), false);

    await button(page, "New worktree in shop").click();
    await page.getByLabel("Name, and its branch").fill("task");
    await page.getByLabel("Trust these hooks").check();
    await accessible(page, "new worktree");
    await button(page, "Create").click();
    await becomes(() => fs.existsSync(`${server.home}/set-up`), true);

    await act(page, "task", "Remove worktree");
    await page.getByText("No unsaved work was found.").waitFor();
    await page.getByText("What a tool can rebuild").waitFor();
    await button(page, "Remove").click();
    await page.locator("[aria-current=step]").getByText("Running the archive hook").waitFor();
    const verdict = (code) => {
      write(server.home, { next: code });
      fs.renameSync(`${server.home}/next`, `${server.home}/verdict`);
    };
    verdict("1");
    await page.getByRole("alert").getByText(/hook/).waitFor();
    verdict("0");
    await button(page, /^(Retry|Remove)$/).click();
    await page.getByText("Removed “task”.").waitFor();
    await becomes(
      () => page.locator(".worktree > .branch-line .name").allTextContents(),
      ["main", "a<b>c"],
    );
  },
);

scenario(
  "a dismissed create leaves the focus alone, and a removal does not wait for the link",
  async (world) => {
    const { server, relay } = world;
    await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) });
    const page = await world.open();
    const id = await newShell(page);
    relay.toServer = ({ method }) => method !== "worktree.create";
    await button(page, "New worktree in shop").click();
    await page.getByLabel("Name, and its branch").waitFor();
    await enter(page, "slow");
    await eventually(() => assert.equal(relay.calls("worktree.create").length, 1));
    await page.getByRole("dialog").getByRole("button", { name: "Close", exact: true }).click();
    // The call goes again on the next connection.
    relay.cut();
    relay.mend();
    await becomes(async () => (await server.ids()).length, 2);
    await becomes(() => page.locator(".terminal-row").count(), 2);
    await enter(page, "echo still here");
    await shows(page, /^still here$/m, id);
    assert.equal(await focused(page), id);

    await act(page, "slow", "Remove worktree");
    await page.getByText("No unsaved work was found.").waitFor();
    relay.cut();
    await page.getByText("Reconnecting.").waitFor();
    await button(page, "Remove").click();
    // Sooner than a call that waits for the link gives up.
    await page.getByRole("dialog").getByText("There is no connection").waitFor({ timeout: 15_000 });
  },
);

scenario(
  "a removal that failed stays listed with its cause, and a retry ends it",
  async (world) => {
    const { server } = world;
    // No permission stops root, but nobody deletes a file that stands where the folder was.
    const archive = 'test -e ~/aside || { mv "$PWD" ~/aside; touch "$PWD"; }';
    const path = makeRepo(server, "shop", { "berth.toml": `[hooks]\narchive = '${archive}'\n` });
    const { id: repo } = await server.call("repo.add", { path });
    const { hooks } = await server.call("repo.hooks", { id: repo });
    await server.call("repo.trust", { id: repo, hash: hooks.hash });
    const task = await server.call("worktree.create", { repo, name: "task" });
    await assert.rejects(server.call("worktree.rm", { id: task.id, force: true }), {
      code: "removal_failed",
    });

    const page = await world.open();
    await button(page, /^task Removal failed/).click();
    await page.getByRole("status").getByText("a file has taken the folder's place").waitFor();
    await button(page, "Retry the removal…").click();
    await page.getByText("The last attempt stopped.").waitFor();
    await button(page, /retry$/i).click();
    await page.getByRole("alert").getByText("a file has taken the folder's place").waitFor();
    fs.rmSync(task.path);
    await button(page, /retry$/i).click();
    await becomes(() => page.locator(".worktree .name").allTextContents(), ["main"]);
    await assert.rejects(server.call("worktree.show", { id: task.id }), { code: "not_found" });
  },
);

scenario("branches and paths that hold markup, escapes and newlines stay text", async (world) => {
  const { server } = world;
  const folder = makeRepo(server, "-<b>shop\n\u001b[31m", { a: "" });
  const [branch, path] = ["<img/src=x>\u202egpj", `${server.home}/-<i>tree\n\u001b]2;x\u0007`];
  git(server, folder, "worktree", "add", "-q", "-b", branch, path);
  git(server, folder, "update-ref", "refs/heads/-<u>main", "HEAD");
  git(server, folder, "symbolic-ref", "HEAD", "refs/heads/-<u>main");
  write(path, { "-<s>file\n\u001b[2J": "<script>\u001b[2J\n" });
  await server.call("repo.add", { path: folder });
  const page = await world.open();
  const stayedText = async (...texts: string[]) => {
    for (const text of texts) await page.getByText(text).first().waitFor();
    assert.equal(await page.locator("body :is(b, i, u, s, script, img[src=x])").count(), 0);
    const markup = await page.locator("#app").innerHTML();
    assert.equal(/.{0,60}[\0-\x1f\u202e]/.exec(markup)?.[0], undefined);
  };
  await stayedText("-<b>shop␊␛[31m", "-<u>main");
  const row = page.locator(".worktree").last();
  await row.locator(".row").click();
  await stayedText("-<i>tree␊␛]2;x␇");
  await button(page, "Changes").click();
  await stayedText("-<s>file␊␛[2J", "<script>␛[2J");
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("<");
  await stayedText("-<b>shop␊␛[31m / -<u>main");
  await page.keyboard.press("Escape");
  await row.getByRole("button", { name: /^Actions/ }).click();
  await page.getByRole("menuitem", { name: "Remove worktree" }).click();
  await page.getByRole("list", { name: "What would be lost" }).waitFor();
  await stayedText("Delete the branch <img/src=x>\ufffdgpj");
});
