// Code that the first view does not need, fetched when it is first asked for.
import { signal } from "@preact/signals-core";

export class Lazy<T> {
  /** A browser remembers an import that failed, so only a reload fixes it. */
  static readonly failed = signal(0);
  private readonly module = signal<T | null>(null);
  private loading: Promise<void> | undefined;

  constructor(private readonly fetch: () => Promise<T>) {}

  /** Null until it has come. Whoever reads it is run again then. */
  get value(): T | null {
    void this.load();
    return this.module.value;
  }

  /** Unlike `value`, this starts no fetch. */
  get hasCome(): boolean {
    return this.module.peek() !== null;
  }

  load(): Promise<void> {
    return (this.loading ??= this.fetch().then(
      (module) => void (this.module.value = module),
      () => void Lazy.failed.value++,
    ));
  }
}
