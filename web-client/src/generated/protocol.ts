// Generated from the Rust wire types by `BERTH_REGENERATE=1 cargo test --workspace --test typescript`.

export const FRAME_DATA_BYTES = 32768;
export const INPUT_WINDOW = 65536;
export const MAX_COLS = 1000;
export const MAX_ROWS = 500;

export interface Methods {
  "auth.login": { params: AuthLogin; result: Session };
  "server.ping": { params: ServerPing; result: Pong };
  "server.stats": { params: ServerStats; result: Stats };
  "server.stop": { params: ServerStop; result: Stopped };
  "token.create": { params: TokenCreate; result: NewToken };
  "token.list": { params: TokenList; result: Tokens };
  "token.revoke": { params: TokenRevoke; result: Revoked };
  "terminal.create": { params: TerminalCreate; result: Terminal };
  "terminal.split": { params: TerminalSplit; result: Terminal };
  "terminal.list": { params: TerminalList; result: Terminals };
  "terminal.show": { params: TerminalShow; result: Terminal };
  "terminal.rename": { params: TerminalRename; result: Terminal };
  "terminal.resize": { params: TerminalResize; result: Terminal };
  "terminal.restart": { params: TerminalRestart; result: Terminal };
  "terminal.close": { params: TerminalClose; result: Terminal };
  "terminal.send": { params: TerminalSend; result: Sent };
  "terminal.read": { params: TerminalRead; result: Lines };
  "terminal.wait": { params: TerminalWait; result: Terminal };
  "terminal.attach": { params: TerminalAttach; result: Attached };
  "terminal.activity": { params: TerminalActivity; result: Activity };
  "terminal.upload": { params: TerminalUpload; result: Uploaded };
  "workspace.get": { params: WorkspaceGet; result: Workspace };
  "events.subscribe": { params: EventsSubscribe; result: Done };
  "tab.rename": { params: TabRename; result: Tab };
  "tab.move": { params: TabMove; result: Tab };
  "tab.resize": { params: TabResize; result: Tab };
}

export type Activity = { 
/**
 * Those whose workers have been heard from.
 */
terminals: Array<Printed>, };

export type Attached = { stream: number, incarnation: number, 
/**
 * True if output goes on from `resume`; otherwise a snapshot comes first.
 */
resumed: boolean, 
/**
 * How many bytes of this client's input the terminal has taken; the next frame starts here.
 */
inputSeq: number, };

/**
 * Takes a token, or the one-time code of a login link.
 */
export type AuthLogin = { token?: string, code?: string, };

export type Change = { "type": "terminal", terminal: Terminal, } | { "type": "terminalRemoved", id: TerminalId, } | { "type": "tab", tab: Tab, } | { "type": "tabRemoved", id: TabId, } | { "type": "loaded" };

/**
 * Chosen by a client, and kept across its reconnects so that its input arrives once.
 */
export type ClientId = string;

export type Containment = { level: ContainmentLevel, 
/**
 * False inside a service whose cgroup the workers cannot leave.
 */
survivesRestart: boolean, };

export type ContainmentLevel = "subreaper";

export type Direction = "right" | "down";

/**
 * The result of a method that has nothing to say.
 */
export type Done = Record<string, never>;

/**
 * One run of a gateway. Revisions of different epochs cannot be compared.
 */
export type Epoch = string;

/**
 * The name of an error. Programs match on it, so a name never changes.
 */
export type ErrorCode = "parse_error" | "invalid_request" | "method_not_found" | "invalid_params" | "invalid_config" | "unauthorized" | "forbidden" | "origin_refused" | "not_found" | "busy" | "timeout" | "limit_reached" | "failed_to_start" | "terminal_ended" | "terminal_closed" | "still_running" | "close_pending" | "worker_unreachable" | "wrong_host" | "storage_stalled" | "storage_full" | "storage_failed" | "store_too_new" | "already_running" | "address_in_use" | "unsafe_directory" | "unreachable" | "disconnected" | "internal";

/**
 * Starts `event` notifications on this socket, the first of them a snapshot.
 */
export type EventsSubscribe = Record<string, never>;

export type Exit = { cause: ExitCause, code: number | null, 
/**
 * By name, as in `SIGKILL`.
 */
signal: string | null, };

export type ExitCause = "exited" | "signaled" | "closed" | "out_of_memory" | "lost";

/**
 * What failed, on what, and what to do next.
 */
export type Failure = { code: ErrorCode, message: string, hint?: string, };

export type Lines = { lines: Array<string>, 
/**
 * Where the next read goes on.
 */
cursor: number, 
/**
 * In a read from a cursor: the line that is still being written.
 */
partial: string | null, 
/**
 * In a read from a cursor: lines that left the history before they were read.
 */
skipped: number, 
/**
 * True once no more can come.
 */
ended: boolean, };

export type Liveness = "alive" | "exited" | "unverifiable";

export type Memory = { 
/**
 * The gateway's resident set.
 */
gatewayBytes: number | null, 
/**
 * The resident anonymous memory of the terminal workers, without their programs.
 */
workersBytes: number | null, hostTotalBytes: number | null, hostAvailableBytes: number | null, };

export type NewToken = { 
/**
 * The secret. The server keeps only its hash.
 */
token: string, loginUrl: string, id: TokenId, name: string | null, readOnly: boolean, 
/**
 * The only terminal that it can see.
 */
terminal: TerminalId | null, createdAt: Timestamp, expiresAt: Timestamp | null, };

export type Pane = { "type": "terminal", id: TerminalId, } | { "type": "split", id: SplitId, 
/**
 * Where `second` lies, seen from `first`.
 */
direction: Direction, 
/**
 * The share of the space that `first` takes.
 */
ratio: number, first: Pane, second: Pane, };

export type Plane = { state: PlaneState, 
/**
 * How late its last timer ran; for the store, how long its current request has been out.
 */
lagMs: number, };

export type PlaneState = "ok" | "starting" | "stalled" | "full" | "failed";

export type Planes = { heartbeat: Plane, work: Plane, store: Plane, };

export type Pong = { status: ServerStatus, };

export type Printed = { id: TerminalId, incarnation: number, 
/**
 * Where its output ends, as the frames of a stream count.
 */
offset: number, };

export type Resume = { incarnation: number, 
/**
 * The offset of the first byte that the client has not seen.
 */
offset: number, };

export type Revoked = { id: TokenId, 
/**
 * False if no such token was in force.
 */
revoked: boolean, };

export type Sent = { bytes: number, 
/**
 * The line that the terminal's cursor was on before this input, for `read` and `wait`.
 */
cursor: number, };

export type ServerPing = Record<string, never>;

export type ServerStats = Record<string, never>;

export type ServerStatus = "ok" | "degraded" | "starting" | "stopping" | "stuck";

export type ServerStop = { 
/**
 * Close every terminal first.
 */
all?: boolean, };

export type Session = { 
/**
 * What the socket may do from now on.
 */
access: Token, 
/**
 * The secret to keep for the next login, when a code was redeemed.
 */
token: string | null, };

/**
 * A duration as people write it: `"500ms"`, `"30s"`, `"1h"`, or a bare number of seconds.
 */
export type Span = string | number;

export type SplitId = string;

export type Stats = { release: string, pid: number, uptimeSeconds: number, containment: Containment, 
/**
 * Open WebSockets, the caller's included.
 */
connections: number, terminals: TerminalCounts, 
/**
 * Terminal workers by version, which shows how far an upgrade has come.
 */
workers: Array<WorkerCount>, memory: Memory, planes: Planes, 
/**
 * Log lines that were dropped because nobody read them.
 */
droppedLogLines: number, };

export type Stopped = { pid: number, 
/**
 * How many terminals were closed.
 */
closed: number, };

export type StreamEnd = { "reason": "ended" } | { "reason": "interrupted" } | { "reason": "refused", error: Failure, };

export type Tab = { id: TabId, 
/**
 * The workspace that it belongs to; null is the one for terminals in no worktree.
 */
worktree: WorktreeId | null, 
/**
 * Tabs of a workspace are ordered by position, then by id.
 */
position: number, 
/**
 * Null until someone names the tab.
 */
title: string | null, root: Pane, createdAt: Timestamp, };

export type TabId = string;

export type TabMove = { id: TabId, 
/**
 * Its new place among the tabs of its workspace, from 0.
 */
index: number, };

export type TabRename = { id: TabId, 
/**
 * Empty to take the name away.
 */
title: string, };

export type TabResize = { id: TabId, split: SplitId, ratio: number, };

export type Terminal = { id: TerminalId, state: TerminalState, liveness: Liveness, 
/**
 * 1 at first; each restart raises it.
 */
incarnation: number, 
/**
 * The title that someone gave it, else the name of its command.
 */
title: string, 
/**
 * The title that its program last set.
 */
programTitle: string | null, 
/**
 * Empty for the user's login shell.
 */
command: Array<string>, cwd: string, worktree: WorktreeId | null, cols: number, rows: number, 
/**
 * Null once it has ended, as is `workerPid`: the number may be another process's by then.
 */
pid: number | null, workerPid: number | null, createdAt: Timestamp, endedAt: Timestamp | null, 
/**
 * When someone dismissed it. Never cleared.
 */
closedAt: Timestamp | null, 
/**
 * How it ended. Null until it has.
 */
exit: Exit | null, 
/**
 * Why `liveness` is `unverifiable`.
 */
problem: string | null, };

/**
 * Answers from memory, at most a second behind.
 */
export type TerminalActivity = Record<string, never>;

/**
 * Opens a stream of binary frames.
 */
export type TerminalAttach = { id: TerminalId, 
/**
 * Needed to type.
 */
clientId?: ClientId, 
/**
 * Where an earlier stream stopped.
 */
resume?: Resume, 
/**
 * How many bytes may be in flight to this viewer.
 */
window?: number, 
/**
 * Hold the program back rather than skip output. Needs write access.
 */
lossless?: boolean, 
/**
 * False for snapshots of the screen alone.
 */
history?: boolean, };

export type TerminalClose = { id: TerminalId, };

/**
 * Terminals by state. Closed ones count only until their processes are gone.
 */
export type TerminalCounts = { starting: number, running: number, closing: number, ended: number, };

export type TerminalCreate = { 
/**
 * A program and its arguments; the user's login shell if absent or empty.
 */
command?: Array<string>, 
/**
 * An absolute path; the user's home if absent.
 */
cwd?: string, env?: { [key in string]?: string }, title?: string, 
/**
 * A create that repeats a key returns the terminal of the first.
 */
key?: string, cols?: number, rows?: number, };

export type TerminalId = string;

export type TerminalList = { 
/**
 * Add the closed ones that are still on record.
 */
all?: boolean, };

/**
 * Reads plain text: by default all of the history and the screen.
 */
export type TerminalRead = { id: TerminalId, 
/**
 * Only this many, from the end.
 */
lines?: number, 
/**
 * Only the visible rows.
 */
screen?: boolean, 
/**
 * Only the completed lines from this cursor on.
 */
cursor?: number, 
/**
 * With `cursor`: wait a few seconds for a completed line before answering with none.
 */
follow?: boolean, };

export type TerminalRename = { id: TerminalId, 
/**
 * Empty to go back to the name of the command.
 */
title: string, };

export type TerminalResize = { id: TerminalId, cols: number, rows: number, };

export type TerminalRestart = { id: TerminalId, 
/**
 * The incarnation that ended. With it, a repeated restart starts nothing more.
 */
incarnation?: number, };

/**
 * Types `text` or `data`, then `keys`, then Enter. All of it is taken, or none (`busy`).
 */
export type TerminalSend = { id: TerminalId, text?: string, 
/**
 * Bytes in base64, for input that is not UTF-8.
 */
data?: string, 
/**
 * Named keys, such as `ctrl-c`, `up` or `shift-tab`.
 */
keys?: Array<string>, enter?: boolean, 
/**
 * Paste the text, let the program draw it, then press Enter.
 */
submit?: boolean, 
/**
 * With `seq`, makes a repeat harmless: a `seq` no higher than this client's last is skipped.
 */
clientId?: ClientId, seq?: number, };

export type TerminalShow = { id: TerminalId, };

/**
 * Creates a terminal beside terminal `id`, by default in the directory that one started in.
 */
export type TerminalSplit = { id: TerminalId, direction?: Direction, 
/**
 * The share of the pane that terminal `id` keeps.
 */
ratio?: number, command?: Array<string>, cwd?: string, env?: { [key in string]?: string }, title?: string, key?: string, cols?: number, rows?: number, };

/**
 * Within one incarnation the state only moves forward, in this order.
 */
export type TerminalState = "starting" | "running" | "closing" | "ended";

/**
 * Saves one piece of a file in a running terminal's private TMPDIR. Pieces go in order.
 */
export type TerminalUpload = { id: TerminalId, key: UploadKey, 
/**
 * The server makes a safe name of it.
 */
name: string, 
/**
 * Of the whole file.
 */
size: number, 
/**
 * Of this piece.
 */
offset: number, 
/**
 * The piece, in base64.
 */
data: string, };

export type TerminalWait = { id: TerminalId, for: string, timeout?: Span, 
/**
 * The quiet that counts as idle.
 */
idle?: Span, 
/**
 * Look for text only from this cursor on, and not in the whole history.
 */
cursor?: number, };

export type Terminals = { terminals: Array<Terminal>, 
/**
 * True until the store has been read: more may come, so an empty list proves nothing.
 */
loading: boolean, };

/**
 * The colours with which a program's colour queries are answered, as red, green and blue.
 */
export type Theme = { foreground: [number, number, number], background: [number, number, number], cursor: [number, number, number], palette: [number, number, number][] | null, };

/**
 * A moment on the wall clock, to the millisecond; RFC 3339 in JSON.
 */
export type Timestamp = string;

export type Token = { id: TokenId, name: string | null, readOnly: boolean, 
/**
 * The only terminal that it can see.
 */
terminal: TerminalId | null, createdAt: Timestamp, expiresAt: Timestamp | null, };

export type TokenCreate = { name?: string, readOnly?: boolean, terminal?: TerminalId, expires?: Span, };

export type TokenId = string;

export type TokenList = Record<string, never>;

export type TokenRevoke = { id: TokenId, };

export type Tokens = { tokens: Array<Token>, };

/**
 * Chosen by a client, and the same for every piece of one file.
 */
export type UploadKey = string;

export type Uploaded = { 
/**
 * Null until the file is whole.
 */
path: string | null, };

/**
 * A viewer's size and colours. They take effect when it types, or at once with `claim`.
 */
export type View = { cols: number, rows: number, claim: boolean, theme: Theme | null, };

export type WorkerCount = { release: string, 
/**
 * The version of its messages.
 */
protocol: number, count: number, };

/**
 * Everything that a client shows, at one revision.
 */
export type Workspace = { epoch: Epoch, revision: number, 
/**
 * True until the store has been read: more may come, so an empty list proves nothing.
 */
loading: boolean, 
/**
 * Those that are not closed, oldest first.
 */
terminals: Array<Terminal>, tabs: Array<Tab>, };

/**
 * The parameters of an `event` notification.
 */
export type WorkspaceEvent = { "type": "snapshot" } & Workspace | { "type": "changes", epoch: Epoch, revision: number, changes: Array<Change>, };

export type WorkspaceGet = Record<string, never>;

export type WorktreeId = string;
