// Stand-ins for the browser and the server, for tests of the parts that have no DOM.
import { setImmediate } from "node:timers/promises";
import { Credentials } from "../../src/link/credentials";
import { HomeLink } from "../../src/link/home-link";
import { openStore } from "../../src/model/key-value-store";

export const settle = () => setImmediate();

/** Mulberry32. */
export function seeded(seed: number) {
  const next = () => {
    let mixed = (seed += 0x6d2b79f5);
    mixed = Math.imul(mixed ^ (mixed >>> 15), mixed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  return (below: number) => Math.floor(next() * below);
}

export function storage() {
  const items = new Map<string, string>();
  return {
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, value) => void items.set(key, value),
    removeItem: (key) => void items.delete(key),
    key: (at) => [...items.keys()][at] ?? null,
    get length() {
      return items.size;
    },
  };
}

export function memoryStore(backing = storage(), scope = "/") {
  return openStore(() => backing, scope);
}

export const OWNER = {
  id: "k_1",
  name: null,
  readOnly: false,
  terminal: null,
  createdAt: "",
  expiresAt: null,
};

export class FakeSocket {
  readonly calls = [];
  readonly frames: Uint8Array[] = [];
  closed = false;

  constructor(readonly events) {}

  send(message) {
    if (typeof message === "string") this.calls.push(JSON.parse(message));
    else this.frames.push(message);
  }

  close() {
    this.closed = true;
  }

  /** Answers the oldest unanswered call of a method, and returns its parameters. */
  async answer(method: string, result: unknown, code?: string) {
    const at = this.calls.findIndex((call) => call.method === method);
    if (at < 0) throw new Error(`${method} was not called`);
    const [{ id, params }] = this.calls.splice(at, 1);
    this.events.message(
      JSON.stringify(code ? { id, error: { message: code, data: { code } } } : { id, result }),
    );
    await settle();
    return params;
  }

  async admit(access = OWNER) {
    this.events.open();
    await this.answer("auth.login", { access, token: null });
    await this.answer("events.subscribe", {});
    await this.answer("server.ping", { status: "ok" });
  }

  frame(kind: number, position: number, payload: ArrayLike<number> = []) {
    const frame = new Uint8Array(17 + payload.length);
    const header = new DataView(frame.buffer);
    header.setUint8(0, kind);
    header.setUint32(1, 1);
    header.setBigUint64(9, BigInt(position));
    frame.set(payload, 17);
    this.events.message(frame.buffer);
  }

  /** The frames of one kind that were sent since the last look. */
  take(kind: number) {
    const read = (frame) => ({
      position: Number(new DataView(frame.buffer).getBigUint64(9)),
      text: new TextDecoder().decode(frame.subarray(17)),
    });
    return this.frames
      .splice(0)
      .filter((frame) => frame[0] === kind)
      .map(read);
  }
}

/** A link that has begun to dial. The caller mocks the timers. */
export function dialling(device = memoryStore()) {
  const sockets: FakeSocket[] = [];
  const dial = (events) => sockets[sockets.push(new FakeSocket(events)) - 1];
  const link = new HomeLink(dial, new Credentials(device, memoryStore()));
  device.set("token", "secret");
  link.start();
  return { link, sockets, device };
}

export function terminal(id: string, more = {}) {
  return {
    id,
    title: id,
    state: "running",
    incarnation: 1,
    worktree: null,
    closedAt: null,
    cwd: "/",
    command: [],
    agent: null,
    status: {
      state: "unknown",
      source: "process",
      since: "2026-01-01T00:00:00.000Z",
      message: null,
    },
    ...more,
  };
}

export function snapshot(more) {
  return {
    type: "snapshot",
    epoch: "e_1",
    revision: 1,
    loading: false,
    terminals: [],
    tabs: [],
    repos: [],
    worktrees: [],
    ...more,
  };
}
