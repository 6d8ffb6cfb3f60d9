// One box that finds any terminal or command.
import { Search } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { rank } from "../../model/fuzzy";
import { useApp } from "../app";
import type { Command } from "../commands";
import { Keys, VERBATIM } from "../parts/controls";
import { Modal } from "../parts/dialog";
import { runCommand } from "../parts/menu";
import {
  askerEntry,
  type Entry,
  hostEntries,
  terminalEntry,
  worktreeEntries,
} from "./palette-entries";

/** Nobody scrolls further; they type another letter. */
const SHOWN = 60;

export function Palette({ commands }: { commands: Command[] }): JSX.Element {
  const app = useApp();
  const [query, setQuery] = useState("");
  const [chosen, setChosen] = useState(0);
  const { apps } = app;
  // As of when it opened: an entry that moved would make Enter run another than the one chosen.
  const [first] = useState(() => apps.asking.peek());
  const asking = first.flatMap((asker) => askerEntry(apps, asker) ?? []);
  const askingIds = new Set(first.map(({ terminal }) => terminal.id));
  const open = [app, ...apps.all.value.filter((other) => other !== app)];
  const terminals = open.flatMap((each) =>
    [...each.store.scene.value.terminals.values()]
      .filter(({ id }) => !askingIds.has(id))
      .map((terminal) => terminalEntry(apps, each.name, terminal)),
  );
  const places = open.flatMap(worktreeEntries);
  const hosts = hostEntries(apps);
  const all: Entry[] = query
    ? [...hosts, ...asking, ...terminals, ...places, ...commands]
    : [...asking, ...commands, ...hosts, ...terminals, ...places];
  const entries = rank(query, all, ({ label, detail }) => `${label} ${detail ?? ""}`).slice(
    0,
    SHOWN,
  );
  const at = Math.min(chosen, entries.length - 1);
  useLayoutEffect(
    () => void document.getElementById(`entry-${at}`)?.scrollIntoView({ block: "nearest" }),
    [at, query],
  );

  const onKeyDown = (event: KeyboardEvent): void => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const entry = entries[at];
    if (!entry || event.isComposing || (!by && event.key !== "Enter")) return;
    event.preventDefault();
    if (by) setChosen((at + by + entries.length) % entries.length);
    else runCommand(app, entry);
  };
  return (
    <Modal label="Command palette" kind="palette">
      <div class="palette-query">
        <Search />
        <input
          {...VERBATIM}
          role="combobox"
          aria-label="Search terminals and commands"
          aria-expanded={entries.length > 0}
          aria-controls="entries"
          aria-activedescendant={at < 0 ? undefined : `entry-${at}`}
          placeholder="Search terminals and commands"
          onInput={(event) => {
            setQuery(event.currentTarget.value);
            setChosen(0);
          }}
          onKeyDown={onKeyDown}
        />
      </div>
      <div
        id="entries"
        role="listbox"
        aria-label="Matches"
        tabIndex={0}
        hidden={entries.length === 0}
        onKeyDown={onKeyDown}
      >
        {entries.map((entry, index) => (
          <div
            id={`entry-${index}`}
            class="option"
            role="option"
            aria-selected={index === at}
            onPointerMove={() => setChosen(index)}
            onClick={() => runCommand(app, entry)}
          >
            <entry.icon />
            <span class="clip">{entry.label}</span>
            <span class="grow muted">{entry.detail}</span>
            {entry.status && <span class="figures">{entry.status}</span>}
            {entry.shortcut && <Keys shortcut={entry.shortcut} />}
          </div>
        ))}
      </div>
      {entries.length === 0 && (
        <p class="palette-none">
          Nothing matches. Try a terminal's name, or a word such as “split”.
        </p>
      )}
    </Modal>
  );
}
