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
import type { Question } from "../../generated/protocol";
import type { NamedKey } from "../../terminal/keyboard";
import { useApp } from "../app";
import { chooseFiles } from "../panes/commands";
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

/** The server reports a prompt a moment after it shows, when a quick typist has already begun. */
const PROMPT_DELAY_MS = 3000;

type Box = HTMLTextAreaElement & HTMLInputElement;

/** Of the questions without choices, only those for a secret end in a colon or name a password. */
function asksForSecret(question: Question | null | undefined): boolean {
  return question?.choices.length === 0 && /:$|pass(word|phrase).*[?›]$/i.test(question.text);
}

export function Composer(): JSX.Element | null {
  const app = useApp();
  const terminal = app.store.terminal.value;
  const box = useRef<Box>(null);
  const [control, setControl] = useState(false);
  const isSecret = asksForSecret(terminal?.status.question);
  /** Unlike a draft, it goes when its prompt does, and when another terminal is shown. */
  const [secret, setSecret] = useState("");
  const draft = (terminal && app.drafts.value[terminal.id]) ?? "";
  const draftBegunAt = useRef(-Infinity);
  const setDraft = (next: string): void => {
    if (!draft) draftBegunAt.current = performance.now();
    if (terminal) app.drafts.value = { ...app.drafts.peek(), [terminal.id]: next };
  };
  const text = isSecret ? secret : draft;
  const setText = isSecret ? setSecret : setDraft;
  const hadFocus = document.activeElement === box.current;
  // A password has a box of its own, which takes the place of the other.
  useLayoutEffect(() => {
    const beganEarly = isSecret && performance.now() - draftBegunAt.current < PROMPT_DELAY_MS;
    if (beganEarly && draft) setDraft("");
    setSecret(beganEarly ? draft : "");
    // If a prompt gives up halfway through a password, the rest must not be typed in clear.
    if (hadFocus && !secret) box.current?.focus();
  }, [isSecret]);
  useLayoutEffect(() => setControl(false), [terminal?.id, terminal?.state, terminal?.incarnation]);
  useLayoutEffect(() => {
    box.current?.style.removeProperty("height");
    if (draft && !isSecret)
      box.current?.style.setProperty("height", `${box.current.scrollHeight + 2}px`);
  }, [draft, isSecret]);
  // An ended terminal's buttons take the room, and so cover none of its last lines.
  if (!terminal || terminal.state === "ended") return null;

  // What is meant for a terminal that is opening must not be sent to this one.
  const running = terminal.state === "running" && !app.shared.opening.value;
  const stopped = terminal.state === "closing" ? "Ending" : "Starting";
  const { input } = app.host.views.of(terminal.id);
  const send = (enter: boolean): void => {
    input.compose(text, enter);
    setText("");
    setControl(false);
  };
  const press = (key: NamedKey | "control"): void => {
    if (key === "control") box.current?.focus();
    else input.press(key, control);
    setControl(key === "control" && !control);
  };
  const onInput = ({ currentTarget }: Event): void => {
    const element = currentTarget as Box;
    if (!control || element.value.length !== text.length + 1) return setText(element.value);
    input.pressWithControl(element.value.charAt(element.selectionStart - 1));
    element.value = text;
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
  const field = {
    ...VERBATIM,
    ref: box,
    enterkeyhint: "send",
    placeholder: control
      ? "Ctrl + a letter"
      : !running
        ? stopped
        : isSecret
          ? "Password"
          : "Type, then send",
    value: text,
    onInput,
    onKeyDown,
  } as const;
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
        {isSecret ? (
          <input {...field} type="password" aria-label="Password" />
        ) : (
          <textarea
            {...field}
            rows={1}
            aria-label="Compose"
            onPaste={(event) =>
              void app.upload(terminal.id, [...(event.clipboardData?.files ?? [])])
            }
          />
        )}
        {text && (
          <IconButton
            icon={TextCursorInput}
            label="Type without Enter"
            onClick={() => send(false)}
          />
        )}
        <button
          class="button primary"
          aria-label={text ? "Send" : "Enter"}
          onClick={() => send(true)}
        >
          <CornerDownLeft />
        </button>
      </div>
    </fieldset>
  );
}
