// What a view shows while it waits: a spinner, or a bar while a long message arrives.
import type { ComponentChildren, JSX } from "preact";
import { bytes } from "../../model/wording";
import { useApp } from "../app";
import { Spinner } from "./controls";

/** A shorter message takes about a second on a slow link, and its bar would only flicker. */
const LONG_BYTES = 64 * 1024;

interface LoadingProps {
  what: string;
  children?: ComponentChildren;
}

/** `children` go with the spinner. */
export function Loading({ what, children }: LoadingProps): JSX.Element {
  const progress = useApp().link.connection?.progress.value;
  return (
    <div class="empty grow">
      {progress && progress.total >= LONG_BYTES ? (
        <>
          <progress aria-label={`Loading ${what}`} value={progress.done} max={progress.total} />
          <p>
            Loading {what}: {bytes(progress.done)} of {bytes(progress.total)}
          </p>
        </>
      ) : (
        <>
          <Spinner />
          {children}
        </>
      )}
    </div>
  );
}
