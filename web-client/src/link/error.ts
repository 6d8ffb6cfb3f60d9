// A call that failed, with the server's name for the failure.
import type { ErrorCode } from "../generated/protocol";

export interface ErrorObject {
  message: string;
  data?: { code?: ErrorCode; hint?: string };
}

export class CallError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }

  static fromWire({ message, data }: ErrorObject): CallError {
    // The page has no flags, and offers the wait itself.
    const hint = data?.hint?.includes("--queue") ? "close terminals to make room" : data?.hint;
    return new CallError(data?.code ?? "internal", message, hint);
  }

  static disconnected(): CallError {
    return new CallError(
      "disconnected",
      "there is no connection to the server",
      "try again once it is back",
    );
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof CallError && codes.includes(error.code);
}

/** An error as one or two sentences. The server's messages are clauses in lower case. */
export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const hint = error instanceof CallError ? error.hint : undefined;
  return [error.message, hint].flatMap((clause) => (clause ? sentence(clause) : [])).join(" ");
}

export function sentence(clause: string): string {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (/[.?!]$/.test(clause) ? "" : ".");
}
