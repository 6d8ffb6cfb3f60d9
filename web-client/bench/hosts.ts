// Measures what the page loads and holds beside 10 and 100 simulated hosts: `npm run bench:hosts`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import type { Browser } from "playwright-core";
import { launch } from "../test/support/browser";
import { BINARY } from "../test/support/server";
import { becomes } from "../test/support/wait";
import { World } from "../test/support/world";

const FEW = 10;
const MANY = 100;
const TERMINALS = 100;
const LOADTEST = path.join(path.dirname(BINARY), "loadtest");

/** The hosts serve until the process's input is closed. */
async function simulate(hosts: number) {
  const child = spawn(LOADTEST, ["hosts-serve", String(hosts), String(TERMINALS)], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  let file = "";
  const lines = createInterface(child.stdout);
  for await (const line of lines) {
    file += `${line}\n`;
    if (["url", "token"].every((key) => file.split(`\n${key} =`).length > hosts))
      return { file, stop: () => child.stdin.end() };
  }
  assert.fail(`${LOADTEST} ended before it had listed its hosts`);
}

async function measure(browser: Browser, hosts: number) {
  const simulated = await simulate(hosts);
  const world = new World(browser);
  const { server } = world;
  fs.writeFileSync(path.join(server.root, "hosts.toml"), simulated.file, { mode: 0o600 });
  await world.start();
  try {
    const listed = async () =>
      (await server.call("host.list", {})).hosts.filter(({ terminals }) => terminals !== null)
        .length;
    await becomes(listed, hosts);
    const page = await world.blank();
    const cost = { sockets: 0, bytes: 0, heap: 0 };
    page.on("websocket", (socket) => {
      cost.sockets++;
      socket.on("framereceived", ({ payload }) => (cost.bytes += Buffer.byteLength(payload)));
    });
    await page.goto(`${world.relay.url}/#token=${server.token}`);
    await becomes(() => page.locator(".host-row").count(), hosts + 1);
    const session = await page.context().newCDPSession(page);
    await session.send("HeapProfiler.collectGarbage");
    cost.heap = (await session.send("Runtime.getHeapUsage")).usedSize;
    const asking = await page.locator(".asking .row").count();
    assert.deepEqual(world.faults, []);
    console.log(
      `${hosts} hosts of ${TERMINALS} terminals, ${asking} listed as asking: ${cost.bytes} bytes on ${cost.sockets} socket(s), ${cost.heap} bytes of JavaScript heap`,
    );
    return cost;
  } finally {
    await world.stop();
    simulated.stop();
  }
}

const browser = await launch();
try {
  const few = await measure(browser, FEW);
  const many = await measure(browser, MANY);
  for (const figure of ["bytes", "heap"] as const) {
    const ratio = many[figure] / few[figure];
    console.log(`ratio of ${figure}: ${ratio.toFixed(2)} (target ${MANY / FEW})`);
    if (ratio > MANY / FEW) process.exitCode = 1;
  }
} finally {
  await browser.close();
}
