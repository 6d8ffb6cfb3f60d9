// Summaries of measured times.

export function percentile(times: number[], share: number) {
  return times.toSorted((a, b) => a - b)[Math.ceil(times.length * share) - 1];
}

export function summary(times: number[]) {
  return `p50 ${percentile(times, 0.5).toFixed(1)} ms, p95 ${percentile(times, 0.95).toFixed(1)} ms`;
}
