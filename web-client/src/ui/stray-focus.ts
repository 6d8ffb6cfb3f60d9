// Gives the keyboard back to the terminal when a control has taken it and has no use for it.
import type { Apps } from "./hosts/apps";

/**
 * Guards the whole page, for as long as it is open. A control that was reached by keyboard keeps
 * the focus until it goes away. One that was clicked or dragged keeps it only if it takes text.
 */
export function returnStrayFocus(apps: Apps): void {
  const giveBack = (): void => {
    const app = apps.shown.peek();
    if (app.shared.touch.peek() || app.dialog.peek() || app.page.peek() !== "terminals") return;
    // No terminal is shown yet, and a request would make the page forget the address that it awaits.
    if (!app.link.access.peek() || app.store.loading.peek()) return;
    const opening = app.shared.opening.peek();
    if (opening) opening.focus();
    else app.shared.focusRequests.value++;
  };
  const afterPointer = (event: MouseEvent): void => {
    const holder = document.activeElement;
    // A click with no count comes from the keyboard.
    if (event.type === "click" && event.detail === 0) return;
    // Moving the focus would end a selection, such as that of a notice's text.
    const isSelecting = !holder?.matches("button") && getSelection()?.type === "Range";
    if (!isSelecting && !holder?.matches("input, textarea, select")) giveBack();
  };
  for (const name of ["click", "auxclick", "dragend"] as const)
    addEventListener(name, afterPointer);

  // Browsers send no event when the element that has the focus is removed.
  const removals = new MutationObserver(() => {
    if (document.activeElement !== document.body) return;
    removals.disconnect();
    if (getSelection()?.type !== "Range") giveBack();
  });
  addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.closest(".xterm")) removals.disconnect();
    else removals.observe(document.body, { childList: true, subtree: true });
  });
}
