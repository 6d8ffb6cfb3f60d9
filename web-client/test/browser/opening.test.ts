// Keys that are typed before a new terminal has opened.
import assert from "node:assert/strict";
import fs from "node:fs";
import { becomes, eventually } from "../support/wait";
import { enter, focused, newShell, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario("early keys reach the terminal they were typed for, once and in order", async (world) => {
  const { server, relay } = world;
  const page = await world.open();
  const old = await newShell(page);
  const written = (name: string) => fs.readFileSync(`${server.home}/${name}`, "utf8");

  // Pongs pass, or on a slow machine the page would give up the link before the second create.
  relay.toPage = ({ id }) => relay.calls("server.ping").some((ping) => ping.id === id);
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "new terminal");
  await page.keyboard.type("echo $BERTH_TERMINAL_ID >> firsx");
  await page.keyboard.press("Backspace");
  await enter(page, "t");
  await page.keyboard.press("Control+Shift+X");
  await page.keyboard.press("Control+Shift+D");
  await page.keyboard.insertText("echo é");
  await page.keyboard.type("arly");
  await becomes(async () => (await server.ids()).length, 3);
  relay.cut();
  relay.mend();
  await page.keyboard.type(" and meanwhile", { delay: 40 });
  await eventually(async () => assert.ok(await focused(page)));
  await enter(page, " and late >> second");

  await becomes(() => written("second"), "éarly and meanwhile and late\n");
  const split = await focused(page);
  const [tab] = (await server.ids()).filter((id) => id !== old && id !== split);
  await becomes(() => written("first"), `${tab}\n`);
  assert.equal((await server.lines(old)).join("").trim(), "$");
  assert.equal(await page.locator(".notice").count(), 0);
});

scenario(
  "one who stops waiting keeps the focus, and hears of keys that were lost",
  async (world) => {
    const { server, relay } = world;
    const page = await world.open();
    const old = await newShell(page);
    relay.toServer = ({ method }) => method !== "terminal.create";
    await page.keyboard.press("Control+Shift+Enter");
    await page.keyboard.type("lost");
    await pane(page).click();
    await enter(page, "echo back");
    await shows(page, /^\$ echo back\nback$/m, old);

    fs.rmSync(`${server.root}/bash`);
    relay.cut();
    relay.mend();
    await page.getByText("What you typed for the new terminal was not sent.").waitFor();
    await page.getByText(/^The terminal did not start/).waitFor();
    await becomes(() => focused(page), old);
  },
);
