// Whether this viewer leads a terminal's size. Looking never takes the lead; typing and asking do.
import { computed, signal } from "@preact/signals-core";
import { sameSize, type Size } from "../link/frame";

/** Sizes on their way to the server while a window is being dragged. */
const IN_FLIGHT = 32;

export class Sizing {
  /** The terminal's own size. */
  readonly actual = signal<Size | null>(null);
  /** What the pane has room for. */
  readonly room = signal<Size | null>(null);
  /** While it leads, the terminal follows the pane. */
  readonly leads = signal(false);
  readonly foreign = computed(
    () => !this.leads.value && !!this.actual.value && !sameSize(this.actual.value, this.room.value),
  );
  private asked: Size[];

  /** `own` is a size that this client gave the terminal before this view existed. */
  constructor(own: Size | null) {
    this.asked = own ? [own] : [];
  }

  /** A snapshot has told the terminal's size. */
  observe(size: Size): void {
    const changed = !sameSize(size, this.actual.peek());
    const matches = sameSize(size, this.room.peek());
    if (changed) this.actual.value = size;
    if (matches || changed)
      this.leads.value = matches || this.asked.some((asked) => sameSize(asked, size));
    if (matches) this.asked = [];
  }

  /** Takes the lead, and returns the size to ask for. */
  take(): Size | null {
    const room = this.room.peek();
    if (!room) return this.actual.peek();
    const unasked = !sameSize(room, this.asked.at(-1) ?? this.actual.peek());
    if (unasked) this.asked = [...this.asked, room].slice(-IN_FLIGHT);
    this.leads.value = true;
    return room;
  }

  /** True if the terminal follows this pane and has, or is about to get, another size. */
  due(): boolean {
    const room = this.room.peek();
    const differs = (size: Size | null | undefined): boolean => !!size && !sameSize(size, room);
    return (
      this.leads.peek() && !!room && (differs(this.actual.peek()) || differs(this.asked.at(-1)))
    );
  }
}
