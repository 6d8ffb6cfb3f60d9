// Turns predictive echo on for a terminal while its link is slow. Only then is its code fetched.
import { computed, effect } from "@preact/signals-core";
import type { Terminal } from "@xterm/xterm";
import type { Link } from "../link/link";
import { Lazy } from "../model/lazy";
import type { Settings } from "../model/settings";
import type { Stream } from "../model/stream";

/** Below this round trip, the real echo feels immediate. */
const PREDICT_FROM_MS = 60;
/** Lower, so that a link near the limit does not switch back and forth. */
const PREDICT_UNTIL_MS = 40;

const driverCode = new Lazy(() => import("../echo/driver"));

/** Returns what turns it off for good. */
export function predictEcho(
  term: Terminal,
  stream: Stream,
  link: Link,
  settings: Settings,
): () => void {
  let isSlow = false;
  const isWanted = computed(() => {
    isSlow = link.steadyRoundTripMs.value >= (isSlow ? PREDICT_UNTIL_MS : PREDICT_FROM_MS);
    return isSlow && settings.current.value.echo === "auto" && stream.state.value.name === "live";
  });
  return effect(() => {
    const code = isWanted.value && driverCode.value;
    if (!code) return;
    const driver = new code.EchoDriver(term, () => link.steadyRoundTripMs.peek());
    stream.echo = driver;
    return () => {
      stream.echo = null;
      driver.stop();
    };
  });
}
