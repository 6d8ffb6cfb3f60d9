// What waits for the link belongs to one login, and goes with it.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { button, choose, enter, scenarios, shows, type World } from "../support/world";

const scenario = scenarios();

/** A phone with a token of its own that, while offline, has closed one terminal and typed into another. */
async function phoneWithQueue(world: World) {
  const { server, relay } = world;
  const command = ["sh", "-c", "echo spared; exit 1"];
  const doomed = await server.call("terminal.create", { title: "doomed", command });
  const other = await server.run("other", "echo ready; cat > typed");
  const phone = await server.call("token.create", { name: "Phone" });
  const page = await world.blank(PHONE);
  await page.goto(`${relay.url}/#token=${phone.token}`);
  await page.getByText("Exited with code 1").waitFor();
  await page.goto(`${relay.url}/#terminal=${other.id}`);
  await shows(page, /ready/);
  await page.goto(`${relay.url}/#terminal=${doomed.id}`);
  await shows(page, /spared/);

  relay.cut();
  await page.getByText("Reconnecting.").waitFor();
  await choose(page, "Close terminal");
  await page.getByText("1 terminal will be closed").waitFor();
  await page.getByLabel("Compose").fill("queued keys");
  await button(page, "Send").tap();
  await page.getByLabel("Compose").fill("a draft");
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Upload a file").tap();
  await (await chooser).setFiles({ name: "a", mimeType: "text/plain", buffer: Buffer.from("a") });
  await page.getByText("Uploading a").waitFor();
  await button(page, "New terminal").tap();
  return { page, phone, doomed, other };
}

async function signIn(page: Page, token: string) {
  await page.getByLabel("Login link or token").fill(token);
  await button(page, "Sign in").click();
}

type Queue = Awaited<ReturnType<typeof phoneWithQueue>>;

const ENDINGS: Record<string, (world: World, queue: Queue) => Promise<void>> = {
  async "a revocation"({ server, relay }, { page, phone }) {
    await server.call("token.revoke", { id: phone.id });
    relay.mend();
    await signIn(page, server.token);
  },
  async "a revocation that is found after a reload"({ server, relay }, { page, phone }) {
    await server.call("token.revoke", { id: phone.id });
    await page.reload();
    relay.mend();
    await signIn(page, server.token);
  },
  async "a sign-out, even if the same token returns"({ relay }, { page, phone }) {
    await button(page, "Open the sidebar").tap();
    await button(page, "Settings").tap();
    await button(page, "Sign out").tap();
    relay.mend();
    await signIn(page, phone.token);
  },
  async "a login with another token"({ server, relay }, { page }) {
    await page.goto(`${relay.url}/#token=${server.token}`);
    await becomes(() => page.evaluate(() => location.hash.includes("token")), false);
    relay.mend();
  },
};

for (const [ending, endLogin] of Object.entries(ENDINGS)) {
  scenario(`nothing that was queued offline survives ${ending}`, async (world) => {
    const { server, relay } = world;
    const queue = await phoneWithQueue(world);
    const { page, doomed, other } = queue;
    relay.sent.length = 0;
    await endLogin(world, queue);
    await becomes(() => relay.calls("terminal.activity").length > 0, true);
    await page.goto(`${relay.url}/#terminal=${doomed.id}`);
    await shows(page, /spared/, doomed.id);
    await page.goto(`${relay.url}/#terminal=${other.id}`);
    await shows(page, /ready/, other.id);
    assert.equal(await page.getByLabel("Compose").inputValue(), "");
    await page.getByLabel("Compose").fill("new keys");
    await button(page, "Send").tap();
    await becomes(async () => (await server.lines(other.id)).join(" ").trim(), "ready new keys");
    for (const method of ["terminal.close", "terminal.create", "terminal.upload"])
      assert.deepEqual(relay.calls(method), []);
    assert.deepEqual(await server.ids(), [doomed.id, other.id]);
  });
}

scenario("a shared link in another tab leaves the owner's queued close alone", async (world) => {
  const { server, relay } = world;
  const doomed = await server.run("doomed", "");
  const shared = await server.run("shared", "echo hello");
  const { token } = await server.call("token.create", { readOnly: true, terminal: shared.id });
  const owner = await world.open();
  relay.toServer = ({ method }) => method !== "terminal.close";
  await button(owner, "Close doomed").click();
  await button(owner, "Close terminal").click();

  const guest = await owner.context().newPage();
  await guest.goto(`${relay.url}/#token=${token}`);
  await shows(guest, /hello/);
  await guest.keyboard.press("Control+Shift+K");
  await enter(guest, "settings");
  await button(guest, "Sign out").click();
  await guest.close();
  assert.deepEqual(await server.ids(), [doomed.id, shared.id]);
  relay.mend();
  await owner.reload();
  await becomes(() => server.ids(), [shared.id]);
});
