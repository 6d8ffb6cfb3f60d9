// How a host answers the server that relays to it, in words.
import type { HostSummary } from "../generated/protocol";
import { sentence } from "../link/error";
import { type Verdict, visible } from "./wording";

/** Whether what the relay says of the host is current. */
export function isReached(host: HostSummary | undefined): boolean {
  return host?.state === "ok" || host?.state === "slow" || host?.state === "degraded";
}

/** Whether it runs the first release, which has terminals and little else that the page uses. */
export function isFirstRelease(host: HostSummary | undefined): boolean {
  return host?.otherRelease === "earlier";
}

export function hostVerdict({ name, state, problem }: HostSummary): Verdict {
  const why = problem ? ` ${sentence(visible(problem))}` : "";
  switch (state) {
    case "ok":
      return { tone: "good", label: "Connected" };
    case "connecting":
      return { tone: "busy", label: "Connecting" };
    case "slow":
      return { tone: "warn", label: "Slow", detail: `${name} is slow to answer.` };
    case "degraded":
      return { tone: "warn", label: "Degraded", detail: `${name} is degraded.${why}` };
    case "gone":
      return {
        tone: "bad",
        label: "Out of reach",
        detail: `${name} does not answer. Its terminals may well be running.`,
      };
    case "refused":
      return {
        tone: "bad",
        label: "Token refused",
        detail: `${name} does not take this server's token. Give it another with “berth host add”.`,
      };
  }
}

export function unlistedVerdict(name: string): Verdict {
  return { tone: "bad", label: "Not a host", detail: `This server has no host named ${name}.` };
}

/** What else sets a host apart, whatever its state. */
export function hostRemarks({ otherRelease, draining }: HostSummary): string[] {
  const release = otherRelease === "earlier" ? "Earlier release" : `Release ${otherRelease}`;
  return [...(otherRelease === null ? [] : [visible(release)]), ...(draining ? ["Draining"] : [])];
}
