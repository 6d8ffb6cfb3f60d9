// This browser's settings, and the list of shortcuts.
import { Minus, Plus } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useApp } from "../app";
import { notificationsAreOn, turnOnNotifications, wantsPush } from "../notifications";
import { onDemand } from "../on-demand";
import { Check, Choice, IconButton, Keys, Problem } from "../parts/controls";
import { Dialog } from "../parts/dialog";
import { type Shortcut, SHORTCUTS } from "../shortcuts";

const THEMES = [
  ["system", "System"],
  ["dark", "Dark"],
  ["light", "Light"],
] as const;
const RENDERERS = [
  ["auto", "Automatic"],
  ["webgl", "WebGL"],
  ["dom", "DOM"],
] as const;
const ECHOES = [
  ["auto", "Automatic"],
  ["off", "Off"],
] as const;

export function Preferences(): JSX.Element {
  const app = useApp();
  const { settings } = app.shared;
  const parts = onDemand.value;
  const now = settings.current.value;
  const [refusal, setRefusal] = useState<{ why: string | null }>({ why: null });
  const notify = async (on: boolean): Promise<void> => {
    if (!on) settings.change({ notify: false });
    // A new object, so that the box is cleared again after the same refusal.
    setRefusal({ why: on ? await turnOnNotifications(app) : null });
  };
  const signOut = (): void => {
    app.closeDialog();
    // A token that is not revoked would go on pushing to a browser that has left.
    if (wantsPush(app)) parts?.unsubscribe(app).catch(() => {});
    void app.apps.homeLink.logOut();
  };
  return (
    <Dialog title="Settings" forAllHosts>
      <Choice
        label="Theme"
        value={now.theme}
        options={THEMES}
        onChange={(theme) => settings.change({ theme })}
      />
      <div class="setting" role="group" aria-label="Font size">
        <span>Font size</span>
        <div class="stepper">
          <IconButton
            icon={Minus}
            label="Smaller font"
            onClick={() => settings.change({ fontSize: now.fontSize - 1 })}
          />
          <output>{now.fontSize} px</output>
          <IconButton
            icon={Plus}
            label="Larger font"
            onClick={() => settings.change({ fontSize: now.fontSize + 1 })}
          />
        </div>
      </div>
      <Choice
        label="Renderer"
        value={now.renderer}
        options={RENDERERS}
        onChange={(renderer) => settings.change({ renderer })}
      />
      <Choice
        label="Predictive echo"
        value={now.echo}
        options={ECHOES}
        onChange={(echo) => settings.change({ echo })}
      />
      <Check
        label="Notify me of questions and finished agents while this page is open"
        value={notificationsAreOn(app)}
        onChange={(on) => void notify(on)}
      />
      <Problem>{refusal.why}</Problem>
      {parts && !app.apps.homeLink.credentials.isGuest && <parts.PushSettings />}
      <Check
        label="Let a program copy right after I type"
        value={now.programsCopy}
        onChange={(programsCopy) => settings.change({ programsCopy })}
      />
      <Check
        label="Expose terminals to a screen reader"
        value={now.screenReader}
        onChange={(screenReader) => settings.change({ screenReader })}
      />
      {!app.shared.touch.value && (
        <dl class="shortcuts">
          {(Object.keys(SHORTCUTS) as Shortcut[]).map((name) => (
            <div key={name}>
              <dt>{SHORTCUTS[name].about}</dt>
              <dd>
                <Keys shortcut={name} />
              </dd>
            </div>
          ))}
        </dl>
      )}
      <div class="setting">
        <a href="licenses.txt" target="_blank" rel="noreferrer">
          Open-source licences
        </a>
        <button class="button" onClick={signOut}>
          Sign out
        </button>
      </div>
    </Dialog>
  );
}
