// Waiting for a condition, with a deadline that only a real failure reaches.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const PATIENCE_MS = 30_000;

/** Runs `check` until it stops throwing, and returns its result. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  patience = PATIENCE_MS,
): Promise<T> {
  const deadline = Date.now() + patience;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(30);
    }
  }
}

export function becomes(read: () => unknown, expected: unknown, patience?: number) {
  return eventually(async () => assert.deepEqual(await read(), expected), patience);
}
