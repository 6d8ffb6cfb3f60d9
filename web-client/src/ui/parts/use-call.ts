// The result of a call that a component needs, asked for again when its inputs or the link change.
import { useEffect, useState } from "preact/hooks";
import type { Method, Params, Result } from "../../link/connection";
import { describe, hasCode } from "../../link/error";
import type { Link } from "../../link/link";
import { useApp } from "../app";

export interface Answer<T> {
  /** The last result for these parameters. It stays while a newer one is on its way. */
  value: T | null;
  problem: string | null;
  /** A refresh has yet to be answered. */
  isWaiting: boolean;
  refresh(): void;
}

/** With `everyMs` it asks again that long after each answer, so slow calls never overlap. */
export function useCall<M extends Method>(
  method: M,
  params: Params<M>,
  everyMs?: number,
): Answer<Result<M>> {
  return useCallOn(useApp().link, method, params, everyMs);
}

/** The same on another link than that of the component's host. */
export function useCallOn<M extends Method>(
  link: Link,
  method: M,
  params: Params<M>,
  everyMs?: number,
): Answer<Result<M>> {
  const { connection } = link;
  const question = JSON.stringify([method, params]);
  const [round, setRound] = useState(0);
  const [answer, setAnswer] = useState<{
    question: string;
    round?: number;
    value?: Result<M>;
    problem?: string;
  }>({
    question,
  });
  const refresh = (): void => setRound((before) => before + 1);
  useEffect(() => {
    let wanted = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const settle = (outcome: { value?: Result<M>; problem?: string }): void => {
      if (!wanted) return;
      setAnswer({ question, round, ...outcome });
      if (everyMs) timer = setTimeout(refresh, everyMs);
    };
    link.fetch(method, params).then(
      (value) => settle({ value }),
      (error: unknown) => hasCode(error, "disconnected") || settle({ problem: describe(error) }),
    );
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [connection, question, round]);
  const { value = null, problem = null } = answer.question === question ? answer : {};
  return { value, problem, isWaiting: answer.round !== round, refresh };
}
