// The page on a link of 50 KB/s: long loads show progress, keep no key waiting, and are not repeated.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { accessible } from "../support/axe";
import { makeRepo, write } from "../support/repo";
import { BYTES_PER_SECOND, SlowLink } from "../support/slow-link";
import { becomes, eventually } from "../support/wait";
import { choose, rows, scenarios, shows, tabs, type World } from "../support/world";

const scenario = scenarios();

/** Text of this length that compression shrinks by only a quarter. */
const noise = (length: number) => randomBytes((length * 3) / 4).toString("base64");

async function open(world: World) {
  const link = await new SlowLink(world.server.url).start();
  const page = await world.blank();
  /** The bytes that the link carried between each call or key and its answer, as the page saw them. */
  const waits = { pings: [] as number[], echoes: [] as number[], unchanged: 0 };
  page.on("websocket", (socket) => {
    let received = 0;
    let ping: { id: number; at: number } | undefined;
    let key: number | undefined;
    socket.on("framesent", ({ payload }) => {
      if (typeof payload !== "string") key = payload[0] === 16 ? received : key;
      else if (payload.includes("server.ping")) ping = { id: JSON.parse(payload).id, at: received };
    });
    socket.on("framereceived", ({ payload }) => {
      received += payload.length;
      if (typeof payload === "string") {
        const { id, result } = JSON.parse(payload);
        if (ping && id === ping.id) waits.pings.push(received - ping.at);
        if (result === null) waits.unchanged++;
      } else if (payload[0] === 1 && key !== undefined) {
        waits.echoes.push(received - key);
        key = undefined;
      }
    });
  });
  await page.goto(`${link.url}/#token=${world.server.token}`);
  return { link, page, waits };
}

function carry(link: SlowLink, bytes: number) {
  const goal = link.carried + bytes;
  return becomes(() => link.carried >= goal, true);
}

async function assertProgress(page: Page, name: string) {
  const bar = page.getByRole("progressbar", { name });
  const first = Number(await bar.getAttribute("value"));
  await becomes(async () => Number(await bar.getAttribute("value")) > first, true);
}

scenario("a long diff shows its progress, delays no ping or key, and comes once", async (world) => {
  const { server } = world;
  const folder = makeRepo(server, "shop", { "a.txt": "one\n" });
  write(folder, { "long.txt": Array.from({ length: 450 }, () => `é${noise(4000)}\n`).join("") });
  await server.call("repo.add", { path: folder });
  await server.run("agent", "echo ready; exec cat", { worktree: folder });
  const { link, page, waits } = await open(world);
  await shows(page, /ready/);

  await page.keyboard.press("Control+Shift+G");
  await assertProgress(page, "Loading the diff");
  await page.getByText(/Loading the diff: .* of 1\.3 MiB/).waitFor();
  await accessible(page);
  await page.getByRole("button", { name: "Back to the terminals" }).click();
  await shows(page, /ready/);
  await page.locator(".pane.focused").click();
  await page.keyboard.type("k");
  await shows(page, /^k$/m);
  const pings = waits.pings.length;
  await becomes(() => waits.pings.length >= pings + 2, true);
  assert.ok(waits.echoes.length > 0);
  assert.ok(Math.max(...waits.pings, ...waits.echoes) < BYTES_PER_SECOND, JSON.stringify(waits));

  await page.keyboard.press("Control+Shift+G");
  await assertProgress(page, "Loading the diff");
  link.fast = true;
  await becomes(() => page.locator(".diff-line.added").count(), 450);
  // Enough for the diff to have been asked for again, beside the status and the sidebar's figures.
  const unchanged = waits.unchanged;
  await becomes(() => waits.unchanged >= unchanged + 8, true);
  assert.ok(link.carried < 1_900_000, `${link.carried} bytes`);
  write(folder, { "a.txt": "two\n" });
  await becomes(() => page.locator(".diff-line.added").count(), 451);
  assert.equal(link.dials, 1);
});

scenario(
  "a long snapshot shows its progress, and a reconnect does not repeat it",
  async (world) => {
    const { server } = world;
    for (const title of ["a", "b", "c", "d", "e", "f"])
      await server.run(title, `: ${noise(100_000)}`);
    const { id } = await server.run("small", "");
    const { link, page } = await open(world);
    await assertProgress(page, "Loading the workspace");
    link.fast = true;
    await becomes(async () => (await tabs(page)).length, 7);

    const before = link.carried;
    link.cut();
    await server.call("terminal.rename", { id, title: "missed" });
    await becomes(() => link.dials, 2);
    await becomes(async () => (await tabs(page)).at(-1), "missed");
    assert.ok(link.carried - before < 300_000, `${link.carried - before} bytes`);
  },
);

scenario("a key passes an upload, which arrives whole", async (world) => {
  const { server } = world;
  await server.run("agent", "stty raw -echo; printf ready; exec cat > keys");
  const keys = () => fs.readFileSync(`${server.home}/keys`, "utf8");
  const { link, page } = await open(world);
  await shows(page, /ready/);
  const buffer = randomBytes(600_000);
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    choose(page, "Upload a file"),
  ]);
  await chooser.setFiles({ name: "photo.jpg", mimeType: "image/jpeg", buffer });
  await carry(link, BYTES_PER_SECOND / 2);

  await page.locator(".pane.focused textarea").press("k");
  const before = link.carried;
  await becomes(keys, "k");
  assert.ok(link.carried - before < BYTES_PER_SECOND, `${link.carried - before} bytes`);
  link.fast = true;
  await eventually(() => assert.ok(fs.readFileSync(keys().slice(1).trim()).equals(buffer)));
});

scenario("a history comes compressed, and whole", async (world) => {
  const { server } = world;
  const { id } = await server.run("log", "echo top; seq -f 'é%070.0f' 5000; echo full; exec cat");
  await server.call("terminal.wait", { id, for: "text:full" });
  const { link, page } = await open(world);
  await shows(page, /full/);
  await page.keyboard.press("Control+Shift+F");
  await page.keyboard.type("top");
  // The screen comes first, and the search finds nothing until the history has followed.
  await becomes(async () => {
    await page.keyboard.press("Enter");
    return /^top\né0{69}1$/m.test((await rows(page)).join("\n"));
  }, true);
  // The history alone has 365 KB, and the page itself is not counted.
  assert.ok(link.carried < 100_000, `${link.carried} bytes`);
});
