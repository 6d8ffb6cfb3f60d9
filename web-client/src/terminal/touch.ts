// Scrolling by finger, which xterm.js does not do.
import type { Terminal } from "@xterm/xterm";

/** A finger that moves less has tapped. */
const SLOP_PX = 8;
/** The share of its speed that a flung page keeps from one millisecond to the next. */
const FRICTION = 0.997;
const SLOWEST_PX_PER_MS = 0.05;

/** `wheel` turns the mouse wheel for a program that scrolls by itself. Sideways pans are the browser's. */
export function scrollByTouch(
  host: HTMLElement,
  term: Terminal,
  wheel: (turn: () => void) => void,
): void {
  let finger: { id: number; x: number; y: number; at: number; moved: boolean } | null = null;
  let [speed, remainder, frame] = [0, 0, 0];
  const programScrolls = (): boolean =>
    term.buffer.active.type === "alternate" || term.modes.mouseTrackingMode !== "none";

  const scroll = (pixels: number, clientX: number, clientY: number): void => {
    const screen = host.querySelector<HTMLElement>(".xterm-screen");
    const { viewportY, baseY } = term.buffer.active;
    // A terminal that is taller than its pane is panned to its edge before its history moves.
    const top = host.scrollTop;
    if (viewportY === baseY) host.scrollTop += pixels;
    if (!screen?.offsetHeight || host.scrollTop !== top) return;
    remainder += pixels / (screen.offsetHeight / term.rows);
    const lines = Math.trunc(remainder);
    remainder -= lines;
    if (!programScrolls()) return term.scrollLines(lines);
    const init = {
      deltaY: Math.sign(lines),
      deltaMode: WheelEvent.DOM_DELTA_LINE,
      clientX,
      clientY,
    };
    for (let left = Math.abs(lines); left > 0; left--) {
      wheel(() =>
        screen.dispatchEvent(new WheelEvent("wheel", { ...init, bubbles: true, cancelable: true })),
      );
    }
  };

  const glide = (before: number): void => {
    frame = requestAnimationFrame(() => {
      const now = performance.now();
      speed *= FRICTION ** (now - before);
      if (Math.abs(speed) < SLOWEST_PX_PER_MS || !host.isConnected || programScrolls()) return;
      scroll(speed * (now - before), 0, 0);
      glide(now);
    });
  };

  host.addEventListener("pointerdown", (event) => {
    cancelAnimationFrame(frame);
    const { pointerId: id, clientX: x, clientY: y, timeStamp: at } = event;
    finger =
      event.pointerType === "touch" && event.isPrimary ? { id, x, y, at, moved: false } : null;
    speed = 0;
  });
  host.addEventListener("pointermove", (event) => {
    if (finger?.id !== event.pointerId) return;
    const pixels = finger.y - event.clientY;
    if (!finger.moved && Math.abs(pixels) < SLOP_PX) return;
    if (!finger.moved) host.setPointerCapture(finger.id);
    speed = 0.6 * (pixels / Math.max(1, event.timeStamp - finger.at)) + 0.4 * speed;
    finger = { ...finger, y: event.clientY, at: event.timeStamp, moved: true };
    scroll(pixels, event.clientX, event.clientY);
  });
  host.addEventListener("pointercancel", () => (finger = null));
  // Or the browser makes a fling of its own, with nothing to move, and spends the next tap on stopping it.
  host.addEventListener(
    "touchmove",
    (event) => finger?.moved && event.cancelable && event.preventDefault(),
    { passive: false },
  );
  host.addEventListener("pointerup", (event) => {
    const flung = finger?.moved && event.timeStamp - finger.at < 80;
    if (flung && !matchMedia("(prefers-reduced-motion: reduce)").matches) glide(performance.now());
    finger = null;
  });
}
