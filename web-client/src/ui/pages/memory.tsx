// The memory of each terminal's processes, the largest first, and the kills for want of it.
import type { JSX } from "preact";
import { localTime, sentence } from "../../link/error";
import { bytes, consumption, count, placeName, visible } from "../../model/wording";
import { useApp } from "../app";
import { Chart } from "../parts/chart";

/** Whoever looks here looks for the hogs. */
const SHOWN = 20;

/** The last kill in each terminal that is still listed, the latest first. */
export function Kills(): JSX.Element | null {
  const app = useApp();
  const scene = app.store.scene.value;
  const kills = [...scene.terminals.values()]
    .flatMap((terminal) => (terminal.outOfMemory ? { terminal, ...terminal.outOfMemory } : []))
    .sort((a, b) => b.at.localeCompare(a.at));
  if (kills.length === 0) return null;
  return (
    <section class="card">
      <h2>Killed for memory</h2>
      <ul class="kills" aria-label="Killed for memory">
        {kills.map(({ terminal, at, kills: times, message }) => {
          const worktree = scene.worktrees.get(terminal.worktree ?? "");
          const facts = [
            worktree && placeName(worktree, scene),
            localTime(at),
            times > 1 && `${times} kills`,
          ];
          return (
            <li key={terminal.id}>
              <button onClick={() => app.show(terminal.id)}>
                <strong>{visible(terminal.title)}</strong>{" "}
                <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
              </button>
              <p>{sentence(visible(message))}</p>
            </li>
          );
        })}
      </ul>
    </section>
  );
}

export function MemoryByTerminal(): JSX.Element {
  const app = useApp();
  const [samples, scene] = [app.host.health.samples.value, app.store.scene.value];
  const all = [...app.host.health.usage.value.values()].filter(({ id }) => scene.terminals.has(id));
  const largest = all.sort((a, b) => b.memoryBytes - a.memoryBytes).slice(0, SHOWN);
  const total = all.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0);
  return (
    <section class="card">
      <div class="card-head">
        <div class="grow">
          <h2>Memory per terminal</h2>
          <p class="muted">
            {all.length === 0
              ? "No running terminal has been measured."
              : `${bytes(total)} in ${count(all.length, "terminal")}.`}
            {all.length > SHOWN && ` These are the largest ${SHOWN}.`}
          </p>
        </div>
      </div>
      <ul class="hogs">
        {largest.map((used) => {
          const { id, memoryBytes } = used;
          const terminal = scene.terminals.get(id);
          const [title, worktree] = [
            visible(terminal?.title ?? id),
            scene.worktrees.get(terminal?.worktree ?? ""),
          ];
          const width = `${(100 * memoryBytes) / (largest[0]?.memoryBytes || 1)}%`;
          return (
            <li key={id}>
              <button class="clip" onClick={() => app.show(id)}>
                <strong>{title}</strong>{" "}
                <span class="muted">{worktree && placeName(worktree, scene)}</span>
                <small class="muted clip">{consumption(used)}</small>
              </button>
              <span class="bar">
                <span style={{ width }} />
              </span>
              <Chart
                small
                label={`Memory of ${title}`}
                samples={samples}
                value={({ usage }) => usage.get(id)?.memoryBytes}
                format={bytes}
                floor={1 << 24}
              />
              <span>{bytes(memoryBytes)}</span>
            </li>
          );
        })}
      </ul>
    </section>
  );
}
