// The latest results of the calls that views repeat, so that the server sends only those that changed.
import type { Connection, Method, Params, Result } from "./connection";

/** The polls of the sidebar, and the diffs of the last few worktrees, each of up to 2 MiB. */
const KEPT_RESULTS = 16;

interface Entry {
  result: unknown;
  digest: string;
  /** Settles when the latest call has been answered. */
  idle: Promise<unknown>;
}

export class ResultCache {
  /** By method and parameters, the least recently used first. */
  private readonly entries = new Map<string, Entry>();

  /** Asks the server every time. An unchanged result is the same object as before. */
  fetch<M extends Method>(
    connection: Connection,
    method: M,
    params: Params<M>,
  ): Promise<Result<M>> {
    const entry = this.use(JSON.stringify([method, params]));
    // A view that is opened again while its result is arriving waits for that, and gets no second copy.
    const answer = entry.idle.then(async () => {
      const { result, digest } = await connection.callIfChanged(method, params, entry.digest);
      entry.result = result ?? entry.result;
      entry.digest = digest;
      return entry.result as Result<M>;
    });
    entry.idle = answer.catch(() => {});
    return answer;
  }

  private use(key: string): Entry {
    const entry = this.entries.get(key) ?? { result: null, digest: "", idle: Promise.resolve() };
    this.entries.delete(key);
    this.entries.set(key, entry);
    for (const oldest of [...this.entries.keys()].slice(0, -KEPT_RESULTS))
      this.entries.delete(oldest);
    return entry;
  }
}
