// The WebGL renderer, for as long as a pane is shown and the browser keeps its context alive.
import type { WebglAddon } from "@xterm/addon-webgl";
import type { Terminal } from "@xterm/xterm";
import { Lazy } from "../model/lazy";
import type { Preferences } from "../model/settings";

/** Browsers allow 16 contexts, and take the oldest away from a page that asks for more. */
const CONTEXTS = 12;

export const webglAddon = new Lazy(() => import("@xterm/addon-webgl"));

let inUse = 0;
let accelerated: boolean | undefined;

/** WebGL that is emulated on the processor is slower than the DOM renderer. */
export function wantsWebgl(choice: Preferences["renderer"]): boolean {
  if (choice !== "auto") return choice === "webgl";
  if (accelerated === undefined) {
    const gl = document
      .createElement("canvas")
      .getContext("webgl2", { failIfMajorPerformanceCaveat: true });
    const about = gl?.getExtension("WEBGL_debug_renderer_info");
    const name = about ? String(gl?.getParameter(about.UNMASKED_RENDERER_WEBGL)) : "";
    accelerated = !!gl && !/swiftshader|llvmpipe|software/i.test(name);
    gl?.getExtension("WEBGL_lose_context")?.loseContext();
  }
  return accelerated;
}

/** Returns what releases it, or null if the terminal stays on the DOM renderer. */
export function startWebgl(term: Terminal, lost: () => void): (() => void) | null {
  const module = webglAddon.value;
  if (!module || inUse >= CONTEXTS) return null;
  let addon: WebglAddon | undefined;
  try {
    addon = new module.WebglAddon();
    term.loadAddon(addon);
  } catch {
    addon?.dispose();
    return null;
  }
  inUse++;
  addon.onContextLoss(lost);
  const canvases = [...(term.element?.querySelectorAll("canvas") ?? [])];
  return () => {
    inUse--;
    addon.dispose();
    // The addon leaves its context to the garbage collector, which may come too late for the limit.
    for (const canvas of canvases)
      canvas.getContext("webgl2")?.getExtension("WEBGL_lose_context")?.loseContext();
  };
}
