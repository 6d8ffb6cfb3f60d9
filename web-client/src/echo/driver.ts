// Connects a predictor to one live stream, its terminal and the clock, and paints what it predicts.
import type { IDisposable, Terminal } from "@xterm/xterm";
import type { EchoListener } from "../model/stream";
import { readCarets } from "./carets";
import { Overlay } from "./overlay";
import { Predictor } from "./predictor";

/** From this round trip on, a wrong prediction stays long enough to mislead, so all are marked. */
const UNDERLINE_FROM_MS = 160;
/** Lower, so that a link near the limit does not switch back and forth. */
const UNDERLINE_UNTIL_MS = 120;
/** No single key sends more, so a paste need not be decoded. */
const LONGEST_KEY_BYTES = 32;

export class EchoDriver implements EchoListener {
  private readonly predictor: Predictor;
  private readonly overlay: Overlay;
  private readonly listeners: IDisposable[];
  private isUnderlined = false;
  private isStopped = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    term: Terminal,
    private readonly roundTripMs: () => number,
  ) {
    this.predictor = new Predictor(() => readCarets(term));
    this.overlay = new Overlay(term);
    this.listeners = [
      // Before the frame that draws the echo, so that the two never show side by side.
      term.onWriteParsed(() => {
        this.predictor.changed();
        // xterm.js goes on showing the last whole frame, which the overlay must still fit.
        if (!term.modes.synchronizedOutputMode) this.update();
      }),
      // The font, the theme or the scroll position may have changed.
      term.onRender(() => this.overlay.isShown && this.update()),
      term.onScroll(() => this.update()),
    ];
  }

  typed(data: Uint8Array, end: number): void {
    const text = data.length > LONGEST_KEY_BYTES ? "" : new TextDecoder().decode(data);
    this.predictor.typed(text, end - data.length, end);
    this.update();
  }

  acknowledged(seq: number, isPassword: boolean): void {
    this.predictor.acknowledge(seq, isPassword, performance.now());
    this.update();
  }

  replaced(): void {
    this.predictor.forget();
    this.update();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
    for (const listener of this.listeners) listener.dispose();
    this.overlay.hide();
  }

  private update(): void {
    if (this.isStopped) return;
    const now = performance.now();
    this.predictor.expire(now);
    const { prediction, deadline } = this.predictor;
    clearTimeout(this.timer);
    if (deadline < Infinity) this.timer = setTimeout(() => this.update(), deadline - now);
    if (!prediction) return this.overlay.hide();
    this.isUnderlined =
      this.roundTripMs() >= (this.isUnderlined ? UNDERLINE_UNTIL_MS : UNDERLINE_FROM_MS);
    this.overlay.show(prediction, this.isUnderlined);
  }
}
