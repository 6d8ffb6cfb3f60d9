// How the server is doing: its planes' lag and its memory, now and over the last minutes.
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Planes, PlaneState } from "../../generated/protocol";
import { poll } from "../../model/poll";
import { bytes, count, duration, type Tone, visible } from "../../model/wording";
import { useApp } from "../app";
import { Chart } from "../parts/chart";
import { Spinner } from "../parts/controls";
import { verdictOf } from "../hosts/verdict";
import { Fleet } from "./fleet";
import { Kills, MemoryByTerminal } from "./memory";

const INTERVAL_MS = 1000;

const PLANES: readonly [keyof Planes, string, string][] = [
  ["heartbeat", "Heartbeat plane", "Sockets, pings and probes"],
  ["work", "Work plane", "Calls and routing"],
  ["store", "Store", "Writes to the state directory"],
];
const TONES: Record<PlaneState, Tone> = {
  ok: "good",
  starting: "busy",
  stalled: "warn",
  full: "warn",
  failed: "bad",
};

function lag(ms: number): string {
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

interface FigureProps {
  label: string;
  value: string;
  note: string;
}

function Figure({ label, value, note }: FigureProps): JSX.Element {
  return (
    <section class="card">
      <h2 class="muted">{label}</h2>
      <p class="figure">{value}</p>
      <p class="muted">{note}</p>
    </section>
  );
}

export function HealthPage(): JSX.Element {
  const app = useApp();
  useEffect(() => poll(() => app.host.health.ask(), INTERVAL_MS), []);
  const [samples, stats] = [app.host.health.samples.value, app.host.health.latest.value];
  if (!stats) {
    return (
      <div class="empty">
        <Spinner />
        <p>Waiting for the server's figures.</p>
      </div>
    );
  }
  const { memory, terminals, containment } = stats;
  const { hostTotalBytes: total, hostAvailableBytes: available } = memory;
  return (
    <div class="page" tabIndex={0} role="region" aria-label="Health">
      {stats.stalledPaths.length > 0 && (
        <p class="caution">
          The disk does not answer at {stats.stalledPaths.map(visible).join(", ")}.
        </p>
      )}
      <div class="cards four">
        <Figure
          label="Server"
          value={verdictOf(app).label}
          note={`Berth ${stats.release}, up ${duration(stats.uptimeSeconds)}`}
        />
        <Figure
          label="Terminals"
          value={`${terminals.running} running`}
          note={`${terminals.ended} ended, ${stats.queued.length > 0 ? `${stats.queued.length} waiting, ` : ""}${count(stats.connections, "connection")}`}
        />
        <Figure
          label="Host memory"
          value={available === null ? "Unknown" : `${bytes(available)} free`}
          note={`${total === null ? "" : `Of ${bytes(total)}. `}Berth uses ${bytes((memory.gatewayBytes ?? 0) + (memory.workersBytes ?? 0))}`}
        />
        <Figure
          label="Containment"
          value={containment.level}
          note={`Terminals ${containment.survivesRestart ? "survive" : "end with"} a restart`}
        />
      </div>
      <Kills />
      <div class="cards">
        {PLANES.map(([name, label, about]) => (
          <section key={name} class="card">
            <div class="card-head">
              <div class="grow">
                <h2>{label}</h2>
                <p class="muted">{about}</p>
              </div>
              <span class="badge">
                <span class={`dot ${TONES[stats.planes[name].state]}`} /> {stats.planes[name].state}
              </span>
            </div>
            <p class="figure">
              {lag(stats.planes[name].lagMs)} <small>lag</small>
            </p>
            <Chart
              label={`${label} lag`}
              samples={samples}
              value={(sample) => sample.stats.planes[name].lagMs}
              format={lag}
              floor={20}
            />
          </section>
        ))}
      </div>
      <Fleet stats={stats} />
      <MemoryByTerminal />
    </div>
  );
}
