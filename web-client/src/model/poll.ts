// Asks the server again and again, for what brings no events.

/** Asks now and `intervalMs` after each answer, until the result is called. */
export function poll(ask: () => Promise<void>, intervalMs: number): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let stopped = false;
  const again = (): void => {
    if (!stopped) timer = setTimeout(round, intervalMs);
  };
  // A failure leaves the last answer standing; the state of the link says why.
  const round = (): void => void ask().then(again, again);
  round();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
