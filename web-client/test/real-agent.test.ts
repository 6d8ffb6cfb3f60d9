// A real agent's work goes through a review and lands. `agent-tests/run` runs this, without a network.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { git, makeRepo, write } from "./support/repo";
import { becomes } from "./support/wait";
import { button, scenarios } from "./support/world";

const AGENTS = fileURLToPath(new URL("../../agent-tests", import.meta.url));

scenarios()(
  "Claude Code's work is commented on, fixed, committed, landed and released",
  async (world) => {
    const routes = fs.readFileSync("/proc/net/route", "utf8").trim().split("\n");
    assert.ok(routes.length <= 1, "there is a network: use agent-tests/run");
    const { server } = world;
    const model = spawn(process.execPath, [`${AGENTS}/model.mjs`, `${server.root}/model.log`]);
    try {
      const [port] = await once(createInterface(model.stdout), "line");
      const key = "00000000000000000000";
      write(server.home, {
        ".claude/settings.json": JSON.stringify({
          permissions: { defaultMode: "default", allow: ["Bash"] },
        }),
        ".claude.json": JSON.stringify({
          hasCompletedOnboarding: true,
          customApiKeyResponses: { approved: [key] },
        }),
      });
      const main = makeRepo(server, "shop", {
        "berth.toml": "[hooks]\ncheck = 'grep -q Hello greet.js'\n",
      });
      await server.call("repo.add", { path: main });
      const { id, cwd } = await server.call("agent.start", {
        repo: "shop",
        name: "greet",
        command: [`${AGENTS}/node_modules/.bin/claude`],
        prompt: `RUN{echo 'console.log("Helo");' > greet.js} [task-1]`,
        env: {
          ANTHROPIC_BASE_URL: `http://127.0.0.1:${port}`,
          ANTHROPIC_API_KEY: `made-up-${key}`,
          CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
          DISABLE_AUTOUPDATER: "1",
        },
      });
      /** Answers its dialogs as its user would, until the file has this text. */
      const works = (text: string) =>
        becomes(async () => {
          const { question } = (await server.call("terminal.show", { id })).status;
          const answer = question?.text.includes("auto mode your default") ? "No" : "Yes";
          const choice = (question?.choices.findIndex((it) => it.startsWith(answer)) ?? -1) + 1;
          if (choice > 0) await server.call("agent.answer", { id, question: question.id, choice });
          return (
            fs.existsSync(`${cwd}/greet.js`) &&
            fs.readFileSync(`${cwd}/greet.js`, "utf8").includes(text)
          );
        }, true);
      await works("Helo");

      const page = await world.open();
      const confirm = (name: string) =>
        page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
      await page.locator(".pane").waitFor();
      await page.keyboard.press("Control+Shift+G");
      await button(page, "Comment on line 1").click();
      await page
        .getByLabel("Your comment")
        .fill("A typo. RUN{sed -i s/Helo/Hello/ greet.js} [fix-2]");
      await button(page, "Add comment").click();
      await button(page, "Send 1 comment…").click();
      await confirm("Send to the agent");
      await works("Hello");
      await page.locator(".diff-line.added", { hasText: "Hello" }).waitFor();
      await page.getByText("Changed since").waitFor();

      await button(page, "Commit…").click();
      await page.getByLabel("Message").fill("Greet the customer");
      await confirm("Commit");
      await confirm("Done");
      await page.getByText("0 uncommitted files · 1 ahead").waitFor();
      await button(page, "Land…").click();
      await page.getByLabel("Trust these hooks and run them").check();
      await confirm("Land");
      await confirm("Release the agent…");
      await confirm("Release");
      await becomes(
        () => git(server, main, "branch", "--format=%(refname:short) %(subject)"),
        "main Greet the customer\n",
      );
      assert.equal(fs.readFileSync(`${main}/greet.js`, "utf8"), 'console.log("Hello");\n');
      assert.equal(fs.existsSync(cwd), false);
    } finally {
      model.stdin.end();
    }
  },
);
