// The server's table of character widths.
import { widthSteps } from "../generated/widths";

/** Runs of equal width, in order, each as `firstCodePoint << 2 | width`. */
const widthRuns: number[] = [];
for (const step of widthSteps) widthRuns.push(((widthRuns.at(-1) ?? 0) & ~3) + step);

/** The number of cells that a character takes by itself. */
export function widthOf(codePoint: number): 0 | 1 | 2 {
  if (codePoint >= 0x20 && codePoint < 0x7f) return 1;
  let low = 0;
  let high = widthRuns.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if ((widthRuns[middle] ?? 0) >> 2 <= codePoint) low = middle;
    else high = middle;
  }
  return ((widthRuns[low] ?? 1) & 3) as 0 | 1 | 2;
}
