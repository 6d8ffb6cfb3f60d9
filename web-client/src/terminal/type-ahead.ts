// Takes the keys that are meant for a terminal that has yet to open.
import { signal } from "@preact/signals-core";
import { Terminal } from "@xterm/xterm";
import { Input } from "./input";

/** An unseen xterm.js turns them into bytes, as the terminal's own would have. */
export class TypeAhead {
  readonly typed: Uint8Array[] = [];
  /** Takes the keyboard, while it listens. */
  focus = (): void => {};

  /** Listens until the result is called. */
  listenIn(host: HTMLElement): () => void {
    const term = new Terminal({ cols: 2, rows: 1, scrollback: 0 });
    const input = new Input(term, { unsent: signal(0), drops: 0 }, (data) => this.typed.push(data));
    const paste = (event: ClipboardEvent): void => {
      event.preventDefault();
      event.stopPropagation();
      input.paste(event.clipboardData?.getData("text/plain") ?? "");
    };
    host.addEventListener("paste", paste, { capture: true });
    term.open(host);
    this.focus = () => term.focus();
    // After this render has finished, by when a dialog that is closing has let go of the focus.
    queueMicrotask(this.focus);
    // Opening leaves a timer behind, which must not run against a disposed terminal.
    return () => void setTimeout(() => term.dispose());
  }
}
