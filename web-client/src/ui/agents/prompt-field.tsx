// A field for several lines of prose to an agent.
import type { JSX, TargetedKeyboardEvent } from "preact";

interface PromptFieldProps {
  label: string;
  placeholder: string;
  required?: boolean;
  value: string;
  onChange(value: string): void;
}

/** Enter makes a new line, so the form is submitted with Ctrl or Cmd and Enter. */
function submitOnChord(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

export function PromptField({ label, onChange, ...field }: PromptFieldProps): JSX.Element {
  return (
    <label class="field">
      {label}
      <textarea
        {...field}
        rows={4}
        data-first
        onInput={(event) => onChange(event.currentTarget.value)}
        onKeyDown={submitOnChord}
      />
    </label>
  );
}
