// The browser asks before the page is left while that would hurt, and at no other time.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { button, enter, newShell, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();

/** Closes the tab as Ctrl+W does. If the browser asks, it stays and the result is true. */
function asksToStay(page: Page) {
  return new Promise<boolean>((resolve) => {
    page.once("dialog", (dialog) => void dialog.dismiss().then(() => resolve(true)));
    page.once("close", () => resolve(false));
    void page.close({ runBeforeUnload: true });
  });
}

/**
 * Closes the tab until the browser lets it go. Typed keys hold the page until they are acknowledged,
 * which is a moment after their echo.
 */
function leaves(page: Page, heldKey?: string) {
  return becomes(async () => {
    if (heldKey) await page.keyboard.down(heldKey);
    return asksToStay(page);
  }, false);
}

scenario("a full-screen program holds the page until it has quit", async (world) => {
  const page = await world.open();
  await newShell(page);
  await enter(page, "printf '\\e[?1049hediting'; read -rsn1; printf '\\e[?1049l'; echo quit");
  await shows(page, /editing$/);
  assert.equal(await asksToStay(page), true);
  await page.keyboard.type("q");
  await shows(page, /^quit$/m);
  await leaves(page, "Control");
});

scenario(
  "Ctrl+W in the middle of a line asks, and leaving by the mouse does not",
  async (world) => {
    const page = await world.open();
    await newShell(page);
    await page.keyboard.type("git comit");
    await shows(page, /comit/);
    await page.keyboard.down("Control");
    assert.equal(await asksToStay(page), true);
    await page.keyboard.up("Control");
    await leaves(page);
  },
);

scenario(
  "a job, a hidden editor and a viewer who only looks do not hold the page",
  async (world) => {
    const { server, relay } = world;
    const editor = await server.run("editor", "printf '\\e[?1049hediting'");
    const { token } = await server.call("token.create", { readOnly: true, terminal: editor.id });
    const guest = await world.blank();
    await guest.goto(`${relay.url}/#token=${token}`);
    await shows(guest, /editing/);
    await pane(guest).click();
    assert.equal(await asksToStay(guest), false);

    const page = await world.open();
    await shows(page, /editing/);
    await newShell(page);
    await enter(page, "echo started; sleep 1000");
    await shows(page, /^started$/m);
    await leaves(page, "Control");
  },
);

scenario("unsent keys hold the page, also from a hidden tab, until they arrive", async (world) => {
  const { server, relay } = world;
  await server.run("other", "");
  const page = await world.open();
  const id = await newShell(page);
  relay.cut();
  await page.getByText("Reconnecting.").waitFor();
  await enter(page, "echo arrived");
  await page.keyboard.press("Control+Shift+BracketLeft");
  assert.equal(await asksToStay(page), true);
  relay.mend();
  await page.keyboard.press("Control+Shift+BracketRight");
  await shows(page, /^arrived$/m, id);

  relay.toServer = ({ method }) => method !== "terminal.create";
  await page.keyboard.press("Control+Shift+Enter");
  await enter(page, "echo early");
  assert.equal(await asksToStay(page), true);
  relay.cut();
  relay.mend();
  await shows(page, /^(\$ )?early$/m);
  await leaves(page);
});

scenario("a draft and an upload hold the page", async (world) => {
  const { server, relay } = world;
  await server.run("agent", "echo ready");
  const page = await world.open(PHONE);
  await page.getByLabel("Compose").tap();
  await page.keyboard.type("half a thought");
  assert.equal(await asksToStay(page), true);
  await page.getByLabel("Compose").fill("");

  relay.toServer = ({ method }) => method !== "terminal.upload";
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Upload a file").tap();
  await (await chooser).setFiles({ name: "a", mimeType: "text/plain", buffer: Buffer.from("a") });
  await page.getByText("Uploading a").waitFor();
  assert.equal(await asksToStay(page), true);
  await button(page, "Cancel").tap();
  assert.equal(await asksToStay(page), false);
});

scenario("full screen locks the keys that the browser would keep", async (world) => {
  const page = await world.blank();
  await page.addInitScript(() => {
    const lock = navigator.keyboard.lock.bind(navigator.keyboard);
    navigator.keyboard.lock = (codes) => lock(codes).then(() => (globalThis.locked = codes));
  });
  await page.goto(`${world.relay.url}/#token=${world.server.token}`);
  await page.locator(".workbench").waitFor();
  const id = await newShell(page);
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "full screen");
  await becomes(() => page.evaluate(() => globalThis.locked?.includes("KeyW")), true);
  await page.keyboard.type("echo right wrong");
  await page.keyboard.press("Control+w");
  await page.keyboard.press("Enter");
  await shows(page, /^right$/m, id);
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "leave full screen");
  await becomes(() => page.evaluate(() => document.fullscreenElement), null);
});
