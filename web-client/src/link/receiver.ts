// The receiving half of pacing: acknowledges what arrives, and joins pieces into texts.
import { HEADER_BYTES } from "./frame";
import { ACK, PIECE, type Sender } from "./sender";
import { needsAck } from "./window";

/** In bytes. */
export interface Progress {
  done: number;
  total: number;
}

export class Receiver {
  private received = 0;
  /** The texts that are under way, by their number. */
  private readonly partial = new Map<number, { bytes: Uint8Array; done: number }>();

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
    if (header.getUint8(0) !== PIECE) return message;
    return this.join(
      header.getUint32(1),
      header.getUint32(5),
      new Uint8Array(message, HEADER_BYTES),
    );
  }

  /** Of all the texts that are under way; null if there is none. */
  progress(): Progress | null {
    if (this.partial.size === 0) return null;
    const sum = { done: 0, total: 0 };
    for (const { bytes, done } of this.partial.values()) {
      sum.done += done;
      sum.total += bytes.length;
    }
    return sum;
  }

  private count(bytes: number): void {
    const before = this.received;
    this.received += bytes;
    if (this.sender.paced && needsAck(before, this.received)) this.sender.sendAck(this.received);
  }

  private join(number: number, total: number, data: Uint8Array): string | null {
    const text = this.partial.get(number) ?? { bytes: new Uint8Array(total), done: 0 };
    text.bytes.set(data, text.done);
    text.done += data.length;
    this.partial.set(number, text);
    if (text.done < total) return null;
    this.partial.delete(number);
    return new TextDecoder().decode(text.bytes);
  }
}
