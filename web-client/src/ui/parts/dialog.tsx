// Modal dialogs, and forms in them that show their own failure.
import { X } from "lucide-preact";
import type { ComponentChildren, CSSProperties, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { describe } from "../../link/error";
import { useApp } from "../app";
import { HostBadge } from "../hosts/badge";
import { IconButton, Problem, Spinner, VERBATIM } from "./controls";

interface ModalProps {
  label: string;
  kind: string;
  style?: CSSProperties;
  children: ComponentChildren;
}

/** The browser's own dialog traps the focus, closes on Escape and hides the rest from a screen reader. */
export function Modal({ label, kind, style, children }: ModalProps): JSX.Element {
  const app = useApp();
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    const opener = document.activeElement;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("[data-first]")?.focus();
    return () =>
      queueMicrotask(() => {
        // A pane takes the focus by itself, and only if it is still the focused one.
        if (
          opener instanceof HTMLElement &&
          document.activeElement === document.body &&
          !opener.closest(".pane")
        )
          opener.focus();
      });
  }, []);
  const outside = (event: MouseEvent): void => {
    if (event.target !== element.current) return;
    event.preventDefault();
    app.closeDialog();
  };
  return (
    <dialog
      ref={element}
      class={kind}
      style={style}
      aria-label={label}
      onCancel={() => app.closeDialog()}
      onMouseDown={outside}
    >
      {children}
    </dialog>
  );
}

interface DialogProps {
  title: string;
  wide?: boolean;
  /** Otherwise its heading names the host that it acts on. */
  forAllHosts?: boolean;
  children: ComponentChildren;
}

export function Dialog({ title, wide, forAllHosts, children }: DialogProps): JSX.Element {
  const app = useApp();
  return (
    <Modal label={title} kind={wide ? "sheet wide" : "sheet"}>
      <div class="sheet-head">
        <h2>{title}</h2>
        {!forAllHosts && <HostBadge />}
        <IconButton icon={X} label="Close dialog" onClick={() => app.closeDialog()} />
      </div>
      <div class="sheet-body">{children}</div>
    </Modal>
  );
}

interface FormProps {
  action: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, unless `stay` is set. */
  submit(field: (name: string) => string): Promise<unknown> | void;
  stay?: boolean;
  /** The label of the button that closes the dialog. */
  dismiss?: string;
  children?: ComponentChildren;
}

export function Form({
  action,
  danger,
  submit,
  stay,
  dismiss = "Cancel",
  children,
}: FormProps): JSX.Element {
  const app = useApp();
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  const send = async (form: HTMLFormElement): Promise<void> => {
    const [data, isOpen] = [new FormData(form), app.watchDialog()];
    setBusy(true);
    setProblem("");
    try {
      await submit((name) => String(data.get(name) ?? "").trim());
      if (!stay && isOpen()) app.closeDialog();
    } catch (error) {
      if (form.isConnected) setProblem(describe(error));
      else app.store.notices.problem(`“${action}” failed.`, error);
    }
    setBusy(false);
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) void send(event.currentTarget);
      }}
    >
      {children}
      <Problem>{problem}</Problem>
      <div class="buttons">
        <button
          type="button"
          class="button"
          data-first={danger || undefined}
          onClick={() => app.closeDialog()}
        >
          {busy ? "Close" : dismiss}
        </button>
        <button type="submit" class={danger ? "button danger" : "button primary"} aria-busy={busy}>
          {busy && <Spinner />}
          {action}
        </button>
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  name: string;
  initial?: string;
  placeholder?: string;
  required?: boolean;
  first?: boolean;
}

export function Field({
  label,
  name,
  initial,
  placeholder,
  required,
  first,
}: FieldProps): JSX.Element {
  return (
    <label class="field">
      {label}
      <input
        {...VERBATIM}
        name={name}
        defaultValue={initial}
        placeholder={placeholder}
        required={required}
        data-first={first}
        onFocus={(event) => event.currentTarget.select()}
      />
    </label>
  );
}
