// Makes one wide glyph of an emoji sequence, by the rules of `worker/screen/src/emoji.rs`.
import { type Core, watchMode } from "./internals";
import { widthOf } from "./width";

/**
 * Berth's own mode, in which each part of a sequence takes cells of its own, as it does in a worker
 * of the first release. The snapshots of later releases begin by resetting it.
 */
export const SEPARATE_EMOJI = 23785;

const JOINER = 0x200d;
const EMOJI_SELECTOR = 0xfe0f;
/** Any wide character serves to make room, and a screen reader is silent about this one. */
const WIDE_SPACE = Uint32Array.of(0x3000);

const isSkinTone = (code: number): boolean => code >= 0x1f3fb && code <= 0x1f3ff;
const isFlagLetter = (code: number): boolean => code >= 0x1f1e6 && code <= 0x1f1ff;
const isInEmojiBlock = (code: number): boolean =>
  (code >= 0x2190 && code < 0x2500) ||
  (code >= 0x25a0 && code < 0x2c00) ||
  (code >= 0x1f000 && code < 0x1fb00);

/** Browsers agree on these whatever their version of Unicode, since every new emoji is wide. */
const hasEmojiForm = (code: number): boolean =>
  widthOf(code) === 1 && /(?!\p{EPres})\p{Emoji}/u.test(String.fromCodePoint(code));

const isPictograph = (code: number): boolean =>
  isInEmojiBlock(code) && (widthOf(code) === 2 || hasEmojiForm(code));

/** Whether `next` continues the emoji in a cell that holds `codes`. */
function joins(codes: number[], next: number): boolean {
  const [first = 0] = codes;
  const last = codes.at(-1) ?? 0;
  if (next === EMOJI_SELECTOR) return codes.length === 1 && hasEmojiForm(first);
  if (isFlagLetter(next)) return codes.length === 1 && isFlagLetter(first);
  if (isSkinTone(next)) return isPictograph(first) && !isSkinTone(last);
  return last === JOINER && isPictograph(first) && isPictograph(next);
}

/** Wraps printing, so it comes after the other corrections to that. */
export function installEmoji(core: Core): void {
  const input = core._inputHandler;
  const print = input.print.bind(input);
  watchMode(core, SEPARATE_EMOJI, (isOn) => (core.berthSeparatesEmoji = isOn));

  /** Adds `next` to the cell before the cursor if it belongs there, and tells whether it did. */
  const join = (next: number): boolean => {
    const { buffer } = core;
    const row = () => buffer.lines.get(buffer.ybase + buffer.y);
    if (buffer.x === 0 || row().getWidth(buffer.x - 1) === 2) return false;
    const isWide = row().getWidth(buffer.x - 1) === 0;
    const x = buffer.x - (isWide ? 2 : 1);
    const codes = Array.from(row().getString(x), (character) => character.codePointAt(0) ?? 0);
    if (!joins(codes, next)) return false;
    if (!isWide) {
      // It is printed again as a wide character, which may wrap, or be dropped without autowrap.
      const pen = input._curAttrData;
      buffer.x = x;
      if (core.coreService.modes.insertMode) row().deleteCells(x, 1, buffer.getNullCell(pen));
      print(WIDE_SPACE, 0, 1);
      if (!input._parser.precedingJoinState) return true;
      row().setCellFromCodepoint(buffer.x - 2, 0, 2, pen);
    }
    for (const code of isWide ? [next] : [...codes, next])
      row().addCodepointToCell(buffer.x - 2, code, 2);
    input._parser.precedingJoinState = 2 << 1;
    input._dirtyRowTracker.markDirty(buffer.y);
    return true;
  };

  input.print = (text, start, end) => {
    let printed = start;
    for (let at = start; at < end && !core.berthSeparatesEmoji; at++) {
      const code = text[at] ?? 0;
      if (code !== EMOJI_SELECTOR && !isInEmojiBlock(code)) continue;
      if (printed < at) print(text, printed, at);
      printed = join(code) ? at + 1 : at;
    }
    if (printed < end) print(text, printed, end);
  };
}
