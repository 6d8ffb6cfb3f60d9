// The way to the code that a first visit does not download.
import type { JSX } from "preact";
import { isFirstRelease } from "../model/host-status";
import { Lazy } from "../model/lazy";
import type { App } from "./app";
import { Spinner } from "./parts/controls";
import { Dialog } from "./parts/dialog";

export const onDemand = new Lazy(() => import("./pages/on-demand"));

type Parts = NonNullable<typeof onDemand.value>;

/** Opens a dialog whose code may have to be fetched first. */
export function openOnDemand(app: App, wanted: (parts: Parts) => JSX.Element): void {
  // Each of them calls methods, or reads fields, that the first release does not have.
  const dialog = (parts: Parts): JSX.Element =>
    isFirstRelease(app.summary.peek()) ? <parts.UpgradeFirst /> : wanted(parts);
  const parts = onDemand.value;
  if (parts) return void (app.dialog.value = dialog(parts));
  // Without a dialog meanwhile, keys that are meant for this one would go to a terminal.
  app.dialog.value = (
    <Dialog title="Loading…">
      <Spinner />
    </Dialog>
  );
  const isOpen = app.watchDialog();
  void onDemand.load().then(() => {
    const loaded = onDemand.value;
    if (isOpen()) app.dialog.value = loaded && dialog(loaded);
  });
}
