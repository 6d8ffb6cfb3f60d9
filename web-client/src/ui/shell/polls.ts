// What the page asks a host again and again, since it brings no events.
import { useComputed, useSignalEffect } from "@preact/signals";
import { poll } from "../../model/poll";
import type { App } from "../app";
import { followOffers } from "../previews/open";

/** The sidebar's figures need no more; the health page asks more often. */
const STATS_INTERVAL_MS = 5000;
/** Workers report their output once a second, so asking more often tells little. */
const ACTIVITY_INTERVAL_MS = 2000;

/** Whether the sidebar is on the page, as a column or as an open drawer. */
export function hasSidebar({ shared, link }: App): boolean {
  return shared.narrow.value
    ? shared.drawer.value
    : shared.settings.current.value.sidebar && link.access.value?.terminal === null;
}

/** Draws nothing. It asks for figures only while the host's panes or its tree are in sight. */
export function Polls({ app }: { app: App }): null {
  const { health, activity, link, store } = app.host;
  const isInSight = useComputed(
    () =>
      app.shared.inSight.value &&
      (app.isShown.value || (hasSidebar(app) && app.apps.isExpanded(app.name))),
  );
  const watching = (): boolean => link.connection !== null && isInSight.value;
  useSignalEffect(() => {
    // A change of status asks at once, since the figures say what is wrong.
    void link.status.value;
    return watching() ? poll(() => health.ask(), STATS_INTERVAL_MS) : undefined;
  });
  useSignalEffect(() =>
    watching() ? poll(() => activity.ask(), ACTIVITY_INTERVAL_MS) : undefined,
  );
  useSignalEffect(() =>
    watching() ? poll(() => health.askUsage(), STATS_INTERVAL_MS) : undefined,
  );
  useSignalEffect(() => (link.connection && store.owner.value ? followOffers(app) : undefined));
  return null;
}
