// Short messages over the page.
import { signal } from "@preact/signals-core";
import { describe } from "../link/error";

/** More would cover the terminals. Brief ones go first, and then the oldest. */
const SHOWN = 4;
/** Pinned notices are counted apart, and scroll. Only a fault could make this many. */
const PINNED = 100;
/** How long good news stays. Problems, and offers, stay until they are dismissed. */
const BRIEF_MS = 3000;

export interface Notice {
  tone: "info" | "problem";
  text: string;
  action?: { label: string; run(): void };
  /** Called when someone dismisses it, or takes its action. */
  dismissed?(): void;
  /** It tells where work is, so it stays until it is dismissed, however many others come. */
  pinned?: boolean;
}

function isBrief({ tone, action, pinned }: Notice): boolean {
  return tone === "info" && !action && !pinned;
}

export class Notices {
  readonly list = signal<readonly Notice[]>([]);

  /** It takes the place of one with the same text. */
  show(notice: Notice): void {
    const others = this.list.peek().filter(({ text }) => text !== notice.text);
    const pinned = others.filter((other) => other.pinned);
    const unpinned = others.filter((other) => !other.pinned);
    const [rivals, most] = notice.pinned ? [pinned, PINNED] : [unpinned, SHOWN];
    const displaced = rivals.length < most ? undefined : (rivals.find(isBrief) ?? rivals[0]);
    this.list.value = [...others.filter((other) => other !== displaced), notice];
    if (isBrief(notice)) setTimeout(() => this.dismiss(notice), BRIEF_MS);
  }

  info(text: string): void {
    this.show({ tone: "info", text });
  }

  problem(text: string, cause?: unknown): void {
    this.show({ tone: "problem", text: cause === undefined ? text : `${text} ${describe(cause)}` });
  }

  clear(): void {
    this.list.value = [];
  }

  dismiss(notice: Notice): void {
    this.list.value = this.list.peek().filter((other) => other !== notice);
  }
}
