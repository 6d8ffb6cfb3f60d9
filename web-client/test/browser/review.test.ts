// Reviewing a worktree: reading a diff of any size, comments, git's operations, and conflicts.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { SIZES } from "../support/agents";
import { accessible } from "../support/axe";
import { commit, git, makeRepo, write } from "../support/repo";
import { becomes } from "../support/wait";
import { button, scenarios, type World } from "../support/world";

const scenario = scenarios();

const CART = `export function total(items) {\n  let sum = 0;\n  for (const item of items) sum += item.price;\n  return sum;\n}\n`;

/** An agent that only writes down what it is told. */
async function startTask({ server }: World, files: Record<string, string> = {}) {
  const main = makeRepo(server, "shop", {
    "cart.js": CART,
    "old.txt": "kept as it is\n",
    ...files,
  });
  await server.call("repo.add", { path: main });
  const command = ["sh", "-c", "cat > ~/heard"];
  const { cwd } = await server.call("agent.start", { repo: "shop", name: "task", command });
  return { main, task: cwd, heard: () => fs.readFileSync(`${server.home}/heard`, "utf8") };
}

async function openReview(world: World, options?: Parameters<World["open"]>[0]) {
  const page = await world.open(options);
  await page.locator(".pane").waitFor();
  await page.keyboard.press("Control+Shift+G");
  return page;
}

function section(page: Page, name: string) {
  return page.locator(".patch section", { has: page.getByRole("heading", { name, exact: true }) });
}

function inDialog(page: Page, name: string) {
  return page.getByRole("dialog").getByRole("button", { name, exact: true });
}

for (const [size, options] of SIZES) {
  scenario.main(
    `comments, marks and a draft outlast a reload, and follow edits: ${size}`,
    async (world) => {
      const { task, heard } = await startTask(world);
      write(task, {
        "cart.js": CART.replace("item.price", "item.price * 2"),
        "notes.md": "# Notes\n",
      });
      const page = await openReview(world, options);
      const cart = section(page, "cart.js");
      await becomes(
        () => cart.locator(".added .hljs-keyword").allTextContents(),
        ["for", "const", "of"],
      );
      await section(page, "notes.md").getByLabel("Viewed").check();
      await button(page, "Comment on line 3").click();
      await page.getByLabel("Your comment on line 3").fill("Why <b>twice</b>?");

      write(task, { "cart.js": `// zero\n${fs.readFileSync(`${task}/cart.js`)}` });
      await page.getByLabel("Your comment on line 4").waitFor();
      await page.reload();
      await button(page, "Add comment").click();
      await cart.getByText("On line 4").waitFor();
      assert.ok(await section(page, "notes.md").getByLabel("Viewed").isChecked());
      await accessible(page, "review");

      write(task, {
        "cart.js": `// one\n// two\n${fs.readFileSync(`${task}/cart.js`)}`,
        "notes.md": "# More\n",
      });
      await cart.getByText("On line 6").waitFor();
      await section(page, "notes.md").getByText("# More").waitFor();
      await button(page, "Send 1 comment…").click();
      await button(page, "Send to the agent").click();
      await becomes(() => /cart\.js:6\n> for .* \* 2;\nWhy <b>twice<\/b>\?/.test(heard()), true);
      await cart.getByText("Sent").waitFor();
      assert.equal(await page.locator("body b").count(), 0);
    },
  );
}

scenario(
  "a branch of thousands of files is counted in full, and loads those in view",
  async (world) => {
    const { server, relay } = world;
    const { task } = await startTask(world);
    git(server, task, "mv", "old.txt", "a-moved.txt");
    const files = Array.from({ length: 2000 }, (_, n) => [
      `f/${String(n).padStart(4, "0")}`,
      `${n}\n`.repeat(30),
    ]);
    commit(server, task, Object.fromEntries(files), "Many");
    commit(server, task, { "cart.js": CART.replace("= 0", "= 1") }, "Start at one");
    const page = await openReview(world);
    await page.getByLabel("Whole branch").check();
    await button(page, /^All 2002 files \+60001 −1/).waitFor();
    await section(page, "a-moved.txt").getByText("Renamed from old.txt").waitFor();
    await section(page, "f/0000").locator(".added").first().waitFor();
    assert.ok(relay.sent.filter(({ method }) => method === "git.diff").length < 12);
    await section(page, "f/0200").scrollIntoViewIfNeeded();
    await becomes(() => section(page, "f/0200").locator(".added").count(), 30);
    await button(page, /^Show more of the other 1752/).click();
    await button(page, /^Show more of the other 1002/).click();
    await button(page, /1999/).click();
    await becomes(() => page.locator(".added code").first().textContent(), "1999");

    await button(page, "Start at one").click();
    await page.getByLabel("Side by side").check();
    const changed = page.locator(".diff-pair", { has: page.locator(".added") });
    await becomes(
      () => changed.locator("code").allTextContents(),
      ["  let sum = 0;", "  let sum = 1;"],
    );
    await accessible(page, "side by side");
  },
);

scenario(
  "files are staged, discarded and committed, and a failing check stops a landing",
  async (world) => {
    const { server } = world;
    const check =
      "[hooks]\ncheck = 'echo testing; until [ -e ~/verdict ]; do sleep 0.05; done; exit $(cat ~/verdict)'\n";
    const { main, task } = await startTask(world);
    write(main, { "berth.toml": check });
    write(task, { "a.txt": "a\n", "b.txt": "b\n", "junk.txt": "junk\n" });
    const page = await openReview(world);
    await button(page, "Discard the changes in junk.txt").click();
    await inDialog(page, "Discard").click();
    await page.getByText(/stash apply refs\/berth\/backup/).waitFor();
    await button(page, "Done").click();
    await button(page, "Stage a.txt").click();
    await button(page, "Unstage a.txt").waitFor();
    await button(page, "Commit…").click();
    await page.getByLabel("Message").fill("Only a");
    await inDialog(page, "Commit").click();
    await page.getByText("Still uncommitted: 1 file.").waitFor();
    await button(page, "Done").click();

    await page.getByText("1 uncommitted file · 1 ahead").waitFor();
    await button(page, "Land…").click();
    await page.getByLabel("Message").fill("And b");
    await page.getByLabel("Trust these hooks and run them").check();
    await inDialog(page, "Land").click();
    await page.getByRole("log").getByText("testing").waitFor();
    await accessible(page, "landing");
    write(server.home, { verdict: "1" });
    await page.getByRole("alert").getByText("The check hook exited with code 1").waitFor();
    fs.rmSync(`${server.home}/verdict`);
    await inDialog(page, "Land").click();
    await button(page, "Close dialog").click();
    await button(page, "Show or stop…").waitFor();
    write(server.home, { verdict: "0" });
    await page.getByText("Landed 2 commits in main").waitFor();
    assert.equal(
      git(server, main, "log", "--format=%s", "--name-only", "-2"),
      "And b\n\nb.txt\nOnly a\n\na.txt\n",
    );
  },
);

scenario("a conflict is foretold, shown, handed to the agent, and aborted", async (world) => {
  const { server } = world;
  const { main, task, heard } = await startTask(world);
  commit(server, task, { "cart.js": CART.replace("= 0", "= 1") });
  commit(server, main, { "cart.js": CART.replace("= 0", "= 2") });
  const page = await openReview(world);
  await page.getByRole("img", { name: "Would conflict" }).waitFor();
  await button(page, "Show where").click();
  await page.getByText("With its base main: cart.js").waitFor();
  await button(page, "Close dialog").click();

  await button(page, "Sync…").click();
  await inDialog(page, "Sync").click();
  await page.getByText("The rebase has stopped at conflicts in cart.js.").waitFor();
  await page.locator(".worktree").getByText("Conflicted").waitFor();
  await accessible(page, "conflict");
  await button(page, "Ask the agent to resolve it…").click();
  await inDialog(page, "Ask").click();
  await becomes(() => /git rebase --continue.*\n- cart\.js/.test(heard()), true);
  await button(page, "Abort…").click();
  await inDialog(page, "Abort").click();
  await button(page, "Done").click();
  await button(page, "Sync…").waitFor();
  assert.equal(git(server, task, "status", "-sb"), "## task\n");
});
