// What lies over the terminals without resizing them: the truth about the link, and notices.
import { CircleAlert, Info, TriangleAlert, X } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count, linkVerdict, type Verdict } from "../../model/wording";
import { type App, useApp } from "../app";
import { IconButton, Spinner } from "../parts/controls";

export function verdictOf({ host: { link, health } }: App): Verdict {
  return linkVerdict(link.state.value, link.status.value, health.latest.value?.planes);
}

export function Banner(): JSX.Element {
  const app = useApp();
  const { tone, label, detail } = verdictOf(app);
  const offline = !app.link.connection;
  // Trouble with a disk can last, and the sidebar goes on saying so.
  const [dismissed, setDismissed] = useState<string>();
  useEffect(() => setDismissed(undefined), [detail]);
  const closes = app.store.closes.pending.value.length;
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
            <button class="button" onClick={() => app.link.wake()}>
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

export function NoticeList(): JSX.Element {
  const app = useApp();
  const { notices } = app.store;
  return (
    <div class="notices" role="log" aria-label="Notices">
      {notices.list.value.map((notice) => {
        const dismiss = (): void => {
          notices.dismiss(notice);
          notice.dismissed?.();
          app.focusRequests.value++;
        };
        return (
          <div
            key={notice.text}
            class={`notice is-${notice.tone}${notice.pinned ? " pinned" : ""}`}
          >
            {notice.tone === "problem" ? <CircleAlert /> : <Info />}
            <p>{notice.text}</p>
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
    </div>
  );
}
