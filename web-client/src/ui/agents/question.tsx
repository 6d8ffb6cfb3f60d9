// The card with a terminal's question. It lies over the terminal, since a resize would rewrap the dialog.
import { ChevronDown, ChevronUp } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Question } from "../../generated/protocol";
import { hasCode } from "../../link/error";
import { visible, visibleLines } from "../../model/wording";
import { type App, useApp } from "../app";
import { Spinner } from "../parts/controls";

/** Longer than it takes to stop a finger that was on its way to the question before. */
const ARMING_MS = 700;

/** A button that took the focus would take the keys from the terminal, or put a phone's keyboard away. */
function keepFocus(event: MouseEvent): void {
  if (event.target instanceof Element && event.target.closest("button")) event.preventDefault();
}

interface QuestionProps {
  terminal: string;
  question: Question;
}

/** Give it the question's id as its key, so that nothing of one question carries over to the next. */
export function QuestionCard({ terminal, question }: QuestionProps): JSX.Element {
  const { store, collapsedQuestions: collapsed } = useApp();
  const writable = store.writable.value;
  const hasChoices = question.choices.length > 0;
  // An answer that has to be typed needs the terminal in view, so its card starts collapsed.
  const [opened, setOpened] = useState(false);
  const open = hasChoices ? !collapsed.value[terminal] : opened;
  const toggle = (): void => {
    if (hasChoices) collapsed.value = { ...collapsed.peek(), [terminal]: open };
    else setOpened(!open);
  };
  return (
    <section
      class={open ? "question open" : "question"}
      aria-label="Question"
      onMouseDown={keepFocus}
    >
      <button class="question-head" aria-expanded={open} onClick={toggle}>
        <span class="dot asks" />
        <strong>{hasChoices || !writable ? "Question" : "Answer in the terminal"}</strong>
        {open ? <ChevronDown /> : <ChevronUp />}
      </button>
      {open && question.text && <pre tabIndex={0}>{visibleLines(question.text)}</pre>}
      {open && hasChoices && writable && <Choices terminal={terminal} question={question} />}
      {open && hasChoices && !writable && (
        <ol tabIndex={0}>
          {question.choices.map((choice, index) => (
            <li key={index}>
              <span class="muted">{index + 1}</span> {visible(choice)}
            </li>
          ))}
        </ol>
      )}
    </section>
  );
}

function Choices({ terminal, question }: QuestionProps): JSX.Element {
  const app = useApp();
  const [armed, setArmed] = useState(false);
  const [sending, setSending] = useState<number | null>(null);
  /** Whether the last press began before the buttons were armed. It does not count once they are. */
  const pressedEarly = useRef(false);
  useEffect(() => {
    if (sending !== null) return;
    const timer = setTimeout(setArmed, ARMING_MS, true);
    return () => clearTimeout(timer);
  }, [sending]);
  const choose = (choice: number, { detail }: MouseEvent): void => {
    // A click with no count comes from the keyboard.
    if (!armed || (detail > 0 && pressedEarly.current)) return;
    setArmed(false);
    setSending(choice);
    // Never again by itself: the screen may have moved on by the time the link is back.
    app.link
      .call("agent.answer", { id: terminal, question: question.id, choice })
      .catch((error: unknown) => reportFailure(app, error))
      .finally(() => setSending(null));
  };
  return (
    <ol onPointerDown={() => (pressedEarly.current = !armed)}>
      {question.choices.map((choice, index) => (
        <li key={index}>
          <button
            class="button"
            aria-disabled={!armed}
            onClick={(event) => choose(index + 1, event)}
          >
            <span class="muted" aria-hidden="true">
              {sending === index + 1 ? <Spinner /> : index + 1}
            </span>
            {visible(choice)}
          </button>
        </li>
      ))}
    </ol>
  );
}

function reportFailure({ store: { notices } }: App, error: unknown): void {
  if (hasCode(error, "question_changed"))
    notices.problem("The question changed before your answer arrived, so nothing was chosen.");
  else if (hasCode(error, "disconnected", "timeout"))
    notices.problem(
      "Your answer may not have arrived. Look at the terminal before you answer again.",
    );
  else notices.problem("The question was not answered.", error);
}
