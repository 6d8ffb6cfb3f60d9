// Paints a prediction over a terminal, cell by cell, whichever renderer draws the terminal itself.
import type { IBufferCell, Terminal } from "@xterm/xterm";
import styles from "./overlay.lazy.css";
import type { Prediction } from "./predictor";

const sheet = new CSSStyleSheet();
sheet.replaceSync(styles);
document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

type Colour = { css: string };

/** The private parts of xterm.js 6.0 that know what a program has done to the colours and the cursor. */
interface Core {
  _themeService: {
    colors: Record<"foreground" | "background" | "cursor", Colour> & { ansi: Colour[] };
  };
  _renderService: { dimensions: { css: { cell: { width: number; height: number } } } };
  coreService: { decPrivateModes: { cursorStyle?: string } };
}

export class Overlay {
  private readonly element = document.createElement("div");
  private readonly core: Core;

  constructor(private readonly term: Terminal) {
    this.core = (term as unknown as { _core: Core })._core;
    this.element.className = "predictions";
    this.element.setAttribute("aria-hidden", "true");
  }

  get isShown(): boolean {
    return this.element.parentNode !== null;
  }

  hide(): void {
    this.element.remove();
  }

  show({ actual, expected }: Prediction, isUnderlined: boolean): void {
    const { term, element, core } = this;
    const { baseY, viewportY } = term.buffer.active;
    const row = term.buffer.active.getLine(baseY + actual.y);
    const y = baseY + actual.y - viewportY;
    const screen = term.element?.querySelector(".xterm-screen");
    if (!screen || !row || y >= term.rows) return this.hide();

    const { width, height } = core._renderService.dimensions.css.cell;
    // New text looks like the input before it. Without any, the caret's cell may be a grey placeholder.
    const pen = actual.x > actual.start ? row.getCell(actual.x - 1) : undefined;
    const ink = this.foreground(pen);
    element.style.top = `${y * height}px`;
    element.style.font = `${term.options.fontSize}px/${height}px ${term.options.fontFamily}`;
    element.style.setProperty("--ink", ink);
    element.style.setProperty(
      "--caret",
      actual.kind === "cursor" ? core._themeService.colors.cursor.css : ink,
    );

    const cells = expected.cells.flatMap((text, x) => {
      const isNew = text !== actual.cells[x] || (x >= actual.x && x < expected.x && !actual.tail);
      // The cell of the real caret is painted over, so that only one caret shows.
      if (!isNew && x !== actual.x && x !== expected.x) return [];
      const cell = document.createElement("span");
      const left = snap(x * width);
      cell.textContent = text;
      cell.style.left = `${left}px`;
      cell.style.width = `${snap((x + (expected.cells[x + 1] === "" ? 2 : 1)) * width) - left}px`;
      cell.style.setProperty("--paper", this.background(row.getCell(x)));
      cell.classList.toggle("old-caret", x === actual.x && x !== expected.x);
      cell.classList.toggle("unconfirmed", isUnderlined && isNew && x < expected.x + expected.tail);
      if (x === expected.x && actual.kind !== "hidden")
        cell.dataset.caret = this.shape(actual.kind);
      return [cell];
    });
    element.replaceChildren(...cells);
    if (element.parentNode !== screen) screen.append(element);
  }

  private shape(kind: "cursor" | "inverse"): string {
    if (kind === "inverse") return "block";
    if (document.activeElement !== this.term.textarea) return "outline";
    return this.core.coreService.decPrivateModes.cursorStyle ?? "block";
  }

  private foreground(cell: IBufferCell | undefined): string {
    if (!cell || cell.isFgDefault()) return this.core._themeService.colors.foreground.css;
    return this.colour(cell.getFgColor(), cell.isFgRGB());
  }

  private background(cell: IBufferCell | undefined): string {
    if (!cell || cell.isBgDefault()) return this.core._themeService.colors.background.css;
    return this.colour(cell.getBgColor(), cell.isBgRGB());
  }

  private colour(value: number, isRgb: boolean): string {
    if (isRgb) return `#${value.toString(16).padStart(6, "0")}`;
    return this.core._themeService.colors.ansi[value]?.css ?? "";
  }
}

/** To whole pixels of the display, so that nothing shines through between two cells. */
function snap(length: number): number {
  return Math.round(length * devicePixelRatio) / devicePixelRatio;
}
