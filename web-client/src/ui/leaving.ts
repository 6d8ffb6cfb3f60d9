// Has the browser ask before the page is left, when that would lose something or is likely a slip.
import type { App } from "./app";
import type { Apps } from "./hosts/apps";

/** The Keyboard Lock API, which Chromium alone has, and only over HTTPS or on localhost. */
const { keyboard } = navigator as { keyboard?: { lock?(codes: string[]): Promise<void> } };

/** Browsers keep Ctrl with the first three for themselves, and leave full screen at Escape. */
const LOCKED_KEYS = ["KeyW", "KeyT", "KeyN", "Escape"];

/** Whether full screen can give a terminal the keys that the browser keeps otherwise. */
export function canLockKeyboard(): boolean {
  return document.fullscreenEnabled && !!keyboard?.lock;
}

/** The lock holds only while the page is in full screen, so nothing has to undo it. */
export async function toggleFullScreen(): Promise<void> {
  if (document.fullscreenElement) return document.exitFullscreen();
  await document.documentElement.requestFullscreen();
  await keyboard?.lock?.(LOCKED_KEYS);
}

/** Guards the page for as long as it is open. */
export function guardLeaving(apps: Apps): void {
  // A page never hears Ctrl+W, but it does hear the Ctrl.
  let controlIsDown = false;
  for (const name of ["keydown", "keyup"] as const)
    addEventListener(name, (event) => (controlIsDown = event.ctrlKey), { capture: true });
  addEventListener("blur", () => (controlIsDown = false));
  addEventListener("beforeunload", (event) => {
    const wouldLose = apps.all.peek().some(hasUnsentWork);
    if (!wouldLose && !mayMeanTheTerminal(apps.shown.peek(), controlIsDown)) return;
    event.preventDefault();
    // Chrome before 119 goes by this alone.
    event.returnValue = true;
  });
}

/** What only this page holds. A queued close is not among it, since that is in storage. */
export function hasUnsentWork(app: App): boolean {
  const { drafts, messageDrafts, taskDraft, queued } = app;
  const { store, views, uploads } = app.host;
  const { terminals } = store.scene.peek();
  const hasDraft = [drafts, messageDrafts]
    .flatMap((texts) => Object.entries(texts.peek()))
    .some(([id, text]) => text.trim() !== "" && terminals.has(id));
  return (
    hasDraft ||
    // A task whose dialog was cancelled is kept only as a convenience.
    (!!app.dialog.peek() && taskDraft.peek().trim() !== "") ||
    views.hasUnsentInput ||
    !!app.shared.opening.peek()?.typed.length ||
    uploads.active.peek().size > 0 ||
    queued > 0
  );
}

/** Ctrl+W is a command in most full-screen programs, and deletes a word at any prompt. */
function mayMeanTheTerminal(app: App, controlIsDown: boolean): boolean {
  const { store, view } = app;
  const isRunning = store.terminal.peek()?.state === "running";
  if (!view?.shown.peek() || !isRunning || !store.writable.peek() || document.hidden) return false;
  const hasKeyboard = document.activeElement === view.term.textarea;
  // A phone has no Ctrl+W unless someone types straight into the terminal, with real keys.
  if (view.term.buffer.active.type === "alternate")
    return !app.shared.touch.peek() || controlIsDown;
  return hasKeyboard && controlIsDown && view.hasOpenLine;
}
