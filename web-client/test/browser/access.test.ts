// Logging in, sharing and revoking, and serving under a base path.
import assert from "node:assert/strict";
import { becomes, eventually } from "../support/wait";
import { button, choose, enter, newShell, pane, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

scenario.main(
  "the printed link leads to a shell, once, and leaves no secret in the address",
  async (world) => {
    const { server } = world;
    const page = await world.blank();
    await page.goto(server.loginUrl);
    await shows(page, /^\$/);
    assert.equal(new URL(page.url()).hash, `#terminal=${(await server.ids())[0]}`);
    await enter(page, "echo $((6 * 7)) ways");
    await shows(page, /^42 ways$/m);
    await page.reload();
    await shows(page, /^42 ways$/m);

    const stranger = await world.blank();
    await stranger.goto(server.loginUrl);
    await stranger.getByRole("alert").waitFor();
    await stranger.getByLabel("Login link or token").fill("not a token");
    await button(stranger, "Sign in").click();
    await stranger.getByText("That is neither a login link nor a token").waitFor();
    await stranger.getByLabel("Login link or token").fill(server.token);
    await button(stranger, "Sign in").click();
    await shows(stranger, /^42 ways$/m);

    const left = await newShell(page);
    await enter(page, "exit");
    await shows(page, /^42 ways$/m);
    assert.equal((await tabs(page)).length, 1, "a shell that was left keeps no tab");
    await page.keyboard.press("Control+Shift+X");
    await becomes(() => server.ids(), [left]);
    await stranger.getByText("No terminals here").waitFor();
  },
);

scenario(
  "a shared link shows one terminal, cannot change it, and dies when revoked",
  async (world) => {
    const { server, relay } = world;
    const owner = await world.open();
    const id = await newShell(owner);
    await server.run("private", "");
    await enter(owner, "echo for all to see");
    await choose(owner, "Share read-only");
    await button(owner, "Create link").click();
    const link = await owner.getByLabel("Link", { exact: true }).inputValue();
    await button(owner, "Close dialog").click();
    const shared = (await server.call("token.list", {})).tokens.find(
      (token) => token.terminal === id,
    );
    assert.ok(shared.readOnly && shared.expiresAt);

    const size = await server.size(id);
    relay.sent.length = 0;
    const guest = await world.blank({ viewport: { width: 800, height: 500 } });
    await guest.goto(link);
    await shows(guest, /^for all to see$/m);
    assert.equal((await tabs(guest)).length, 1);
    assert.equal(
      await guest.getByRole("button", { name: /New terminal|Close|Split|Fit/ }).count(),
      0,
    );
    await pane(guest).click();
    await enter(guest, "echo intruder");
    await server.call("terminal.send", { id, text: "echo later", enter: true });
    await shows(guest, /^later$/m);
    assert.deepEqual(
      relay.sent.filter(({ kind }) => kind === 16 || kind === 18),
      [],
    );
    assert.deepEqual(await server.size(id), size);

    const beside = await owner.context().newPage();
    await beside.goto(link);
    await beside.getByText("Read-only").waitFor();
    await beside.close();
    await owner.reload();
    await button(owner, "Devices and sharing").click();
    await button(owner, "Revoke Shared link").click();
    await button(owner, "Revoke").click();
    await guest.getByLabel("Login link or token").waitFor();
    assert.equal(await guest.locator(".xterm").count(), 0);
    await becomes(() => button(owner, "Revoke Shared link").count(), 0);
  },
);

for (const strip of [false, true]) {
  const name = `no address leaves the base path behind a proxy that ${strip ? "strips" : "keeps"} it`;
  scenario(
    name,
    async (world) => {
      const { server, relay } = world;
      relay.strip = strip ? "/tools/term" : "";
      const page = await world.blank();
      await page.goto(`${relay.url}/tools/term${strip ? "/" : ""}#token=${server.token}`);
      await page.locator(".workbench").waitFor();
      await newShell(page);
      await eventually(() => assert.ok(relay.paths.some((path) => path.endsWith(".woff2"))));
      assert.deepEqual(
        relay.paths.filter((path) => !path.startsWith("/tools/term")),
        [],
      );
      assert.deepEqual(
        await page.evaluate(() => Object.keys(localStorage).filter((key) => key.endsWith("token"))),
        ["berth:/tools/term/:token"],
      );
    },
    ["--base-path", "/tools/term"],
  );
}
