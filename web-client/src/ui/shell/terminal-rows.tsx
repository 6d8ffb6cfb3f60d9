// One row of the sidebar for each terminal of some tabs.
import type { JSX } from "preact";
import type { Terminal } from "../../generated/protocol";
import type { ShownTab } from "../../model/reconcile";
import { bytes, subtitle, terminalVerdict, visible } from "../../model/wording";
import { useApp } from "../app";
import { Dot, Unread } from "../parts/controls";

export function TerminalRows({ tabs }: { tabs: readonly ShownTab[] }): JSX.Element {
  const app = useApp();
  const { terminals } = app.store.scene.value;
  const focused = app.page.value === "terminals" ? app.store.focus.value.terminal : null;
  const [unread, printing] = [app.activity.unread.value, app.activity.printing.value];
  const listed = tabs.flatMap((tab) => tab.terminals).flatMap((id) => terminals.get(id) ?? []);
  return (
    <ul class="terminals">
      {listed.map((terminal) => (
        <Row
          key={terminal.id}
          terminal={terminal}
          current={terminal.id === focused}
          unread={unread.has(terminal.id)}
          printing={printing.has(terminal.id)}
        />
      ))}
    </ul>
  );
}

interface RowProps {
  terminal: Terminal;
  current: boolean;
  unread: boolean;
  printing: boolean;
}

function Row({ terminal, current, unread, printing }: RowProps): JSX.Element {
  const app = useApp();
  const verdict = terminalVerdict(terminal);
  return (
    <li>
      <button
        class={printing ? "row terminal-row printing" : "row terminal-row"}
        aria-current={current || undefined}
        onClick={() => app.show(terminal.id)}
      >
        <Dot verdict={verdict} />
        <span class="name clip">{visible(terminal.title)}</span>
        <span class="detail clip">
          {verdict.tone === "good" ? subtitle(terminal) : verdict.label}
        </span>
        {unread && <Unread />}
        {terminal.state === "running" && <Figures id={terminal.id} />}
      </button>
    </li>
  );
}

function Figures({ id }: { id: string }): JSX.Element | null {
  const usage = useApp().health.usage.value.get(id);
  if (!usage) return null;
  const [port, ...others] = usage.ports;
  return (
    <span class="figures">
      {port !== undefined && (
        <span class="port" title={`Listens on ${usage.ports.join(", ")}`}>
          :{port}
          {others.length > 0 && ` +${others.length}`}
        </span>
      )}
      <span
        title={`Memory of ${usage.processes === 1 ? "its process" : `its ${usage.processes} processes`}`}
      >
        {bytes(usage.memoryBytes)}
      </span>
    </span>
  );
}
