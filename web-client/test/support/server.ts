// A real server with private directories, and an owner's connection to it.
import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { WebSocket } from "ws";
import { Connection, type Method, type Params } from "../../src/link/connection";
import { WITH_STOCK_LIMITS } from "./account";
import { becomes, eventually } from "./wait";

export const BINARY =
  process.env.BERTH_BIN ?? fileURLToPath(new URL("../../../target/debug/berth", import.meta.url));

const run = promisify(execFile);

/** Terminals outlive their gateway, so a run that is interrupted has to close them itself. */
const running = new Set<Server>();
process.once("exit", () => {
  for (const { env, root } of running) {
    spawnSync(BINARY, ["stop", "--all"], { env });
    fs.rmSync(root, { recursive: true, force: true });
  }
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(1));

/** A file under `/proc`, which is empty once its process or thread has ended. */
export function readProc(name: string) {
  try {
    return fs.readFileSync(`/proc/${name}`, "utf8");
  } catch {
    return "";
  }
}

export function isAlive(pid: number) {
  const stat = readProc(`${pid}/stat`);
  return stat !== "" && !/\) Z /.test(stat);
}

export class Server {
  readonly root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "berth-web-")));
  readonly home = path.join(this.root, "home");
  url = "";
  /** Its code has not been used. */
  loginUrl = "";
  token = "";
  private gateway: ChildProcess | null = null;
  private connection: Connection | null = null;
  private log = "";

  constructor(private readonly flags: string[] = []) {
    assert.ok(fs.existsSync(BINARY), `${BINARY} is missing: run \`cargo build\`, or set BERTH_BIN`);
    for (const folder of ["bin", "home", "tmp"]) fs.mkdirSync(path.join(this.root, folder));
    // The system's own profile would put this machine's name into the prompt and the title.
    fs.writeFileSync(
      path.join(this.root, "bash"),
      '#!/bin/sh\nexec bash --norc --noprofile "$@"\n',
      { mode: 0o755 },
    );
    fs.writeFileSync(
      path.join(this.home, ".gitconfig"),
      "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n",
    );
    const config = `[terminal]\nshell = "${this.root}/bash"\ntmpDir = "${this.root}/tmp"\n[terminal.env]\nPS1 = "$ "\nHISTFILE = ""\n`;
    fs.writeFileSync(path.join(this.root, "berth.toml"), config);
  }

  get env() {
    const [state, runtime, config] = ["state", "run", "berth.toml"].map((name) =>
      path.join(this.root, name),
    );
    return {
      PATH: `${this.root}/bin:${process.env.PATH}`,
      HOME: this.home,
      BERTH_STATE_DIR: state,
      BERTH_RUNTIME_DIR: runtime,
      BERTH_CONFIG: config,
    };
  }

  get pid() {
    return this.gateway.pid;
  }

  async start() {
    const serve = [BINARY, "serve", "--listen", "127.0.0.1:0", "--json", ...this.flags];
    const gateway = spawn("sh", [...WITH_STOCK_LIMITS, ...serve], {
      env: this.env,
      detached: true,
    });
    running.add(this);
    this.gateway = gateway;
    gateway.stderr.on("data", (text) => (this.log = (this.log + text).slice(-8000)));
    const [line] = await Promise.race([
      once(createInterface(gateway.stdout), "line"),
      once(gateway, "exit"),
    ]);
    assert.ok(
      typeof line === "string" && JSON.parse(line).url,
      `the server did not start: ${line}\n${this.log}`,
    );
    ({ url: this.url, loginUrl: this.loginUrl } = JSON.parse(line));
    this.connection = await this.connect();
    await becomes(async () => (await this.call("workspace.get", {})).loading, false);
    this.token ||= (await this.call("token.create", { name: "Laptop" })).token;
  }

  /** Ends the gateway alone. */
  async kill(signal: NodeJS.Signals) {
    this.connection.end();
    this.gateway.kill(signal);
    await once(this.gateway, "exit");
    this.gateway = null;
  }

  call<M extends Method>(method: M, params: Params<M>) {
    return this.connection.call(method, params);
  }

  /** Has this server relay to another, as its owner would. */
  async addHost(name: string, { url, token }: { url: string; token: string }) {
    const added = run(BINARY, ["host", "add", name, url, "--token-stdin"], { env: this.env });
    added.child.stdin.end(token);
    await added;
  }

  /** Runs a shell script in a new terminal, which then stays. */
  run(title: string, script: string, more: Params<"terminal.create"> = {}) {
    return this.call("terminal.create", {
      title,
      command: ["bash", "-c", `${script}\nexec sleep 1000`],
      ...more,
    });
  }

  async ids() {
    return (await this.call("terminal.list", {})).terminals.map(({ id }) => id);
  }

  async size(id: string) {
    const { cols, rows } = await this.call("terminal.show", { id });
    return { cols, rows };
  }

  async lines(id: string) {
    return (await this.call("terminal.read", { id })).lines;
  }

  children() {
    const tasks = fs.readdirSync(`/proc/${this.pid}/task`);
    const lists = tasks.map((task) => readProc(`${this.pid}/task/${task}/children`));
    return lists.join(" ").split(" ").filter(Boolean).map(Number);
  }

  /** Closes every terminal, and fails if a process is left. */
  async stop() {
    if (!this.gateway) await this.start();
    const { terminals } = await this.call("terminal.list", {});
    const pids = [
      this.pid,
      ...this.children(),
      ...terminals.flatMap(({ pid, workerPid }) => [pid, workerPid]),
    ];
    try {
      await this.call("server.stop", { all: true });
      await eventually(() =>
        assert.deepEqual(
          pids.filter((pid) => pid && isAlive(pid)),
          [],
          "processes are left",
        ),
      );
    } finally {
      this.connection.end();
      running.delete(this);
      this.gateway.kill("SIGKILL");
      fs.rmSync(this.root, { recursive: true, force: true });
    }
  }

  /** With a token over TCP, else as the owner on the unix socket. */
  connect(token?: string) {
    return new Promise<Connection>((resolve, reject) => {
      const dial = (events) => {
        const socket = token
          ? new WebSocket(new URL("ws", this.url), {
              headers: { authorization: `Bearer ${token}` },
            })
          : new WebSocket(`ws+unix:${this.env.BERTH_RUNTIME_DIR}/berth.sock:/ws`);
        socket.binaryType = "arraybuffer";
        socket.on("open", events.open).on("close", events.closed).on("error", reject);
        socket.addEventListener("message", ({ data }) => events.message(data));
        return socket;
      };
      const connection = new Connection(dial, {
        open: () => resolve(connection),
        event() {},
        ended() {},
      });
    });
  }
}
