// Says which host something is on, wherever there is more than one.
import { Server } from "lucide-preact";
import type { JSX } from "preact";
import { visible } from "../../model/wording";
import { useApp } from "../app";

export function HostBadge(): JSX.Element | null {
  const { apps, name } = useApp();
  if (!apps.areSeveral.value) return null;
  const label = visible(apps.label(name));
  return (
    <span class="badge host-badge" title={`On the host ${label}`}>
      <Server />
      <span class="unseen">On </span>
      <span class="clip">{label}</span>
    </span>
  );
}
