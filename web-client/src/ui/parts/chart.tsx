// A line over the last few minutes, drawn in SVG.
import type { JSX } from "preact";
import { type Sample, SPAN_MS } from "../../model/health";

/** Samples further apart than this were taken either side of an outage, and are not joined. */
const GAP_MS = 12_000;
/** A page that has just opened has little past, and spreads it over this much of the axis. */
const SHORTEST_SPAN_MS = 30_000;

interface ChartProps {
  label: string;
  samples: readonly Sample[];
  value(sample: Sample): number | null | undefined;
  format(value: number): string;
  /** The top of the scale is never lower, so that noise does not look like trouble. */
  floor: number;
  /** Without axes. */
  small?: boolean;
}

export function Chart({ label, samples, value, format, floor, small }: ChartProps): JSX.Element {
  const points = samples.flatMap((sample) => {
    const y = value(sample);
    return typeof y === "number" ? [{ at: sample.at, y }] : [];
  });
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.min(SPAN_MS, Math.max(SHORTEST_SPAN_MS, end - (samples[0]?.at ?? 0)));
  const peak = Math.max(0, ...points.map(({ y }) => y));
  const top = Math.max(floor, peak * 1.15);
  const runs: [number, number][][] = [];
  points.forEach(({ at, y }, index) => {
    if (at - (points[index - 1]?.at ?? -Infinity) > GAP_MS) runs.push([]);
    runs.at(-1)?.push([100 - ((end - at) / span) * 100, 98 - (y / top) * 96]);
  });
  const line = (run: [number, number][]): string => `M${run.join("L")}h0`;
  return (
    <div class={small ? "chart small" : "chart"}>
      {!small && <span class="scale">{format(top)}</span>}
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={`${label}: at most ${format(peak)}`}
      >
        <path class="area" d={runs.map((run) => `${line(run)}V100H${run[0]?.[0]}z`).join("")} />
        <path class="line" d={runs.map(line).join("")} />
      </svg>
      {!small && (
        <span class="axis">
          <span>{Math.round(span / 1000)} s ago</span>
          <span>now</span>
        </span>
      )}
    </div>
  );
}
