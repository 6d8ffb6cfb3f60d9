// Each terminal's memory and ports, in the sidebar and on the health page.
import assert from "node:assert/strict";
import fs from "node:fs";
import { accessible } from "../support/axe";
import { becomes, eventually } from "../support/wait";
import { button, scenarios } from "../support/world";

const scenario = scenarios();

scenario(
  "a grandchild's memory and port are shown for its terminal, and for no other",
  async (world) => {
    const { server } = world;
    const program = `globalThis.held = Buffer.alloc(150 << 20, 1);
    const listener = require("net").createServer().listen(0, "127.0.0.1", () =>
      require("fs").writeFileSync("port", String(listener.address().port)));`;
    const idle = await server.run("idle", "");
    await server.run("hog", '(setsid "$NODE" -e "$PROGRAM" &)', {
      env: { NODE: process.execPath, PROGRAM: program },
    });
    const port = await eventually(
      () => /\d+/.exec(fs.readFileSync(`${server.home}/port`, "utf8"))[0],
    );
    const page = await world.open();
    const figures = (name) =>
      page.locator(".terminal-row", { hasText: name }).locator(".figures").textContent();
    await eventually(async () => assert.match(await figures("hog"), /^1[5-9]\d MiB$/));
    const ports = (name) => page.locator(".terminals > li", { hasText: name }).locator(".port");
    await becomes(() => ports("hog").allTextContents(), [`:${port}`]);
    assert.equal(await ports("idle").count(), 0);
    assert.match(await figures("idle"), /^(\d+ KiB|\d\.\d MiB)$/);
    await button(page, "Health").click();
    await becomes(() => page.locator(".hogs strong").allTextContents(), ["hog", "idle"]);
    await page.getByRole("img", { name: /^Memory of hog: at most 1\d\d MiB$/ }).waitFor();
    await accessible(page, "memory");

    const guest = await server.connect(
      (await server.call("token.create", { readOnly: true, terminal: idle.id })).token,
    );
    for (const method of ["terminal.usage", "terminal.activity"]) {
      await becomes(
        async () => (await guest.call(method, {})).terminals.map(({ id }) => id),
        [idle.id],
      );
    }
    guest.end();
  },
);
