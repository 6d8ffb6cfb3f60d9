// Chromium, as found on this machine.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

export const DESKTOP = { viewport: { width: 1440, height: 900 } };
export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

export function launch(more: string[] = []) {
  const folders = (process.env.PATH ?? "").split(":");
  const found = ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => folders.map((folder) => path.join(folder, name)))
    .find(fs.existsSync);
  const executablePath = process.env.CHROMIUM ?? found;
  assert.ok(executablePath, "there is no chromium on PATH: install it, or name it in CHROMIUM");
  const quiet = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  return chromium.launch({ executablePath, args: [...quiet, "--disable-gpu", ...more] });
}
