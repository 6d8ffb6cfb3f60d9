// Git repositories for the page to show.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import type { Server } from "./server";

export function git(server: Server, cwd: string, ...words: string[]) {
  return String(execFileSync("git", words, { cwd, env: server.env }));
}

export function write(folder: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text);
  }
}

export function commit(
  server: Server,
  folder: string,
  files: Record<string, string>,
  message = "Change",
) {
  write(folder, files);
  git(server, folder, "add", "-A");
  git(server, folder, "commit", "-qm", message);
}

export function makeRepo(server: Server, name: string, files: Record<string, string>) {
  const folder = path.join(server.home, name);
  git(server, server.home, "init", "-q", folder);
  commit(server, folder, files, "Begin");
  return folder;
}
