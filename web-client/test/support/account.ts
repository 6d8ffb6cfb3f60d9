// Makes this process an ordinary account's, and so the server and every file that a test writes.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** The user and group `nobody`, which every host has. */
const NOBODY = 65534;

/** Arguments for `sh`, which lowers its limits to a stock login's and becomes the command after them. */
export const WITH_STOCK_LIMITS = [
  "-c",
  'ulimit -Sn 1024; ulimit -l 8192 2>/dev/null; exec "$@"',
  "sh",
];

function may(mode: number, file: string | URL) {
  try {
    fs.accessSync(file, mode);
    return true;
  } catch {
    return false;
  }
}

if (process.getuid() === 0) {
  process.setgroups([]);
  process.setgid(NOBODY);
  process.setuid(NOBODY);
  assert.ok(
    may(fs.constants.R_OK, new URL(import.meta.url)),
    "the user nobody cannot read this checkout: run the tests through ./test",
  );
  const folders = (process.env.PATH ?? "").split(":");
  process.env.PATH = folders.filter((folder) => may(fs.constants.X_OK, folder)).join(":");
  if (!may(fs.constants.W_OK, os.tmpdir())) delete process.env.TMPDIR;
}

// Chromium does not start without a home that it can write to.
if (!may(fs.constants.W_OK, os.homedir())) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "berth-home-"));
  process.env.HOME = home;
  for (const name of ["XDG_CONFIG_HOME", "XDG_CACHE_HOME"]) delete process.env[name];
  process.once("exit", () => fs.rmSync(home, { recursive: true, force: true }));
}
