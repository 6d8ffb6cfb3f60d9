// What takes the place of a view that a host cannot give.
import { Server, ServerOff } from "lucide-preact";
import type { JSX } from "preact";
import { visible } from "../../model/wording";
import { useApp } from "../app";
import { Empty } from "../parts/controls";
import { Dialog } from "../parts/dialog";

/** For the pages that need more than the first release has. */
export function EarlierRelease({ page }: { page: string }): JSX.Element {
  return (
    <Empty icon={Server} title={`${useApp().name} runs an earlier release`}>
      <p>Its terminals work here. Upgrade it to see its {page}.</p>
    </Empty>
  );
}

/** The same for a dialog. */
export function UpgradeFirst(): JSX.Element {
  const { name } = useApp();
  return (
    <Dialog title="Not on this release">
      <p>
        {name} runs an earlier release, of which this page handles only the terminals. Upgrade it,
        or use its own page.
      </p>
    </Dialog>
  );
}

/** For the terminals of a host that the page has not reached yet. The banner above it says why. */
export function NotReached(): JSX.Element {
  const { apps, name } = useApp();
  return (
    <Empty icon={ServerOff} title={`Waiting for ${name}`}>
      <p>Its terminals show here once it answers. No other host waits for it.</p>
      <button class="button" onClick={() => apps.home.go("terminals")}>
        Go to {visible(apps.label(null))}
      </button>
    </Empty>
  );
}
