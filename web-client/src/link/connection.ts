// One WebSocket: calls, events and streams. When it ends, all that was in flight fails at once.
import type { Methods, WorkspaceEvent } from "../generated/protocol";
import { CallError, type ErrorObject } from "./error";
import { decode, type Incoming } from "./frame";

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

interface Message {
  id?: number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: ErrorObject;
}

export class Connection {
  /** How many messages have come. Any of them shows that the server lives. */
  heard = 0;
  /** Who takes the frames of each stream. */
  readonly streams = new Map<number, (body: Incoming) => void>();
  private readonly calls = new Map<
    number,
    { resolve(result: unknown): void; reject(error: Error): void }
  >();
  private readonly socket: Socket;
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

  call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    if (this.ended) return Promise.reject(CallError.disconnected());
    const id = this.nextId++;
    return new Promise((resolve, reject) => {
      this.calls.set(id, { resolve: resolve as (result: unknown) => void, reject });
      this.socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    });
  }

  send(frame: Uint8Array): void {
    if (!this.ended) this.socket.send(frame);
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

  private receive(raw: string | ArrayBuffer): void {
    this.heard++;
    if (typeof raw !== "string") {
      const frame = decode(raw);
      if (frame) this.streams.get(frame.stream)?.(frame.body);
      return;
    }
    const message = JSON.parse(raw) as Message;
    if (message.method === "event") return this.events.event(message.params as WorkspaceEvent);
    if (typeof message.id !== "number") return;
    const call = this.calls.get(message.id);
    this.calls.delete(message.id);
    if (message.error) call?.reject(CallError.fromWire(message.error));
    else call?.resolve(message.result);
  }
}
