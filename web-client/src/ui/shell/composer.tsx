// Typing on a touch screen: a bar of the keys that it lacks, and a box in which to compose a line.
import {
  ArrowDown,
  ArrowLeft,
  ArrowRight,
  ArrowUp,
  CornerDownLeft,
  Delete,
  type LucideIcon,
  Paperclip,
  TextCursorInput,
} from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { NamedKey } from "../../terminal/keyboard";
import { useApp } from "../app";
import { chooseFiles } from "../commands";
import { IconButton, VERBATIM } from "../parts/controls";

const KEYS: readonly { key: NamedKey | "control"; label: string; face: string | LucideIcon }[] = [
  { key: "escape", label: "Esc", face: "Esc" },
  { key: "control", label: "Ctrl", face: "Ctrl" },
  { key: "tab", label: "Tab", face: "Tab" },
  { key: "backTab", label: "Shift+Tab", face: "⇧Tab" },
  { key: "interrupt", label: "Ctrl+C", face: "^C" },
  { key: "left", label: "Left", face: ArrowLeft },
  { key: "down", label: "Down", face: ArrowDown },
  { key: "up", label: "Up", face: ArrowUp },
  { key: "right", label: "Right", face: ArrowRight },
  { key: "backspace", label: "Backspace", face: Delete },
];

export function Composer(): JSX.Element | null {
  const app = useApp();
  const terminal = app.store.terminal.value;
  const box = useRef<HTMLTextAreaElement>(null);
  const [control, setControl] = useState(false);
  const draft = (terminal && app.drafts.value[terminal.id]) ?? "";
  useLayoutEffect(() => {
    box.current?.style.removeProperty("height");
    if (draft) box.current?.style.setProperty("height", `${box.current.scrollHeight + 2}px`);
  }, [draft]);
  // An ended terminal's buttons take the room, and so cover none of its last lines.
  if (!terminal || terminal.state === "ended") return null;

  // What is meant for a terminal that is opening must not be sent to this one.
  const running = terminal.state === "running" && !app.opening.value;
  const stopped = terminal.state === "closing" ? "Ending" : "Starting";
  const { input } = app.host.views.of(terminal.id);
  const setDraft = (text: string): void =>
    void (app.drafts.value = { ...app.drafts.peek(), [terminal.id]: text });
  const send = (enter: boolean): void => {
    input.compose(draft, enter);
    setDraft("");
  };
  const press = (key: NamedKey | "control"): void => {
    if (key === "control") box.current?.focus();
    else input.press(key, control);
    setControl(key === "control" && !control);
  };
  const onInput = (element: HTMLTextAreaElement): void => {
    if (!control || element.value.length !== draft.length + 1) return setDraft(element.value);
    input.pressWithControl(element.value.charAt(element.selectionStart - 1));
    element.value = draft;
    setControl(false);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send(true);
  };
  // A button that took the focus would put the keyboard away.
  const keepFocus = (event: MouseEvent): void =>
    void (event.target !== box.current && event.preventDefault());
  return (
    <fieldset
      class="composer"
      aria-label="Type into the terminal"
      disabled={!running}
      onMouseDown={keepFocus}
    >
      <div class="key-bar">
        {KEYS.map(({ key, label, face: Face }) => (
          <button
            key={key}
            aria-label={label}
            aria-pressed={key === "control" ? control : undefined}
            onClick={() => press(key)}
          >
            {typeof Face === "string" ? Face : <Face />}
          </button>
        ))}
      </div>
      <div class="compose">
        <IconButton
          icon={Paperclip}
          label="Upload a file"
          onClick={() => chooseFiles(app, terminal.id)}
        />
        <textarea
          {...VERBATIM}
          ref={box}
          rows={1}
          aria-label="Compose"
          enterkeyhint="send"
          placeholder={control ? "Ctrl + a letter" : running ? "Type, then send" : stopped}
          value={draft}
          onInput={(event) => onInput(event.currentTarget)}
          onKeyDown={onKeyDown}
          onPaste={(event) => void app.upload(terminal.id, [...(event.clipboardData?.files ?? [])])}
        />
        {draft && (
          <IconButton
            icon={TextCursorInput}
            label="Type without Enter"
            onClick={() => send(false)}
          />
        )}
        <button
          class="button primary"
          aria-label={draft ? "Send" : "Enter"}
          onClick={() => send(true)}
        >
          <CornerDownLeft />
        </button>
      </div>
    </fieldset>
  );
}
