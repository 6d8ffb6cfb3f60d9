// One gesture closes one terminal, and none in which something runs is closed without a question.
import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { accessible } from "../support/axe";
import { PHONE } from "../support/browser";
import { makeRepo } from "../support/repo";
import { isAlive, type Server } from "../support/server";
import { becomes } from "../support/wait";
import {
  button,
  centre,
  choose,
  doubleClick,
  enter,
  focused,
  newShell,
  pane,
  scenarios,
  shows,
  tabs,
  type World,
} from "../support/world";

const scenario = scenarios();

/** Ended terminals close with no call to wait for, so their neighbours slide at once. */
async function endedTerminals(server: Server, ...titles: string[]) {
  for (const title of titles) {
    const { id } = await server.call("terminal.create", { title, command: ["true"] });
    await server.call("terminal.wait", { id, for: "exit" });
  }
}

function question(page: Page) {
  return page.getByRole("dialog", { name: /^Close “/ });
}

function whatRuns(page: Page) {
  return question(page).locator("li code").allTextContents();
}

/** The page's calls go in order, so once this one's effect shows, no earlier close is still to come. */
async function closesSent({ relay }: World, page: Page) {
  const lists = relay.calls("token.list").length;
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "devices and sharing");
  await becomes(() => relay.calls("token.list").length > lists, true);
  await button(page, "Back to the terminals").click();
  return relay.calls("terminal.close").length;
}

const GESTURES: Record<string, (page: Page, target: Locator) => Promise<void>> = {
  "a double click": (page, target) => doubleClick(page, target),
  "a double middle click": (page, target) => doubleClick(page, target, { button: "middle" }),
  "a triple click": (page, target) => doubleClick(page, target, { clicks: 3 }),
  async "a double tap"(page, target) {
    const { x, y } = await centre(target);
    await Promise.all([page.touchscreen.tap(x, y), page.touchscreen.tap(x + 2, y)]);
  },
};

for (const [name, gesture] of Object.entries(GESTURES)) {
  scenario(`${name} on a tab's X closes that tab and not the next`, async (world) => {
    await endedTerminals(world.server, "tab 1", "tab 2", "tab 3", "tab 4");
    const hasTouch = name.includes("tap");
    const page = await world.open({ viewport: { width: 1200, height: 700 }, hasTouch });
    await gesture(page, button(page, "Close tab 1"));
    await becomes(() => tabs(page), ["tab 2", "tab 3", "tab 4"]);
    assert.equal(await page.getByRole("dialog").count(), 0);
    assert.equal(await closesSent(world, page), 1);

    await button(page, "Close tab 2").click();
    await button(page, "Close tab 3").click();
    await becomes(() => tabs(page), ["tab 4"]);
  });
}

scenario("a double click on a pane's X or Close pane closes that pane alone", async (world) => {
  const { server } = world;
  const page = await world.open();
  const left = await newShell(page);
  const right = await newShell(page, "Control+Shift+D");
  const third = await newShell(page, "Control+Shift+D");
  const slid = () => pane(page, third).waitFor({ state: "detached" });
  await doubleClick(page, pane(page, third).getByRole("button", { name: /^Close pane/ }), {
    between: slid,
  });
  assert.equal(await closesSent(world, page), 1);
  await becomes(() => server.ids(), [left, right]);

  await endedTerminals(server, "one", "two");
  await button(page, /Exited two$/)
    .first()
    .click();
  await doubleClick(page, button(page, "Close pane"));
  assert.equal(await closesSent(world, page), 2);
});

scenario("a held key closes one terminal, and answers no question", async (world) => {
  const { server } = world;
  const page = await world.open();
  const first = await newShell(page);
  const second = await newShell(page);
  await newShell(page);
  const hold = async (keys: string[], took: () => Promise<unknown>) => {
    for (const key of keys) await page.keyboard.down(key);
    await took();
    for (let repeat = 0; repeat < 5; repeat++) await page.keyboard.down(keys.at(-1));
    for (const key of keys.toReversed()) await page.keyboard.up(key);
  };
  await hold(["Control", "Shift", "X"], () => becomes(() => focused(page), second));
  await hold(["Control", "d"], () => becomes(() => focused(page), first));
  await enter(page, "sleep 1000");
  await shows(page, /^\$ sleep 1000$/, first);

  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("close terminal");
  await hold(["Enter"], () => question(page).waitFor());
  await becomes(() => whatRuns(page), ["sleep 1000"]);
  assert.equal((await server.call("terminal.show", { id: first })).state, "running");
  assert.equal(world.relay.calls("terminal.close").length, 1);
});

scenario("the second click neither confirms a question nor dismisses it", async (world) => {
  const { server, relay } = world;
  await server.run("busy", "");
  const page = await world.open({ viewport: { width: 800, height: 600 }, reducedMotion: "reduce" });
  await doubleClick(page, button(page, "Close busy"), { between: () => question(page).waitFor() });
  await button(page, "Cancel").click();

  // Some row of a long list lies where the question's own button will be.
  for (let n = 0; n < 6; n++) await server.call("token.create", { name: `Phone ${n}` });
  await button(page, "Devices and sharing").click();
  await button(page, "Revoke Phone 0").click();
  const confirm = await centre(button(page, "Revoke"));
  await button(page, "Cancel").click();
  await button(page, "Revoke Phone 0").evaluate(({ style }, { x, y }) => {
    Object.assign(style, { position: "fixed", left: `${x - 20}px`, top: `${y - 10}px` });
  }, confirm);
  await doubleClick(page, button(page, "Revoke Phone 0"));
  await button(page, "Cancel").click();
  assert.equal(await closesSent(world, page), 0);
  assert.deepEqual(relay.calls("token.revoke"), []);
});

scenario("a job is named before it is ended, however new and wherever it runs", async (world) => {
  const { server } = world;
  const page = await world.open();
  const kept = await newShell(page);
  for (const [command, ...names] of [
    ["sleep 1001", "sleep 1001"],
    ["sleep 1002 &", "sleep 1002"],
    ["(setsid sleep 1003 &)", "sleep 1003"],
    ["sleep 1004 | cat", "cat", "sleep 1004"],
    ["exec sleep 1005", "sleep 1005"],
    ["sh -c 'read line'", "sh -c read line"],
    ["( read line; echo )", "bash --norc --noprofile"],
    ["while :; do :; done", "bash --norc --noprofile"],
  ]) {
    const id = await newShell(page);
    await enter(page, command);
    await page.keyboard.press("Control+Shift+X");
    await question(page).locator("li").first().waitFor();
    // A pipeline that is being started is named as far as it has come.
    const named = await whatRuns(page);
    assert.ok(
      named.every((name) => names.includes(name) || /^(bash|setsid)/.test(name)),
      command,
    );
    await page.keyboard.press("Enter");
    await becomes(() => focused(page), id);

    await choose(page, "Close terminal");
    await becomes(async () => (await whatRuns(page)).sort(), names);
    await button(page, "Close terminal").click();
    await becomes(() => server.ids(), [kept]);
  }
});

scenario(
  "a shell whose jobs are over closes at once, and one that is stopped asks",
  async (world) => {
    const { server } = world;
    const page = await world.open();
    await newShell(page);
    await enter(page, "sleep 1000 & kill -STOP $!; echo stopped");
    await shows(page, /^stopped$/m);
    await page
      .getByRole("navigation", { name: "Tabs" })
      .locator(".tab")
      .click({ button: "middle" });
    await question(page).locator("li").waitFor();
    await accessible(page, "close");
    await button(page, "Cancel").click();

    await enter(page, "kill -KILL %1; wait -f %1; PS1='inner> ' sh");
    await shows(page, /^inner>/m);
    await page.keyboard.press("Control+Shift+X");
    await becomes(() => server.ids(), []);
    assert.equal(await page.getByRole("dialog").count(), 0);
  },
);

scenario("keys that are still on their way count, and so does an idle agent", async (world) => {
  const { server, relay } = world;
  const { id: repo } = await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) });
  const page = await world.open();
  const id = await newShell(page);
  const INPUT_FRAME = 16;
  relay.toServer = ({ kind }) => kind !== INPUT_FRAME;
  await enter(page, "sleep 1000");
  await page.keyboard.press("Control+Shift+X");
  await question(page).getByText("did not say what runs").waitFor();
  await button(page, "Close terminal").click();
  await becomes(async () => (await server.ids()).includes(id), false);

  const agent = await server.call("agent.start", { repo, name: "fixer", command: ["sh"] });
  const phone = await world.open(PHONE);
  await choose(phone, "Close terminal");
  await question(phone).getByText("agent fixer").waitFor();
  await accessible(phone, "close, on a phone");
  assert.ok(isAlive(agent.pid));
});

scenario("a tab names the jobs of its panes, also those of a stopped worker", async (world) => {
  const { server } = world;
  const page = await world.open();
  const id = await newShell(page);
  const command = ["sleep", "1000"];
  const build = await server.call("terminal.split", { id, title: "build", command });
  await pane(page, build.id).waitFor();
  process.kill(build.workerPid, "SIGSTOP");
  try {
    await button(page, "Close shell").click();
    await becomes(() => question(page).locator("li").allTextContents(), ["sleep 1000build"]);
  } finally {
    process.kill(build.workerPid, "SIGCONT");
  }
  await button(page, "Close tab").click();
  await becomes(() => server.ids(), []);
});

scenario(
  "without an answer from the server, only an ended terminal closes unasked",
  async (world) => {
    const { server, relay } = world;
    await endedTerminals(server, "done");
    const page = await world.open();
    const id = await newShell(page);
    const held = [];
    relay.toPage = (message) => !message.result?.jobs || !held.push(message);
    await page.keyboard.press("Control+Shift+X");
    await question(page).getByText("Asking the server").waitFor();
    await button(page, "Cancel").click();
    await becomes(() => held.length, 1);
    relay.inject(held[0]);
    assert.equal(await closesSent(world, page), 0, "a cancelled close stays cancelled");

    relay.cut();
    await page.getByText("Reconnecting.").waitFor();
    await button(page, "Close done").click();
    await becomes(() => tabs(page), ["shell"]);
    await button(page, "Close shell").click();
    await question(page).getByText("The server is out of reach").waitFor();
    await button(page, "Close terminal").click();
    await page.getByText("2 terminals will be closed").waitFor();
    assert.ok((await server.ids()).includes(id));
    relay.mend();
    await becomes(() => server.ids(), []);
  },
);
