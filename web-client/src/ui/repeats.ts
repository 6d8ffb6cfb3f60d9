// Keeps the second click of a double click, and a held key, from whatever took the first one's place.
import { shortcutOf } from "./shortcuts";

/** The usual time for a double click. A browser that knows the user's own says so in `detail`. */
const DOUBLE_CLICK_MS = 500;
/** How far a mouse, and a finger, may stray between two clicks that are meant as one. */
const SLOP_PX = { mouse: 10, touch: 40 };
const CONTROL = "button, [role=option], .tab, .scrim";

interface Click {
  control: Element;
  x: number;
  y: number;
  slop: number;
}

/** Guards the whole page, for as long as it is open. */
export function ignoreStrayRepeats(): void {
  ignoreStrayClicks();
  ignoreStrayKeys();
}

function swallow(event: Event): void {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/**
 * A second click is stray if the control that took the first has moved, gone or been covered. One
 * on a control that stays, such as a key of the key bar, passes.
 *
 * Not every browser counts taps or middle clicks. So for a moment after each click the root has
 * `data-just-clicked`, under which the style sheet takes destructive buttons out of reach.
 */
function ignoreStrayClicks(): void {
  const root = document.documentElement;
  let first: Click | null = null;
  let slop = SLOP_PX.mouse;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const mark = (justClicked: boolean): void => {
    clearTimeout(timer);
    root.toggleAttribute("data-just-clicked", justClicked);
    if (justClicked) timer = setTimeout(mark, DOUBLE_CLICK_MS, false);
  };
  const isStray = ({ target, detail, button }: MouseEvent): boolean => {
    if (!first || !(target instanceof Element) || first.control.contains(target)) return false;
    if (first.control.contains(document.elementFromPoint(first.x, first.y))) return false;
    // A middle click closes a tab anywhere on it, and a press on the backdrop dismisses a dialog.
    const needsNoButton = button === 1 || target instanceof HTMLDialogElement;
    return detail > 1 || (needsNoButton && root.hasAttribute("data-just-clicked"));
  };
  const onPointer = (event: PointerEvent): void => {
    slop = event.pointerType === "mouse" ? SLOP_PX.mouse : SLOP_PX.touch;
    if (!first || Math.hypot(event.clientX - first.x, event.clientY - first.y) <= first.slop)
      return;
    first = null;
    mark(false);
  };
  const onMouse = (event: MouseEvent): void => {
    // A click with no count comes from the keyboard, or from a label.
    if (event.detail === 0) return;
    if (isStray(event)) return swallow(event);
    if (event.type !== "click" && event.type !== "auxclick") return;
    const control = event.target instanceof Element ? event.target.closest(CONTROL) : null;
    first = control && { control, x: event.clientX, y: event.clientY, slop };
    mark(first !== null);
  };
  for (const name of ["pointerdown", "pointermove"] as const)
    addEventListener(name, onPointer, { capture: true });
  for (const name of ["mousedown", "mouseup", "click", "auxclick", "dblclick"] as const)
    addEventListener(name, onMouse, { capture: true });
}

/**
 * A held key repeats only where it was pressed. Otherwise Ctrl+D would end one shell after another,
 * and the Enter that chose a command would answer its question, or an agent's.
 */
function ignoreStrayKeys(): void {
  let pressedIn: EventTarget | null = null;
  const onKeyDown = (event: KeyboardEvent): void => {
    const { target, key, repeat } = event;
    if (!repeat) pressedIn = target;
    // Shortcuts have their own rule, and arrows and Tab are meant to move on through a list.
    if (target === pressedIn || shortcutOf(event)) return;
    const inTerminal = target instanceof Element && target.closest(".xterm");
    if (inTerminal || key === "Enter" || key === " ") swallow(event);
  };
  addEventListener("keydown", onKeyDown, { capture: true });
}
