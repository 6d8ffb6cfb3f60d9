// The terminals that need input: first in the sidebar, and a button where that is hidden.
import { BellRing } from "lucide-preact";
import type { JSX } from "preact";
import { statusMessage, statusVerdict } from "../../model/status";
import { placeName, subtitle, visible } from "../../model/wording";
import { useApp } from "../app";
import { Age } from "../parts/age";
import { Dot } from "../parts/controls";
import { chordOf } from "../shortcuts";

export function AskingList(): JSX.Element | null {
  const app = useApp();
  const [terminals, scene] = [app.store.asking.value, app.store.scene.value];
  if (terminals.length === 0) return null;
  return (
    <nav class="asking" aria-label="Needs input">
      <div class="group">
        <h2 class="grow">Needs input</h2>
        <span class="tally">{terminals.length}</span>
      </div>
      <ul>
        {terminals.map((terminal) => {
          const worktree = scene.worktrees.get(terminal.worktree ?? "");
          const message = statusMessage(terminal) ?? subtitle(terminal);
          return (
            <li key={terminal.id}>
              <button class="row" title={message} onClick={() => app.show(terminal.id)}>
                <Dot verdict={statusVerdict(terminal)} />
                <strong class="name clip">{visible(terminal.title)}</strong>
                <span class="detail clip">{worktree && placeName(worktree, scene)}</span>
                <span class="figures">
                  <Age since={terminal.status.since} />
                </span>
                <span class="message clip">{message}</span>
              </button>
            </li>
          );
        })}
      </ul>
    </nav>
  );
}

export function AskingButton(): JSX.Element | null {
  const app = useApp();
  const { length } = app.store.asking.value;
  if (length === 0) return null;
  const label = `${length} ${length === 1 ? "terminal needs" : "terminals need"} input`;
  return (
    <button
      class="asking-button"
      aria-label={label}
      title={`${label} (${chordOf("asking")})`}
      onClick={() => app.showNextAsking()}
    >
      <span class="badge">
        <BellRing /> {length}
      </span>
    </button>
  );
}
