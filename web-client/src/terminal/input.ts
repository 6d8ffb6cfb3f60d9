// What a viewer sends: keys, pastes, mouse reports and composed text, and which of them take the size.
import type { Terminal } from "@xterm/xterm";
import { Lazy } from "../model/lazy";
import type { Stream } from "../model/stream";
import { visible } from "../model/wording";
import {
  controlChord,
  keyBytes,
  type NamedKey,
  shiftEnter,
  trackKitty,
  withControl,
} from "./keyboard";

/** Until this has come, a program that asks for the kitty protocol gets the usual codes. */
const kitty = new Lazy(() => import("./kitty"));

/** Programs that tell a paste by its speed take an Enter that follows too soon for a part of it. */
const ENTER_DELAY_MS = 150;

/** What browsers give a key that an input method has taken, also the one that ends a composition. */
const IME_KEY_CODE = 229;

const FOCUS_REPORT = /^\x1b\[[IO]$/;
const MOUSE_REPORT = /^\x1b\[(?:<(\d+);\d+;\d+[Mm]$|M([^]))/;

/**
 * `typed` takes the size. `pointed` refers to the screen as it is, so it must not. `ambient` happens
 * to someone who only looks, so it is sent only by the viewer that leads.
 */
export type Intent = "typed" | "pointed" | "ambient";

export class Input {
  private readonly usesKitty: () => boolean;
  private intent: Intent | null = null;
  private readonly attached: string[] = [];
  private pendingEnter: { drops: number; stop(): void } | null = null;

  constructor(
    private readonly term: Terminal,
    private readonly stream: Pick<Stream, "unsent" | "drops">,
    private readonly send: (data: Uint8Array, intent: Intent) => void,
  ) {
    // The server answers queries. Only this private event tells a key from an answer of xterm.js.
    let fromUser = false;
    const core = (
      term as unknown as { _core: { coreService: { onUserInput(listener: () => void): void } } }
    )._core;
    core.coreService.onUserInput(() => (fromUser = true));
    term.onData((text) => {
      if (fromUser || FOCUS_REPORT.test(text)) this.emit(text, new TextEncoder().encode(text));
      fromUser = false;
    });
    term.onBinary((text) =>
      this.emit(
        text,
        Uint8Array.from(text, (byte) => byte.charCodeAt(0)),
      ),
    );

    this.usesKitty = trackKitty(term, () => void kitty.load());
    term.attachCustomKeyEventHandler((event) => {
      const bytes = this.kitty?.kittyBytes(event) ?? shiftEnter(event) ?? controlChord(event);
      if (bytes === null || event.isComposing || event.keyCode === IME_KEY_CODE) return true;
      event.preventDefault();
      if (event.type === "keydown") term.input(bytes);
      return false;
    });
  }

  /** Whether composed text has gone, or is on its way, and its Enter has yet to follow. */
  get owesEnter(): boolean {
    return this.pendingEnter !== null && this.pendingEnter.drops === this.stream.drops;
  }

  press(key: NamedKey, control = false): void {
    const usual = keyBytes(key, control, this.term.modes.applicationCursorKeysMode);
    // This one still stops a command after a program has crashed with the protocol on.
    if (key === "interrupt") return this.term.input(usual);
    this.term.input(
      this.kitty?.kittyBytes({ ctrlKey: control, ...this.kitty.CHORDS[key] }) ?? usual,
    );
  }

  pressWithControl(letter: string): void {
    this.term.input(this.kitty?.kittyBytes({ key: letter, ctrlKey: true }) ?? withControl(letter));
  }

  paste(text: string): void {
    this.term.paste(withoutControls(text));
  }

  /** Notes a file's path that has been added to the text being composed. */
  attach(path: string): void {
    this.attached.push(path);
  }

  /** One line goes as keys, so that `:wq` works in an editor; several go as a paste. */
  compose(text: string, enter: boolean): void {
    const paths = this.attached.splice(0);
    if (text.includes("\n")) this.paste(text);
    else this.typeLine(text, paths);
    if (enter && text) this.enterAfterGap();
    else if (enter) this.press("enter");
  }

  /** Each of `paths` goes as a paste of its own, which is how coding agents take one for an image. */
  private typeLine(text: string, [path, ...others]: string[]): void {
    const at = path ? text.indexOf(path) : -1;
    if (path && at >= 0) {
      this.typeLine(text.slice(0, at), others);
      this.paste(path);
      this.typeLine(text.slice(at + path.length), others);
    } else if (path) this.typeLine(text, others);
    else if (text) this.term.input(withoutControls(text));
  }

  /** Whatever `act` makes the terminal send does not take the size. */
  pointing(act: () => void): void {
    this.intent = "pointed";
    act();
    this.intent = null;
  }

  finishComposing(): void {
    if (this.pendingEnter === null) return;
    const { drops, stop } = this.pendingEnter;
    stop();
    this.pendingEnter = null;
    // Without its text, an Enter would confirm whatever the screen now asks.
    if (drops === this.stream.drops) this.send(Uint8Array.of(13), "typed");
  }

  /** The gap begins when the terminal has the text, which after a lost link is much later. */
  private enterAfterGap(): void {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const unsubscribe = this.stream.unsent.subscribe((bytes) => {
      if (bytes === 0) timer ??= setTimeout(() => this.finishComposing(), ENTER_DELAY_MS);
    });
    const stop = (): void => {
      unsubscribe();
      clearTimeout(timer);
    };
    this.pendingEnter = { drops: this.stream.drops, stop };
  }

  /** The kitty keyboard protocol, while the program has it on. */
  private get kitty(): typeof kitty.value {
    return this.usesKitty() ? kitty.value : null;
  }

  private emit(text: string, data: Uint8Array): void {
    const intent = this.intent ?? classify(text);
    if (intent === "typed") this.finishComposing();
    this.send(data, intent);
  }
}

/** An escape or a Ctrl+C in the text could end a bracketed paste early and run what follows. */
function withoutControls(text: string): string {
  return text.replace(/(?![\t\n\r])\p{Cc}/gu, visible);
}

function classify(text: string): Intent {
  if (FOCUS_REPORT.test(text)) return "ambient";
  const mouse = MOUSE_REPORT.exec(text);
  if (!mouse) return "typed";
  const button = mouse[1] ? Number(mouse[1]) : (mouse[2] ?? "").charCodeAt(0) - 32;
  const hovers = (button & 35) === 35;
  return hovers ? "ambient" : "pointed";
}
