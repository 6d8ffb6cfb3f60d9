// The states of a pane. Each is left by an event that is sure to come, or by a button that it offers.

export type PaneState =
  /** Hidden: it has no stream and no renderer. */
  | { name: "parked" }
  /** Shown, but the link is down or the program is still starting. */
  | { name: "waiting" }
  | { name: "attaching"; failures: number }
  | { name: "live" }
  /** It tries again by itself, less and less often. */
  | { name: "failed"; failures: number; reason: string }
  /** It shows the last screen. */
  | { name: "ended" }
  /** The server does not have this terminal. */
  | { name: "gone"; reason: string };

export type PaneEvent =
  /** What the pane has to work with has changed: the link, the incarnation, or whether it is shown. */
  | { type: "inputs"; shown: boolean; reachable: boolean }
  | { type: "caughtUp" }
  | { type: "ended" }
  | { type: "broke"; reason: string }
  | { type: "missing"; reason: string }
  | { type: "retry" };

export type WayOut = "retry" | "restart" | "close";

export function step(state: PaneState, event: PaneEvent): PaneState {
  const attached = state.name === "attaching" || state.name === "live";
  switch (event.type) {
    case "inputs":
      if (!event.shown) return { name: "parked" };
      return event.reachable ? { name: "attaching", failures: 0 } : { name: "waiting" };
    case "caughtUp":
      return state.name === "attaching" ? { name: "live" } : state;
    case "ended":
      return attached ? { name: "ended" } : state;
    case "broke": {
      if (!attached) return state;
      // A stream that worked gets one silent attempt: a break is routine when a worker is replaced.
      if (state.name === "live") return { name: "attaching", failures: 0 };
      return { name: "failed", failures: state.failures + 1, reason: event.reason };
    }
    case "missing":
      return attached ? { name: "gone", reason: event.reason } : state;
    case "retry":
      if (state.name === "failed") return { name: "attaching", failures: state.failures };
      return state.name === "gone" ? { name: "attaching", failures: 0 } : state;
  }
}

/** The buttons that a pane shows, besides the close button that every tab has. */
export function waysOut(state: PaneState): WayOut[] {
  switch (state.name) {
    case "failed":
      return ["retry", "close"];
    case "ended":
      return ["restart", "close"];
    case "gone":
      return ["close"];
    default:
      return [];
  }
}

export function retryDelay(failures: number): number {
  return Math.min(15_000, 250 * 2 ** failures);
}
