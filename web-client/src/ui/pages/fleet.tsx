// The memory of all terminals together, against their budget.
import type { JSX } from "preact";
import type { Stats } from "../../generated/protocol";
import { bytes } from "../../model/wording";
import { useApp } from "../app";
import { Chart } from "../parts/chart";

export function Fleet({ stats: { fleet, memory } }: { stats: Stats }): JSX.Element {
  const { health } = useApp().host;
  const { memoryBytes, reservedBytes, roomBytes } = fleet;
  const budget = fleet.limits.memoryMax;
  const facts = [
    roomBytes !== null && `${bytes(roomBytes)} of room for new ones`,
    !!reservedBytes && `${bytes(reservedBytes)} reserved`,
    !!memory.pressure && `the host waits for memory ${Math.ceil(memory.pressure)}% of the time`,
  ];
  return (
    <section class="card">
      <div class="card-head">
        <div class="grow">
          <h2>Memory of all terminals</h2>
          <p class="muted">{facts.filter(Boolean).join(" · ")}</p>
        </div>
      </div>
      <p class="figure">
        {memoryBytes === null ? "Unknown" : bytes(memoryBytes)}{" "}
        <small>{budget === null ? "with no budget set" : `of a budget of ${bytes(budget)}`}</small>
      </p>
      <Chart
        label="Memory of all terminals"
        samples={health.samples.value}
        value={(sample) => sample.stats.fleet.memoryBytes}
        format={bytes}
        floor={budget ?? 1 << 26}
      />
    </section>
  );
}
