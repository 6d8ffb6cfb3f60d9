// The private parts of xterm.js 6.0 that the corrections of `emulation.ts` touch.

export interface Params {
  params: Int32Array;
  length: number;
}

export interface Pen {
  extended: { urlId: number };
  clone(): Pen;
  updateExtended(): void;
}

/** The content and the style of one cell. */
export type Cell = Pen;

export interface Row {
  isWrapped: boolean;
  fill(cell: Cell): void;
  loadCell(x: number, into: Cell): Cell;
  setCell(x: number, cell: Cell): void;
  getString(x: number): string;
  addCodepointToCell(x: number, codePoint: number, width: number): void;
  deleteCells(x: number, count: number, blank: Cell): void;
  getWidth(x: number): number;
  setCellFromCodepoint(x: number, codePoint: number, width: number, pen: Pen): void;
}

/** The methods that each carry out one control or sequence, from its parameters. */
export type Action =
  | "carriageReturn"
  | "backspace"
  | "tab"
  | "lineFeed"
  | "index"
  | "reverseIndex"
  | "nextLine"
  | "cursorUp"
  | "cursorDown"
  | "cursorForward"
  | "cursorBackward"
  | "cursorNextLine"
  | "cursorPrecedingLine"
  | "cursorForwardTab"
  | "cursorBackwardTab"
  | "cursorCharAbsolute"
  | "charPosAbsolute"
  | "linePosAbsolute"
  | "hPositionRelative"
  | "scrollUp"
  | "scrollDown"
  | "scrollLeft"
  | "scrollRight"
  | "insertLines"
  | "deleteLines"
  | "insertChars"
  | "deleteChars"
  | "insertColumns"
  | "deleteColumns"
  | "repeatPrecedingCharacter";

/** Left and right margins that leave out part of the screen. */
export interface Margins {
  left: number;
  /** The first column beyond them. */
  right: number;
  /** Whether the last column has just been printed, and the cursor waits there. */
  isWrapPending: boolean;
}

/** The fields that start with `berth` hold the state of the corrections. */
export interface Core {
  berthAllowsMargins?: boolean | undefined;
  berthMargins?: Margins | undefined;
  berthSeparatesEmoji?: boolean;
  buffer: {
    x: number;
    y: number;
    ybase: number;
    scrollTop: number;
    scrollBottom: number;
    lines: { length: number; get(index: number): Row };
    getNullCell(pen: Pen): Cell;
    berthSaved?: { x: number; y: number; pen: Pen; sets: unknown[]; level: number } | undefined;
  };
  coreService: {
    isCursorHidden: boolean;
    modes: { insertMode: boolean };
    decPrivateModes: { wraparound: boolean; origin: boolean };
  };
  _bufferService: { scroll(blank: Pen): void };
  _inputHandler: Record<Action, (params: Params) => boolean> & {
    _curAttrData: Pen;
    _charsetService: { _charsets: unknown[]; glevel: number; setgLevel(level: number): void };
    _parser: {
      precedingJoinState: number;
      registerCsiHandler(id: { final: string }, handler: (params: Params) => boolean): void;
    };
    _dirtyRowTracker: { markDirty(y: number): void };
    _eraseAttrData(): Pen;
    _processSGR0(pen: Pen): void;
    _restrictCursor(lastColumn?: number): void;
    _setCursor(x: number, y: number): void;
    _moveCursor(right: number, down: number): void;
    screenAlignmentPattern(): boolean;
    print(text: Uint32Array, start: number, end: number): void;
    setModePrivate(params: Params): boolean;
    resetModePrivate(params: Params): boolean;
    saveCursor(): boolean;
    restoreCursor(): boolean;
    softReset(): boolean;
    fullReset(): boolean;
    eraseInDisplay(params: Params, selective: boolean): boolean;
    eraseInLine(params: Params, selective: boolean): boolean;
  };
}

/** Calls `listener` when a private mode that xterm.js does not know is set or reset. */
export function watchMode(core: Core, mode: number, listener: (isOn: boolean) => void): void {
  const input = core._inputHandler;
  for (const name of ["setModePrivate", "resetModePrivate"] as const) {
    const change = input[name].bind(input);
    input[name] = ({ params, length }) => {
      // One at a time, since a mode can depend on those before it.
      for (const each of params.subarray(0, length)) {
        if (each === mode) listener(name === "setModePrivate");
        else change({ params: Int32Array.of(each), length: 1 });
      }
      return true;
    };
  }
}
