// Short messages over the page. Dismissing one changes nothing else.
import { signal } from "@preact/signals-core";
import { describe } from "../link/error";

/** More would cover the terminals; the oldest goes first. */
const SHOWN = 4;
/** How long good news stays. Problems, and offers, stay until they are dismissed. */
const BRIEF_MS = 3000;

export interface Notice {
  tone: "info" | "problem";
  text: string;
  action?: { label: string; run(): void };
}

export class Notices {
  readonly list = signal<readonly Notice[]>([]);

  /** It takes the place of one with the same text. */
  show(notice: Notice): void {
    const others = this.list.peek().filter(({ text }) => text !== notice.text);
    this.list.value = [...others, notice].slice(-SHOWN);
    if (notice.tone === "info" && !notice.action) setTimeout(() => this.dismiss(notice), BRIEF_MS);
  }

  info(text: string): void {
    this.show({ tone: "info", text });
  }

  problem(text: string, cause?: unknown): void {
    this.show({ tone: "problem", text: cause === undefined ? text : `${text} ${describe(cause)}` });
  }

  dismiss(notice: Notice): void {
    this.list.value = this.list.peek().filter((other) => other !== notice);
  }
}
