// Makes an xterm.js terminal behave as the server's screen model does. See docs/screen.md.
import { installEmoji } from "./emoji";
import { type Core, type Params, type Pen, type Row, watchMode } from "./internals";
import { installMargins } from "./margins";
import { widthOf } from "./width";

/** Options that a terminal needs before `installEmulation`. */
export const emulationOptions = {
  allowProposedApi: true,
  scrollback: 10_000,
  windowOptions: { pushTitle: true, popTitle: true },
} as const;

const REVERSE_VIDEO = 5;

interface WidthProvider {
  version: string;
  wcwidth(codePoint: number): 0 | 1 | 2;
  charProperties(codePoint: number, preceding: number): number;
}

/** What `@xterm/xterm` and `@xterm/headless` terminals have in common. */
export interface Emulator {
  readonly cols: number;
  readonly rows: number;
  readonly element?: HTMLElement | undefined;
  readonly options: { convertEol?: boolean };
  readonly buffer: { readonly active: { readonly cursorX: number; getNullCell(): unknown } };
  readonly unicode: { register(provider: WidthProvider): void; activeVersion: string };
}

/** Call once, before the first write. It lasts through `reset()`. */
export function installEmulation(term: Emulator): void {
  installWidths(term);
  // The corrections below have no public API. The screen model's tests run them on the pinned xterm.js.
  const core = (term as unknown as { _core: Core })._core;
  correctSavedCursor(core);
  correctResets(term, core);
  correctUnderlineColor(core);
  correctEraseAbove(term, core);
  correctSplitCharacters(term, core);
  correctScrolling(core);
  correctOrigin(core);
  installReverseVideo(term, core);
  installEmoji(core);
  installMargins(term, core);
}

function installWidths(term: Emulator): void {
  term.unicode.register({
    version: "berth",
    wcwidth: widthOf,
    // The result is `width << 1 | joins`. A mark joins the cell before the cursor whatever came
    // before it, so a snapshot may fall between the two. In the first column it takes a cell.
    charProperties(codePoint: number, preceding: number): number {
      const width = widthOf(codePoint);
      if (width > 0) return width << 1;
      return term.buffer.active.cursorX === 0 ? 1 << 1 : (preceding & 6) | 1;
    },
  });
  term.unicode.activeVersion = "berth";
}

/** xterm.js lets the saved row drift with the scrollback, and forgets underline kinds and G0 to G3. */
function correctSavedCursor(core: Core): void {
  const input = core._inputHandler;
  const charsets = input._charsetService;
  input.saveCursor = (): boolean => {
    const { x, y } = core.buffer;
    const pen = input._curAttrData.clone();
    core.buffer.berthSaved = { x, y, pen, sets: [...charsets._charsets], level: charsets.glevel };
    return true;
  };
  input.restoreCursor = (): boolean => {
    const saved = core.buffer.berthSaved;
    const pen = input._curAttrData;
    const link = pen.extended.urlId;
    core.buffer.x = saved?.x ?? 0;
    core.buffer.y = saved?.y ?? 0;
    input._processSGR0(pen);
    if (saved) Object.assign(pen, saved.pen.clone());
    pen.extended.urlId = link;
    pen.updateExtended();
    charsets._charsets = [...(saved?.sets ?? [])];
    charsets.setgLevel(saved?.level ?? 0);
    input._restrictCursor();
    return true;
  };
}

/** A full reset in xterm.js leaves the cursor hidden and newline mode on, and DECALN the margins. */
function correctResets(term: Emulator, core: Core): void {
  const input = core._inputHandler;
  const softReset = input.softReset.bind(input);
  const fullReset = input.fullReset.bind(input);
  input.softReset = (): boolean => {
    core.buffer.berthSaved = undefined;
    core.berthAllowsMargins = core.berthMargins = undefined;
    return softReset();
  };
  input.fullReset = (): boolean => {
    core.coreService.isCursorHidden = false;
    term.options.convertEol = false;
    core.berthAllowsMargins = core.berthMargins = undefined;
    return fullReset();
  };
  const fill = input.screenAlignmentPattern.bind(input);
  input.screenAlignmentPattern = (): boolean => {
    core.buffer.scrollTop = 0;
    core.buffer.scrollBottom = term.rows - 1;
    core.berthMargins = undefined;
    return fill();
  };
}

/** xterm.js stores the -1 of `SGR 59`, the default underline colour, as white. */
function correctUnderlineColor(core: Core): void {
  const extended: object = Object.getPrototypeOf(core._inputHandler._curAttrData.extended);
  const property = Object.getOwnPropertyDescriptor(extended, "underlineColor");
  // Every terminal shares the prototype, and a corrected property is no longer configurable.
  if (!property?.configurable) return;
  Object.defineProperty(extended, "underlineColor", {
    configurable: false,
    set(color: number): void {
      property.set?.call(this, Math.max(color, 0));
    },
  });
}

/** From the last column, `CSI 1 J` in xterm.js unwraps a row of the scrollback, or throws. */
function correctEraseAbove(term: Emulator, core: Core): void {
  const input = core._inputHandler;
  const eraseInDisplay = input.eraseInDisplay.bind(input);
  input.eraseInDisplay = (params: Params, selective: boolean): boolean => {
    const buffer = core.buffer;
    const x = buffer.x;
    if (params.params[0] !== 1 || x + 1 < term.cols) return eraseInDisplay(params, selective);
    buffer.x = 0;
    eraseInDisplay(params, selective);
    buffer.x = x;
    const next = buffer.ybase + buffer.y + 1;
    if (next < buffer.lines.length) buffer.lines.get(next).isWrapped = false;
    return input.eraseInLine(params, selective);
  };
}

/** xterm.js can leave half of a wide character behind, which no snapshot could draw. */
function correctSplitCharacters(term: Emulator, core: Core): void {
  const input = core._inputHandler;
  const row = (y: number): Row => core.buffer.lines.get(core.buffer.ybase + y);
  const blankHalves = (line: Row, pen: Pen): void => {
    for (let x = 0; x < term.cols; x++) {
      const width = line.getWidth(x);
      if (width === 2 && x + 1 < term.cols && line.getWidth(x + 1) === 0) x++;
      else if (width !== 1) line.setCellFromCodepoint(x, 0, 1, pen);
    }
  };
  const print = input.print.bind(input);
  input.print = (text: Uint32Array, start: number, end: number): void => {
    if (core.coreService.decPrivateModes.wraparound) return print(text, start, end);
    for (let at = start; at < end; at++) {
      const isDropped = core.buffer.x + 2 > term.cols && widthOf(text[at] ?? 0) === 2;
      print(text, at, at + 1);
      if (isDropped) input._parser.precedingJoinState = 0;
      if (core.buffer.x >= term.cols - 1) blankHalves(row(core.buffer.y), input._curAttrData);
    }
  };
  for (const name of ["insertChars", "insertColumns"] as const) {
    const insert = input[name].bind(input);
    input[name] = (params: Params): boolean => {
      insert(params);
      const { y, scrollTop, scrollBottom } = core.buffer;
      const [first, last] = name === "insertChars" ? [y, y] : [scrollTop, scrollBottom];
      for (let at = first; at <= last; at++) blankHalves(row(at), input._eraseAttrData());
      return true;
    };
  }
}

/**
 * xterm.js drops the rows that `CSI S` pushes off the top, where xterm keeps them in the history.
 * And the rows that `CSI T` adds lack the background colour, which terminfo's `bce` promises.
 */
function correctScrolling(core: Core): void {
  const input = core._inputHandler;
  const scrollUp = input.scrollUp.bind(input);
  input.scrollUp = (params: Params): boolean => {
    const { scrollTop, scrollBottom } = core.buffer;
    if (scrollTop > 0) return scrollUp(params);
    const count = Math.min(params.params[0] || 1, scrollBottom + 1);
    for (let done = 0; done < count; done++) core._bufferService.scroll(input._eraseAttrData());
    return true;
  };
  const scrollDown = input.scrollDown.bind(input);
  input.scrollDown = (params: Params): boolean => {
    scrollDown(params);
    const { ybase, scrollTop, scrollBottom, lines } = core.buffer;
    const end = Math.min(scrollTop + (params.params[0] || 1), scrollBottom + 1);
    for (let y = scrollTop; y < end; y++)
      lines.get(ybase + y).fill(core.buffer.getNullCell(input._eraseAttrData()));
    return true;
  };
}

/** In origin mode, xterm.js adds the top margin to the row again at each relative move. */
function correctOrigin(core: Core): void {
  const input = core._inputHandler;
  const hasOrigin = (): boolean => core.coreService.decPrivateModes.origin;
  const top = (): number => (hasOrigin() ? core.buffer.scrollTop : 0);
  const left = (): number => (hasOrigin() ? (core.berthMargins?.left ?? 0) : 0);
  const place = (x: number, y: number): boolean => {
    input._dirtyRowTracker.markDirty(core.buffer.y);
    core.buffer.x = x;
    core.buffer.y = y;
    input._restrictCursor();
    return true;
  };
  input._setCursor = (x, y) => place(left() + x, top() + y);
  input._moveCursor = (right, down) => {
    input._restrictCursor();
    place(core.buffer.x + right, core.buffer.y + down);
  };
  input.cursorCharAbsolute = input.charPosAbsolute = ({ params }) =>
    place(left() + (params[0] || 1) - 1, core.buffer.y);
  input.linePosAbsolute = ({ params }) => place(core.buffer.x, top() + (params[0] || 1) - 1);
}

/** xterm.js ignores reverse video, with which terminfo's `flash` rings a visible bell. */
function installReverseVideo(term: Emulator, core: Core): void {
  const reverse = (isOn: boolean): void =>
    term.element?.style.setProperty("filter", isOn ? "invert(1) hue-rotate(180deg)" : "");
  watchMode(core, REVERSE_VIDEO, reverse);
  const fullReset = core._inputHandler.fullReset.bind(core._inputHandler);
  core._inputHandler.fullReset = (): boolean => {
    reverse(false);
    return fullReset();
  };
}
