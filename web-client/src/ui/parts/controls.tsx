// Small controls that every part of the page uses.
import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren, JSX, TargetedMouseEvent } from "preact";
import { useId } from "preact/hooks";
import type { Verdict } from "../../model/wording";
import { chordOf, type Shortcut } from "../shortcuts";

/** Keeps a phone's keyboard from correcting commands, names and paths. */
export const VERBATIM = {
  autocomplete: "off",
  autocapitalize: "off",
  autocorrect: "off",
  spellcheck: false,
} as const;

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  shortcut?: Shortcut;
  pressed?: boolean;
  /** It takes something away, so it is dead to the second click of a double click. */
  destructive?: boolean;
  onClick(event: TargetedMouseEvent<HTMLButtonElement>): void;
}

export function IconButton({
  icon: Icon,
  label,
  shortcut,
  pressed,
  destructive,
  onClick,
}: IconButtonProps): JSX.Element {
  const title = shortcut ? `${label} (${chordOf(shortcut)})` : label;
  return (
    <button
      type="button"
      class="icon-button"
      aria-label={label}
      title={title}
      aria-pressed={pressed}
      data-destructive={destructive}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}

export function Dot({ verdict }: { verdict: Verdict }): JSX.Element {
  return (
    <span
      class={`dot ${verdict.tone}`}
      role="img"
      aria-label={verdict.label}
      title={[verdict.label, verdict.detail].filter(Boolean).join(": ")}
    />
  );
}

export function Unread(): JSX.Element {
  return <span class="unread" role="img" aria-label="Unread output" title="Unread output" />;
}

export function Keys({ shortcut }: { shortcut: Shortcut }): JSX.Element {
  return <kbd>{chordOf(shortcut).replaceAll("+", " ")}</kbd>;
}

export function Spinner(): JSX.Element {
  return <span class="spinner" aria-hidden="true" />;
}

export function Problem({ children }: { children: ComponentChildren }): JSX.Element | null {
  return children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
}

interface ChoiceProps<T> {
  label: string;
  value: T;
  options: readonly (readonly [T, string])[];
  onChange(value: NoInfer<T>): void;
}

export function Choice<T extends string>({
  label,
  value,
  options,
  onChange,
}: ChoiceProps<T>): JSX.Element {
  const name = useId();
  return (
    <div class="setting" role="radiogroup" aria-label={label}>
      <span>{label}</span>
      <div class="choice">
        {options.map(([option, text]) => (
          <label key={option}>
            <input
              type="radio"
              name={name}
              checked={option === value}
              onChange={() => onChange(option)}
            />
            {text}
          </label>
        ))}
      </div>
    </div>
  );
}

interface CheckProps {
  label: string;
  value: boolean;
  onChange(value: boolean): void;
}

export function Check({ label, value, onChange }: CheckProps): JSX.Element {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={value}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {label}
    </label>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}

export function Empty({ icon: Icon, title, children }: EmptyProps): JSX.Element {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}
