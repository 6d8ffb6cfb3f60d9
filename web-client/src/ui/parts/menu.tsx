// A menu of commands: under its button on a desktop, from the bottom edge on a phone.
import { Ellipsis } from "lucide-preact";
import type { JSX } from "preact";
import { type App, useApp } from "../app";
import type { Command } from "../commands";
import { IconButton, Keys } from "./controls";
import { Modal } from "./dialog";

/** As in styles/dialogs.css. */
const MENU = { width: 272, row: 32 };

/** The arrow keys, Home and End move the focus among the elements that match `selector`. */
export function moveFocus(event: KeyboardEvent, selector: string): void {
  const items = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(selector)];
  const at = items.indexOf(document.activeElement as HTMLElement);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  items.at(to % items.length)?.focus();
}

export function runCommand(app: App, command: Command): void {
  app.closeDialog();
  command.run();
}

interface MenuProps {
  label: string;
  commands: Command[];
  anchor: DOMRect;
}

function Menu({ label, commands, anchor }: MenuProps): JSX.Element {
  const app = useApp();
  const left = Math.max(8, Math.min(anchor.left, innerWidth - MENU.width - 8));
  const top = Math.max(
    8,
    Math.min(anchor.bottom + 4, innerHeight - commands.length * MENU.row - 20),
  );
  return (
    <Modal label={label} kind="menu" style={{ "--left": `${left}px`, "--top": `${top}px` }}>
      <div role="menu" aria-label={label} onKeyDown={(event) => moveFocus(event, "button")}>
        {commands.map((command) => (
          <button
            key={command.label}
            role="menuitem"
            class={command.danger ? "option danger" : "option"}
            onClick={() => runCommand(app, command)}
          >
            <command.icon />
            <span class="grow">{command.label}</span>
            {command.shortcut && <Keys shortcut={command.shortcut} />}
          </button>
        ))}
      </div>
    </Modal>
  );
}

interface MenuButtonProps {
  label: string;
  commands(): Command[];
}

export function MenuButton({ label, commands }: MenuButtonProps): JSX.Element {
  const app = useApp();
  const open = (button: HTMLElement): void => {
    app.dialog.value = (
      <Menu label={label} commands={commands()} anchor={button.getBoundingClientRect()} />
    );
  };
  return (
    <IconButton icon={Ellipsis} label={label} onClick={(event) => open(event.currentTarget)} />
  );
}
