// What happens to typing, output and the page when the link or the server fails.
import assert from "node:assert/strict";
import fs from "node:fs";
import { readProc } from "../support/server";
import { becomes, eventually } from "../support/wait";
import { button, enter, history, newShell, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();
const [INPUT_ACK, INPUT] = [6, 16];

scenario.main(
  "a shell goes on across a gateway restart, with only the missed bytes sent",
  async (world) => {
    const { server, relay } = world;
    const page = await world.open();
    await newShell(page);
    await enter(
      page,
      "kept=yes; echo before; until [ -e go ]; do sleep 0.05; done; echo during; touch done",
    );
    await shows(page, /^before$/m);
    await server.kill("SIGKILL");
    await page.getByText("Reconnecting.").waitFor();
    fs.writeFileSync(`${server.home}/go`, "");
    await becomes(() => fs.existsSync(`${server.home}/done`), true);
    const resumed = [];
    relay.toPage = ({ result }) => (
      result?.stream !== undefined && resumed.push(result.resumed),
      true
    );
    await server.start();
    await shows(page, /^before\nduring$/m);
    await enter(page, "echo kept: $kept");
    await shows(page, /^kept: yes$/m);
    assert.deepEqual(resumed, [true]);
  },
);

scenario("each key arrives once, whether the link drops before or after it does", async (world) => {
  const { server, relay } = world;
  const { id } = await server.run("keys", "stty raw -echo; printf ready; exec cat > keys");
  const typed = () => fs.readFileSync(`${server.home}/keys`, "utf8");
  const page = await world.open();
  await shows(page, /ready/);
  const reconnect = async () => {
    relay.cut();
    await page.getByText("Reconnecting.").waitFor();
    await page.keyboard.type("-");
    await page.getByText(/of input is waiting for the connection/).waitFor();
    relay.mend();
  };

  relay.toServer = ({ kind }) => kind !== INPUT;
  await page.keyboard.type("lost");
  await reconnect();
  await becomes(typed, "lost-");
  await becomes(() => page.getByText(/of input is waiting/).count(), 0);

  relay.toPage = ({ kind }) => kind !== INPUT_ACK;
  await page.keyboard.type("unanswered");
  await becomes(typed, "lost-unanswered");
  await reconnect();
  await page.keyboard.type("end");
  await becomes(typed, "lost-unanswered-end");

  relay.cut();
  await page.getByText("Reconnecting.").waitFor();
  await page.keyboard.type("late");
  await server.call("terminal.send", { id, text: "!" });
  process.kill((await server.call("terminal.show", { id })).pid);
  await server.call("terminal.wait", { id, for: "exit" });
  relay.mend();
  await page.getByText(/^The terminal ended .* you typed/).waitFor();
});

scenario.main("discarded keys never arrive, and later ones do", async (world) => {
  const { server, relay } = world;
  await server.run("keys", "stty raw -echo; printf ready; exec cat > keys");
  const page = await world.open();
  await shows(page, /ready/);
  relay.cut();
  await page.getByText("Reconnecting.").waitFor();
  await page.keyboard.type("regret");
  await button(page, "Discard").click();
  await becomes(() => page.getByText(/of input is waiting/).count(), 0);
  await page.keyboard.type("meant");
  relay.mend();
  await becomes(() => fs.readFileSync(`${server.home}/keys`, "utf8"), "meant");
});

scenario("a link that died silently is noticed when the page is shown again", async (world) => {
  const { server, relay } = world;
  const page = await world.blank();
  await page.clock.install();
  await page.goto(`${relay.url}/#token=${server.token}`);
  await page.locator(".workbench").waitFor();
  await newShell(page);
  // From here the page's time moves only when it is told to, and too little for its own heartbeat.
  await eventually(async () => page.clock.pauseAt((await page.evaluate(() => Date.now())) + 500));
  const dials = relay.dials;
  relay.silence();
  relay.toServer = () => false;
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  // A message that was already on its way earns the link a second wait of 2.5 s.
  await page.clock.runFor(5500);
  await page.getByText("Reconnecting.").waitFor();
  await page.clock.resume();
  await eventually(() => assert.ok(relay.dials > dials));
  relay.cut();
  relay.mend();

  await page.getByText("Connected", { exact: true }).waitFor();
  await pane(page).click();
  await enter(page, "echo back again");
  await shows(page, /^back again$/m);
});

scenario(
  "history is whole after a tab was hidden, and after the page was offline",
  async (world) => {
    const { server, relay } = world;
    const page = await world.open();
    const id = await newShell(page);
    const print = async (from, to) => {
      await server.call("terminal.send", {
        id,
        text: `seq -f 'line %g of a long and wordy build log, as a compiler would write it' ${from} ${to}`,
        enter: true,
      });
      await server.call("terminal.wait", { id, for: `text:line ${to} of` });
    };
    const whole = async (count) => {
      await shows(page, new RegExp(`line ${count} of`));
      const numbers = async () =>
        (await history(page)).flatMap((line) => /^line (\d+)/.exec(line)?.[1] ?? []).map(Number);
      await becomes(
        numbers,
        Array.from({ length: count }, (_, at) => at + 1),
      );
    };
    await print(1, 100);
    await newShell(page);
    await becomes(() => page.locator(".xterm").count(), 1);
    await print(101, 200);
    await page.keyboard.press("Control+Shift+BracketLeft");
    await whole(200);

    await page.keyboard.press("Control+Shift+BracketRight");
    await becomes(() => pane(page, id).count(), 0);
    await print(201, 4800);
    await page.keyboard.press("Control+Shift+BracketLeft");
    await whole(4800);

    relay.cut();
    await print(4801, 9500);
    relay.mend();
    await whole(9500);
  },
);

scenario("a create whose reply is lost makes one terminal", async (world) => {
  const { server, relay } = world;
  const page = await world.open();
  relay.toPage = () => false;
  await page.keyboard.press("Control+Shift+Enter");
  await becomes(async () => (await server.ids()).length, 1);
  relay.cut();
  relay.mend();
  await shows(page, /^\$/);
  await becomes(() => relay.calls("terminal.create").length, 2);
  await becomes(() => page.locator(".top-bar .spinner").count(), 0);
  assert.equal((await server.ids()).length, 1);
});

scenario("a stalled store is named for what it is, while typing goes on", async (world) => {
  const { server } = world;
  const page = await world.open();
  const id = await newShell(page);
  const store = await eventually(() => {
    const found = server.children().find((pid) => /store/.test(readProc(`${pid}/cmdline`)));
    assert.ok(found, "there is no store worker");
    return found;
  });
  const banner = page.getByText("The server's disk is stalled, terminals are fine.");
  process.kill(store, "SIGSTOP");
  try {
    await server.run("written to the store", "");
    await banner.waitFor();
    await enter(page, "echo still here");
    await shows(page, /^still here$/m, id);
    await button(page, "Health").click();
    await page
      .getByRole("region", { name: "Health" })
      .getByText("stalled", { exact: true })
      .waitFor();
    await page.getByRole("img", { name: /^Store lag: at most [\d.]+ s$/ }).waitFor();
  } finally {
    process.kill(store, "SIGCONT");
  }
  await banner.waitFor({ state: "detached" });
});
