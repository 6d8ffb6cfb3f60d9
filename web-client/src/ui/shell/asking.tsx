// The terminals that need input: first in the sidebar, and a button where that is hidden.
import { BellRing } from "lucide-preact";
import type { JSX } from "preact";
import { statusMessage, statusVerdict } from "../../model/status";
import { subtitle, visible } from "../../model/wording";
import { useApp } from "../app";
import { type Asker, showAsker, showNextAsking } from "../hosts/asking";
import { Age } from "../parts/age";
import { Dot } from "../parts/controls";
import { chordOf } from "../shortcuts";

/** A hundred hosts can have thousands, and nobody scrolls that far. Those that follow move up. */
const SHOWN = 200;

export function AskingList(): JSX.Element | null {
  const { apps } = useApp();
  const askers = apps.asking.value;
  if (askers.length === 0) return null;
  return (
    <nav class="asking" aria-label="Needs input">
      <div class="group">
        <h2 class="grow">Needs input</h2>
        <span class="tally">{askers.length}</span>
      </div>
      <ul>
        {askers.slice(0, SHOWN).map((asker) => (
          <Row key={`${asker.host} ${asker.terminal.id}`} {...asker} />
        ))}
        {askers.length > SHOWN && <li class="hint">And {askers.length - SHOWN} more.</li>}
      </ul>
    </nav>
  );
}

function Row(asker: Asker): JSX.Element {
  const { apps } = useApp();
  const { host, terminal, place, isStale } = asker;
  const message = statusMessage(terminal) ?? subtitle(terminal);
  return (
    <li class={isStale ? "is-stale" : undefined}>
      <button class="row" title={message} onClick={() => showAsker(apps, asker)}>
        <Dot verdict={statusVerdict(terminal)} />
        <strong class="name clip">{visible(terminal.title)}</strong>
        <span class="detail clip">
          {apps.areSeveral.value && <span class="host-name">{visible(apps.label(host))}</span>}
          {apps.areSeveral.value && place && " · "}
          {place}
        </span>
        <span class="figures">
          {isStale ? "Last heard" : <Age since={terminal.status.since} />}
        </span>
        <span class="message clip">{message}</span>
      </button>
    </li>
  );
}

export function AskingButton(): JSX.Element | null {
  const { apps } = useApp();
  const { length } = apps.asking.value;
  if (length === 0) return null;
  const label = `${length} ${length === 1 ? "terminal needs" : "terminals need"} input`;
  return (
    <button
      class="asking-button"
      aria-label={label}
      title={`${label} (${chordOf("asking")})`}
      onClick={() => showNextAsking(apps)}
    >
      <span class="badge">
        <BellRing /> {length}
      </span>
    </button>
  );
}
