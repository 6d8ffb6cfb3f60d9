// The sidebar: what runs where, and the ways to the other pages.
import { Activity, LifeBuoy, PanelLeft, Search, Settings, Smartphone, X } from "lucide-preact";
import type { JSX } from "preact";
import { useApp } from "../app";
import { openPalette } from "../commands";
import { Preferences } from "../dialogs/preferences";
import { verdictOf } from "../hosts/verdict";
import { onDemand } from "../on-demand";
import { IconButton, Keys } from "../parts/controls";
import { moveFocus } from "../parts/menu";
import { AskingList } from "./asking";
import { Tree } from "./tree";

export function Sidebar(): JSX.Element {
  const app = useApp();
  const { home } = app.apps;
  // Reading it fetches it, which a server without hosts has no need of.
  const parts = app.apps.areSeveral.value && onDemand.value;
  const page = app.page.value;
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Escape") app.go(page);
    else moveFocus(event, ".row");
  };
  return (
    <aside class="sidebar" aria-label="Sidebar" onKeyDown={onKeyDown}>
      <div class="brand">
        <img src="icon.svg" alt="" />
        <span class="grow">Berth</span>
        {app.shared.narrow.value ? (
          <IconButton
            icon={X}
            label="Close the sidebar"
            onClick={() => (app.shared.drawer.value = false)}
          />
        ) : (
          <IconButton
            icon={PanelLeft}
            label="Hide the sidebar"
            shortcut="sidebar"
            onClick={() => app.shared.settings.change({ sidebar: false })}
          />
        )}
      </div>
      <button class="search" onClick={() => openPalette(app)}>
        <Search />
        <span class="grow">Search</span>
        <Keys shortcut="palette" />
      </button>
      <AskingList />
      {parts ? <parts.HostSections /> : <Tree />}
      <div class="sidebar-foot">
        <LinkState />
        {app.mayOpen("health") && (
          <IconButton
            icon={Activity}
            label="Health"
            pressed={page === "health"}
            onClick={() => app.go("health")}
          />
        )}
        {app.store.owner.value && (
          <IconButton
            icon={LifeBuoy}
            label="Rescues"
            pressed={page === "rescues"}
            onClick={() => app.go("rescues")}
          />
        )}
        {app.store.owner.value && (
          <IconButton
            icon={Smartphone}
            label="Devices and sharing"
            pressed={page === "devices"}
            onClick={() => home.go("devices")}
          />
        )}
        <IconButton
          icon={Settings}
          label="Settings"
          onClick={() => (home.dialog.value = <Preferences />)}
        />
      </div>
    </aside>
  );
}

function LinkState(): JSX.Element {
  const app = useApp();
  const { tone, label } = verdictOf(app);
  const roundTrip = app.link.roundTripMs.value;
  return (
    <span class="link-state">
      <span class={`dot ${tone}`} />
      <span class="clip">{label}</span>
      {tone === "good" && roundTrip !== null && (
        <span class="muted">{Math.ceil(roundTrip)} ms</span>
      )}
    </span>
  );
}
