// One row of the sidebar for each terminal of some tabs.
import { useComputed } from "@preact/signals";
import { CornerDownRight } from "lucide-preact";
import type { JSX } from "preact";
import type { Terminal } from "../../generated/protocol";
import type { ShownTab } from "../../model/reconcile";
import { statusMessage, statusVerdict } from "../../model/status";
import { bytes, consumption, subtitle, terminalVerdict, visible } from "../../model/wording";
import { useApp } from "../app";
import { pendingClose } from "../hosts/verdict";
import { Dot, Unread } from "../parts/controls";
import { openLink, showPreviews } from "../previews/open";

export function TerminalRows({ tabs }: { tabs: readonly ShownTab[] }): JSX.Element {
  const { terminals } = useApp().store.scene.value;
  const listed = tabs.flatMap((tab) => tab.terminals).flatMap((id) => terminals.get(id) ?? []);
  return (
    <ul class="terminals">
      {listed.map((terminal) => (
        <Row
          key={terminal.id}
          terminal={terminal}
          parent={terminals.get(terminal.agent?.parent ?? "")?.title}
        />
      ))}
    </ul>
  );
}

interface RowProps {
  terminal: Terminal;
  parent: string | undefined;
}

/** It reads only signals of its own, so a change to one terminal draws one row of the hundreds. */
function Row({ terminal, parent }: RowProps): JSX.Element {
  const app = useApp();
  const { id } = terminal;
  const current = useComputed(
    () =>
      app.isShown.value && app.page.value === "terminals" && app.store.focus.value.terminal === id,
  );
  const unread = useComputed(() => app.host.activity.unread.value.has(id));
  const closing = pendingClose(app, id);
  const state = closing ?? terminalVerdict(terminal);
  const kill = app.freshKill(terminal);
  const trouble = kill ? "Out of memory" : state.tone !== "good" && state.label;
  const startedBy = parent === undefined ? null : `Started by ${visible(parent)}`;
  return (
    <li>
      <button
        class="row terminal-row"
        aria-current={current.value || undefined}
        onClick={() => app.show(id)}
      >
        <Dot verdict={closing ?? statusVerdict(terminal)} />
        {startedBy && (
          <span class="child" role="img" aria-label={startedBy} title={startedBy}>
            <CornerDownRight />
          </span>
        )}
        <span class="name clip">{visible(terminal.title)}</span>
        <span
          class={
            kill || (!trouble && terminal.status.failed) ? "detail clip is-bad" : "detail clip"
          }
        >
          {trouble || (statusMessage(terminal) ?? subtitle(terminal))}
        </span>
        {unread.value && <Unread />}
        {terminal.state === "running" && <Figures id={id} />}
      </button>
      {terminal.state === "running" && <Ports id={id} />}
    </li>
  );
}

function Figures({ id }: { id: string }): JSX.Element | null {
  const usage = useApp().host.health.usage.value.get(id);
  if (!usage) return null;
  return (
    <span class="figures" title={consumption(usage)}>
      {bytes(usage.memoryBytes)}
    </span>
  );
}

/** A click opens the one port's preview, or lists the ports if there are several. */
function Ports({ id }: { id: string }): JSX.Element | null {
  const app = useApp();
  const ports = app.host.health.usage.value.get(id)?.ports ?? [];
  const [port, ...others] = ports;
  if (port === undefined) return null;
  const isOwner = app.store.owner.value;
  const open = (): void =>
    others.length > 0 ? showPreviews(app) : openLink(app, `http://localhost:${port}/`, id);
  return (
    <button
      class="figures ports"
      title={`${isOwner ? "Open a preview of" : "Listens on"} ${ports.join(", ")}`}
      disabled={!isOwner}
      onClick={open}
    >
      <span class="port">
        :{port}
        {others.length > 0 && ` +${others.length}`}
      </span>
    </button>
  );
}
