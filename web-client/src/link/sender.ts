// The sending half of pacing: uploads and pastes go in pieces, as the window allows, and keys and
// short calls pass them.
import { FRAME_DATA_BYTES } from "../generated/protocol";
import { assemble, HEADER_BYTES, KINDS } from "./frame";
import { SendWindow } from "./window";

export const PIECE = 32;
export const ACK = 33;

/** A piece on a slow link: 80 ms at 50 KB/s. Pieces grow with the window. */
const MIN_PIECE_BYTES = 4096;
/** The lane of long calls. The others are named by their stream. */
const CALLS = "calls";

type Lane = number | typeof CALLS;

/** Gives up to `length` bytes of its data as a message, and says whether they were the last. */
type Cutter = (length: number) => { message: Uint8Array; last: boolean };

export class Sender {
  /** False until the server's first acknowledgement. Until then messages go whole. */
  paced = false;
  private readonly window = new SendWindow();
  /** What waits, in lanes that each keep their order. The first lane is the next to send. */
  private readonly lanes = new Map<Lane, Cutter[]>();
  private lastNumber = 0;

  constructor(
    private readonly write: (message: string | Uint8Array) => void,
    private readonly now: () => number = () => performance.now(),
  ) {}

  sendText(text: string): void {
    const bytes = new TextEncoder().encode(text);
    if (!this.paced || bytes.length <= MIN_PIECE_BYTES) return this.send(text, bytes.length);
    const number = ++this.lastNumber;
    this.enqueue(
      CALLS,
      cutter(bytes, (offset, part) => assemble(PIECE, number, bytes.length, offset, part)),
    );
  }

  sendFrame(frame: Uint8Array): void {
    const header = new DataView(frame.buffer, frame.byteOffset);
    const [kind, stream] = [header.getUint8(0), header.getUint32(1)];
    // Credit is a running total, so it may overtake a paste, which would otherwise stop the output.
    const inTurn = kind === KINDS.credit || !this.lanes.has(stream);
    if (!this.paced || (inTurn && frame.length <= MIN_PIECE_BYTES))
      return this.send(frame, frame.length);
    if (kind !== KINDS.input) return this.enqueue(stream, () => ({ message: frame, last: true }));
    const incarnation = header.getUint32(5);
    const seq = Number(header.getBigUint64(9));
    this.enqueue(
      stream,
      cutter(frame.subarray(HEADER_BYTES), (offset, part) =>
        assemble(kind, stream, incarnation, seq + offset, part),
      ),
    );
  }

  /** Tells the server how much has arrived. Acknowledgements count for nothing themselves. */
  sendAck(received: number): void {
    this.write(assemble(ACK, 0, 0, received, new Uint8Array()));
  }

  handleAck(received: number): void {
    this.paced = true;
    this.window.handleAck(received, this.now());
    this.flush();
  }

  private enqueue(lane: Lane, cut: Cutter): void {
    this.lanes.set(lane, [...(this.lanes.get(lane) ?? []), cut]);
    this.flush();
  }

  private flush(): void {
    const size = this.window.size(this.now());
    const length = Math.min(Math.max(size >> 2, MIN_PIECE_BYTES), FRAME_DATA_BYTES);
    // A lane that is put back comes up again in this loop, after the others.
    for (const [lane, queue] of this.lanes) {
      if (this.window.inFlight >= size || !queue[0]) return;
      const { message, last } = queue[0](length);
      this.send(message, message.length);
      if (last) queue.shift();
      this.lanes.delete(lane);
      if (queue.length > 0) this.lanes.set(lane, queue);
    }
  }

  private send(message: string | Uint8Array, bytes: number): void {
    this.window.handleSent(bytes, this.now());
    this.write(message);
  }
}

function cutter(data: Uint8Array, wrap: (offset: number, part: Uint8Array) => Uint8Array): Cutter {
  let offset = 0;
  return (length) => {
    const message = wrap(offset, data.subarray(offset, offset + length));
    offset += length;
    return { message, last: offset >= data.length };
  };
}
