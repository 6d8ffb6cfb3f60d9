// What lies over the terminals without resizing them: the truth about the link, and notices.
import { CircleAlert, Info, TriangleAlert, X } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count } from "../../model/wording";
import { AppContext, useApp } from "../app";
import { HostBadge } from "../hosts/badge";
import { verdictOf } from "../hosts/verdict";
import { IconButton, Spinner } from "../parts/controls";

export function Banner(): JSX.Element {
  const app = useApp();
  const { tone, label, detail } = verdictOf(app);
  const offline = !app.link.connection;
  // Trouble with a disk can last, and the sidebar goes on saying so.
  const [dismissed, setDismissed] = useState<string>();
  useEffect(() => setDismissed(undefined), [detail]);
  const closes = app.store.closes.pending.value.length;
  const retry = (): void => (app.apps.homeLink.connection ? app.link : app.apps.homeLink).wake();
  return (
    <div class="banner-place" role="status">
      {detail && detail !== dismissed && (
        <div class={`banner ${tone}`}>
          {offline ? <Spinner /> : <TriangleAlert />}
          <span>
            {offline && <strong>{label}. </strong>}
            {detail}
            {offline &&
              closes > 0 &&
              ` ${count(closes, "terminal")} will be closed once it is back.`}
          </span>
          {offline ? (
            <button class="button" onClick={retry}>
              Retry now
            </button>
          ) : (
            <IconButton icon={X} label="Hide this warning" onClick={() => setDismissed(detail)} />
          )}
        </div>
      )}
    </div>
  );
}

/** The notices of every open host, whichever is shown. */
export function NoticeList(): JSX.Element {
  return (
    <div class="notices" role="log" aria-label="Notices">
      {useApp().apps.all.value.map((app) => (
        <AppContext.Provider key={app} value={app}>
          <HostNotices />
        </AppContext.Provider>
      ))}
    </div>
  );
}

function HostNotices(): JSX.Element {
  const app = useApp();
  const { notices } = app.store;
  return (
    <>
      {notices.list.value.map((notice) => {
        const dismiss = (): void => {
          notices.dismiss(notice);
          notice.dismissed?.();
          app.shared.focusRequests.value++;
        };
        return (
          <div
            key={notice.text}
            class={`notice is-${notice.tone}${notice.pinned ? " pinned" : ""}`}
          >
            {notice.tone === "problem" ? <CircleAlert /> : <Info />}
            <p>
              {!app.isShown.value && <HostBadge />}
              {notice.text}
            </p>
            {notice.action && (
              <button
                class="button primary"
                onClick={() => {
                  notice.action?.run();
                  dismiss();
                }}
              >
                {notice.action.label}
              </button>
            )}
            <IconButton icon={X} label="Dismiss" destructive onClick={dismiss} />
          </div>
        );
      })}
    </>
  );
}
