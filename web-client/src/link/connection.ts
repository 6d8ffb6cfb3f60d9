// One WebSocket: calls, events and streams. When it ends, all that was in flight fails at once.
import { signal } from "@preact/signals-core";
import type { Methods, WorkspaceEvent } from "../generated/protocol";
import { CallError, type ErrorObject } from "./error";
import { decode, type Incoming } from "./frame";
import { type Progress, Receiver } from "./receiver";
import { Sender } from "./sender";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

export interface Socket {
  send(message: string | Uint8Array): void;
  close(): void;
}

export interface SocketEvents {
  open(): void;
  message(message: string | ArrayBuffer): void;
  closed(): void;
}

export type Dial = (events: SocketEvents) => Socket;

export interface ConnectionEvents {
  open(): void;
  event(event: WorkspaceEvent): void;
  ended(): void;
}

/** The answer to a conditional call. `result` is null if the caller holds it already. */
export interface Conditional<T> {
  result: T | null;
  digest: string;
}

interface Message {
  digest?: string;
  id?: number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: ErrorObject;
}

export class Connection {
  /** How many messages have come. Any of them shows that the server lives. */
  heard = 0;
  /** Whether the server has said that its token no longer counts. */
  wasRefused = false;
  /** Who takes the frames of each stream. */
  readonly streams = new Map<number, (body: Incoming) => void>();
  private readonly calls = new Map<
    number,
    { resolve(reply: Message): void; reject(error: Error): void }
  >();
  /** How far the long replies and events that are arriving have come. */
  readonly progress = signal<Progress | null>(null);
  private readonly socket: Socket;
  private readonly sender = new Sender((message) => this.socket.send(message));
  private readonly receiver = new Receiver(this.sender);
  private nextId = 1;
  private ended = false;

  constructor(
    dial: Dial,
    private readonly events: ConnectionEvents,
  ) {
    this.socket = dial({
      open: () => !this.ended && events.open(),
      message: (message) => !this.ended && this.receive(message),
      closed: () => this.end(),
    });
  }

  /** Whether the server has agreed to pacing, which it says before all else. */
  get paced(): boolean {
    return this.sender.paced;
  }

  call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return this.request({ method, params }, ({ result }) => result as Result<M>);
  }

  /** `digest` is that of the result that the caller holds, or empty. */
  callIfChanged<M extends Method>(
    method: M,
    params: Params<M>,
    digest: string,
  ): Promise<Conditional<Result<M>>> {
    return this.request({ method, params, digest }, (reply) => ({
      result: reply.result as Result<M> | null,
      digest: reply.digest ?? "",
    }));
  }

  private request<T>(request: Message, read: (reply: Message) => T): Promise<T> {
    if (this.ended) return Promise.reject(CallError.disconnected());
    const id = this.nextId++;
    return new Promise((resolve, reject) => {
      this.calls.set(id, { resolve: (reply) => resolve(read(reply)), reject });
      this.sender.sendText(JSON.stringify({ jsonrpc: "2.0", id, ...request }));
    });
  }

  send(frame: Uint8Array): void {
    if (!this.ended) this.sender.sendFrame(frame);
  }

  /** Does not wait for the closing handshake, which a dead link never finishes. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    this.socket.close();
    this.streams.clear();
    this.events.ended();
    for (const call of this.calls.values()) call.reject(CallError.disconnected());
    this.calls.clear();
  }

  private receive(received: string | ArrayBuffer): void {
    this.heard++;
    const raw = this.receiver.receive(received);
    this.progress.value = this.receiver.progress();
    if (raw === null) return;
    if (typeof raw !== "string") {
      const frame = decode(raw);
      if (frame) this.streams.get(frame.stream)?.(frame.body);
      return;
    }
    const message = JSON.parse(raw) as Message;
    if (message.method === "event") return this.events.event(message.params as WorkspaceEvent);
    if (typeof message.id !== "number") {
      this.wasRefused ||=
        !!message.error && CallError.fromWire(message.error).code === "unauthorized";
      return;
    }
    const call = this.calls.get(message.id);
    this.calls.delete(message.id);
    if (message.error) call?.reject(CallError.fromWire(message.error));
    else call?.resolve(message);
  }
}
