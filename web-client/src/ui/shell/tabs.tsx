// The tabs of the focused worktree.
import { X } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ShownTab } from "../../model/reconcile";
import { foremost, statusVerdict } from "../../model/status";
import { tabTitle, type Verdict } from "../../model/wording";
import { useApp } from "../app";
import { closeTab } from "../dialogs/close";
import { moveTab, renameTab } from "../panes/commands";
import { Dot, IconButton, Unread } from "../parts/controls";

const TAB_DRAG = "application/x-berth-tab";

export function Tabs(): JSX.Element {
  const { store, activity } = useApp().host;
  const list = useRef<HTMLUListElement>(null);
  const [active, scene, unread] = [store.tab.value?.id, store.scene.value, activity.unread.value];
  useLayoutEffect(
    () =>
      void list.current
        ?.querySelector(".active")
        ?.scrollIntoView({ inline: "nearest", block: "nearest" }),
    [active],
  );
  return (
    <nav class="tabs" aria-label="Tabs">
      <ul ref={list} onWheel={(event) => (event.currentTarget.scrollLeft += event.deltaY)}>
        {store.tabs.value.map((tab) => {
          const terminals = tab.terminals.flatMap((id) => scene.terminals.get(id) ?? []);
          const verdict = foremost(terminals.map(statusVerdict));
          return (
            verdict && (
              <TabItem
                key={tab.id}
                {...verdict}
                id={tab.id}
                title={tabTitle(tab, scene)}
                panes={terminals.length}
                active={tab.id === active}
                unread={tab.terminals.some((id) => unread.has(id))}
                improvised={tab.improvised}
              />
            )
          );
        })}
      </ul>
    </nav>
  );
}

/** Plain values, so that only a tab that has changed is drawn again. */
interface TabProps extends Verdict {
  id: string;
  title: string;
  panes: number;
  active: boolean;
  unread: boolean;
  improvised: boolean;
}

function TabItem({
  id,
  title,
  panes,
  active,
  unread,
  improvised,
  ...verdict
}: TabProps): JSX.Element {
  const app = useApp();
  const { store } = app;
  const writable = store.writable.value;
  const withTab = (wanted: string | undefined, act: (tab: ShownTab) => void): void => {
    const tab = store.tabs.peek().find((one) => one.id === wanted);
    if (tab) act(tab);
  };
  const close = (): void => withTab(id, (tab) => closeTab(app, tab));
  const drop = (event: DragEvent): void =>
    withTab(event.dataTransfer?.getData(TAB_DRAG), (moved) => {
      const index = store.tabs.peek().findIndex((tab) => tab.id === id);
      if (moved.id !== id) moveTab(app, moved, index);
    });
  return (
    <li
      class={active ? "tab active" : "tab"}
      draggable={store.owner.value && !improvised}
      onDragStart={(event) => event.dataTransfer?.setData(TAB_DRAG, id)}
      onDragOver={(event) => event.dataTransfer?.types.includes(TAB_DRAG) && event.preventDefault()}
      onDrop={drop}
      onAuxClick={(event) => event.button === 1 && writable && close()}
    >
      <button
        class="tab-name"
        aria-current={active || undefined}
        onClick={() => {
          withTab(id, (tab) => store.selectTab(tab));
          app.go("terminals");
        }}
        onDblClick={() => writable && withTab(id, (tab) => renameTab(app, tab))}
      >
        <Dot verdict={verdict} />
        <span class="clip">{title}</span>
        {unread && <Unread />}
        {panes > 1 && <span class="tally">{panes}</span>}
      </button>
      {writable && <IconButton icon={X} label={`Close ${title}`} destructive onClick={close} />}
    </li>
  );
}
