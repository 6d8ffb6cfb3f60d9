// One pane: a terminal's view, with its heading and whatever has to be said about it.
import { Maximize2, Minimize2, X } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Rect } from "../../model/layout";
import { statusVerdict } from "../../model/status";
import { subtitle, visible } from "../../model/wording";
import { useApp } from "../app";
import { closeTerminal } from "../dialogs/close";
import { Dot, IconButton } from "../parts/controls";
import { Find } from "./find";
import { PaneStatus } from "./status";

interface PaneProps {
  id: string;
  rect: Rect;
  focused: boolean;
  headed: boolean;
}

export function Pane({ id, rect, focused, headed }: PaneProps): JSX.Element | null {
  const app = useApp();
  const { store } = app;
  const view = useMemo(() => app.host.views.of(id), [id]);
  const body = useRef<HTMLDivElement>(null);
  const screen = useRef<HTMLDivElement>(null);
  const [dropping, setDropping] = useState(false);
  const terminal = store.scene.value.terminals.get(id);
  const finding = app.finding.value?.id === id ? app.finding.value : null;
  const findBox = useRef<HTMLInputElement>(null);
  /** Whether the search box, and not the terminal, had the keyboard last. */
  const wasInFind = useRef(false);
  const takesKeys = focused && !app.dialog.value && !app.shared.opening.value;
  const touch = app.shared.touch.value;

  useLayoutEffect(() => {
    if (screen.current && body.current) view.show(screen.current, body.current);
    app.host.activity.show(id);
    return () => {
      app.host.activity.hide(id, view.stream.reached);
      app.host.views.park(view);
    };
  }, [view]);
  useLayoutEffect(() => {
    if (!takesKeys) return;
    // After this render has finished, by when a dialog that is closing has let go of the focus.
    queueMicrotask(() => {
      if (findBox.current && wasInFind.current) findBox.current.focus();
      else if (!touch) view.term.focus();
    });
  }, [takesKeys, touch, !finding, app.shared.focusRequests.value]);
  useLayoutEffect(() => {
    queueMicrotask(() => {
      findBox.current?.focus();
      findBox.current?.select();
    });
  }, [finding]);
  if (!terminal) return null;

  const paste = (event: ClipboardEvent): void => {
    event.preventDefault();
    event.stopPropagation();
    const text = event.clipboardData?.getData("text/plain") ?? "";
    const files = [...(event.clipboardData?.files ?? [])];
    // A spreadsheet offers its cells as text and as a picture; a file manager, a file and its name.
    if (files.length > 0 && (!text || files.some(({ name }) => text.includes(name))))
      void app.upload(id, files);
    else view.input.paste(text);
  };
  const hover = (event: DragEvent): void =>
    setDropping(store.writable.peek() && !!event.dataTransfer?.types.includes("Files"));
  const drop = (event: DragEvent): void => {
    setDropping(false);
    app.show(id);
    void app.upload(id, [...(event.dataTransfer?.files ?? [])]);
  };
  const style = Object.fromEntries(
    Object.entries(rect).map(([side, share]) => [side, `${share * 100}%`]),
  );
  const [title, zoomed] = [visible(terminal.title), app.zoomed.value];
  return (
    <div
      class={focused ? "pane focused" : "pane"}
      style={style}
      role="group"
      aria-label={title}
      data-terminal={id}
      data-state={view.stream.state.value.name}
      onPointerDown={() => {
        store.select(id);
        app.shared.opening.value = null;
      }}
      onFocusIn={({ target }) => {
        if (target === findBox.current || target === view.term.textarea)
          wasInFind.current = target === findBox.current;
        store.select(id);
      }}
      onDragOver={hover}
      onDragLeave={() => setDropping(false)}
      onDrop={drop}
    >
      {headed && (
        <div class="pane-head" onClick={() => app.shared.focusRequests.value++}>
          <Dot verdict={statusVerdict(terminal)} />
          <span class="name clip">{title}</span>
          <span class="grow muted">{subtitle(terminal)}</span>
          <IconButton
            icon={zoomed ? Minimize2 : Maximize2}
            label={zoomed ? "Show all panes" : `Zoom ${title}`}
            onClick={() => (app.zoomed.value = !zoomed)}
          />
          {store.writable.value && (
            <IconButton
              icon={X}
              label={`Close pane ${title}`}
              destructive
              onClick={() => closeTerminal(app, id)}
            />
          )}
        </div>
      )}
      <div class="pane-body" ref={body}>
        <div class="pane-screen" ref={screen} onPasteCapture={paste} />
        <PaneStatus view={view} terminal={terminal} />
      </div>
      {dropping && <div class="drop-zone">Drop to upload and type the path</div>}
      {finding && <Find view={view} box={findBox} />}
    </div>
  );
}
