// A server whose only coding agent is a stand-in, and the sizes at which its page is tried.
import fs from "node:fs";
import path from "node:path";
import type { Page } from "playwright-core";
import { DESKTOP, FIREFOX, PHONE } from "./browser";
import { makeRepo, write } from "./repo";
import type { Server } from "./server";
import { becomes } from "./wait";

/** Without motion, so that axe does not measure a dialog that is still fading in. */
export const SIZES = Object.entries({
  desktop: { ...DESKTOP, reducedMotion: "reduce" },
  // Firefox cannot be made to emulate a touch screen.
  ...(!FIREFOX && { phone: { ...PHONE, reducedMotion: "reduce" } }),
} as const);

export function installStandIn({ root }: Server) {
  fs.copyFileSync(new URL("stand-in.sh", import.meta.url), path.join(root, "bin/stand-in"));
}

/** Restarts the server with the stand-in's profile, and returns the id of a repository, "shop". */
export async function withProfiles(server: Server, { installed = true } = {}) {
  const launch = '[launch]\nhooks = true\nresume = ["--resume", "{session}"]';
  const screen = "[screen]\ninput = '^>.*‸'\nempty = '^> ?‸'";
  const files = {
    "stand-in.toml": `title = "Stand-in"\nprograms = ["stand-in"]\n${launch}\n${screen}\n`,
  };
  // Whatever this machine has installed is out of the tests' reach.
  for (const name of ["claude", "codex", "gemini", "opencode"])
    files[`${name}.toml`] = `programs = ["absent-${name}"]\n`;
  write(path.join(server.root, "agents"), files);
  if (installed) installStandIn(server);
  await server.kill("SIGTERM");
  await server.start();
  return (await server.call("repo.add", { path: makeRepo(server, "shop", { a: "" }) })).id;
}

/** Returns once it is idle, and has a session. */
export async function startStandIn(server: Server, repo: string, name = "fixer") {
  const { id } = await server.call("agent.start", { repo, name, profile: "stand-in" });
  await becomes(async () => {
    const { session, status } = await server.call("terminal.show", { id });
    return [session, status.state];
  }, ["s1", "idle"]);
  return id;
}

export async function fromPalette(page: Page, command: string) {
  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("combobox").fill(command);
  await page.getByRole("option", { name: command }).first().click();
}
