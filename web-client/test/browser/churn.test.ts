// Opening and closing many tabs leaves nothing behind.
import assert from "node:assert/strict";
import { becomes, eventually } from "../support/wait";
import { enter, newShell, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();
const BATCH = 20;

scenario(
  "500 tabs that are opened, switched and closed leave no node, listener or heap",
  async (world) => {
    const { server, relay } = world;
    const page = await world.open({ viewport: { width: 900, height: 400 } });
    await newShell(page);
    const devtools = await page.context().newCDPSession(page);
    const usage = async () => {
      await devtools.send("HeapProfiler.collectGarbage");
      const { nodes, jsEventListeners } = await devtools.send("Memory.getDOMCounters");
      const { usedSize, backingStorageSize = 0 } = await devtools.send("Runtime.getHeapUsage");
      // The page loads predictive echo and its one sheet when it first finds the server slow.
      const sheets = await page.evaluate(
        () =>
          document.adoptedStyleSheets.filter(
            (sheet) => !sheet.cssRules[0]?.cssText.startsWith(".predictions"),
          ).length,
      );
      return { nodes, listeners: jsEventListeners, sheets, heap: usedSize + backingStorageSize };
    };
    const shell = { title: "brief", command: ["sh"] };
    const churn = async () => {
      await Promise.all(Array.from({ length: BATCH }, () => server.call("terminal.create", shell)));
      await page.waitForFunction(
        (count) => document.querySelectorAll(".tab").length === count,
        BATCH + 1,
      );
      await page.keyboard.press("Control+Shift+BracketLeft");
      // Each close shows the next tab, so every one of them gets a view.
      for (let left = BATCH; left > 0; left--) {
        // One that is still starting would ask before it closes.
        await page.locator(".xterm-rows", { hasText: "$" }).waitFor();
        await page.keyboard.press("Control+Shift+X");
        await page.waitForFunction(
          (count) => document.querySelectorAll(".tab").length === count,
          left,
        );
      }
      await becomes(async () => (await server.ids()).length, 1);
    };

    await churn();
    await shows(page, /^\$/);
    const before = await usage();
    for (let done = BATCH; done < 500; done += BATCH) await churn();
    assert.equal((await tabs(page)).length, 1);
    await enter(page, "echo alive");
    await shows(page, /^alive$/m);
    await eventually(async () => {
      const after = await usage();
      const report = JSON.stringify({ before, after });
      // One view is some 100 nodes, 60 listeners and 0.3 MB; compiled code grows by a megabyte or two.
      assert.ok(after.nodes < before.nodes + 50 && after.listeners < before.listeners + 20, report);
      assert.ok(after.sheets === before.sheets && after.heap < before.heap + 4e6, report);
    });
    const attaches = relay.calls("terminal.attach").length;
    assert.ok(attaches > 400 && attaches <= 500 + 2 * (500 / BATCH), `${attaches} attaches`);
  },
);
