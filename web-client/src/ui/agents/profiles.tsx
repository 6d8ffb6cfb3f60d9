// The choice among the kinds of agent that the server knows.
import type { JSX } from "preact";
import type { ProfileSummary, Profiles } from "../../generated/protocol";
import { visible } from "../../model/wording";
import { Problem, Spinner } from "../parts/controls";
import type { Answer } from "../parts/use-call";

interface ProfileChoiceProps {
  answer: Answer<Profiles>;
  chosen: ProfileSummary | undefined;
  onChange(name: string): void;
}

export function ProfileChoice({ answer, chosen, onChange }: ProfileChoiceProps): JSX.Element {
  const { value, problem, refresh } = answer;
  const all = value?.profiles ?? [];
  return (
    <fieldset class="profiles">
      <legend>Agent</legend>
      {!value && !problem && (
        <p class="muted" role="status">
          <Spinner /> Looking for installed agents…
        </p>
      )}
      {all.map(({ name, title, installed }) => (
        <label key={name} class="check">
          <input
            type="radio"
            name="profile"
            disabled={!installed}
            checked={name === chosen?.name}
            onChange={() => onChange(name)}
          />
          <span class="clip">
            {visible(title || name)} {!installed && <small>Not installed</small>}
          </span>
        </label>
      ))}
      <Problem>{problem}</Problem>
      {value && !chosen && (
        <p class="caution" role="status">
          No coding agent is installed on the server. Install one in a terminal, so that your login
          shell finds its program: {visible(all.map(({ program }) => program).join(", "))}.
        </p>
      )}
      {(value || problem) && !chosen && (
        <button type="button" class="button" onClick={refresh}>
          Look again
        </button>
      )}
    </fieldset>
  );
}
