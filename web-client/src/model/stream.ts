// Keeps one screen equal to one terminal, and carries its input, through any number of reconnects.
import { signal } from "@preact/signals-core";
import type { Attached, Resume, StreamEnd, Theme } from "../generated/protocol";
import type { Connection } from "../link/connection";
import { describe, hasCode, sentence } from "../link/error";
import { concat, encode, type Incoming, type Outgoing, type Size } from "../link/frame";
import { HELD_INPUT_MS, Outbox, OUTBOX_BYTES } from "./outbox";
import { type PaneEvent, type PaneState, retryDelay, step } from "./pane";
import { randomName } from "./random";

/** Longer than the server's deadline for a call, whose own error says more. */
const ATTACH_DEADLINE_MS = 15_000;

const RESTARTED = "The terminal was restarted before it took all that you typed.";

/** Takes writes in order, and calls `done` when each has been parsed. */
export interface Screen {
  write(data: Uint8Array, done: () => void): void;
  restore(size: Size, data: Uint8Array, done: () => void): void;
}

/** What predictive echo needs to know of a stream. */
export interface EchoListener {
  /** `end` is the input number after the last byte. */
  typed(data: Uint8Array, end: number): void;
  /** An EchoAck, once the output before it has been parsed. */
  acknowledged(seq: number, isPassword: boolean): void;
  /** A snapshot has replaced the screen. */
  replaced(): void;
}

export interface StreamInputs {
  shown: boolean;
  connection: Connection | null;
  /** Null while the program is starting. */
  incarnation: number | null;
  writable: boolean;
}

export interface Look extends Size {
  theme: Theme;
}

/** One attach. Its credit and its unfinished snapshot end with it. */
interface Attachment extends Attached {
  connection: Connection;
  consumed: number;
  credited: number;
  snapshot: { offset: number; size: Size; history: boolean; parts: Uint8Array[] } | null;
  /** The last View frame, as JSON. */
  look: string | null;
}

export class Stream {
  readonly state = signal<PaneState>({ name: "parked" });
  /** Bytes that were typed and that the terminal has yet to take. */
  readonly unsent = signal(0);
  /** Rises whenever the input that was typed last is given up. */
  drops = 0;
  /** How far the output has been shown. */
  reached: Resume | null = null;
  /** While it is set, the next key asks the server for EchoAck frames. */
  echo: EchoListener | null = null;
  private inputs: StreamInputs = {
    shown: false,
    connection: null,
    incarnation: null,
    writable: false,
  };
  private attachment: Attachment | null = null;
  /** Whether the screen holds all that came before, and so can be resumed. */
  private whole = false;
  private restoring = 0;
  private clientId = randomName("c_");
  private outbox = new Outbox();
  /** The incarnation that the outbox's numbers belong to. */
  private numbered: number | null = null;
  /** When the outbox last began to fill, or moved. */
  private movedAt = 0;
  private look: { look: Look; claim: boolean } | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly id: string,
    private readonly screen: Screen,
    private readonly warn: (text: string) => void,
  ) {}

  adapt(next: StreamInputs): void {
    const keys = Object.keys(next) as (keyof StreamInputs)[];
    if (keys.every((key) => next[key] === this.inputs[key])) return;
    this.inputs = next;
    const reachable = next.connection !== null && next.incarnation !== null;
    this.handle({ type: "inputs", shown: next.shown, reachable });
  }

  retry(): void {
    this.handle({ type: "retry" });
  }

  /** The terminal takes the size and colours of `look` along with the input. */
  type(data: Uint8Array, look: Look): void {
    const { name } = this.state.peek();
    if (!this.inputs.writable || name === "ended" || name === "gone") return;
    if (this.outbox.length === 0) this.movedAt = Date.now();
    if (!this.outbox.push(data)) {
      return this.warn(
        `Nothing was typed: more than ${OUTBOX_BYTES >> 20} MiB would be waiting for the program.`,
      );
    }
    this.look = { look, claim: this.look?.claim ?? false };
    this.flush();
    this.echo?.typed(data, this.outbox.end);
  }

  /** Gives the terminal this size and these colours now. */
  claim(look: Look): void {
    if (!this.inputs.writable) return;
    this.look = { look, claim: true };
    this.flush();
  }

  /** Forgets the input that is waiting. What was on its way may still arrive. */
  discardInput(): void {
    this.dropInput(null);
    const { shown, connection } = this.inputs;
    if (this.attachment) this.handle({ type: "inputs", shown, reachable: connection !== null });
  }

  private handle(event: PaneEvent): void {
    const before = this.state.peek();
    const state = step(before, event);
    if (state === before) return;
    clearTimeout(this.timer);
    if (state.name !== "live") this.detach();
    if (state.name === "ended" || state.name === "gone") {
      this.dropInput("The terminal ended before it took all that you typed.");
    }
    if (state.name === "failed")
      this.timer = setTimeout(() => this.retry(), retryDelay(state.failures));
    this.state.value = state;
    if (state.name === "attaching") void this.attach(state);
  }

  private async attach(attempt: PaneState): Promise<void> {
    const { connection, writable, incarnation } = this.inputs;
    if (!connection) return;
    if (this.numbered !== null && this.numbered !== incarnation) {
      this.dropInput(RESTARTED);
    } else if (this.outbox.length > 0 && Date.now() - this.movedAt > HELD_INPUT_MS) {
      const rest = this.outbox.withoutExpired(Date.now());
      const what = rest.length > 0 ? "The first part of what" : "What";
      if (rest !== this.outbox)
        this.dropInput(
          `${what} you typed waited for over a minute and may not have arrived; check the screen.`,
          rest,
        );
    }
    this.numbered = incarnation;
    this.awaitScreen();
    const clientId = writable ? this.clientId : undefined;
    const resume = (this.whole && this.reached) || undefined;
    try {
      const attached = await connection.call("terminal.attach", { id: this.id, clientId, resume });
      if (this.state.peek() !== attempt) {
        return connection.send(encode(attached.stream, attached.incarnation, { kind: "detach" }));
      }
      // The numbers of the outbox are not those of the client id that this stream has.
      if (clientId && clientId !== this.clientId) {
        connection.send(encode(attached.stream, attached.incarnation, { kind: "detach" }));
        return await this.attach(attempt);
      }
      this.open({ ...attached, connection, consumed: 0, credited: 0, snapshot: null, look: null });
    } catch (error) {
      if (this.state.peek() !== attempt || hasCode(error, "disconnected")) return;
      const missing = hasCode(error, "not_found", "terminal_closed");
      this.handle({ type: missing ? "missing" : "broke", reason: describe(error) });
    }
  }

  private awaitScreen(): void {
    clearTimeout(this.timer);
    const reason = "The terminal did not send its screen in time.";
    this.timer = setTimeout(() => this.handle({ type: "broke", reason }), ATTACH_DEADLINE_MS);
  }

  private open(attachment: Attachment): void {
    this.attachment = attachment;
    attachment.connection.streams.set(attachment.stream, (body) => this.receive(attachment, body));
    if (attachment.incarnation !== this.numbered) {
      // The list of terminals is about to say so too, which starts the attach over.
      this.dropInput(RESTARTED);
    } else if (!this.outbox.rewind(attachment.inputSeq)) {
      this.drops++;
      this.warn("The terminal ended or lost count, so some of what you typed was not sent again.");
    }
    if (attachment.resumed) this.handle({ type: "caughtUp" });
    this.flush();
  }

  private receive(attachment: Attachment, body: Incoming): void {
    switch (body.kind) {
      case "output":
        this.reached = {
          incarnation: attachment.incarnation,
          offset: body.offset + body.data.length,
        };
        return this.screen.write(body.data, () => this.credit(attachment, body.data.length));
      case "snapshotBegin":
        attachment.snapshot = { ...body, parts: [] };
        return;
      case "snapshotData":
        if (this.state.peek().name === "attaching") this.awaitScreen();
        attachment.snapshot?.parts.push(body.data);
        return this.credit(attachment, body.data.length);
      case "snapshotEnd":
        return this.restore(attachment);
      case "inputAck":
        this.outbox.acknowledge(body.seq);
        this.movedAt = Date.now();
        return this.flush();
      case "echoAck": {
        const { echo } = this;
        return this.screen.write(new Uint8Array(), () =>
          echo?.acknowledged(body.seq, body.isPassword),
        );
      }
      case "end":
        return this.ended(body.end);
    }
  }

  private restore(attachment: Attachment): void {
    const { snapshot, incarnation } = attachment;
    if (!snapshot) return;
    attachment.snapshot = null;
    this.reached = { incarnation, offset: snapshot.offset };
    this.whole = snapshot.history;
    this.restoring++;
    this.screen.restore(snapshot.size, concat(snapshot.parts), () => {
      this.restoring--;
      this.echo?.replaced();
      if (this.attachment) this.credit(this.attachment, 0);
    });
    this.handle({ type: "caughtUp" });
  }

  /** Credit waits while a snapshot is being parsed, or snapshots could pile up without bound. */
  private credit(attachment: Attachment, bytes: number): void {
    attachment.consumed += bytes;
    if (
      attachment !== this.attachment ||
      this.restoring > 0 ||
      attachment.consumed === attachment.credited
    )
      return;
    attachment.credited = attachment.consumed;
    this.send({ kind: "credit", consumed: attachment.consumed });
  }

  private ended(end: StreamEnd): void {
    if (this.attachment) this.attachment.connection.streams.delete(this.attachment.stream);
    this.attachment = null;
    if (end.reason === "ended") return this.handle({ type: "ended" });
    if (end.reason === "refused")
      this.dropInput(`What you typed was refused. ${sentence(end.error.message)}`);
    const reason = end.reason === "refused" ? sentence(end.error.message) : "The stream broke.";
    this.handle({ type: "broke", reason });
  }

  private flush(): void {
    const attachment = this.attachment;
    if (attachment && this.look) {
      const { claim } = this.look;
      const look = this.echo ? { ...this.look.look, predicts: true } : this.look.look;
      const text = JSON.stringify(look);
      if (claim || text !== attachment.look) this.send({ kind: "view", view: { ...look, claim } });
      attachment.look = text;
      this.look = null;
    }
    for (let next; attachment && (next = this.outbox.take());)
      this.send({ kind: "input", ...next });
    this.unsent.value = this.outbox.length;
  }

  /** A new client id goes with the new numbers, so that bytes still in transit cannot be mistaken. */
  private dropInput(warning: string | null, rest = new Outbox()): void {
    if (warning && this.outbox.length > 0) this.warn(warning);
    if (rest.length === 0) this.drops++;
    this.outbox = rest;
    this.clientId = randomName("c_");
    this.unsent.value = rest.length;
  }

  private detach(): void {
    if (!this.attachment) return;
    this.send({ kind: "detach" });
    this.attachment.connection.streams.delete(this.attachment.stream);
    this.attachment = null;
  }

  private send(body: Outgoing): void {
    this.attachment?.connection.send(
      encode(this.attachment.stream, this.attachment.incarnation, body),
    );
  }
}
