// The key of a form's call, by which the server knows a repeat.
import { useRef } from "preact/hooks";
import { hasCode } from "../../link/error";
import { randomName } from "../../model/random";

type KeyedCall = <T>(content: unknown, call: (key: string) => Promise<T>) => Promise<T>;

/** A call whose outcome is unknown keeps its key, so the same content submitted again acts once. */
export function useKeyedCall(): KeyedCall {
  const unsettled = useRef<{ text: string; key: string } | null>(null);
  return async (content, call) => {
    const text = JSON.stringify(content);
    const key = unsettled.current?.text === text ? unsettled.current.key : randomName("web-");
    unsettled.current = null;
    try {
      return await call(key);
    } catch (error) {
      if (hasCode(error, "disconnected", "timeout")) unsettled.current = { text, key };
      throw error;
    }
  };
}
