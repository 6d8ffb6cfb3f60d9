// Text that is meant for one of the page's own boxes never reaches a shell.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { enter, focused, newShell, pane, scenarios, shows, type World } from "../support/world";

const scenario = scenarios();

function box(page: Page) {
  return page.getByLabel("Find in the terminal");
}

/** Everything that the page has sent as keys. */
function typed({ relay }: World) {
  const [INPUT_FRAME, HEADER_BYTES] = [16, 17];
  const frames = relay.sent.filter(({ kind }) => kind === INPUT_FRAME);
  return frames.map(({ raw }) => String(raw.slice(HEADER_BYTES))).join("");
}

/** Keys go in order, so once this one has been echoed, no earlier one is still to come. */
async function assertNoKeysLeaked(world: World, page: Page) {
  await pane(page).locator(".xterm").click();
  await page.keyboard.type("#");
  await shows(page, /#$/);
  assert.equal(typed(world), "#");
}

scenario("the shortcut and the palette return to a search box that is open", async (world) => {
  const page = await world.open();
  await newShell(page);
  await page.keyboard.press("Control+Shift+F");
  await page.keyboard.type("first");
  await pane(page).locator(".xterm").click();
  await page.keyboard.press("Control+Shift+F");
  await enter(page, "second");
  assert.equal(await box(page).inputValue(), "second");

  await pane(page).locator(".xterm").click();
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "find");
  await enter(page, "third");
  assert.equal(await box(page).inputValue(), "third");

  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.press("Escape");
  await becomes(() => box(page).evaluate((input) => input === document.activeElement), true);
  await assertNoKeysLeaked(world, page);
});

scenario("a pane with an open search box takes the keys from its neighbour", async (world) => {
  const page = await world.open();
  const left = await newShell(page);
  await newShell(page, "Control+Shift+D");
  await page.keyboard.press("Control+Shift+F");
  await page.keyboard.press("Control+Shift+Comma");
  await becomes(() => focused(page), left);
  await page.keyboard.press("Control+Shift+Period");
  await enter(page, "needle");
  assert.equal(await box(page).inputValue(), "needle");
  await assertNoKeysLeaked(world, page);
});

scenario("a terminal that opens or goes does not take the search text", async (world) => {
  const { server, relay } = world;
  const page = await world.open();
  const old = await newShell(page);
  relay.toServer = ({ method }) => method !== "terminal.create";
  await page.keyboard.press("Control+Shift+Enter");
  await page.keyboard.press("Control+Shift+F");
  await page.keyboard.type("rm ");
  relay.cut();
  relay.mend();
  await becomes(() => page.locator(".tab").count(), 2);
  await page.locator(".top-bar > .spinner").waitFor({ state: "detached" });
  await enter(page, "all");
  assert.equal(await box(page).inputValue(), "rm all");

  await server.call("terminal.close", { id: old });
  await becomes(() => page.locator(".tab").count(), 1);
  await enter(page, "reboot");
  assert.equal(await box(page).inputValue(), "reboot");
  await assertNoKeysLeaked(world, page);
});

scenario("the rest of a composed line is not sent to the next terminal", async (world) => {
  const { server } = world;
  const first = await server.run("first", "");
  const second = await server.run("second", "echo ready");
  const page = await world.open(PHONE);
  await page.getByLabel("Compose").tap();
  await page.keyboard.type("please do not ");
  await server.call("terminal.close", { id: first.id });
  await shows(page, /ready/, second.id);
  await enter(page, "reboot");
  await page.getByLabel("Compose").fill("#");
  await page.keyboard.press("Enter");
  await becomes(() => typed(world), "#\r");
});

scenario(
  "a dialog gives the keyboard back to the terminal, if that had it beside the box",
  async (world) => {
    await world.server.run("reader", "echo ready; cat");
    const page = await world.open();
    await shows(page, /ready/);
    await page.keyboard.press("Control+Shift+F");
    await page.getByLabel("Find in the terminal").waitFor();
    await page.locator(".xterm-screen").click();
    await page.keyboard.press("Control+Shift+K");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await page.keyboard.type("typed");
    await shows(page, /typed/);
  },
);
