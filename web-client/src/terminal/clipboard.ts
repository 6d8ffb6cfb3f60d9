// Copying, also where the browser refuses a page that was not just tapped or did not come over HTTPS.
import type { Notices } from "../model/notices";
import { count, visible } from "../model/wording";

const PREVIEW_CHARACTERS = 60;

async function write(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const fill = (event: ClipboardEvent): void => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
      event.stopPropagation();
    };
    document.addEventListener("copy", fill, true);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill, true);
    return copied;
  }
}

/** Copies now, or else offers a button that does. */
export async function copy(text: string, notices: Notices): Promise<void> {
  if (await write(text)) notices.info(`Copied ${count([...text].length, "character")}.`);
  else offerCopy(text, notices);
}

export function offerCopy(text: string, notices: Notices): void {
  const preview =
    visible(text.slice(0, PREVIEW_CHARACTERS)) + (text.length > PREVIEW_CHARACTERS ? "…" : "");
  const run = async (): Promise<void> => {
    if (!(await write(text)))
      notices.problem("The browser does not let this page use the clipboard.");
  };
  notices.show({
    tone: "info",
    text: `Ready to copy: ${preview}`,
    action: { label: "Copy", run: () => void run() },
  });
}

/** The text that an OSC 52 sequence sets. Null for a query: no program gets to read the clipboard. */
export function decodeOsc52(payload: string): string | null {
  try {
    const binary = atob(payload.slice(payload.indexOf(";") + 1));
    return new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0))) || null;
  } catch {
    return null;
  }
}
