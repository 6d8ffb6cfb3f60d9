// Notifications of the questions on hosts that the page has no socket to.
import { computed, effect, untracked } from "@preact/signals";
import { Alerts } from "../../model/alerts";
import { ofHost } from "../../model/key-value-store";
import { announcer, watchedIn } from "../notifications";
import type { Apps } from "./apps";

/**
 * Follows what the relay says of every host, until the result is called. An open host's app
 * notifies too, and the marks in storage let only one of the two tell of an event.
 */
export function alertOfAllHosts(apps: Apps): () => void {
  const followed = new Map<string, Alerts>();
  const stopFollowing = effect(() => {
    const listed = apps.list.summaries.value;
    untracked(() => {
      for (const [name, alerts] of followed)
        if (!listed.has(name) && followed.delete(name)) alerts.stop();
      for (const name of listed.keys())
        if (!followed.has(name)) followed.set(name, alertsOf(apps, name));
    });
  });
  return () => {
    stopFollowing();
    for (const alerts of followed.values()) alerts.stop();
  };
}

function alertsOf(apps: Apps, name: string): Alerts {
  const summary = computed(() => apps.list.summaries.value.get(name));
  const app = computed(() => apps.find(name));
  const loading = computed(() => (summary.value?.terminals ?? null) === null);
  const scene = computed(() => ({
    terminals: new Map(summary.value?.asking.map((terminal) => [terminal.id, terminal])),
  }));
  // An open host's app has marks for more terminals than those that ask, and clears them itself.
  const allTerminals = computed(() => (loading.value || app.value ? null : scene.value.terminals));
  return new Alerts(
    { scene, allTerminals, loading, signedIn: apps.home.store.signedIn },
    ofHost(apps.shared.device, name),
    computed(() => (app.value ? watchedIn(app.value) : [])),
    announcer(apps, name),
  );
}
