// The axe accessibility check.
import assert from "node:assert/strict";
import axe from "axe-core";
import type { Page } from "playwright-core";

export async function accessible(page: Page, where: string) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  // The rows are a picture of what a program drew, in the program's colours.
  const { violations } = await page.evaluate(() =>
    window.axe.run({ exclude: [".xterm-rows"] }, { resultTypes: ["violations"], preload: false }),
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${where}: ${id}: ${node.html} ${node.failureSummary}`),
    ),
    [],
  );
}
