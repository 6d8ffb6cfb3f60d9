// The receiving half of pacing: acknowledges what arrives, and joins pieces into messages.
import { inflateSync } from "fflate";
import { HEADER_BYTES } from "./frame";
import { ACK, PIECE, type Sender } from "./sender";
import { needsAck } from "./window";

/** The kinds of the pieces of a text and of a stream's frame that the server has compressed. */
const DEFLATED_TEXT = 34;
const DEFLATED_FRAME = 35;

/** In bytes. */
export interface Progress {
  done: number;
  total: number;
}

export class Receiver {
  private received = 0;
  /** The messages that are under way, by their number. */
  private readonly partial = new Map<number, { kind: number; bytes: Uint8Array; done: number }>();

  constructor(private readonly sender: Sender) {}

  /** A whole text or a stream's frame; null for an acknowledgement, or a piece that is not the last. */
  receive(message: string | ArrayBuffer): string | ArrayBuffer | null {
    if (typeof message === "string") {
      this.count(new TextEncoder().encode(message).length);
      return message;
    }
    const header = new DataView(message);
    if (header.getUint8(0) === ACK) {
      this.sender.handleAck(Number(header.getBigUint64(9)));
      return null;
    }
    this.count(message.byteLength);
    const kind = header.getUint8(0);
    if (kind !== PIECE && kind !== DEFLATED_TEXT && kind !== DEFLATED_FRAME) return message;
    const joined = this.join(
      kind,
      header.getUint32(1),
      header.getUint32(5),
      new Uint8Array(message, HEADER_BYTES),
    );
    if (!joined) return null;
    const bytes = kind === PIECE ? joined : inflateSync(joined);
    return kind === DEFLATED_FRAME ? bytes.slice().buffer : new TextDecoder().decode(bytes);
  }

  /** Of all the texts that are under way; null if there is none. */
  progress(): Progress | null {
    const sum = { done: 0, total: 0 };
    for (const { kind, bytes, done } of this.partial.values()) {
      if (kind === DEFLATED_FRAME) continue;
      sum.done += done;
      sum.total += bytes.length;
    }
    return sum.total > 0 ? sum : null;
  }

  private count(bytes: number): void {
    const before = this.received;
    this.received += bytes;
    if (this.sender.paced && needsAck(before, this.received)) this.sender.sendAck(this.received);
  }

  private join(kind: number, number: number, total: number, data: Uint8Array): Uint8Array | null {
    const text = this.partial.get(number) ?? { kind, bytes: new Uint8Array(total), done: 0 };
    text.bytes.set(data, text.done);
    text.done += data.length;
    this.partial.set(number, text);
    if (text.done < total) return null;
    this.partial.delete(number);
    return text.bytes;
  }
}
