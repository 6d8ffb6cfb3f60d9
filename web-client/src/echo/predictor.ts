// Decides what to show of the keys whose echo has yet to come. It has no DOM and no clock.
//
// Predictions go through three stages:
//
// 1. Searching. Nothing is known, and nothing is shown. It waits for typed text to appear at a caret.
// 2. Following. That caret's line is taken for the input, and the screen is compared with what the
//    later keys should make of it. Still nothing is shown.
// 3. Confirmed. The server has acknowledged the text, and has not reported a password prompt. Keys
//    that are not on the screen yet are shown.
//
// Any surprise leads back to the first stage, so a prompt that does not echo never leaves it.
import {
  apply,
  arrivedAt,
  type Caret,
  type Edit,
  editFor,
  insertion,
  isSamePlace,
  type Line,
} from "./line";

/** The server acknowledges a key after 50 ms, but a busy agent takes longer than that to draw it. */
export const DRAW_TIMEOUT_MS = 300;
/** More keys than anyone types in a round trip. An older worker acknowledges none, so they pile up. */
const MAX_KEYS = 128;
/** Only these prove an echo. A prompt that masks a password prints signs such as `*`, or `x`. */
const TELLING = /(?!x)[\p{L}\p{N}]/iu;

interface Key {
  edit: Edit;
  /** The input number after its last byte. */
  end: number;
  /** When it counts as not echoed. Infinity until the server has acknowledged it. */
  deadline: number;
}

/** The input's line as the screen has it, and as it will be when the echo has come. */
export interface Prediction {
  actual: Line;
  expected: Line;
}

export class Predictor {
  /** Keys that have not been seen on the screen, oldest first. */
  private keys: Key[] = [];
  /** The input number before the first known key. Earlier input may be what is echoed. */
  private knownFrom: number | null = null;
  private acknowledged = -1;
  private isPassword = false;
  /** The carets of the last look at the screen. */
  private carets: readonly Caret[] = [];
  /** The input's line when it was last on the screen. Null while searching. */
  private line: Line | null = null;
  /** The input number whose acknowledgement confirms `line`. */
  private confirmedAt = Infinity;
  /** The last look did not find `line`, perhaps because the program had drawn half a frame. */
  private isAstray = false;

  /** `readCarets` gives the carets on the screen now, or null in the middle of a frame. */
  constructor(private readonly readCarets: () => readonly Caret[] | null) {}

  /** Null if there is nothing to show. */
  get prediction(): Prediction | null {
    const { line } = this;
    if (!line || this.isAstray || this.acknowledged < this.confirmedAt) return null;
    const expected = this.expectations(line).at(-1);
    return expected && expected !== line ? { actual: line, expected } : null;
  }

  /** When to call `expire`. Infinity if there is no need. */
  get deadline(): number {
    return this.keys[0]?.deadline ?? Infinity;
  }

  /** One key or paste was sent, as the input numbers from `start` up to `end`. */
  typed(text: string, start: number, end: number): void {
    const edit = editFor(text);
    if (!edit) return;
    if (this.keys.length >= MAX_KEYS) {
      this.keys = [];
      this.knownFrom = null;
      this.forget();
    }
    this.knownFrom ??= start;
    this.look();
    if (this.isAstray) this.line = null;
    this.keys.push({ edit, end, deadline: Infinity });
    this.stopAtUnknownKey();
  }

  /** Output has been parsed. While no key waits, the next key's look at the screen is enough. */
  changed(): void {
    if (this.keys.length > 0) this.look();
  }

  /** An EchoAck has come, and all output before it has been parsed. */
  acknowledge(seq: number, isPassword: boolean, now: number): void {
    this.isPassword = isPassword;
    if (isPassword) this.line = null;
    this.look();
    if (this.isAstray) this.line = null;
    this.acknowledged = seq;
    for (const key of this.keys)
      if (key.end <= seq) key.deadline = Math.min(key.deadline, now + DRAW_TIMEOUT_MS);
  }

  /** Gives up the keys that the program has had time to draw, and has not. */
  expire(now: number): void {
    const overdue = this.keys.filter((key) => key.deadline <= now).length;
    if (overdue === 0) return;
    // Keys that undo each other, such as a letter and Backspace, need never be drawn.
    if (this.follow(overdue)) return;
    this.keys.splice(0, overdue);
    this.line = null;
  }

  /** The screen was replaced, so nothing on it is an echo of the keys. */
  forget(): void {
    this.line = null;
    this.carets = [];
  }

  private look(): void {
    const carets = this.readCarets();
    if (!carets) return;
    const before = this.carets;
    this.carets = carets;
    this.isAstray = !this.follow(0) && !this.search(before);
  }

  /** `line`, and then what each key makes of it, up to the first key with an unknown effect. */
  private expectations(line: Line): Line[] {
    const lines = [line];
    let next: Line | null = line;
    for (const { edit } of this.keys) {
      next = apply(next, edit);
      if (!next) break;
      lines.push(next);
    }
    return lines;
  }

  /** Whether the screen has the line, with at least `least` keys drawn. Those keys are done. */
  private follow(least: number): boolean {
    if (!this.line) return false;
    for (const [drawn, expected] of this.expectations(this.line).entries()) {
      const caret = drawn >= least && this.carets.find((it) => isSamePlace(expected, it));
      if (!caret) continue;
      this.line = arrivedAt(expected, caret);
      this.keys.splice(0, drawn);
      this.stopAtUnknownKey();
      return true;
    }
    return false;
  }

  /** After a key such as Enter, the same line may belong to another prompt. */
  private stopAtUnknownKey(): void {
    const [next] = this.keys;
    if (this.line && next && !apply(this.line, next.edit)) this.line = null;
  }

  /** Looks for typed text at one of the carets `before`. True if its line is now followed. */
  private search(before: readonly Caret[]): boolean {
    const typed = this.keys.map(({ edit }) => (edit.kind === "insert" ? edit.text : null));
    for (const found of before.flatMap((old) => this.carets.map((it) => insertion(old, it)))) {
      if (!found) continue;
      // The earliest keys that fit, so that a command's echo is not taken for that of a password.
      const first = typed.findIndex((_, at) => found.text.every((it, n) => it === typed[at + n]));
      if (first < 0 || this.mayAwaitEnter(first)) continue;
      const drawn = this.keys.splice(0, first + found.text.length);
      const knowsAllKeys = this.acknowledged >= (this.knownFrom ?? Infinity);
      if (this.isPassword || !knowsAllKeys || !TELLING.test(found.text.join(""))) {
        this.line = null;
        return false;
      }
      this.confirmedAt = drawn.at(-1)?.end ?? Infinity;
      this.line = found.line;
      this.stopAtUnknownKey();
      return true;
    }
    return false;
  }

  /** Whether a key such as Enter comes before the key at `index`, and has not been acknowledged. */
  private mayAwaitEnter(index: number): boolean {
    const earlier = this.keys.slice(0, index);
    return earlier.some(({ edit, end }) => edit.kind === "other" && end > this.acknowledged);
  }
}
