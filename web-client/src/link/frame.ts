// Binary frames of terminal streams, as docs/protocol.md lays them out.
import type { StreamEnd, View } from "../generated/protocol";

export interface Size {
  cols: number;
  rows: number;
}

export type Incoming =
  | { kind: "output"; offset: number; data: Uint8Array }
  | { kind: "snapshotBegin"; offset: number; size: Size; history: boolean }
  | { kind: "snapshotData"; data: Uint8Array }
  | { kind: "snapshotEnd" }
  | { kind: "inputAck"; seq: number }
  | { kind: "echoAck"; seq: number; isPassword: boolean }
  | { kind: "end"; end: StreamEnd };

export type Outgoing =
  | { kind: "input"; seq: number; data: Uint8Array }
  | { kind: "credit"; consumed: number }
  | { kind: "view"; view: View }
  | { kind: "detach" };

export const HEADER_BYTES = 17;
export const KINDS = { input: 16, credit: 17, view: 18, detach: 19 } as const;

export function encode(stream: number, incarnation: number, body: Outgoing): Uint8Array {
  let position = 0;
  let payload: Uint8Array = new Uint8Array();
  if (body.kind === "input") [position, payload] = [body.seq, body.data];
  else if (body.kind === "credit") position = body.consumed;
  else if (body.kind === "view") payload = new TextEncoder().encode(JSON.stringify(body.view));

  return assemble(KINDS[body.kind], stream, incarnation, position, payload);
}

/** A header and a payload as one frame. */
export function assemble(
  kind: number,
  stream: number,
  incarnation: number,
  position: number,
  payload: Uint8Array,
): Uint8Array {
  const frame = new Uint8Array(HEADER_BYTES + payload.length);
  const header = new DataView(frame.buffer);
  header.setUint8(0, kind);
  header.setUint32(1, stream);
  header.setUint32(5, incarnation);
  header.setBigUint64(9, BigInt(position));
  frame.set(payload, HEADER_BYTES);
  return frame;
}

/** Null for a kind that this client has no use for. Throws if the frame is malformed. */
export function decode(frame: ArrayBuffer): { stream: number; body: Incoming } | null {
  const view = new DataView(frame);
  const stream = view.getUint32(1);
  const position = Number(view.getBigUint64(9));
  const data = new Uint8Array(frame, HEADER_BYTES);
  switch (view.getUint8(0)) {
    case 1:
      return { stream, body: { kind: "output", offset: position, data } };
    case 2: {
      const size = { cols: view.getUint16(HEADER_BYTES), rows: view.getUint16(HEADER_BYTES + 2) };
      const history = (view.getUint8(HEADER_BYTES + 4) & 1) === 1;
      return { stream, body: { kind: "snapshotBegin", offset: position, size, history } };
    }
    case 3:
      return { stream, body: { kind: "snapshotData", data } };
    case 4:
      return { stream, body: { kind: "snapshotEnd" } };
    case 6:
      return { stream, body: { kind: "inputAck", seq: position } };
    case 7: {
      const end = JSON.parse(new TextDecoder().decode(data)) as StreamEnd;
      return { stream, body: { kind: "end", end } };
    }
    case 8: {
      const isPassword = (view.getUint8(HEADER_BYTES) & 1) === 1;
      return { stream, body: { kind: "echoAck", seq: position, isPassword } };
    }
    default:
      return null;
  }
}

export function concat(parts: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function sameSize(a: Size | null | undefined, b: Size | null | undefined): boolean {
  return !!a && !!b && a.cols === b.cols && a.rows === b.rows;
}
