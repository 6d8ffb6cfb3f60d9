// Adding a device by its codes, telling devices apart, and signing out.
import assert from "node:assert/strict";
import { PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { button, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario(
  "a typed code signs a phone in across a restart, and its sign-out revokes it",
  async (world) => {
    const { server, relay } = world;
    await server.run("work", "echo ready");
    const owner = await world.open();
    await button(owner, "Devices and sharing").click();
    await button(owner, "Add a device").click();
    await button(owner, "Show QR code").click();
    const code = await owner.locator(".short-code").textContent();
    const row = owner.locator(".entries li", { hasText: "Phone" });
    await row.getByText("Waiting for its code").waitFor();
    await server.kill("SIGKILL");
    await server.start();

    const phone = await world.blank(PHONE);
    await phone.goto(relay.url);
    await phone.getByLabel("short code").fill(` ${code.toLowerCase().replace("-", " ")} `);
    await button(phone, "Sign in").tap();
    await shows(phone, /ready/);
    await owner.getByText("“Phone” is signed in.").waitFor();
    await button(owner, "Close dialog").click();
    await row.getByText("Connected").waitFor();
    await phone.goto("about:blank");
    await row.getByText(/^Last seen/).waitFor();

    await phone.goto(relay.url);
    await button(phone, "Open the sidebar").tap();
    await button(phone, "Settings").tap();
    await button(phone, "Sign out").tap();
    await phone.getByLabel("short code").waitFor();
    assert.equal(await phone.getByRole("alert").count(), 0);
    // A token that was pasted may be in use elsewhere, and stays.
    await button(owner, "Settings").click();
    await button(owner, "Sign out").click();
    await owner.getByLabel("short code").waitFor();
    await becomes(
      async () => (await server.call("token.list", {})).tokens.map(({ name }) => name),
      ["Laptop"],
    );
  },
);

scenario(
  "a guest reaches no other page, and an ended link never turns into the owner's view",
  async (world) => {
    const { server, relay } = world;
    await server.run("private", "echo secret");
    const shared = await server.run("shared", "echo hello");
    const link = await server.call("token.create", { readOnly: true, terminal: shared.id });
    const owner = await world.open();
    const guest = await owner.context().newPage();
    await guest.goto(`${relay.url}/#devices`);
    await guest.getByText("Who can get in").waitFor();
    await guest.goto(`${relay.url}/#token=${link.token}`);
    await shows(guest, /hello/);
    for (const address of ["#health", "#devices", "#rescues"]) {
      await guest.goto(`${relay.url}/${address}`);
      await becomes(() => new URL(guest.url()).hash, `#terminal=${shared.id}`);
    }

    await server.call("token.revoke", { id: link.id });
    const goOn = button(guest, "Go on with this browser's own login");
    for (const visit of [
      () => {},
      () => guest.reload(),
      () => guest.goto(`${relay.url}/#token=${link.token}`),
    ]) {
      await visit();
      await goOn.waitFor();
      assert.equal(await guest.locator(".workbench").count(), 0);
    }
    await goOn.click();
    await guest.locator(".terminal-row", { hasText: "private" }).waitFor();
  },
);

scenario("a second login link revokes the token of the first", async (world) => {
  const { server, relay } = world;
  await server.run("work", "echo ready");
  const page = await world.blank();
  for (const name of ["first", "second"]) {
    const { shortCode } = await server.call("token.invite", { name });
    await page.goto(`${relay.url}/#code=${shortCode}`);
    await becomes(async () => {
      const { tokens } = await server.call("token.list", {});
      return tokens.filter((it) => it.name !== "Laptop").map((it) => [it.name, it.connected]);
    }, [[name, true]]);
    // The server counts a device as connected before its page has the token.
    await shows(page, /ready/);
  }
});
