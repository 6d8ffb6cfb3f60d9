// What a pane says about itself, and the ways out that it offers.
import { ArrowDown, Scaling } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Terminal } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { type PaneState, type WayOut, waysOut } from "../../model/pane";
import { bytes, terminalVerdict, type Verdict, visible } from "../../model/wording";
import type { View } from "../../terminal/view";
import { resume, sendMessage } from "../agents/commands";
import { useApp } from "../app";
import { closeTerminal } from "../dialogs/close";
import { pendingClose, verdictOf as wayVerdict } from "../hosts/verdict";
import { onDemand } from "../on-demand";
import { Spinner } from "../parts/controls";
import { restart } from "./commands";

/** Every key is unsent for one round trip, which is not worth a note or a frame. */
const UNSENT_TIMEOUT_MS = 600;

const LABELS: Record<WayOut, string> = { retry: "Retry", restart: "Restart", close: "Close pane" };

const CLOSING: Verdict = { tone: "busy", label: "Close pending" };

function verdictOf(state: PaneState, terminal: Terminal): Verdict | null {
  if (state.name === "gone")
    return { tone: "bad", label: "This terminal is gone", detail: state.reason };
  if (state.name === "failed")
    return { tone: "warn", label: "Cannot show this terminal", detail: state.reason };
  const verdict = terminalVerdict(terminal);
  if (verdict.tone !== "good") return verdict;
  if (state.name === "ended") return { tone: "busy", label: "Ending" };
  return state.name === "attaching" ? { tone: "busy", label: "Connecting" } : null;
}

export function PaneStatus({ view, terminal }: { view: View; terminal: Terminal }): JSX.Element {
  const app = useApp();
  const { store } = app;
  const state = view.stream.state.value;
  const closing = pendingClose(app, terminal.id);
  // A host that is well confirms a close within a round trip, which is a passing state.
  const verdict =
    closing && wayVerdict(app).tone === "good" ? CLOSING : (closing ?? verdictOf(state, terminal));
  const writable = store.writable.value;
  const actual = view.sizing.actual.value;
  const kill = app.freshKill(terminal);
  const ended = terminal.state === "ended" && state.name !== "gone";
  const resuming = ended && resume(app, terminal);
  const waking = ended && sendMessage(app, terminal);
  // An ended terminal can be restarted or closed even while its last screen cannot be fetched.
  const offered = new Set([...waysOut(state), ...(ended ? waysOut({ name: "ended" }) : [])]);
  // A phone has room for three buttons, and the menu has Restart too.
  if (resuming && waking) offered.delete("restart");
  const ways = [...offered].filter(
    (way) => way === "retry" || (writable && (way === "close" || ended)),
  );
  const { question, failed, since } = terminal.status;
  const running = terminal.state === "running";
  // Reading it fetches it, which a plain shell has no need of.
  const parts = question || failed || terminal.messages ? onDemand.value : null;
  const take = (way: WayOut): void => {
    if (way === "retry") view.stream.retry();
    else if (way === "restart") restart(app, terminal.id);
    else if (state.name === "gone") store.closes.add([terminal.id]);
    else closeTerminal(app, terminal.id);
  };
  const then = (act: () => void) => (): void => {
    act();
    app.shared.focusRequests.value++;
  };
  const isPassing = verdict?.tone === "busy";
  const verdictStrip = verdict && (
    <div class={isPassing ? "strip late" : "strip"} role="status">
      {isPassing ? <Spinner /> : <span class={`dot ${verdict.tone}`} />}
      <p>
        <strong>{verdict.detail ? `${verdict.label}.` : verdict.label}</strong>{" "}
        {verdict.detail && sentence(verdict.detail)}
      </p>
      <span class="ways">
        {resuming && (
          <button class="button primary" onClick={resuming.run}>
            Resume
          </button>
        )}
        {waking && (
          <button class="button" onClick={waking.run}>
            Message…
          </button>
        )}
        {ways.map((way) => (
          <button key={way} class="button" data-destructive onClick={() => take(way)}>
            {LABELS[way]}
          </button>
        ))}
      </span>
    </div>
  );
  return (
    <>
      <div class="pane-overlay">
        {(view.scrolledBack.value || view.pan.away.value) && (
          <button class="chip" onClick={then(() => view.showLatest())}>
            <ArrowDown /> Latest
          </button>
        )}
        {isPassing && verdictStrip}
      </div>
      <div class="pane-status">
        <div class="chips">
          {parts && <parts.MessageChip terminal={terminal} />}
          {writable && state.name === "live" && running && actual && view.sizing.foreign.value && (
            <button
              class="chip"
              title="The terminal's size is not this pane's. Typing here also fits it."
              onClick={then(() => view.claim())}
            >
              <Scaling /> {actual.cols}×{actual.rows} · Fit here
            </button>
          )}
        </div>
        {[...app.host.uploads.active.value].map(
          ([key, { terminal: id, name, sent, size, cancel }]) =>
            id === terminal.id && (
              <div key={key} class="strip">
                <p>Uploading {visible(name)}</p>
                <progress aria-label={`Upload of ${visible(name)}`} value={sent} max={size || 1} />
                <button class="button" data-destructive onClick={then(cancel)}>
                  Cancel
                </button>
              </div>
            ),
        )}
        <Unsent view={view} />
        {kill && (
          <div class="strip" role="status">
            <span class="dot bad" />
            <p>
              <strong>Out of memory.</strong> {sentence(visible(kill.message))}
              {kill.kills > 1 && ` That makes ${kill.kills} processes.`}
            </p>
            <span class="ways">
              <button
                class="button"
                onClick={then(() => app.host.knownKills.set(terminal.id, kill.at))}
              >
                Dismiss
              </button>
            </span>
          </div>
        )}
        {parts && running && failed && <parts.TurnFailure key={since} terminal={terminal} />}
        {!isPassing && verdictStrip}
        {/* Last, so that nothing that comes or goes moves its buttons. */}
        {parts && running && question && (
          <parts.QuestionCard key={question.id} terminal={terminal.id} question={question} />
        )}
      </div>
    </>
  );
}

function Unsent({ view }: { view: View }): JSX.Element | null {
  const app = useApp();
  const unsent = view.stream.unsent.value;
  const [late, setLate] = useState(false);
  useEffect(() => {
    if (unsent === 0) return setLate(false);
    const timer = setTimeout(setLate, UNSENT_TIMEOUT_MS, true);
    return () => clearTimeout(timer);
  }, [unsent === 0]);
  if (unsent === 0 || !late) return null;
  const discard = (): void => {
    view.stream.discardInput();
    app.shared.focusRequests.value++;
  };
  const cause = view.stream.state.value.name === "live" ? "the terminal" : "the connection";
  return (
    <div class="strip">
      <Spinner />
      <p>
        {bytes(unsent)} of input is waiting for {cause}.
      </p>
      <button class="button" data-destructive onClick={discard}>
        Discard
      </button>
    </div>
  );
}
