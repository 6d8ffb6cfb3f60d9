// The sidebar's list of terminals.
import { Plus } from "lucide-preact";
import type { JSX } from "preact";
import { tabsIn } from "../../model/reconcile";
import { useApp } from "../app";
import { newTerminal } from "../commands";
import { IconButton } from "../parts/controls";
import { TerminalRows } from "./terminal-rows";

export function Tree(): JSX.Element {
  const app = useApp();
  const { store } = app;
  const loose = tabsIn(store.scene.value, null);
  return (
    <nav class="tree" aria-label="Terminals">
      <div class="group">
        <h2 class="grow">Terminals</h2>
        {store.owner.value && (
          <IconButton icon={Plus} label="Add a terminal" onClick={() => newTerminal(app)} />
        )}
      </div>
      <TerminalRows tabs={loose} />
      {store.loading.value ? (
        <p class="hint">Loading the list…</p>
      ) : (
        loose.length === 0 && <p class="hint">None yet.</p>
      )}
    </nav>
  );
}
