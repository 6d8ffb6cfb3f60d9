// Real Caddy with TLS, on the shipped files with only addresses and a certificate put in.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import type { Server } from "./server";
import { eventually } from "./wait";

/** A loopback address of this run's own, on which the shipped ports are free. */
export const BOX = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.1`;
export const PUBLIC_URL = "https://box.example:8443";
export const CHROMIUM_FLAGS = [
  `--host-resolver-rules=MAP box.example ${BOX}`,
  "--ignore-certificate-errors",
];
/** What the shipped files' own comments ask for. */
export const SERVER_FLAGS = [
  `--public-url=${PUBLIC_URL}`,
  "--trusted-proxy=127.0.0.0/8",
  `--preview-listen=${BOX}:6779`,
];

function shipped(name: string, replacements: string[][]) {
  const text = fs.readFileSync(new URL(`../../../deploy/caddy/${name}`, import.meta.url), "utf8");
  return replacements.reduce((changed, [old, fresh]) => {
    assert.ok(changed.includes(old), `${name} has no ${old}`);
    return changed.replace(old, fresh);
  }, text);
}

/** Runs `body` while Caddy stands in front of `server`. */
export async function behindCaddy(server: Server, body: () => Promise<void>) {
  const cwd = fs.mkdtempSync(path.join(server.root, "caddy-"));
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=box";
  const names = ["-addext", "subjectAltName=DNS:box.example"];
  execFileSync("openssl", [...request.split(" "), ...names], { cwd, stdio: "ignore" });
  const own = `{\nbind ${BOX}\ntls cert.pem key.pem`;
  const parts = [
    // With these it asks no authority for a certificate, and opens no other port.
    "{\nadmin off\nauto_https off\nocsp_stapling off\nservers {\nprotocols h1 h2\n}\n}",
    shipped("host.Caddyfile", [
      ["\nbox.example {", `\n${PUBLIC_URL} ${own}`],
      ["127.0.0.1:6770", new URL(server.url).host],
    ]),
    shipped("previews.Caddyfile", [
      [":6799 {", `:6799 ${own}`],
      ["reverse_proxy 127.0.0.1", `reverse_proxy ${BOX}`],
    ]),
  ];
  fs.writeFileSync(path.join(cwd, "Caddyfile"), parts.join("\n"));
  const env = { PATH: process.env.PATH, HOME: cwd };
  const caddy = spawn("caddy", ["run", "--config", "Caddyfile"], { cwd, env, stdio: "ignore" });
  const exited = once(caddy, "exit");
  try {
    for (const port of [8443, 6780, 6781])
      await eventually(async () => {
        const socket = net.connect(port, BOX);
        await once(socket, "connect");
        socket.destroy();
      });
    await body();
  } finally {
    caddy.kill("SIGKILL");
    await exited;
  }
}
