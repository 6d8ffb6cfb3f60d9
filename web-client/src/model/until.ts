// Waits for a signal to reach a value, but not for ever.
import type { ReadonlySignal } from "@preact/signals-core";

/** Resolves to true once `holds` does, or to false after `patienceMs`. */
export function until<T>(
  source: ReadonlySignal<T>,
  holds: (value: T) => boolean,
  patienceMs: number,
): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (held: boolean): void => {
      clearTimeout(deadline);
      // A subscriber is first called before `subscribe` has returned.
      queueMicrotask(() => unsubscribe());
      resolve(held);
    };
    const deadline = setTimeout(finish, patienceMs, false);
    const unsubscribe = source.subscribe((value) => {
      if (holds(value)) finish(true);
    });
  });
}
