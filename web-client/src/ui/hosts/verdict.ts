// The state of the way to a host: the page's own link, the relay's view of the host, and the page's link to it.
import { hostVerdict, unlistedVerdict } from "../../model/host-status";
import { linkVerdict, type Verdict } from "../../model/wording";
import type { App } from "../app";

/** The first thing that is wrong on the way, or else that all is well. */
export function verdictOf({ apps, name, summary, host: { link, health } }: App): Verdict {
  const own = linkVerdict(link.state.value, link.status.value, health.latest.value?.planes);
  if (name === null) return own;
  if (!apps.homeLink.connection) return verdictOf(apps.home);
  if (!summary.value) return apps.list.ownName.value === null ? own : unlistedVerdict(name);
  return summary.value.state === "ok" ? own : hostVerdict(summary.value);
}

/** For a terminal of another host that was closed here, until that host has confirmed it. */
export function pendingClose({ name, store }: App, id: string): Verdict | null {
  if (name === null || !store.closes.pending.value.includes(id)) return null;
  const detail = `It may still run, since ${name} has not confirmed the close. This browser asks until it does.`;
  return { tone: "warn", label: "Close pending", detail };
}
