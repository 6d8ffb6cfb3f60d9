// Chromium, or Firefox with `BROWSER_UNDER_TEST=firefox`, as found on this machine.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { type Browser, chromium } from "playwright-core";

export const DESKTOP = { viewport: { width: 1440, height: 900 } };
export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

export const FIREFOX = process.env.BROWSER_UNDER_TEST === "firefox";
assert.match(process.env.BROWSER_UNDER_TEST ?? "", /^(chromium|firefox|)$/);

/** The program that `variable` names, or else the first of `names` on `PATH`. */
function find(variable: string, names: string[]) {
  const folders = (process.env.PATH ?? "").split(":");
  const found = names
    .flatMap((name) => folders.map((folder) => path.join(folder, name)))
    .find(fs.existsSync);
  const program = process.env[variable] ?? found;
  assert.ok(program, `there is no ${names[0]} on PATH: install it, or name it in ${variable}`);
  return program;
}

/** On top of Playwright's own, which turn off updates, telemetry and Safe Browsing. */
const QUIET_FIREFOX = {
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "network.captive-portal-service.enabled": false,
  "dom.push.connection.enabled": false,
  "browser.region.network.url": "",
  "extensions.systemAddon.update.enabled": false,
  // For whatever a later Firefox adds: it finds no host by name, and has no proxy to ask.
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.proxy.type": 0,
};

/** A stock Firefox, over WebDriver BiDi. */
async function launchFirefox() {
  // From 1.65 Playwright opens each context with `emulation.setMediaFeaturesOverride`, which Firefox 153 lacks.
  const { firefox } = await import("playwright-for-firefox");
  const browser = await firefox.launch({
    channel: "moz-firefox",
    executablePath: find("FIREFOX", ["firefox-esr", "firefox"]),
    firefoxUserPrefs: {
      ...QUIET_FIREFOX,
      // Playwright's `reducedMotion` does not reach it.
      "ui.prefersReducedMotion": 1,
      // Fewer processes to start for each page.
      "fission.autostart": false,
      "dom.ipc.processCount": 1,
      "dom.ipc.keepProcessesAlive.web": 1,
      "dom.ipc.processPrelaunch.enabled": false,
      "browser.newtab.preload": false,
    },
    // It then aborts rather than connect beyond this machine, and accepts the settings server above.
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" },
  });
  return browser as unknown as Browser;
}

/** `more` are flags for Chromium. */
export function launch(more: string[] = []) {
  if (FIREFOX) return launchFirefox();
  const CHROMIUM = find("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]);
  const quiet = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  return chromium.launch({
    executablePath: fileURLToPath(new URL("chromium.sh", import.meta.url)),
    env: { ...process.env, CHROMIUM },
    args: [...quiet, "--disable-gpu", ...more],
  });
}
