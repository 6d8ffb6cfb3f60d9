// Why the server could not read or discover its hosts, which may be why it lists none.
import type { JSX } from "preact";
import { sentence } from "../../link/error";
import { visible } from "../../model/wording";
import { useApp } from "../app";

export function HostsProblem(): JSX.Element | null {
  const problem = useApp().apps.list.problem.value;
  return problem ? (
    <p class="hint is-modified hosts-problem">{sentence(visible(problem))}</p>
  ) : null;
}
