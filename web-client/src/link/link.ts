// The link to a server: dials, logs in, listens for a heartbeat, and dials again.
import { batch, signal } from "@preact/signals-core";
import type { EventCursor, ServerStatus, Token, WorkspaceEvent } from "../generated/protocol";
import type { KeyValueStore } from "../model/key-value-store";
import { until } from "../model/until";
import {
  Connection,
  type Method,
  type Params,
  type Result,
  type Socket,
  type SocketEvents,
} from "./connection";
import { CallError, describe, hasCode } from "./error";
import { ResultCache } from "./result-cache";

/** A browser cannot see the server's own pings, so the page sends some. */
const PING_INTERVAL_MS = 4000;
/** A round trip that is this much longer than the steady one may be a hiccup, or the new normal. */
const SLOWER_BY_MS = 50;
/** The next ping, which tells the two apart, then comes this soon. */
const RECHECK_MS = 400;
/** Silence after a ping that counts as a dead link. */
const SILENCE_MS = 8000;
/** The same when someone has just come back to the page, and the link has most likely died. */
const WAKE_SILENCE_MS = 2500;
/** The server's own deadline for a handshake. */
const DIAL_DEADLINE_MS = 10_000;
const FIRST_REDIAL_MS = 250;
const LONGEST_REDIAL_MS = 8000;
/** How long a call that is safe to repeat waits for the link to come back. */
const REPEAT_TIMEOUT_MS = 20_000;

export type LinkState =
  | { phase: "signedOut"; reason: string | null }
  | { phase: "online"; connection: Connection }
  /** Dialling, or waiting to. `failures` is 0 only for the first dial. */
  | { phase: "dialling"; failures: number; reason: string | null };

/** Doubles with each failure. Half of it is random, so that clients do not return all at once. */
export function redialDelay(failures: number, random: number): number {
  const ceiling = Math.min(LONGEST_REDIAL_MS, FIRST_REDIAL_MS * 2 ** (failures - 1));
  return (ceiling * (1 + random)) / 2;
}

/** `HomeLink` and `RelayedLink` differ in how they log in, and in what a refusal means. */
export abstract class Link {
  readonly state = signal<LinkState>({ phase: "signedOut", reason: null });
  /** What the last login allowed. It stays through an outage. */
  readonly access = signal<Token | null>(null);
  readonly status = signal<ServerStatus>("ok");
  readonly roundTripMs = signal<number | null>(null);
  /** The shortest of the last three round trips, so that a busy moment does not make a link slow. */
  readonly steadyRoundTripMs = signal(0);
  private roundTrips = [0, 0, 0];
  onEvent: (event: WorkspaceEvent) => void = () => {};
  /** The last event that was passed on, from which the next connection resumes. */
  private cursor: EventCursor | undefined;
  private results = new ResultCache();
  protected current: Connection | null = null;
  private failures = 0;
  private pings = 0;
  /** Whichever comes next: a redial, a deadline or a ping. */
  private timer: ReturnType<typeof setTimeout> | undefined;

  /** Whether it leads through the page's own server to another host. */
  abstract readonly isRelayed: boolean;

  /** Where requests wait that are to outlast the page, but not its token. */
  abstract get storage(): KeyValueStore;

  /** Opens a socket. */
  protected abstract dial(events: SocketEvents): Socket;

  /** Logs in on a socket that has just opened, and returns what the login allows. */
  protected abstract logIn(connection: Connection): Promise<Token>;

  /** The connection, while it is logged in. */
  get connection(): Connection | null {
    const state = this.state.value;
    return state.phase === "online" ? state.connection : null;
  }

  /** Calls `listener` after each sign-out, revocation and login with another token. */
  onLoginEnd(listener: () => void): () => void {
    let login = this.access.peek()?.id;
    return this.access.subscribe((access) => {
      const ended = login !== undefined && login !== access?.id;
      login = access?.id;
      if (ended) listener();
    });
  }

  /** The page is shown again or the network is back: find out now whether the link lives. */
  wake(): void {
    const state = this.state.value;
    if (state.phase === "online") this.ping(state.connection, WAKE_SILENCE_MS);
    else if (state.phase === "dialling") this.connect();
  }

  call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    const state = this.state.peek();
    if (state.phase !== "online") return Promise.reject(CallError.disconnected());
    return state.connection.call(method, params);
  }

  /** For views that ask again and again: a result that has not changed is not sent again. */
  fetch<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    const state = this.state.peek();
    if (state.phase !== "online") return Promise.reject(CallError.disconnected());
    return this.results.fetch(state.connection, method, params);
  }

  /**
   * For calls that are safe to repeat: one whose reply is lost goes again on the next connection,
   * if that has the same token.
   */
  async callWithRetry<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    const login = this.access.peek()?.id;
    for (;;) {
      try {
        return await this.call(method, params);
      } catch (error) {
        if (!hasCode(error, "disconnected") || !(await this.comesBack())) throw error;
        if (this.access.peek()?.id !== login)
          throw new CallError(
            "unauthorized",
            "this browser has logged in with another token since",
          );
      }
    }
  }

  private async comesBack(): Promise<boolean> {
    await until(this.state, ({ phase }) => phase !== "dialling", REPEAT_TIMEOUT_MS);
    return this.state.peek().phase === "online";
  }

  /** Dials as if for the first time. */
  protected dialAnew(): void {
    this.failures = 0;
    this.hangUp();
    this.state.value = { phase: "dialling", failures: 0, reason: null };
    this.connect();
  }

  protected connect(): void {
    this.hangUp();
    const connection: Connection = new Connection((events) => this.dial(events), {
      open: () => void this.goOnline(connection),
      event: (event) => {
        this.cursor = { epoch: event.epoch, revision: event.revision };
        this.receive(event);
      },
      // Even after a revocation it is the next login that decides whether the token is forgotten.
      ended: () => this.current === connection && this.lost(null),
    });
    this.current = connection;
    this.after(DIAL_DEADLINE_MS, () => connection.end());
  }

  protected receive(event: WorkspaceEvent): void {
    this.onEvent(event);
  }

  private async goOnline(connection: Connection): Promise<void> {
    try {
      const access = await this.logIn(connection);
      // Another token sees another workspace, and a server without pacing cannot resume.
      if (access.id !== this.access.peek()?.id || !connection.paced) this.cursor = undefined;
      await connection.call("events.subscribe", { since: this.cursor });
      if (this.current !== connection) return;
      this.failures = 0;
      this.ping(connection, SILENCE_MS);
      batch(() => {
        this.access.value = access;
        this.state.value = { phase: "online", connection };
      });
    } catch (error) {
      if (this.current === connection) this.lost(error);
    }
  }

  private ping(connection: Connection, patience: number): void {
    // The first ping waits behind the first drawing of the page, which says nothing of the link.
    const [sentAt, timed] = [performance.now(), this.state.peek().phase === "online"];
    const listen = (heard: number): void =>
      this.after(patience, () =>
        connection.heard === heard ? connection.end() : listen(connection.heard),
      );
    const turn = ++this.pings;
    const again = (delay: number): void => {
      if (this.current === connection && turn === this.pings)
        this.after(delay, () => this.ping(connection, SILENCE_MS));
    };
    listen(connection.heard);
    connection.call("server.ping", {}).then(
      ({ status }) => {
        this.status.value = status;
        const elapsed = performance.now() - sentAt;
        if (timed) this.roundTripMs.value = elapsed;
        this.roundTrips = [...this.roundTrips.slice(1), elapsed];
        const steady = (this.steadyRoundTripMs.value = Math.min(...this.roundTrips));
        again(elapsed > steady + SLOWER_BY_MS ? RECHECK_MS : PING_INTERVAL_MS);
      },
      () => again(PING_INTERVAL_MS),
    );
  }

  protected lost(cause: unknown): void {
    this.hangUp();
    const failures = ++this.failures;
    this.state.value = { phase: "dialling", failures, reason: cause ? describe(cause) : null };
    this.after(redialDelay(failures, Math.random()), () => this.connect());
  }

  protected signedOut(reason: string | null): void {
    this.hangUp();
    this.results = new ResultCache();
    batch(() => {
      this.access.value = null;
      this.state.value = { phase: "signedOut", reason };
    });
  }

  private hangUp(): void {
    const connection = this.current;
    this.current = null;
    clearTimeout(this.timer);
    connection?.end();
  }

  private after(delay: number, then: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(then, delay);
  }
}
