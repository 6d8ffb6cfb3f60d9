// The sidebar's rows for the terminals that wait for memory.
import type { JSX } from "preact";
import { bytes, placeName, visible } from "../../model/wording";
import { useApp } from "../app";
import { Age } from "../parts/age";

/** They are no terminals yet, so a row leads to the figures that say why. */
export function Queue(): JSX.Element | null {
  const app = useApp();
  const [queued, scene] = [app.host.health.latest.value?.queued ?? [], app.store.scene.value];
  if (queued.length === 0) return null;
  return (
    <>
      <div class="group">
        <h2 class="grow">Waiting for memory</h2>
      </div>
      <ul aria-label="Waiting for memory">
        {queued.map(({ title, worktree: id, reserveBytes, since }) => {
          const worktree = scene.worktrees.get(id ?? "");
          return (
            <li>
              <button class="row queued-row" onClick={() => app.go("health")}>
                <span class="dot busy" />
                <span class="name clip">{visible(title)}</span>
                <span class="detail clip">{worktree && placeName(worktree, scene)}</span>
                <span class="figures">
                  <span>needs {bytes(reserveBytes)}</span> · <Age since={since} />
                </span>
              </button>
            </li>
          );
        })}
      </ul>
    </>
  );
}
