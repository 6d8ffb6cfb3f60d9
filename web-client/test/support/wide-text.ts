// Rows of wide characters, and where a browser draws their ends.
import assert from "node:assert/strict";
import { eventually } from "./wait";

/** Each has a "!" after twelve columns. */
export const WIDE_ROWS = ["123456789012!", "日本語の文字!", "한국어ＡＢＣ!", "a😀b🚀e\u0301漢字x!"];

/** Runs in the page. The right edge of each row that ends in "!", in pixels. */
export function rightEdges() {
  return [...document.querySelectorAll(".xterm-rows > div")].flatMap((row) => {
    const last = [...row.children].findLast((span) => span.textContent.includes("!"))?.firstChild;
    if (!last) return [];
    const range = document.createRange();
    range.setStart(last, last.textContent.indexOf("!"));
    range.setEnd(last, range.startOffset + 1);
    return range.getBoundingClientRect().right;
  });
}

/** Runs in the page. The events of an input method, which no driver but Chromium's can operate. */
export function compose(data: string) {
  const field = document.activeElement as HTMLTextAreaElement;
  field.dispatchEvent(new CompositionEvent("compositionstart", { bubbles: true }));
  field.dispatchEvent(new CompositionEvent("compositionupdate", { bubbles: true, data }));
  field.value += data;
  field.dispatchEvent(new CompositionEvent("compositionend", { bubbles: true, data }));
}

export function assertAligned(read: () => Promise<number[]>) {
  return eventually(async () => {
    const edges = await read();
    assert.equal(edges.length, WIDE_ROWS.length);
    // A column is about 8 pixels wide.
    assert.ok(Math.max(...edges) - Math.min(...edges) < 3, `the rows end at ${edges}`);
  });
}
