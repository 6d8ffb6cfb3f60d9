// How long ago something began, kept up to date.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { duration } from "../../model/wording";

/** It shows whole minutes, so that nothing on the page ticks. */
const REFRESH_MS = 15_000;

export function Age({ since }: { since: string }): JSX.Element {
  const [, refresh] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => refresh(Date.now()), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const seconds = (Date.now() - Date.parse(since)) / 1000;
  return <time dateTime={since}>{seconds < 60 ? "now" : duration(seconds)}</time>;
}
