// Sends files to a terminal's own temporary folder, in pieces that are safe to repeat.
import { signal } from "@preact/signals-core";
import type { Params } from "../link/connection";
import { hasCode } from "../link/error";
import type { Link } from "../link/link";
import { randomName } from "./random";

/** What is sent again after a lost connection, and one step of the progress bar. */
const PIECE_BYTES = 192 * 1024;

export interface Upload {
  terminal: string;
  name: string;
  sent: number;
  size: number;
  cancel(): void;
}

/** A path as one word of a shell. */
export function shellWord(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

export class Uploads {
  readonly active = signal<ReadonlyMap<string, Upload>>(new Map());

  constructor(private readonly link: Link) {
    link.onLoginEnd(() => this.active.peek().forEach((upload) => upload.cancel()));
  }

  /** The file's path on the server, or null if the upload was cancelled. */
  async send(terminal: string, file: File): Promise<string | null> {
    const [key, { name, size }] = [randomName("u_"), file];
    let cancelled = false;
    const forget = (): void =>
      void (this.active.value = new Map(
        [...this.active.peek()].filter(([other]) => other !== key),
      ));
    const cancel = (): void => {
      cancelled = true;
      forget();
    };
    try {
      for (let offset = 0; offset <= size; offset += PIECE_BYTES) {
        this.active.value = new Map(this.active.peek()).set(key, {
          terminal,
          name,
          sent: offset,
          size,
          cancel,
        });
        const data = base64(
          new Uint8Array(await file.slice(offset, offset + PIECE_BYTES).arrayBuffer()),
        );
        const piece = { id: terminal, key, name, size, offset, data };
        const path = await this.sendPiece(piece, () => cancelled);
        if (cancelled) return null;
        if (path !== null) return path;
      }
      throw new Error("the file became shorter while it was being sent");
    } finally {
      forget();
    }
  }

  /** Waits out an outage of any length, since the pane shows the upload with a Cancel button. */
  private async sendPiece(
    piece: Params<"terminal.upload">,
    isCancelled: () => boolean,
  ): Promise<string | null> {
    while (!isCancelled()) {
      try {
        return (await this.link.callWithRetry("terminal.upload", piece)).path;
      } catch (error) {
        const willReturn =
          hasCode(error, "disconnected") && this.link.state.peek().phase === "dialling";
        if (!willReturn && !isCancelled()) throw error;
      }
    }
    return null;
  }
}

function base64(bytes: Uint8Array): string {
  // A call takes only so many arguments.
  const step = 0x2000;
  let binary = "";
  for (let at = 0; at < bytes.length; at += step)
    binary += String.fromCharCode(...bytes.subarray(at, at + step));
  return btoa(binary);
}
