// Reads predictive echo off a page, and types in ways that do not depend on the link's timing.
import type { Page } from "playwright-core";
import type { Delay } from "./delay";
import { becomes, eventually } from "./wait";
import { pane } from "./world";

/** The characters that the overlay shows, or null if there is no overlay. */
export function predicted(page: Page) {
  return pane(page).evaluate(
    (element) => element.querySelector(".predictions")?.textContent.trim() ?? null,
  );
}

/** Types letters until one is predicted, which takes a confirmed echo, and waits for the last echo. */
export async function warmUp(page: Page) {
  let count = 0;
  await eventually(async () => {
    // Different ones, or the echo of a key from before the predictor began could pass for a later one's.
    await page.keyboard.press("abcdefgh"[count++ % 8]);
    await page.locator(".predictions").waitFor({ state: "attached", timeout: 150 });
  });
  await becomes(() => predicted(page), null);
}

/** Runs `act` while nothing reaches the page, so that whatever it then shows is predicted. */
export async function whileHeld(delay: Delay, act: () => Promise<unknown>) {
  delay.hold();
  try {
    await act();
  } finally {
    delay.release();
  }
}

/** From now on, collects every character that an overlay shows, however briefly. */
export async function watchPredictions(page: Page) {
  const seen = await page.evaluateHandle(() => {
    const texts: string[] = [];
    new MutationObserver(() => {
      for (const overlay of document.querySelectorAll(".predictions"))
        texts.push(overlay.textContent);
    }).observe(document.body, { childList: true, subtree: true });
    return texts;
  });
  return async () => (await seen.jsonValue()).join("");
}
