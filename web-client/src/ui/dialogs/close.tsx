// Closing terminals: at once if nothing runs in them, and otherwise after a question.
import { type ReadonlySignal, signal } from "@preact/signals";
import type { JSX } from "preact";
import { type BusyTerminal, checkBusy, mayBeBusy } from "../../model/jobs";
import type { ShownTab } from "../../model/reconcile";
import { count, tabTitle, visible } from "../../model/wording";
import { type App, useApp } from "../app";
import { Spinner } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";

/** A check that takes longer shows the question meanwhile, so that a slow link holds nobody up. */
const QUIET_CHECK_MS = 1500;

/** The terminals whose check is under way. A second close of one of them adds nothing. */
const checking = new Set<string>();

/** Whether a close of one of this host's terminals waits for its check. */
export function isCheckingClose({ store }: App): boolean {
  return [...checking].some((id) => store.scene.peek().terminals.has(id));
}

/** Closes one terminal, after asking if a job or an agent runs in it. */
export function closeTerminal(app: App, id: string): void {
  const title = visible(app.store.scene.peek().terminals.get(id)?.title ?? "");
  void close(app, title, [id]);
}

/** Closes a tab. With several panes it always asks, since they go with one click. */
export function closeTab(app: App, tab: ShownTab): void {
  void close(app, tabTitle(tab, app.store.scene.peek()), tab.terminals);
}

/** Closes those of `ids` that are still ended: one may have been restarted since a menu listed it. */
export function closeEnded({ store }: App, ids: readonly string[]): void {
  store.closes.add(ids.filter((id) => store.scene.peek().terminals.get(id)?.state === "ended"));
}

async function close(app: App, title: string, ids: readonly string[]): Promise<void> {
  const { link, store } = app;
  if (ids.some((id) => checking.has(id))) return;
  const open = ids.flatMap((id) => store.scene.peek().terminals.get(id) ?? []).filter(mayBeBusy);
  if (open.length === 0 && ids.length === 1) return store.closes.add(ids);

  const busy = signal<BusyTerminal[] | null>(null);
  const question = <ConfirmClose title={title} ids={ids} busy={busy} />;
  let wasAsked = false;
  const ask = (): void => {
    // A dialog that was opened meanwhile may hold text, and be about to get an Enter.
    if (wasAsked || app.dialog.peek()) return;
    wasAsked = true;
    app.dialog.value = question;
  };
  const timer = setTimeout(ask, ids.length > 1 ? 0 : QUIET_CHECK_MS);
  let loginEnded = false;
  const stopListening = link.onLoginEnd(() => {
    loginEnded = true;
    clearTimeout(timer);
  });
  for (const id of ids) checking.add(id);
  const found = await Promise.all(
    open.map((terminal) => checkBusy(link, app.host.views, terminal)),
  );
  for (const id of ids) checking.delete(id);
  clearTimeout(timer);
  stopListening();

  const wasAnswered = wasAsked && app.dialog.peek() !== question;
  if (loginEnded || wasAnswered) return;
  busy.value = found.filter((one) => one !== null);
  if (busy.value.length === 0 && ids.length === 1) {
    if (wasAsked) app.closeDialog();
    return store.closes.add(ids);
  }
  ask();
  if (wasAsked) return;
  const action = { label: "Close…", run: (): void => void close(app, title, ids) };
  store.notices.show({ tone: "info", text: `“${title}” is still open: it may be busy.`, action });
}

interface ConfirmCloseProps {
  title: string;
  ids: readonly string[];
  /** Null until the check has ended. */
  busy: ReadonlySignal<BusyTerminal[] | null>;
}

function ConfirmClose({ title, ids, busy: { value: busy } }: ConfirmCloseProps): JSX.Element {
  const { link, store, name } = useApp();
  const several = ids.length > 1;
  const running = (busy ?? []).flatMap(({ terminal, jobs }) => {
    const commands = jobs?.length ? jobs : [visible(terminal.command.join(" "))];
    return commands.filter(Boolean).map((command) => ({ terminal, command }));
  });
  return (
    <Dialog title={`Close “${title}”?`}>
      <Form
        action={several ? "Close tab" : "Close terminal"}
        danger
        submit={() => store.closes.add(ids)}
      >
        <p>
          {several
            ? `This ends its ${count(ids.length, "terminal")} and every process in them.`
            : "This ends every process that is running in it."}
        </p>
        {running.length > 0 && (
          <ul class="affected" tabIndex={0} aria-label="What runs">
            {running.map(({ terminal: { agent, title }, command }) => (
              <li>
                <code>{command}</code>
                <span class="muted">
                  {agent ? `agent ${visible(agent.name)}` : several && visible(title)}
                </span>
              </li>
            ))}
          </ul>
        )}
        {!busy && (
          <p class="muted" role="status">
            <Spinner /> Asking the server what runs…
          </p>
        )}
        {busy?.some(({ jobs }) => jobs === null) && (
          <p class="caution">
            {link.connection
              ? "The server did not say what runs there now."
              : `${name ?? "The server"} is out of reach, so what runs there now is not known. The close is sent once it is back.`}
          </p>
        )}
      </Form>
    </Dialog>
  );
}
