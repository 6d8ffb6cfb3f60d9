// The panes of the focused tab, and the dividers between them.
import { Plus, SquareTerminal } from "lucide-preact";
import type { JSX, TargetedPointerEvent } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clampRatio, type Divider, measure, WHOLE } from "../../model/layout";
import type { ShownTab } from "../../model/reconcile";
import type { Box } from "../../terminal/metrics";
import { useApp } from "../app";
import { newTerminal } from "../commands";
import { verdictOf } from "../hosts/verdict";
import { onDemand } from "../on-demand";
import { Empty, Keys } from "../parts/controls";
import { Loading } from "../parts/loading";
import { VacantWorktree } from "../worktrees/vacant";
import { Pane } from "./pane";

/** How far an arrow key moves a divider. */
const NUDGE = 0.02;

function percent(share: number): string {
  return `${share * 100}%`;
}

export function Stage(): JSX.Element {
  const app = useApp();
  const tab = app.store.tab.value;
  if (tab) return <Panes tab={tab} />;
  if (app.store.loading.value) {
    const parts = app.name !== null && verdictOf(app).tone === "bad" && onDemand.value;
    if (parts) return <parts.NotReached />;
    return (
      <Loading what="the workspace">
        {app.store.listing.value && <p>The server is still reading its list of terminals.</p>}
      </Loading>
    );
  }
  if (app.store.worktree.value) return <VacantWorktree worktree={app.store.worktree.value} />;
  if (!app.store.owner.value) {
    return (
      <Empty icon={SquareTerminal} title="Nothing to show">
        <p>No terminal that this link can see is open. Ask whoever gave it to you for another.</p>
      </Empty>
    );
  }
  return (
    <Empty icon={SquareTerminal} title="No terminals here">
      <p>A terminal keeps running when you close this page, and is here when you come back.</p>
      <button class="button primary" onClick={() => newTerminal(app)}>
        <Plus /> Start a terminal
      </button>
      <Keys shortcut="create" />
    </Empty>
  );
}

function Panes({ tab }: { tab: ShownTab }): JSX.Element {
  const app = useApp();
  const focused = app.store.focus.value.terminal;
  // A ratio is this page's own only from the start of a drag until the server has answered.
  const [held, setHeld] = useState<ReadonlyMap<string, number>>(new Map());
  const stage = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<Box>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setSize(entry?.contentRect));
    if (stage.current) observer.observe(stage.current);
    return () => observer.disconnect();
  }, []);
  const single = focused !== null && (app.shared.narrow.value || app.zoomed.value);
  const { panes, dividers } = single
    ? { panes: [{ id: focused, rect: WHOLE }], dividers: [] }
    : measure(tab.root, held, size);

  const hold = (split: string, ratio: number): void => setHeld(new Map([[split, ratio]]));
  const commit = (split: string, ratio: number): void => {
    hold(split, ratio);
    const release = (): void => setHeld((now) => (now.get(split) === ratio ? new Map() : now));
    app.attempt(
      "The divider was not moved.",
      app.link.call("tab.resize", { id: tab.id, split, ratio }).finally(release),
    );
  };
  return (
    <div class="stage" ref={stage}>
      {panes.map(({ id, rect }) => (
        <Pane
          key={id}
          id={id}
          rect={rect}
          focused={id === focused}
          headed={tab.terminals.length > 1 && !app.shared.narrow.value}
        />
      ))}
      {app.store.owner.value &&
        dividers.map((divider) => (
          <Handle key={divider.id} divider={divider} hold={hold} commit={commit} />
        ))}
    </div>
  );
}

interface HandleProps {
  divider: Divider;
  hold(split: string, ratio: number): void;
  commit(split: string, ratio: number): void;
}

function Handle({
  divider: { id, direction, ratio, least, most, area },
  hold,
  commit,
}: HandleProps): JSX.Element {
  const dragged = useRef<number | null>(null);
  const upright = direction === "right";
  const style = upright
    ? {
        left: percent(area.left + area.width * ratio),
        top: percent(area.top),
        height: percent(area.height),
      }
    : {
        top: percent(area.top + area.height * ratio),
        left: percent(area.left),
        width: percent(area.width),
      };

  const limited = (share: number): number => clampRatio(Math.min(most, Math.max(least, share)));
  const drag = ({
    currentTarget,
    pointerId,
    clientX,
    clientY,
  }: TargetedPointerEvent<HTMLElement>): void => {
    const stage = currentTarget.parentElement?.getBoundingClientRect();
    if (!stage || !currentTarget.hasPointerCapture(pointerId)) return;
    const share = upright
      ? ((clientX - stage.left) / stage.width - area.left) / area.width
      : ((clientY - stage.top) / stage.height - area.top) / area.height;
    dragged.current = limited(share);
    hold(id, dragged.current);
  };
  const release = (): void => {
    if (dragged.current !== null) commit(id, dragged.current);
    dragged.current = null;
  };
  const nudge = (event: KeyboardEvent): void => {
    const by = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (by) commit(id, limited(ratio + by * NUDGE));
  };
  return (
    <div
      class={upright ? "divider upright" : "divider level"}
      style={style}
      role="separator"
      tabIndex={0}
      aria-label="Resize the panes"
      aria-orientation={upright ? "vertical" : "horizontal"}
      aria-valuenow={Math.round(ratio * 100)}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onMouseDown={(event) => event.preventDefault()}
      onPointerMove={drag}
      onPointerUp={release}
      onPointerCancel={release}
      onDblClick={() => commit(id, 0.5)}
      onKeyDown={nudge}
    />
  );
}
