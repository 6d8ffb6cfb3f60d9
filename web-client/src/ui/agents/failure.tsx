// What a pane says when its agent's turn has ended in an error.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Terminal } from "../../generated/protocol";
import { statusMessage } from "../../model/status";
import { useApp } from "../app";

/** Give it the time of the failure as its key, so that dismissing one does not hide the next. */
export function TurnFailure({ terminal }: { terminal: Terminal }): JSX.Element | null {
  const app = useApp();
  const [dismissed, setDismissed] = useState(false);
  if (dismissed) return null;
  const dismiss = (): void => {
    setDismissed(true);
    app.shared.focusRequests.value++;
  };
  return (
    <div class="strip" role="alert">
      <span class="dot bad" />
      <p>
        <strong class="is-bad">The turn failed.</strong> {statusMessage(terminal)}
      </p>
      <span class="ways">
        <button class="button" onClick={dismiss}>
          Dismiss
        </button>
      </span>
    </div>
  );
}
