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
  length: number;
  getString(x: number): string;
  addCodepointToCell(x: number, codePoint: number, width: number): void;
  deleteCells(x: number, count: number, blank: Cell): void;
  getWidth(x: number): number;
  setCellFromCodepoint(x: number, codePoint: number, width: number, pen: Pen): void;
}

export interface Core {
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
    decPrivateModes: { wraparound: boolean };
  };
  _bufferService: { scroll(blank: Pen): void };
  _inputHandler: {
    _curAttrData: Pen;
    _charsetService: { _charsets: unknown[]; glevel: number; setgLevel(level: number): void };
    _parser: { precedingJoinState: number };
    _dirtyRowTracker: { markDirty(y: number): void };
    _eraseAttrData(): Pen;
    _processSGR0(pen: Pen): void;
    _restrictCursor(): void;
    print(text: Uint32Array, start: number, end: number): void;
    setModePrivate(params: Params): boolean;
    resetModePrivate(params: Params): boolean;
    saveCursor(): boolean;
    restoreCursor(): boolean;
    softReset(): boolean;
    fullReset(): boolean;
    eraseInDisplay(params: Params, selective: boolean): boolean;
    eraseInLine(params: Params, selective: boolean): boolean;
    scrollUp(params: Params): boolean;
    insertChars(params: Params): boolean;
    insertColumns(params: Params): boolean;
  };
}

/** Calls `listener` before a private mode that xterm.js does not know is set or reset. */
export function watchMode(core: Core, mode: number, listener: (isOn: boolean) => void): void {
  const input = core._inputHandler;
  for (const name of ["setModePrivate", "resetModePrivate"] as const) {
    const change = input[name].bind(input);
    input[name] = (params) => {
      if (params.params.subarray(0, params.length).includes(mode))
        listener(name === "setModePrivate");
      return change(params);
    };
  }
}
