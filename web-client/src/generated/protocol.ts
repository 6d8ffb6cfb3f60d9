// Generated from the Rust wire types by `BERTH_REGENERATE=1 cargo test --workspace --test typescript`.

export const FRAME_DATA_BYTES = 32768;
export const INPUT_WINDOW = 65536;
export const MAX_COLS = 1000;
export const MAX_ROWS = 500;

export interface Methods {
  "auth.login": { params: AuthLogin; result: Session };
  "auth.logout": { params: AuthLogout; result: Revoked };
  "server.ping": { params: ServerPing; result: Pong };
  "server.stats": { params: ServerStats; result: Stats };
  "server.setup": { params: ServerSetup; result: Setup };
  "server.stop": { params: ServerStop; result: Stopped };
  "server.notes": { params: ServerNotes; result: NoteList };
  "server.annotate": { params: ServerAnnotate; result: Done };
  "host.list": { params: HostList; result: Hosts };
  "host.add": { params: HostAdd; result: HostAdded };
  "host.rm": { params: HostRm; result: HostRemoved };
  "host.drain": { params: HostDrain; result: Drained };
  "token.create": { params: TokenCreate; result: NewToken };
  "token.invite": { params: TokenInvite; result: Invitation };
  "token.list": { params: TokenList; result: Tokens };
  "token.revoke": { params: TokenRevoke; result: Revoked };
  "push.key": { params: PushKey; result: PushPublicKey };
  "push.subscribe": { params: PushSubscribe; result: Done };
  "push.unsubscribe": { params: PushUnsubscribe; result: Done };
  "push.test": { params: PushTest; result: PushAnswer };
  "push.seen": { params: PushSeen; result: Done };
  "orca.address": { params: OrcaAddress; result: OrcaEndpoints };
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
  "terminal.search": { params: TerminalSearch; result: TerminalMatches };
  "terminal.wait": { params: TerminalWait; result: Terminal };
  "terminal.attach": { params: TerminalAttach; result: Attached };
  "terminal.activity": { params: TerminalActivity; result: Activity };
  "terminal.usage": { params: TerminalUsage; result: Usage };
  "terminal.jobs": { params: TerminalJobs; result: RunningJobs };
  "terminal.upload": { params: TerminalUpload; result: Uploaded };
  "workspace.get": { params: WorkspaceGet; result: Workspace };
  "workspace.latest": { params: WorkspaceLatest; result: LatestTab };
  "workspace.focus": { params: WorkspaceFocus; result: Done };
  "events.subscribe": { params: EventsSubscribe; result: Subscribed };
  "tab.rename": { params: TabRename; result: Tab };
  "tab.move": { params: TabMove; result: Tab };
  "tab.resize": { params: TabResize; result: Tab };
  "page.open": { params: PageOpen; result: PageOpened };
  "page.list": { params: PageList; result: Pages };
  "page.screenshot": { params: PageScreenshot; result: Screenshot };
  "page.eval": { params: PageEval; result: Evaluated };
  "page.close": { params: PageClose; result: PageClosed };
  "preview.open": { params: PreviewOpen; result: PreviewLink };
  "preview.list": { params: PreviewList; result: Previews };
  "preview.share": { params: PreviewShare; result: PreviewLink };
  "preview.close": { params: PreviewClose; result: PreviewClosed };
  "forward": { params: Forward; result: ForwardRoute };
  "link.offer": { params: LinkOffer; result: OfferedLink };
  "link.list": { params: LinkList; result: OfferedLinks };
  "link.dismiss": { params: LinkDismiss; result: Done };
  "link.deliver": { params: LinkDeliver; result: Delivered };
  "repo.add": { params: RepoAdd; result: Repo };
  "repo.clone": { params: RepoClone; result: Repo };
  "repo.cloneProgress": { params: RepoCloneProgress; result: CloneProgress };
  "repo.cloneCancel": { params: RepoCloneCancel; result: Done };
  "repo.list": { params: RepoList; result: Repos };
  "repo.rm": { params: RepoRm; result: RepoRemoved };
  "repo.hooks": { params: RepoHooks; result: HookReview };
  "repo.trust": { params: RepoTrust; result: HookReview };
  "worktree.create": { params: WorktreeCreate; result: Worktree };
  "worktree.list": { params: WorktreeList; result: Worktrees };
  "worktree.show": { params: WorktreeShow; result: Worktree };
  "worktree.run": { params: WorktreeRun; result: Terminal };
  "worktree.rm": { params: WorktreeRm; result: Removal };
  "worktree.commit": { params: WorktreeCommit; result: Operated };
  "worktree.sync": { params: WorktreeSync; result: Operated };
  "worktree.push": { params: WorktreePush; result: Operated };
  "worktree.pr": { params: WorktreePr; result: Operated };
  "worktree.land": { params: WorktreeLand; result: Operated };
  "worktree.resolve": { params: WorktreeResolve; result: AgentMessage };
  "worktree.progress": { params: WorktreeProgress; result: OperationProgress };
  "worktree.cancel": { params: WorktreeCancel; result: Done };
  "worktree.conflicts": { params: WorktreeConflicts; result: Conflicts };
  "review.add": { params: ReviewAdd; result: ReviewComment };
  "review.list": { params: ReviewList; result: Comments };
  "review.rm": { params: ReviewRm; result: Done };
  "review.send": { params: ReviewSend; result: AgentMessage };
  "rescue.list": { params: RescueList; result: Rescues };
  "rescue.restore": { params: RescueRestore; result: Worktree };
  "rescue.drop": { params: RescueDrop; result: Dropped };
  "agent.start": { params: AgentStart; result: Terminal };
  "agent.placement": { params: AgentPlacement; result: Suitability };
  "agent.list": { params: AgentList; result: Agents };
  "agent.wait": { params: AgentWait; result: Waited };
  "agent.release": { params: AgentRelease; result: Released };
  "agent.report": { params: AgentReport; result: Terminal };
  "agent.tell": { params: AgentTell; result: AgentMessage };
  "agent.withdraw": { params: AgentWithdraw; result: AgentMessage };
  "agent.answer": { params: AgentAnswer; result: Terminal };
  "agent.result": { params: AgentResult; result: Answer };
  "agent.explain": { params: AgentExplain; result: Explanation };
  "agent.resume": { params: AgentResume; result: Resumed };
  "agent.sleep": { params: AgentSleep; result: Terminal };
  "agent.profiles": { params: AgentProfiles; result: Profiles };
  "repo.annotate": { params: RepoAnnotate; result: Repo };
  "worktree.annotate": { params: WorktreeAnnotate; result: Worktree };
  "git.status": { params: GitStatus; result: Changes };
  "git.diff": { params: GitDiff; result: Diff };
  "git.changes": { params: GitChanges; result: ChangeList };
  "git.stage": { params: GitStage; result: Operated };
  "git.discard": { params: GitDiscard; result: Operated };
  "git.fetch": { params: GitFetch; result: Operated };
  "git.log": { params: GitLog; result: Log };
  "git.refs": { params: GitRefs; result: Names };
  "git.files": { params: GitFiles; result: Names };
  "git.show": { params: GitShow; result: FileContent };
  "files.browse": { params: FilesBrowse; result: Folder };
  "files.list": { params: FilesList; result: Listing };
  "files.read": { params: FilesRead; result: FileContent };
  "files.stat": { params: FilesStat; result: FileStatus };
  "files.search": { params: FilesSearch; result: FileMatches };
  "files.watch": { params: FilesWatch; result: FilesVersion };
  "files.write": { params: FilesWrite; result: Done };
  "files.mkdir": { params: FilesMkdir; result: Done };
  "files.move": { params: FilesMove; result: Done };
  "files.rm": { params: FilesRm; result: Operated };
  "cp": { params: Cp; result: Copied };
}

export type Activity = { 
/**
 * Those whose workers have been heard from.
 */
terminals: Array<Printed>, };

export type Agent = { 
/**
 * Also the name of its worktree and its branch, if its start made those.
 */
name: string, repo: RepoId, 
/**
 * The terminal on whose behalf it was started.
 */
parent: TerminalId | null, 
/**
 * It was started in a worktree that existed, which its release leaves alone. Left out if not.
 */
borrowsWorktree?: boolean, 
/**
 * When its release ended.
 */
releasedAt: Timestamp | null, 
/**
 * Those of its worktree's create.
 */
warnings?: Array<string>, };

/**
 * Picks a choice of the question in a terminal's status. Fails if the question has changed.
 */
export type AgentAnswer = { 
/**
 * An agent's name, or the id of any terminal.
 */
id: string, 
/**
 * `status.question.id`.
 */
question: QuestionId, 
/**
 * The place in `status.question.choices`, from 1.
 */
choice: number, };

/**
 * Lists the signs from which a terminal's status is worked out.
 */
export type AgentExplain = { 
/**
 * An agent's name, or the id of any terminal.
 */
id: string, };

/**
 * Lists the agents that are not released, each with its status.
 */
export type AgentList = { 
/**
 * Add the released ones that are still on record.
 */
all?: boolean, 
/**
 * Only the children of this terminal.
 */
parent?: TerminalId, };

/**
 * A text that waits in a terminal's worker until its program can take it.
 */
export type AgentMessage = { id: MessageId, state: MessageState, 
/**
 * How the text begins, on one line.
 */
preview: string, createdAt: Timestamp, 
/**
 * Why it has failed, or why it is still queued.
 */
reason: string | null, };

/**
 * Says how well this server suits a new agent, for a client that chooses among several.
 */
export type AgentPlacement = { 
/**
 * A selector.
 */
repo: string, name: string, key?: string, 
/**
 * Claims `key` for one attempt to place it. It fails with `busy`, and the `ballot` to beat,
 * if the key has had one that sorts later.
 */
ballot?: string, };

/**
 * Lists the kinds of agent that Berth knows, and which of them are installed.
 */
export type AgentProfiles = Record<string, never>;

/**
 * Closes an agent, and removes its worktree and branch where nothing would be lost.
 */
export type AgentRelease = { id: string, 
/**
 * Release its children too, and theirs.
 */
children?: boolean, 
/**
 * Save what would be lost, and remove the worktree all the same.
 */
force?: boolean, keepWorktree?: boolean, };

/**
 * Says what the program of any terminal is doing: `working`, `needs_input` or `idle`.
 */
export type AgentReport = { id: TerminalId, state: StatusState, message?: string, 
/**
 * The report lapses after this long, and not by the terminal's output or silence.
 */
ttl?: Span, 
/**
 * The agent's id of the conversation that this is about. It counts for no other.
 */
session?: string, };

/**
 * Returns the whole of an agent's last answer.
 */
export type AgentResult = { 
/**
 * An agent's name, or the id of any terminal.
 */
id: string, };

/**
 * Starts an agent that has ended again, in the conversation that it had.
 */
export type AgentResume = { 
/**
 * An agent's name, or the id of any terminal that ran one.
 */
id?: string, 
/**
 * In place of `id`: every agent that has ended, and is neither closed nor asleep.
 */
all?: boolean, 
/**
 * How long to wait for memory; an hour if absent.
 */
queue?: Span, };

/**
 * Ends an idle agent's processes to free their memory. A message or a resume wakes it.
 */
export type AgentSleep = { 
/**
 * An agent's name, or the id of any terminal that was started with one.
 */
id: string, };

/**
 * Makes a worktree, runs its setup hook, starts `command` there and queues `prompt`; a failure
 * takes all of it back. Until the agent is released, the same start returns it.
 */
export type AgentStart = { 
/**
 * A selector. Needed unless `worktree` is given.
 */
repo?: string, 
/**
 * Of the agent, its worktree and its branch. With `worktree`, that one's name if absent.
 */
name?: string, 
/**
 * A selector: start in this worktree, which the agent's release then leaves alone.
 */
worktree?: string, 
/**
 * A program and its arguments. If absent, the program of `profile`.
 */
command?: Array<string>, 
/**
 * One of `agent.profiles`. If absent, the command's program picks it.
 */
profile?: string, 
/**
 * The first message, delivered once the agent can take it.
 */
prompt?: string, 
/**
 * The terminal on whose behalf it is started.
 */
parent?: TerminalId, 
/**
 * Where the branch starts. If absent: a remote's branch of this name, which it then
 * tracks, or else the HEAD of the main checkout.
 */
base?: string, 
/**
 * Check out the branch that already has this name, here or on a remote. A release keeps it.
 */
existing?: boolean, 
/**
 * Fetch from the repository's remotes first.
 */
fetch?: boolean, 
/**
 * Copy nothing and run no setup hook.
 */
noHooks?: boolean, env?: { [key in string]?: string }, 
/**
 * A start that repeats a key returns the agent of the first, even after its release.
 */
key?: string, cols?: number, rows?: number, 
/**
 * Past this much memory, its largest process is killed.
 */
memoryMax?: Bytes, swapMax?: Bytes, cpuMax?: Cores, pidsMax?: number, 
/**
 * The memory that it is expected to grow to, and that has to be free for it to start.
 */
reserve?: Bytes, 
/**
 * How long to wait for that memory; an hour if absent.
 */
queue?: Span, 
/**
 * Release it once it has been idle or ended for this long, whatever the server's policy.
 */
releaseAfter?: Span, 
/**
 * That of `agent.placement`. The start fails with `busy` if its key has had a later one.
 */
ballot?: string, };

/**
 * Queues a message. It is delivered once, when the agent is idle, never into a dialog or over
 * a draft. It wakes an agent that sleeps.
 */
export type AgentTell = { 
/**
 * An agent's name, or the id of any terminal.
 */
id: string, text: string, 
/**
 * A repeat with the same key returns the first message, and queues nothing.
 */
key?: string, 
/**
 * Answer only when it has been delivered or has failed.
 */
wait?: boolean, 
/**
 * How long to wait for that, or for the memory to wake the agent; 30 s if absent.
 */
timeout?: Span, };

/**
 * Waits until agents have a status. The result is the first of them that has it.
 */
export type AgentWait = { 
/**
 * An agent's name, or the id of any terminal.
 */
id?: string, 
/**
 * Several of them, in place of `id`. The result then lists in `agents` those that have it.
 */
ids?: Array<string>, 
/**
 * Return when any of them has it, and not when all do.
 */
any?: boolean, 
/**
 * If absent: `needs_input`, `idle` or `ended`.
 */
for?: Array<StatusState>, timeout?: Span, 
/**
 * How long an `idle` that rests on silence alone must have lasted.
 */
idle?: Span, };

/**
 * Takes a message out of the queue, so that it fails. One whose delivery has begun stays as it is.
 */
export type AgentWithdraw = { 
/**
 * An agent's name, or the id of any terminal.
 */
id: string, message: MessageId, };

export type Agents = { 
/**
 * Oldest first.
 */
agents: Array<Terminal>, 
/**
 * True until the store has been read: more may come, so an empty list proves nothing.
 */
loading: boolean, };

export type Answer = { text: string, answeredAt: Timestamp, 
/**
 * A part is missing: it was too long, or had scrolled out of the agent's screen.
 */
partial: boolean, };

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
 * Takes a token, or a one-time code: that of a login link, or its short form.
 */
export type AuthLogin = { token?: string, code?: string, };

/**
 * Revokes the caller's own token, if that was got by a code. Any other may be shared.
 */
export type AuthLogout = Record<string, never>;

/**
 * A number of bytes, or text with units of 1024 however they are spelt: `4M`, `4 MB`, `4MiB`.
 */
export type Bytes = number | string;

export type Change = { "type": "terminal", terminal: Terminal, } | { "type": "terminalRemoved", id: TerminalId, } | { "type": "tab", tab: Tab, } | { "type": "tabRemoved", id: TabId, } | { "type": "repo", repo: Repo, } | { "type": "repoRemoved", id: RepoId, } | { "type": "worktree", worktree: Worktree, } | { "type": "worktreeRemoved", id: WorktreeId, } | { "type": "loaded" };

export type ChangeList = { 
/**
 * The commit that the diff starts from; the empty tree if there is none.
 */
from: string, 
/**
 * By path.
 */
files: Array<DiffFile>, 
/**
 * These three count every file, which is more than `files` holds if `truncated`.
 */
total: number, added: number, removed: number, truncated: boolean, 
/**
 * The latest 200 since `from`, newest first.
 */
commits: Array<CommitSummary>, };

export type ChangedFile = { path: string, 
/**
 * The path before a rename.
 */
from: string | null, 
/**
 * From HEAD to the index.
 */
staged: FileChange | null, 
/**
 * From the index to the file.
 */
unstaged: FileChange | null, };

export type Changes = { 
/**
 * Null when HEAD is detached.
 */
branch: string | null, head: string | null, 
/**
 * These five are as in a worktree's `scan`.
 */
comparedTo: string | null, ahead: number | null, behind: number | null, upstream: Distance | null, unfinished: Unfinished | null, files: Array<ChangedFile>, 
/**
 * How many there are, which is more than `files` holds if `truncated`.
 */
total: number, truncated: boolean, 
/**
 * Set if git would commit a link or a copy that Berth put there.
 */
problem?: string, };

export type Checks = "pending" | "passed" | "failed";

/**
 * Chosen by a client, and kept across its reconnects so that its input arrives once.
 */
export type ClientId = string;

export type CloneProgress = { 
/**
 * The folder that it makes.
 */
path: string, 
/**
 * Null unless it is under way.
 */
step: CloneStep | null, };

export type CloneStep = { 
/**
 * Such as "Receiving objects".
 */
phase: string, 
/**
 * Of this phase.
 */
percent: number | null, };

export type CommentId = string;

export type Comments = { 
/**
 * By path and line.
 */
comments: Array<ReviewComment>, };

export type CommitSummary = { id: string, subject: string, author: string, at: Timestamp, };

/**
 * Exactly one of `base` and `other` is set.
 */
export type Conflict = { worktree: WorktreeId, name: string, 
/**
 * The branch with which it would conflict.
 */
base: string | null, 
/**
 * The worktree with which it would conflict, once either has landed.
 */
other: WorktreeId | null, otherName: string | null, 
/**
 * The first 100.
 */
files: Array<string>, };

/**
 * Whether a worktree's work, committed or not, would conflict.
 */
export type ConflictWarning = { withBase: boolean, withOthers: boolean, };

export type Conflicts = { conflicts: Array<Conflict>, truncated: boolean, 
/**
 * The worktrees that could not be read, and why.
 */
warnings: Array<string>, };

export type Consumption = { id: TerminalId, title: string, 
/**
 * The proportional set size of its processes, with what they have in swap. A page that
 * several processes map is shared out among them.
 */
memoryBytes: number, memoryMax: number | null, processes: number, 
/**
 * Of one core, since the sample before. Null in a terminal's first sample.
 */
cpuPercent: number | null, 
/**
 * The lowest TCP ports on which they listen.
 */
ports: Array<number>, };

export type Containment = { level: ContainmentLevel, 
/**
 * False inside a service whose cgroup the workers cannot leave.
 */
survivesRestart: boolean, 
/**
 * The cgroup controllers that enforce limits. Without `memory`, sampling does.
 */
controllers: Array<string>, 
/**
 * Why the level is not a stronger one.
 */
reason: string | null, };

export type ContainmentLevel = "systemd" | "cgroup" | "subreaper";

export type Copied = { 
/**
 * Absolute, and after `stat` without links.
 */
path: string, 
/**
 * Of `read`, the length of `data`. Of `write`, the bytes that the draft holds: fewer than
 * `offset` if the draft was lost, and the file has to be sent again.
 */
bytes: number, 
/**
 * Of `stat` and `read`. Null if nothing is at the path.
 */
entry: CopyEntry | null, 
/**
 * Of `list`.
 */
entries: Array<CopyEntry>, 
/**
 * Of `list`: more names follow.
 */
truncated: boolean, 
/**
 * Of `read`, in base64.
 */
data: string | null, 
/**
 * Of `read`, it changes when another file takes the path. Of `stat`, it is
 * `BOOT:DEVICE:INODE`, which no other file on any machine has.
 */
identity: string | null, 
/**
 * Of `read`. It changes when the file is written to, and is null if that was during the read.
 */
version: string | null, };

export type CopyEntry = { name: string, kind: FileKind, size: number, 
/**
 * The nine permission bits.
 */
mode: number, 
/**
 * What a link says.
 */
target: string | null, };

/**
 * What to do with the path. Only `stat` and `read` follow a link at its end.
 */
export type CopyStep = { "type": "stat", } | { "type": "list", after: string, } | { "type": "read", offset: number, length: number, } | { "type": "write", offset: number, data: string, mode: number, last: boolean, } | { "type": "mkdir", mode: number, } | { "type": "link", target: string, } | { "type": "end", };

/**
 * A share of the CPU: a number of cores, or text such as `150%`.
 */
export type Cores = number | string;

/**
 * Takes one step of a copy to or from the server. Every step is safe to repeat.
 */
export type Cp = { 
/**
 * The same for all steps of one copy.
 */
key: UploadKey, 
/**
 * A selector. With it, `path` starts at the top of that worktree.
 */
worktree?: string, 
/**
 * Absolute, or from the home directory.
 */
path: string, step: CopyStep, };

/**
 * A process that outlives its terminal, because others are connected to a socket of its.
 */
export type Daemon = { 
/**
 * The terminal that started it.
 */
terminal: TerminalId, pid: number, name: string, 
/**
 * The connections that keep it, as last counted. At 0 it is being ended.
 */
clients: number, };

export type Delivered = { terminal: TerminalId, 
/**
 * The HTTP status of the program's last answer.
 */
status: number, };

export type Diff = { 
/**
 * A unified diff. Bytes that are not UTF-8 are replaced.
 */
patch: string, truncated: boolean, };

export type DiffFile = { path: string, 
/**
 * The path before a rename.
 */
from: string | null, change: FileChange, 
/**
 * Lines. Both are null for a binary file, and for an untracked one over 64 MiB.
 */
added: number | null, removed: number | null, 
/**
 * Changes when either side of the file's diff does, and not when it is staged or committed.
 */
version: string, };

export type Direction = "right" | "down";

/**
 * How many commits HEAD is ahead of and behind a branch.
 */
export type Distance = { name: string, ahead: number, behind: number, };

/**
 * The result of a method that has nothing to say.
 */
export type Done = Record<string, never>;

/**
 * The work that would end, or be out of reach, if the server were taken away.
 */
export type Drained = { draining: boolean, 
/**
 * It holds nothing of the below, and has looked everywhere.
 */
empty: boolean, 
/**
 * Terminals that run, and agents that are not released.
 */
terminals: Array<HeldTerminal>, 
/**
 * Those with uncommitted or untracked files.
 */
worktrees: Array<HeldWorktree>, 
/**
 * Those with commits that no remote has.
 */
repos: Array<HeldRepo>, rescues: number, 
/**
 * Creates that wait for memory, and agents that are being started.
 */
starting: number, 
/**
 * What could not be looked at.
 */
warnings: Array<string>, };

/**
 * What a drop did.
 */
export type Dropped = { 
/**
 * The ids of the rescues that are gone.
 */
dropped: Array<string>, 
/**
 * What was passed over, and why.
 */
warnings: Array<string>, };

/**
 * One run of a gateway. Revisions of different epochs cannot be compared.
 */
export type Epoch = string;

/**
 * The name of an error. Programs match on it, so a name never changes.
 */
export type ErrorCode = "parse_error" | "invalid_request" | "method_not_found" | "invalid_params" | "invalid_config" | "unauthorized" | "forbidden" | "origin_refused" | "not_found" | "busy" | "timeout" | "limit_reached" | "insufficient_memory" | "limit_unavailable" | "failed_to_start" | "terminal_ended" | "terminal_closed" | "still_running" | "not_taken" | "question_changed" | "not_idle" | "no_session" | "close_pending" | "worker_unreachable" | "wrong_host" | "storage_stalled" | "storage_full" | "storage_failed" | "store_too_new" | "already_running" | "address_in_use" | "unsafe_directory" | "not_a_repository" | "ambiguous" | "already_exists" | "git_failed" | "hooks_untrusted" | "hook_failed" | "worktree_unavailable" | "worktree_locked" | "protected_checkout" | "would_lose_work" | "rescue_failed" | "removal_failed" | "outside_worktree" | "conflicted" | "uncommitted_work" | "nothing_to_do" | "branch_moved" | "push_rejected" | "forge_failed" | "cancelled" | "service_failed" | "check_failed" | "browser_missing" | "navigation_failed" | "script_failed" | "page_ended" | "not_listening" | "draining" | "unreachable" | "disconnected" | "internal";

export type Evaluated = { 
/**
 * Null for `undefined`.
 */
value: unknown, };

/**
 * The `epoch` and `revision` of an event.
 */
export type EventCursor = { epoch: Epoch, revision: number, };

/**
 * Starts `event` notifications on this socket, the first of them a snapshot unless the result
 * says `resumed`.
 */
export type EventsSubscribe = { 
/**
 * The last event that the client has applied, with the same token.
 */
since?: EventCursor, };

export type Executable = { path: string, 
/**
 * What [`Executable::stamp_of`] gave for that file at the start.
 */
stamp: string, 
/**
 * Why some of the server's code is read from a disk after all, which a stall could stop.
 */
onDisk: string | null, };

export type Exit = { cause: ExitCause, code: number | null, 
/**
 * By name, as in `SIGKILL`.
 */
signal: string | null, };

export type ExitCause = "exited" | "signaled" | "closed" | "out_of_memory" | "asleep" | "lost";

export type Explanation = { status: TerminalStatus, profile: string | null, signs: Array<Sign>, };

/**
 * What failed, on what, and what to do next.
 */
export type Failure = { code: ErrorCode, message: string, hint?: string, };

export type FileChange = "added" | "modified" | "deleted" | "renamed" | "type_changed" | "conflicted" | "untracked";

export type FileContent = { 
/**
 * Set if the bytes are text; `data` is set otherwise.
 */
text: string | null, 
/**
 * In base64.
 */
data: string | null, 
/**
 * Of the whole file.
 */
size: number, 
/**
 * The offset at which to read on; null at the end of the file.
 */
next: number | null, truncated: boolean, };

export type FileEntry = { name: string, kind: FileKind, size: number, };

export type FileKind = "directory" | "file" | "link" | "other";

/**
 * Places and lengths count UTF-16 units, as editors do.
 */
export type FileMatch = { path: string, 
/**
 * From 1.
 */
line: number, 
/**
 * From 1.
 */
column: number, length: number, 
/**
 * The line, or of a long one the part around the match.
 */
text: string, 
/**
 * The column at which `text` starts.
 */
textColumn: number, };

export type FileMatches = { 
/**
 * By path and line.
 */
matches: Array<FileMatch>, 
/**
 * The limit, or the time for a search, was reached first.
 */
truncated: boolean, };

export type FileStatus = { kind: FileKind, size: number, modifiedAt: Timestamp, };

/**
 * Lists a folder anywhere on the host, to find a repository to add.
 */
export type FilesBrowse = { 
/**
 * An absolute path, or one that starts with `~`.
 */
path: string, };

export type FilesList = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * A folder; the top if absent.
 */
path?: string, };

/**
 * Makes a folder and those above it. Fails with `already_exists` if the path is taken.
 */
export type FilesMkdir = { 
/**
 * A selector.
 */
worktree: string, path: string, };

/**
 * Renames a file or a folder. Fails with `already_exists` if `to` is taken.
 */
export type FilesMove = { 
/**
 * A selector.
 */
worktree: string, from: string, to: string, 
/**
 * Copy it, which only works for a file.
 */
copy?: boolean, };

export type FilesRead = { 
/**
 * A selector.
 */
worktree: string, path: string, 
/**
 * The first byte to read.
 */
offset?: number, };

/**
 * Deletes a file or a folder. It saves the files first, ignored ones too.
 */
export type FilesRm = { 
/**
 * A selector.
 */
worktree: string, path: string, };

/**
 * Finds a regular expression in the text files that git tracks or would add.
 */
export type FilesSearch = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Matched against each line.
 */
pattern: string, 
/**
 * Only files that fit one of these globs. A glob without a slash fits at any depth.
 */
include?: Array<string>, exclude?: Array<string>, 
/**
 * The most matches to return; 2,000 at most.
 */
limit?: number, };

/**
 * Says what a path is, following links that stay inside the worktree.
 */
export type FilesStat = { 
/**
 * A selector.
 */
worktree: string, path: string, };

export type FilesVersion = { 
/**
 * Differs from `after` if something may have changed. It starts anew with the gateway.
 */
version: number, };

/**
 * Waits up to 25 s for a file that git does not ignore to change.
 */
export type FilesWatch = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * The `version` of the last answer. Without it, the answer comes at once.
 */
after?: number, };

/**
 * Replaces a file in one step, or makes it and the folders above it.
 */
export type FilesWrite = { 
/**
 * A selector.
 */
worktree: string, path: string, 
/**
 * In base64.
 */
data: string, 
/**
 * Add to the end of the file.
 */
append?: boolean, 
/**
 * Fail with `already_exists` if the path is taken.
 */
new?: boolean, };

/**
 * All terminals together.
 */
export type Fleet = { limits: Limits, memoryBytes: number | null, 
/**
 * Kept free for terminals that have not grown yet.
 */
reservedBytes: number | null, 
/**
 * What a new terminal may reserve.
 */
roomBytes: number | null, 
/**
 * Open terminals in which a process has been killed for its memory.
 */
outOfMemory: number, };

export type Folder = { 
/**
 * With every link resolved.
 */
path: string, entries: Array<FileEntry>, truncated: boolean, };

/**
 * A service that hosts repositories.
 */
export type Forge = "github" | "gitlab";

/**
 * Says how to reach a port, or fails if no terminal listens on it.
 */
export type Forward = { port: number, 
/**
 * Choose as `preview.open` does, and fail if several worktrees listen on the port.
 */
unique?: boolean, 
/**
 * With `unique`, take the worktree of this terminal.
 */
terminal?: TerminalId, };

export type ForwardRoute = { port: number, terminal: TerminalId, worktree: WorktreeId | null, 
/**
 * Of the WebSocket, below the server's base path.
 */
path: string, };

/**
 * Lists the files of a worktree's diff with their counts of lines, and the branch's commits.
 */
export type GitChanges = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Only this file or folder.
 */
path?: string, 
/**
 * Only what is staged.
 */
staged?: boolean, 
/**
 * Start from where HEAD forked from this ref, so that commits show too.
 */
base?: string, 
/**
 * As `base`, with the worktree's own base.
 */
branch?: boolean, 
/**
 * With `base` or `branch`: only what is committed.
 */
committed?: boolean, 
/**
 * Only what this commit changed.
 */
commit?: string, 
/**
 * The most files to list; 5,000 if absent.
 */
limit?: number, };

/**
 * The git commands that can stop at a conflict. Each is spelt as git spells it.
 */
export type GitCommand = "rebase" | "am" | "merge" | "cherry-pick" | "revert";

/**
 * A patch from HEAD to the files as they are, untracked ones included.
 */
export type GitDiff = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Only this file or folder.
 */
path?: string, 
/**
 * Only what is staged.
 */
staged?: boolean, 
/**
 * Start from where HEAD forked from this ref, so that commits show too.
 */
base?: string, 
/**
 * As `base`, with the worktree's own base.
 */
branch?: boolean, 
/**
 * With `base` or `branch`: only what is committed.
 */
committed?: boolean, 
/**
 * Only what this commit changed.
 */
commit?: string, };

/**
 * Puts files back as HEAD has them, and deletes untracked ones. It saves them first.
 */
export type GitDiscard = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Files or folders. Ignored files are left alone.
 */
paths: Array<string>, 
/**
 * Put them back as the index has them, so that what is staged stays.
 */
unstaged?: boolean, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

/**
 * Fetches from all remotes.
 */
export type GitFetch = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

/**
 * Lists every file that git tracks or would add.
 */
export type GitFiles = { 
/**
 * A selector.
 */
worktree: string, };

/**
 * Lists commits, the newest first, and none before its children.
 */
export type GitLog = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * The commit to start from; HEAD if absent.
 */
from?: string, 
/**
 * 200 at most, and if absent.
 */
limit?: number, };

/**
 * Lists local and remote-tracking branches, the latest commit first.
 */
export type GitRefs = { 
/**
 * A selector.
 */
repo: string, 
/**
 * Only those whose names hold this, in any case.
 */
query?: string, };

/**
 * Reads the start of a file as HEAD has it.
 */
export type GitShow = { 
/**
 * A selector.
 */
worktree: string, path: string, 
/**
 * As the index has it.
 */
staged?: boolean, 
/**
 * As this commit has it.
 */
commit?: string, };

/**
 * Stages files, or takes them out of the index again.
 */
export type GitStage = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Files or folders.
 */
paths: Array<string>, unstage?: boolean, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

/**
 * Lists the changed and untracked files of a worktree.
 */
export type GitStatus = { 
/**
 * A selector.
 */
worktree: string, };

export type HeldRepo = { id: RepoId, name: string, path: string, 
/**
 * The branches, the stash and the detached checkouts that have such commits.
 */
unpushed: Array<string>, };

export type HeldTerminal = { id: TerminalId, title: string, status: StatusState, };

export type HeldWorktree = { id: WorktreeId, name: string, path: string, 
/**
 * Those in submodules count too, and so does a submodule with commits that were not pushed.
 */
changedFiles: number, };

export type HookReview = { repo: RepoId, 
/**
 * Null if the repository has none.
 */
hooks: Hooks | null, trusted: boolean, };

/**
 * One run of a hook. Its output is that of its terminal.
 */
export type HookRun = { state: HookState, 
/**
 * Null until it has started.
 */
terminal: TerminalId | null, 
/**
 * When it is stopped if it still runs.
 */
deadline: Timestamp, };

export type HookState = "running" | "succeeded" | "failed" | "timed_out";

/**
 * Whether a repository's hooks may run.
 */
export type HookTrust = "none" | "untrusted" | "trusted" | "invalid";

/**
 * What a repository's `berth.toml` or `orca.yaml` asks for.
 */
export type Hooks = { 
/**
 * The name of the file.
 */
source: string, setup: string | null, archive: string | null, 
/**
 * Has to pass before a landing.
 */
check?: string, 
/**
 * Patterns of files to copy from the main checkout into a new worktree.
 */
copy: Array<string>, 
/**
 * Folders of the main checkout to link into a new worktree.
 */
link: Array<string>, 
/**
 * Patterns of ignored files and folders that a removal may delete without saving them.
 */
disposable?: Array<string>, 
/**
 * The scripts that `worktree.run` starts, by name. Left out when empty, as above.
 */
run?: { [key in string]?: string }, timeout: Span | null, 
/**
 * SHA-256 of all the above, which `repo.trust` pins.
 */
hash: string, };

/**
 * Puts a host into this server's file of hosts, or replaces the one of that name.
 */
export type HostAdd = { name: string, url: string, token: string, };

export type HostAdded = { name: string, url: string, replaced: boolean, };

/**
 * Stops this server from taking new agents and worktrees, and lists the work that it holds.
 */
export type HostDrain = { 
/**
 * Take new work again.
 */
undo?: boolean, };

/**
 * What a server tells its relay with each pong.
 */
export type HostFacts = { 
/**
 * Random, and the same for as long as the gateway runs. It tells two names of one server.
 */
id: string, 
/**
 * That of its machine or pod.
 */
name: string, release: string, draining: boolean, };

/**
 * Lists the hosts that this server relays to.
 */
export type HostList = { 
/**
 * The `version` of an earlier answer. The call then waits for a change, for 45 s at most.
 */
after?: string, };

export type HostRemoved = { name: string, removed: boolean, };

/**
 * Takes a host out of the file, or forgets a discovered one that is gone.
 */
export type HostRm = { name: string, };

/**
 * How a host answers its relay.
 */
export type HostState = "connecting" | "ok" | "slow" | "degraded" | "gone" | "refused";

/**
 * What a relay has last heard of one host. The figures stay while the host does not answer.
 */
export type HostSummary = { name: string, url: string, 
/**
 * It was found through DNS, and is in no file.
 */
discovered: boolean, state: HostState, 
/**
 * When `state` began.
 */
since: Timestamp, 
/**
 * What is wrong, unless `state` is `ok` or `connecting`.
 */
problem: string | null, 
/**
 * Null if it runs the relay's release or has not answered; else such as `0.3.0`, or
 * `earlier` if it is too old to say.
 */
otherRelease: string | null, 
/**
 * It takes no new agents or worktrees.
 */
draining: boolean, 
/**
 * Those that have not ended. Null until it has listed them.
 */
terminals: number | null, 
/**
 * The terminals that need input, from the one that has waited longest.
 */
asking: Array<Terminal>, };

export type Hosts = { 
/**
 * This server's own name: that of its machine or pod.
 */
name: string, version: string, 
/**
 * Every host, in order.
 */
names: Array<string>, 
/**
 * With `after`, only those that have changed since.
 */
hosts: Array<HostSummary>, 
/**
 * False while there is a `problem`, and until the file and the DNS have first been read.
 */
complete: boolean, 
/**
 * Why the file of hosts or the discovery has failed. The hosts from before stay listed.
 */
problem: string | null, };

export type Invitation = { loginUrl: string, shortCode: string, id: TokenId, name: string | null, readOnly: boolean, 
/**
 * The only terminal that it can see.
 */
terminal: TerminalId | null, 
/**
 * It is for Orca's phone app. Left out if not.
 */
mobile?: boolean, createdAt: Timestamp, expiresAt: Timestamp | null, 
/**
 * Of an invitation that nobody has used yet: when it goes, with its codes.
 */
waitingUntil?: Timestamp, 
/**
 * In `token.list`: a socket is open with it. Left out if none is.
 */
connected?: boolean, 
/**
 * In `token.list`: when a socket was last open with it. Left out if that is not known.
 */
lastSeenAt?: Timestamp, };

/**
 * What a removal moves into a rescue without refusing: an ignored folder that no tool is known to
 * rebuild, a clone without unsaved work, or a single file whose bytes may be nowhere else.
 */
export type KeptFolder = { 
/**
 * From the top of the worktree.
 */
path: string, 
/**
 * The size of its files.
 */
bytes: number, };

export type LatestTab = { 
/**
 * The terminal that was last focused or created; one that runs counts before any that has
 * ended. Null if there is none.
 */
terminal: TerminalId | null, 
/**
 * Holds only that terminal's tab, with its terminals, worktree and repository.
 */
workspace: Workspace, };

/**
 * Limits on a terminal's processes, or on all terminals together. Null is no limit.
 */
export type Limits = { memoryMax: number | null, swapMax: number | null, 
/**
 * In cores.
 */
cpuMax: number | null, 
/**
 * Processes and threads.
 */
pidsMax: number | null, };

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

/**
 * Requests an address at `localhost` on the server, as the last step of a program's sign-in.
 */
export type LinkDeliver = { 
/**
 * The address that the user's browser failed to load.
 */
url: string, 
/**
 * The terminal that must be listening on its port; any, if absent.
 */
terminal?: TerminalId, };

export type LinkDismiss = { id: OfferId, };

export type LinkList = { 
/**
 * Only this terminal's.
 */
terminal?: TerminalId, 
/**
 * The `version` of an earlier answer. The call then waits for a change, for 45 s at most.
 */
after?: string, };

/**
 * Shows a link to the user, in place of the terminal's earlier one. Nothing opens it unasked.
 */
export type LinkOffer = { terminal: TerminalId, 
/**
 * An http or https address.
 */
url: string, };

export type Listing = { 
/**
 * Folders first, then by name.
 */
entries: Array<FileEntry>, truncated: boolean, };

export type Liveness = "alive" | "exited" | "unverifiable";

export type Log = { 
/**
 * Empty before the first commit.
 */
commits: Array<LoggedCommit>, truncated: boolean, };

export type LoggedCommit = { id: string, parents: Array<string>, 
/**
 * The first 8 KiB.
 */
message: string, author: string, email: string, at: Timestamp, 
/**
 * The full names of the branches and tags that point at it.
 */
refs: Array<string>, };

/**
 * Something that exists only in a worktree.
 */
export type Loss = { kind: LossKind, 
/**
 * From the top of the worktree; `.` is the worktree itself.
 */
path: string, detail: string | null, };

export type LossKind = "commits" | "changed" | "ignored" | "untracked" | "unverified";

export type Memory = { 
/**
 * The gateway's resident set.
 */
gatewayBytes: number | null, 
/**
 * The resident anonymous memory of the terminal workers, without their programs.
 */
workersBytes: number | null, hostTotalBytes: number | null, hostAvailableBytes: number | null, 
/**
 * The percentage of the last 10 s in which all of the host's work waited for memory.
 */
pressure: number | null, };

export type MessageId = string;

/**
 * A message is queued until it is delivered or has failed, and both of those are final.
 */
export type MessageState = "queued" | "delivered" | "failed";

export type Names = { names: Array<string>, truncated: boolean, };

export type NewToken = { 
/**
 * The secret. The server keeps only its hash.
 */
token: string, loginUrl: string, 
/**
 * Stands for the link's code, and is short enough to type.
 */
shortCode: string, id: TokenId, name: string | null, readOnly: boolean, 
/**
 * The only terminal that it can see.
 */
terminal: TerminalId | null, 
/**
 * It is for Orca's phone app. Left out if not.
 */
mobile?: boolean, createdAt: Timestamp, expiresAt: Timestamp | null, 
/**
 * Of an invitation that nobody has used yet: when it goes, with its codes.
 */
waitingUntil?: Timestamp, 
/**
 * In `token.list`: a socket is open with it. Left out if none is.
 */
connected?: boolean, 
/**
 * In `token.list`: when a socket was last open with it. Left out if that is not known.
 */
lastSeenAt?: Timestamp, };

export type NotResumed = { id: TerminalId, title: string, error: Failure, };

export type NoteList = { notes: { [key in NoteName]?: string }, };

/**
 * Chosen by the client that keeps the note.
 */
export type NoteName = string;

/**
 * A process that is not Berth's to stop, with its directory or an open file in a worktree.
 */
export type Occupant = { pid: number, name: string, };

export type OfferId = string;

export type OfferedLink = { id: OfferId, terminal: TerminalId, url: string, offeredAt: Timestamp, };

export type OfferedLinks = { 
/**
 * Oldest first.
 */
offers: Array<OfferedLink>, 
/**
 * Differs whenever `offers` does.
 */
version: string, };

/**
 * A worktree as an operation has left it.
 */
export type Operated = { done: Performed, id: WorktreeId, repo: RepoId, name: string, path: string, 
/**
 * Null when HEAD is detached.
 */
branch: string | null, 
/**
 * Null before the first commit.
 */
head: string | null, 
/**
 * The repository's main checkout, which is never removed.
 */
main: boolean, state: WorktreeState, 
/**
 * The reason of `git worktree lock`, which may be empty; null if it is not locked.
 */
locked: string | null, 
/**
 * Null if the host had no free range.
 */
ports: Ports | null, createdAt: Timestamp, 
/**
 * The last good scan; null before the first.
 */
scan: WorktreeScan | null, 
/**
 * True while `scan` cannot be brought up to date.
 */
stale: boolean, 
/**
 * As of the last scans. `worktree.conflicts` has the details.
 */
wouldConflict: ConflictWarning, 
/**
 * The one that `worktree.pr` has opened or found.
 */
pullRequest: PullRequest | null, setup: HookRun | null, archive: HookRun | null, 
/**
 * Set while the state is `removing` or `removal_failed`.
 */
removal: RemovalProgress | null, 
/**
 * Why the last removal or scan failed.
 */
problem: string | null, 
/**
 * What its maker should know of how it was made, such as that the base was behind.
 */
warnings?: Array<string>, notes?: { [key in string]?: string }, };

export type OperationProgress = { running: boolean, 
/**
 * Such as `rebasing on main`.
 */
step: string, 
/**
 * The last 200 lines of git and its hooks.
 */
output: Array<string>, 
/**
 * How many lines came before `output`.
 */
skipped: number, 
/**
 * That of the check hook, while it runs.
 */
terminal: TerminalId | null, };

/**
 * Makes the server's key if it has none yet. Fails unless the server takes Orca's clients.
 */
export type OrcaAddress = Record<string, never>;

export type OrcaEndpoints = { 
/**
 * The URL of the WebSocket.
 */
endpoint: string, 
/**
 * The server's X25519 key, in base64.
 */
publicKey: string, 
/**
 * The folder of `orca-runtime.json`, for `ORCA_USER_DATA_PATH`.
 */
userDataPath: string, };

/**
 * The processes of one run of a terminal that were killed for their memory.
 */
export type OutOfMemory = { kills: number, 
/**
 * Of the latest kill, as are the other fields.
 */
at: Timestamp, shortage: Shortage, 
/**
 * What happened, as the terminal itself was told.
 */
message: string, };

export type Page = { 
/**
 * Also the id of the terminal that holds its console.
 */
id: PageId, state: PageState, 
/**
 * Why it ended.
 */
cause: PageCause | null, worktree: WorktreeId | null, width: number, height: number, createdAt: Timestamp, 
/**
 * When the latest call to it began or ended.
 */
usedAt: Timestamp, url: string, title: string, 
/**
 * Of the HTTP response, if there was one.
 */
status: number | null, 
/**
 * Whether its load event has fired.
 */
loaded: boolean, };

export type PageCause = "closed" | "reclaimed" | "hung" | "crashed" | "out_of_memory";

/**
 * Closes a page, and answers once its browser is gone.
 */
export type PageClose = { id: PageId, };

export type PageClosed = { id: PageId, 
/**
 * False if it had ended already.
 */
closed: boolean, };

/**
 * Runs JavaScript in a page, as its console does, and answers with the value of the last
 * expression as JSON. Promises are awaited. A script that blocks for seconds ends the page.
 */
export type PageEval = { id: PageId, expression: string, 
/**
 * How long to wait for a promise; 30 s if absent.
 */
timeout?: Span, };

export type PageId = string;

/**
 * Lists the open pages.
 */
export type PageList = { 
/**
 * Add the latest ones that have ended, each with its cause.
 */
all?: boolean, };

/**
 * Loads a URL in an offscreen browser page, and answers once it has loaded. At the limit of
 * pages, the idle one that was used least recently is closed to make room.
 */
export type PageOpen = { 
/**
 * An http, https, file or data URL. `localhost:3000` means http.
 */
url: string, 
/**
 * Load it in this page, which keeps its cookies and its size, and not in a new one.
 */
id?: PageId, 
/**
 * A selector: the page is closed when this worktree is removed. If absent, the page
 * belongs to the worktree that holds `cwd`, if any.
 */
worktree?: string, 
/**
 * An absolute path.
 */
cwd?: string, 
/**
 * In pixels; 1280 if absent.
 */
width?: number, 
/**
 * In pixels; 800 if absent.
 */
height?: number, 
/**
 * How long to wait for the load; 30 s if absent.
 */
timeout?: Span, 
/**
 * An open that repeats the key of an open page loads the URL in that page.
 */
key?: string, };

export type PageOpened = { 
/**
 * The page that was closed to make room.
 */
reclaimed: PageId | null, 
/**
 * Also the id of the terminal that holds its console.
 */
id: PageId, state: PageState, 
/**
 * Why it ended.
 */
cause: PageCause | null, worktree: WorktreeId | null, width: number, height: number, createdAt: Timestamp, 
/**
 * When the latest call to it began or ended.
 */
usedAt: Timestamp, url: string, title: string, 
/**
 * Of the HTTP response, if there was one.
 */
status: number | null, 
/**
 * Whether its load event has fired.
 */
loaded: boolean, };

/**
 * Takes a picture of a page.
 */
export type PageScreenshot = { id: PageId, 
/**
 * The whole document, and not only what its window shows.
 */
fullPage?: boolean, };

export type PageState = "open" | "closing" | "ended";

export type Pages = { pages: Array<Page>, };

export type Pane = { "type": "terminal", id: TerminalId, } | { "type": "split", id: SplitId, 
/**
 * Where `second` lies, seen from `first`.
 */
direction: Direction, 
/**
 * The share of the space that `first` takes.
 */
ratio: number, first: Pane, second: Pane, };

/**
 * What an operation did.
 */
export type Performed = { 
/**
 * In a sentence or two.
 */
summary: string, 
/**
 * False if there was nothing left to do.
 */
changed: boolean, 
/**
 * The ref that holds what was there before, for 30 days.
 */
backup: string | null, 
/**
 * A shell command that takes the operation back.
 */
undo: string | null, warnings: Array<string>, };

export type Plane = { state: PlaneState, 
/**
 * How late its last timer ran; for the store, how long its current request has been out.
 */
lagMs: number, };

export type PlaneState = "ok" | "starting" | "stalled" | "full" | "failed";

export type Planes = { heartbeat: Plane, work: Plane, store: Plane, };

export type Pong = { status: ServerStatus, 
/**
 * Only on a socket from a relay.
 */
host?: HostFacts, };

/**
 * TCP ports that are this worktree's for as long as it exists.
 */
export type Ports = { first: number, last: number, };

export type Preview = { id: PreviewId, 
/**
 * The dev server's.
 */
port: number, 
/**
 * Where a browser finds it, once it has followed a link.
 */
origin: string, 
/**
 * The relayed host that the dev server runs on. Left out for this server's own.
 */
host?: string, 
/**
 * Only this worktree's terminals may serve it; if null, only terminals in no worktree.
 */
worktree: WorktreeId | null, 
/**
 * The terminal that listens on the port, by a recent sample; null while none does.
 */
terminal: TerminalId | null, 
/**
 * Why its origin cannot be served just now.
 */
problem: string | null, createdAt: Timestamp, };

/**
 * Ends a preview, with all its links and connections. The dev server runs on.
 */
export type PreviewClose = { id: PreviewId, };

export type PreviewClosed = { id: PreviewId, 
/**
 * False if it had ended already.
 */
closed: boolean, };

export type PreviewId = string;

export type PreviewLink = { 
/**
 * Holds a secret.
 */
url: string, expiresAt: Timestamp, id: PreviewId, 
/**
 * The dev server's.
 */
port: number, 
/**
 * Where a browser finds it, once it has followed a link.
 */
origin: string, 
/**
 * The relayed host that the dev server runs on. Left out for this server's own.
 */
host?: string, 
/**
 * Only this worktree's terminals may serve it; if null, only terminals in no worktree.
 */
worktree: WorktreeId | null, 
/**
 * The terminal that listens on the port, by a recent sample; null while none does.
 */
terminal: TerminalId | null, 
/**
 * Why its origin cannot be served just now.
 */
problem: string | null, createdAt: Timestamp, };

/**
 * Lists the previews.
 */
export type PreviewList = Record<string, never>;

/**
 * Serves a dev server's port to the user's own browser, and answers with a link that works
 * once. A port that has a preview keeps it, and gets a new link.
 */
export type PreviewOpen = { 
/**
 * A process of a terminal must be listening on it.
 */
port: number, 
/**
 * Where the link leads, such as `/admin?tab=2`; `/` if absent.
 */
path?: string, 
/**
 * If several worktrees listen on the port, take that of this terminal.
 */
terminal?: TerminalId, 
/**
 * The port is on this one of the hosts that the server relays to.
 */
host?: string, };

/**
 * The `previews` settings.
 */
export type PreviewSetup = { ports: Ports, 
/**
 * The one address to which a proxy passes all previews, if there is one.
 */
listen: string | null, domain: string | null, };

/**
 * Makes a link to one preview that anyone may use until it expires.
 */
export type PreviewShare = { id: PreviewId, 
/**
 * One hour if absent.
 */
expires?: Span, path?: string, };

export type Previews = { previews: Array<Preview>, };

export type Printed = { id: TerminalId, incarnation: number, 
/**
 * Where its output ends, as the frames of a stream count.
 */
offset: number, };

export type Processor = { 
/**
 * The processor time that the gateway has used since it started.
 */
gatewayMillis: number | null, 
/**
 * The same for the terminal workers that run now, without their programs.
 */
workersMillis: number | null, hostCores: number | null, 
/**
 * The host's load average over the last minute.
 */
hostLoad: number | null, };

export type ProfileSummary = { name: string, title: string, program: string, installed: boolean, 
/**
 * Where the program was found on the user's PATH.
 */
path: string | null, 
/**
 * The version of the agent that the profile was run against.
 */
testedWith: string | null, 
/**
 * The user's file that adds or changes it.
 */
file: string | null, };

export type Profiles = { profiles: Array<ProfileSummary>, 
/**
 * Whether git is on the user's PATH too.
 */
hasGit: boolean, };

export type Ptys = { 
/**
 * This server's.
 */
open: number, hostOpen: number | null, hostMax: number | null, };

/**
 * On GitHub, or a merge request on GitLab.
 */
export type PullRequest = { forge: Forge, url: string, number: number, state: PullRequestState, 
/**
 * Of its last commit; null if it has none, or none is known yet.
 */
checks: Checks | null, 
/**
 * Why its state could not be read the last time.
 */
problem: string | null, };

export type PullRequestState = "draft" | "open" | "merged" | "closed";

export type PushAnswer = { 
/**
 * The push service's HTTP status; null if it gave none in time.
 */
status: number | null, };

/**
 * Gives the key that a browser needs in order to subscribe.
 */
export type PushKey = Record<string, never>;

export type PushPublicKey = { 
/**
 * The `applicationServerKey`, in URL-safe base64.
 */
key: string, };

/**
 * Says that the user is looking at a terminal's status, which is then not pushed.
 */
export type PushSeen = { id: TerminalId, 
/**
 * `status.since`.
 */
since: Timestamp, 
/**
 * The relayed host that the terminal is on.
 */
host?: string, };

/**
 * Adds a browser's subscription to the caller's token, or changes it. It ends with the token.
 */
export type PushSubscribe = { 
/**
 * The address at the browser's push service.
 */
endpoint: string, 
/**
 * The subscription's keys, in URL-safe base64.
 */
p256dh: string, auth: string, 
/**
 * The page's address as this device opens it, to which a notification leads.
 */
page: string, 
/**
 * Whether it is told when a terminal needs input.
 */
questions: boolean, 
/**
 * Whether it is told when an agent has finished its turn, or has ended.
 */
finished: boolean, };

/**
 * Sends a notification to one of the caller's subscriptions, and waits for the service's answer.
 */
export type PushTest = { endpoint: string, };

export type PushUnsubscribe = { endpoint: string, };

/**
 * A dialog, a menu or a prompt that waits for a person.
 */
export type Question = { id: QuestionId, text: string, 
/**
 * `agent.answer` numbers them from 1. Empty if the answer has to be typed.
 */
choices: Array<string>, };

/**
 * Names one appearance of a question, so that an answer cannot reach the next one.
 */
export type QuestionId = string;

export type Queued = { title: string, worktree: WorktreeId | null, reserveBytes: number, since: Timestamp, };

/**
 * How much waits in each queue.
 */
export type Queues = { 
/**
 * Calls that have not been answered, the one that asks included.
 */
calls: number, 
/**
 * Records and screens that the store has not committed.
 */
store: number, 
/**
 * Disk jobs for terminals that run or wait for their turn.
 */
disk: number, admission: number, };

/**
 * The first message on a socket through a relay. All that follows is the host's.
 */
export type RelayGreeting = { 
/**
 * The host has agreed to pacing.
 */
paced: boolean, 
/**
 * Why the host was not reached. The socket then closes.
 */
error?: Failure | null, };

export type Released = { 
/**
 * Whether the worktree is gone.
 */
removed: boolean, 
/**
 * Why it is not, as `would_lose_work`; null if it is gone or was to be kept.
 */
kept: Failure | null, 
/**
 * Ignored folders that were moved into a rescue, the largest first.
 */
keptFolders: Array<KeptFolder>, 
/**
 * Where those, and the work of a forced release, were saved.
 */
rescues: Array<Rescue>, 
/**
 * Such as that the branch is kept, because it is not merged.
 */
warnings: Array<string>, 
/**
 * The descendants that were released with it.
 */
children: Array<Released>, id: TerminalId, state: TerminalState, liveness: Liveness, 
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
problem: string | null, status: TerminalStatus, 
/**
 * Null unless `agent.start` made it.
 */
agent: Agent | null, 
/**
 * The profile of the coding agent that runs in it. Left out for any other program.
 */
profile?: string, 
/**
 * The agent's own id of the conversation that `agent.resume` would continue.
 */
session?: string, 
/**
 * The queued messages and the last few others, oldest first. Left out if there is none.
 */
messages?: Array<AgentMessage>, limits: Limits, 
/**
 * Set once one of its processes has been killed for its memory.
 */
outOfMemory: OutOfMemory | null, 
/**
 * The daemons that its end has spared, for as long as they run. Left out if there is none.
 */
daemons?: Array<Daemon>, };

/**
 * What a removal did, or in a dry run would do.
 */
export type Removal = { 
/**
 * True only once the folder is gone.
 */
removed: boolean, id: WorktreeId | null, path: string | null, 
/**
 * What exists only in the worktree, up to a limit.
 */
losses: Array<Loss>, lossCount: number, 
/**
 * Ignored folders that go into a rescue, the largest first. They refuse nothing.
 */
keptFolders: Array<KeptFolder>, 
/**
 * Where the losses and the kept folders were saved, oldest first.
 */
rescues: Array<Rescue>, 
/**
 * The archive hook.
 */
hook: string | null, 
/**
 * The terminals that are closed.
 */
terminals: Array<TerminalId>, 
/**
 * Other processes inside the folder. They are left running.
 */
processes: Array<Occupant>, branch: string | null, branchDeleted: boolean, 
/**
 * In a dry run: the errors that the same call would meet.
 */
blockers: Array<Failure>, warnings: Array<string>, };

export type RemovalProgress = { step: RemovalStep, deletedFiles: number, };

/**
 * The steps of a removal, in order. Nothing is deleted before `deleting`.
 */
export type RemovalStep = "hook" | "stopping" | "checking" | "deleting" | "forgetting";

export type Repo = { id: RepoId, 
/**
 * The name of its folder.
 */
name: string, 
/**
 * The main checkout, or the folder of a bare repository, with every link resolved.
 */
path: string, state: RepoState, 
/**
 * What is wrong, in words.
 */
problem: string | null, hooks: HookTrust, 
/**
 * The names of its `[run]` scripts. Left out if there is none.
 */
scripts?: Array<string>, addedAt: Timestamp, notes?: { [key in string]?: string }, };

/**
 * Makes a git repository known to the server. Adding it again returns it.
 */
export type RepoAdd = { 
/**
 * A path anywhere in the repository or in one of its worktrees, absolute or starting with
 * `~`. Or a URL, which is cloned into ~/src/NAME.
 */
path: string, };

export type RepoAnnotate = { 
/**
 * A selector.
 */
id: string, 
/**
 * Null takes a note away. Those that are not named stay.
 */
notes: { [key in string]?: string | null }, };

/**
 * Clones a repository and adds it. A repeat returns it. Answers when the clone has ended, which
 * it does even if the caller hangs up.
 */
export type RepoClone = { 
/**
 * https://, http://, ssh://, git://, file:// or USER@HOST:PATH.
 */
url: string, 
/**
 * A folder that does not exist yet, absolute or starting with `~`; ~/src/NAME if absent.
 */
path?: string, };

/**
 * Stops a clone, and answers once its files are gone.
 */
export type RepoCloneCancel = { url: string, path?: string, };

/**
 * Says how far a clone has come.
 */
export type RepoCloneProgress = { url: string, path?: string, };

/**
 * Reads a repository's hooks as they are now.
 */
export type RepoHooks = { 
/**
 * A selector.
 */
id: string, };

export type RepoId = string;

/**
 * Lists the repositories that have been added.
 */
export type RepoList = Record<string, never>;

export type RepoRemoved = { 
/**
 * Null if it was gone already.
 */
id: RepoId | null, removed: boolean, };

/**
 * Forgets a repository and its worktrees. No file is deleted.
 */
export type RepoRm = { 
/**
 * A selector.
 */
id: string, };

export type RepoState = "ready" | "stalled" | "unreadable";

/**
 * Lets a repository's hooks run for as long as they stay as they are now.
 */
export type RepoTrust = { 
/**
 * A selector.
 */
id: string, 
/**
 * The hash of the hooks that the user has read. Any others are refused.
 */
hash?: string, 
/**
 * Take the trust back.
 */
revoke?: boolean, };

export type Repos = { repos: Array<Repo>, 
/**
 * True until the store has been read: more may come, so an empty list proves nothing.
 */
loading: boolean, };

/**
 * Where a forced removal saved the work.
 */
export type Rescue = { 
/**
 * For `rescue.restore` and `rescue.drop`. The saves of a retried removal share one.
 */
id: string, 
/**
 * Readable by its owner alone.
 */
folder: string, 
/**
 * In the repository: a commit shaped like a stash, which also holds the lost commits.
 */
ref: string | null, 
/**
 * A tar file of the listed files, and of each nested repository that held work.
 */
archive: string, 
/**
 * The commits of submodules and nested repositories.
 */
bundles: Array<string>, 
/**
 * A shell command that puts everything back. It takes another folder as an argument.
 */
restore: string, };

/**
 * Deletes rescues for good. It needs `ids` or `olderThan`, and with both takes those of the
 * ids that are old enough.
 */
export type RescueDrop = { 
/**
 * Whole ids. If one is unknown, nothing is dropped.
 */
ids?: Array<string>, 
/**
 * Only those that were saved longer ago than this.
 */
olderThan?: Span, 
/**
 * A selector: look only in this repository.
 */
repo?: string, };

/**
 * All that was saved of one worktree, even if its removal took several attempts.
 */
export type RescueEntry = { id: string, 
/**
 * The rescue's own folder.
 */
path: string, bytes: number, repo: RepoId, worktreeName: string, 
/**
 * Where the worktree was, and where a restore puts it unless told otherwise.
 */
worktreePath: string, 
/**
 * Null if HEAD was detached.
 */
branch: string | null, 
/**
 * When the last of it was saved.
 */
createdAt: Timestamp, };

/**
 * Lists the rescues of every repository, from the disk.
 */
export type RescueList = { 
/**
 * A selector: only the rescues of this repository.
 */
repo?: string, };

/**
 * A repository whose rescues could not be read.
 */
export type RescueProblem = { repo: RepoId, error: Failure, };

/**
 * Makes a removed worktree again. It overwrites nothing, and the rescue stays whole.
 */
export type RescueRestore = { 
/**
 * The whole id of a rescue.
 */
id: string, 
/**
 * A selector: look only in this repository.
 */
repo?: string, 
/**
 * An absolute path for the folder, in place of the one that it had. It must be empty, or not exist.
 */
path?: string, 
/**
 * A restore that repeats a key returns the worktree of the first.
 */
key?: string, };

/**
 * The rescues of the repositories that answered.
 */
export type Rescues = { 
/**
 * The newest first.
 */
rescues: Array<RescueEntry>, problems: Array<RescueProblem>, 
/**
 * There are older ones, which are left out.
 */
truncated: boolean, 
/**
 * True until the store has been read: more may come, so an empty list proves nothing.
 */
loading: boolean, };

export type Resume = { incarnation: number, 
/**
 * The offset of the first byte that the client has not seen.
 */
offset: number, };

export type Resumed = { agents: Array<Terminal>, failures: Array<NotResumed>, } | Terminal;

/**
 * Comments on lines of a file. The comment follows them as the file is edited.
 */
export type ReviewAdd = { 
/**
 * A selector.
 */
worktree: string, path: string, 
/**
 * From 1.
 */
line: number, 
/**
 * The last line of a range.
 */
endLine?: number, text: string, 
/**
 * The first line's text as it was read. If the file has been edited since, the comment goes
 * to the nearest line with this text, and fails if there is none.
 */
code?: string, 
/**
 * For lines that were removed: the commit whose version of the file has them.
 */
commit?: string, 
/**
 * A repeat with the same key returns the first comment.
 */
key?: string, };

export type ReviewComment = { id: CommentId, path: string, 
/**
 * From 1. With `endLine`, where the code is now.
 */
line: number, endLine: number, text: string, 
/**
 * The first of the lines as they were, cut to 200 bytes.
 */
code: string, 
/**
 * Set if the lines are those of this commit's version of the file, which never move.
 */
commit: string | null, 
/**
 * The lines have been changed or deleted since, so `line` is where they were.
 */
outdated: boolean, 
/**
 * The last message that has taken it to an agent.
 */
sent: MessageId | null, createdAt: Timestamp, };

/**
 * Lists a worktree's comments, each at the lines where its code is now.
 */
export type ReviewList = { 
/**
 * A selector.
 */
worktree: string, };

/**
 * Deletes comments that are dealt with.
 */
export type ReviewRm = { 
/**
 * A selector.
 */
worktree: string, ids: Array<CommentId>, };

/**
 * Queues the comments that have not been sent as one message to the worktree's agent.
 */
export type ReviewSend = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * An agent's name, or the id of any terminal. If absent, the worktree's only agent.
 */
agent?: string, 
/**
 * Also those that have been sent before.
 */
all?: boolean, 
/**
 * A repeat with the same key returns the first message, and queues nothing.
 */
key?: string, };

export type Revoked = { id: TokenId, 
/**
 * False if no such token was in force.
 */
revoked: boolean, };

/**
 * A program in the foreground or the background, with all that it has started.
 */
export type RunningJob = { pid: number, 
/**
 * The start of its command line.
 */
command: string, };

export type RunningJobs = { 
/**
 * Up to 16. Empty for a shell that waits at its prompt, and for an ended terminal.
 */
jobs: Array<RunningJob>, };

export type Screenshot = { 
/**
 * A PNG in base64.
 */
data: string, width: number, height: number, 
/**
 * True if the document is larger than a picture may be.
 */
cropped: boolean, };

export type SearchFailure = { terminal: TerminalId, title: string, error: Failure, };

export type Sent = { bytes: number, 
/**
 * The line that the terminal's cursor was on before this input, for `read` and `wait`.
 */
cursor: number, };

/**
 * Sets notes of the server's. A crash keeps or loses each note whole.
 */
export type ServerAnnotate = { 
/**
 * Null takes a note away. Those that are not named stay.
 */
notes: { [key in NoteName]?: string | null }, };

/**
 * Lists the server's notes. Fails with `storage_stalled` while they may be incomplete.
 */
export type ServerNotes = { 
/**
 * Only those whose names begin with this.
 */
prefix?: string, };

export type ServerPing = Record<string, never>;

export type ServerSetup = Record<string, never>;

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

export type Setup = { 
/**
 * The addresses that it listens on.
 */
listen: Array<string>, 
/**
 * The `listen` setting, which a socket unit overrides.
 */
configuredListen: string, socketActivated: boolean, 
/**
 * Whether a service manager restarts it when the heartbeat plane falls silent.
 */
watchdog: boolean, basePath: string, publicUrl: string | null, trustedProxies: Array<string>, pingIntervalMs: number, 
/**
 * The latest peer that sent `X-Forwarded-*` headers without being a trusted proxy.
 */
untrustedProxy: string | null, 
/**
 * The origin of the latest page that was refused.
 */
refusedOrigin: string | null, 
/**
 * The `PATH` on which it finds git.
 */
path: string | null, 
/**
 * Its limit on descriptors.
 */
openFiles: number, 
/**
 * The file that it was started from.
 */
executable: Executable | null, 
/**
 * Null for a release that has no previews.
 */
previews: PreviewSetup | null, };

/**
 * Whose memory ran out.
 */
export type Shortage = "terminal" | "shared";

/**
 * One thing that was observed, in words.
 */
export type Sign = { source: StatusSource, text: string, };

export type Sockets = { 
/**
 * Bytes that have come and have not been read.
 */
recvQBytes: number, sendQBytes: number, 
/**
 * Connections that the peer has closed and the server has not.
 */
closeWait: number, };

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
workers: Array<WorkerCount>, memory: Memory, processor: Processor, planes: Planes, 
/**
 * Disk workers that were given up on, and wait for a disk before they can end.
 */
stuckDiskWorkers: number, 
/**
 * Log lines that were dropped because nobody read them.
 */
droppedLogLines: number, 
/**
 * The server's TCP connections, as of `usage.sampledAt`.
 */
sockets: Sockets | null, ptys: Ptys, fleet: Fleet, 
/**
 * Each running terminal's processes. Null until the first sample.
 */
usage: Usage | null, queues: Queues, 
/**
 * The creates that wait for memory, the first in line first.
 */
queued: Array<Queued>, 
/**
 * The state directory, repositories, `terminal.tmpDir` and folders of `PATH` that do not answer.
 */
stalledPaths: Array<string>, 
/**
 * The daemons of ended terminals that are kept for their clients.
 */
daemons: Array<Daemon>, };

/**
 * What a status rests on.
 */
export type StatusSource = "report" | "screen" | "notification" | "bell" | "title" | "progress" | "shell" | "output" | "input" | "prompt" | "process";

export type StatusState = "working" | "needs_input" | "idle" | "ended" | "unknown";

export type Stopped = { pid: number, 
/**
 * How many terminals were closed.
 */
closed: number, 
/**
 * With `all`: the daemons that stay, because programs outside the server are using them.
 */
daemons: Array<Daemon>, };

export type StreamEnd = { "reason": "ended" } | { "reason": "interrupted" } | { "reason": "refused", error: Failure, };

export type Subscribed = { 
/**
 * The changes after `since` follow, and no snapshot.
 */
resumed: boolean, };

export type Suitability = { 
/**
 * An agent or a terminal with the key is on record here, or is being started.
 */
hasKey: boolean, 
/**
 * The repository has an agent of that name here.
 */
hasName: boolean, 
/**
 * The repository is here, and answers.
 */
hasRepo: boolean, draining: boolean, 
/**
 * What a new agent may reserve, less what those that are being started will.
 */
roomBytes: number | null, 
/**
 * Those that have not ended, and agents that are being started.
 */
terminals: number, };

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
problem: string | null, status: TerminalStatus, 
/**
 * Null unless `agent.start` made it.
 */
agent: Agent | null, 
/**
 * The profile of the coding agent that runs in it. Left out for any other program.
 */
profile?: string, 
/**
 * The agent's own id of the conversation that `agent.resume` would continue.
 */
session?: string, 
/**
 * The queued messages and the last few others, oldest first. Left out if there is none.
 */
messages?: Array<AgentMessage>, limits: Limits, 
/**
 * Set once one of its processes has been killed for its memory.
 */
outOfMemory: OutOfMemory | null, 
/**
 * The daemons that its end has spared, for as long as they run. Left out if there is none.
 */
daemons?: Array<Daemon>, };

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

/**
 * Ends every process of a terminal, and answers once they are gone.
 */
export type TerminalClose = { id: TerminalId, };

/**
 * Terminals by state. Closed ones count only until their processes are gone.
 */
export type TerminalCounts = { starting: number, running: number, closing: number, ended: number, };

/**
 * Starts a program in a new terminal, which stays until it is closed.
 */
export type TerminalCreate = { 
/**
 * A program and its arguments; the user's login shell if absent or empty.
 */
command?: Array<string>, 
/**
 * A selector. If absent, the terminal belongs to the worktree that holds `cwd`, if any.
 */
worktree?: string, 
/**
 * An absolute path; if absent, the top of the worktree or else the user's home.
 */
cwd?: string, env?: { [key in string]?: string }, title?: string, 
/**
 * A create that repeats a key returns the terminal of the first.
 */
key?: string, cols?: number, rows?: number, 
/**
 * Past this much memory, its largest process is killed.
 */
memoryMax?: Bytes, 
/**
 * 0 if absent while `memoryMax` is set.
 */
swapMax?: Bytes, cpuMax?: Cores, 
/**
 * Processes and threads.
 */
pidsMax?: number, 
/**
 * The memory that it is expected to grow to, and that has to be free for it to start.
 */
reserve?: Bytes, 
/**
 * Wait this long for that memory, in place of failing with `insufficient_memory`.
 */
queue?: Span, };

export type TerminalId = string;

/**
 * Says what a close would end, as of now.
 */
export type TerminalJobs = { id: TerminalId, };

/**
 * Lists the terminals that are not closed, ended ones included.
 */
export type TerminalList = { 
/**
 * Add the closed ones that are still on record.
 */
all?: boolean, };

export type TerminalMatch = { terminal: TerminalId, title: string, 
/**
 * The number of the line, for `terminal.read`.
 */
cursor: number, 
/**
 * The line, or of a long one the part around its first match.
 */
line: string, 
/**
 * True if `line` is only a part.
 */
cut: boolean, 
/**
 * True if a full-screen program covers the line. `cursor` leads to it once that has left.
 */
hidden: boolean, };

export type TerminalMatches = { 
/**
 * The oldest terminal first, and the lines of each in their order.
 */
matches: Array<TerminalMatch>, 
/**
 * More lines match than the limit allows.
 */
truncated: boolean, 
/**
 * How many terminals were searched.
 */
searched: number, 
/**
 * The terminals that could not be searched.
 */
failures: Array<SearchFailure>, 
/**
 * True until the store has been read: there may be more terminals.
 */
loading: boolean, };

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

/**
 * Runs the program of an ended terminal again. An agent is not given its task again.
 */
export type TerminalRestart = { id: TerminalId, 
/**
 * The incarnation that ended. With it, a repeated restart starts nothing more.
 */
incarnation?: number, };

/**
 * Finds the lines that match a regular expression, in the history and on the screen of every
 * terminal that is not closed.
 */
export type TerminalSearch = { 
/**
 * Matched against each line. A line that has wrapped counts as one.
 */
pattern: string, ignoreCase?: boolean, 
/**
 * A selector: only the terminals of this worktree.
 */
worktree?: string, 
/**
 * Only this terminal.
 */
terminal?: TerminalId, 
/**
 * The most matches to return. The terminals share it evenly, and each keeps its newest.
 */
limit?: number, };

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
 * Paste the text, and press Enter once the program shows it. Else fail with `not_taken`.
 */
submit?: boolean, 
/**
 * With `seq`, makes a repeat harmless: a `seq` no higher than this client's last is skipped.
 */
clientId?: ClientId, seq?: number, };

/**
 * Says whether a terminal runs, and how it ended.
 */
export type TerminalShow = { id: TerminalId, };

/**
 * Creates a terminal beside terminal `id`, with the limits of that one and by default in
 * its current directory.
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

export type TerminalStatus = { state: StatusState, source: StatusSource, 
/**
 * When `state` began. It gives the age, and tells one call for input from the next.
 */
since: Timestamp, 
/**
 * The text of a notification, a report, a question or an error, on one line.
 */
message: string | null, 
/**
 * What the screen asks. Left out if it asks nothing.
 */
question?: Question, 
/**
 * The agent's turn ended in an error, such as a usage limit. Left out if it did not.
 */
failed?: boolean, };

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

/**
 * Samples the processes of running terminals, at most every two seconds.
 */
export type TerminalUsage = Record<string, never>;

/**
 * Waits for a terminal's program to exit, to go quiet or to print some text.
 */
export type TerminalWait = { id: TerminalId, 
/**
 * `exit`, `idle` or `text:REGEX`.
 */
for: string, 
/**
 * 30 s if absent.
 */
timeout?: Span, 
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
terminal: TerminalId | null, 
/**
 * It is for Orca's phone app. Left out if not.
 */
mobile?: boolean, createdAt: Timestamp, expiresAt: Timestamp | null, 
/**
 * Of an invitation that nobody has used yet: when it goes, with its codes.
 */
waitingUntil?: Timestamp, 
/**
 * In `token.list`: a socket is open with it. Left out if none is.
 */
connected?: boolean, 
/**
 * In `token.list`: when a socket was last open with it. Left out if that is not known.
 */
lastSeenAt?: Timestamp, };

export type TokenCreate = { name?: string, readOnly?: boolean, terminal?: TerminalId, expires?: Span, 
/**
 * For Orca's phone app: it works only on `/orca`, for the methods that the app uses.
 */
mobile?: boolean, };

export type TokenId = string;

/**
 * Makes a token that can only be got by its codes, and that goes with them if nobody does.
 */
export type TokenInvite = { name?: string, readOnly?: boolean, };

export type TokenList = Record<string, never>;

export type TokenRevoke = { id: TokenId, };

export type Tokens = { tokens: Array<Token>, };

/**
 * A git command that has stopped half-way, and waits to be continued or aborted.
 */
export type Unfinished = { 
/**
 * Null for conflicts that no such command has left, as after `git stash pop`.
 */
command: GitCommand | null, 
/**
 * The first 100 files that are in conflict.
 */
conflicts: Array<string>, };

/**
 * Chosen by a client, and the same for every piece of one file.
 */
export type UploadKey = string;

export type Uploaded = { 
/**
 * Null until the file is whole.
 */
path: string | null, };

export type Usage = { sampledAt: Timestamp | null, terminals: Array<Consumption>, };

/**
 * A viewer's size and colours. They take effect when it types, or at once with `claim`.
 */
export type View = { cols: number, rows: number, claim: boolean, theme: Theme | null, 
/**
 * The viewer predicts its echo, and wants `EchoAck` frames.
 */
predicts?: boolean, };

export type Waited = { 
/**
 * Of a wait with `ids`: all that have the status, in the order given.
 */
agents?: Array<Terminal>, id: TerminalId, state: TerminalState, liveness: Liveness, 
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
problem: string | null, status: TerminalStatus, 
/**
 * Null unless `agent.start` made it.
 */
agent: Agent | null, 
/**
 * The profile of the coding agent that runs in it. Left out for any other program.
 */
profile?: string, 
/**
 * The agent's own id of the conversation that `agent.resume` would continue.
 */
session?: string, 
/**
 * The queued messages and the last few others, oldest first. Left out if there is none.
 */
messages?: Array<AgentMessage>, limits: Limits, 
/**
 * Set once one of its processes has been killed for its memory.
 */
outOfMemory: OutOfMemory | null, 
/**
 * The daemons that its end has spared, for as long as they run. Left out if there is none.
 */
daemons?: Array<Daemon>, };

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
terminals: Array<Terminal>, tabs: Array<Tab>, 
/**
 * Empty for a one-terminal token, as is `worktrees`.
 */
repos: Array<Repo>, worktrees: Array<Worktree>, };

/**
 * The parameters of an `event` notification.
 */
export type WorkspaceEvent = { "type": "snapshot" } & Workspace | { "type": "changes", epoch: Epoch, revision: number, changes: Array<Change>, };

/**
 * Makes a terminal the latest, until another is focused or created or the server restarts.
 */
export type WorkspaceFocus = { id: TerminalId, };

export type WorkspaceGet = Record<string, never>;

/**
 * Returns the one tab that a client shows first, at a cost that does not grow with the list.
 */
export type WorkspaceLatest = Record<string, never>;

export type Worktree = { id: WorktreeId, repo: RepoId, name: string, path: string, 
/**
 * Null when HEAD is detached.
 */
branch: string | null, 
/**
 * Null before the first commit.
 */
head: string | null, 
/**
 * The repository's main checkout, which is never removed.
 */
main: boolean, state: WorktreeState, 
/**
 * The reason of `git worktree lock`, which may be empty; null if it is not locked.
 */
locked: string | null, 
/**
 * Null if the host had no free range.
 */
ports: Ports | null, createdAt: Timestamp, 
/**
 * The last good scan; null before the first.
 */
scan: WorktreeScan | null, 
/**
 * True while `scan` cannot be brought up to date.
 */
stale: boolean, 
/**
 * As of the last scans. `worktree.conflicts` has the details.
 */
wouldConflict: ConflictWarning, 
/**
 * The one that `worktree.pr` has opened or found.
 */
pullRequest: PullRequest | null, setup: HookRun | null, archive: HookRun | null, 
/**
 * Set while the state is `removing` or `removal_failed`.
 */
removal: RemovalProgress | null, 
/**
 * Why the last removal or scan failed.
 */
problem: string | null, 
/**
 * What its maker should know of how it was made, such as that the base was behind.
 */
warnings?: Array<string>, notes?: { [key in string]?: string }, };

export type WorktreeAnnotate = { 
/**
 * A selector.
 */
id: string, 
/**
 * Null takes a note away. Those that are not named stay.
 */
notes: { [key in string]?: string | null }, };

/**
 * Stops the operation that runs in a worktree, and takes back its unfinished step.
 */
export type WorktreeCancel = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * The operation that was given this key, in place of the latest to have begun.
 */
key?: string, };

/**
 * Commits what is staged or, if nothing is, every change and untracked file.
 */
export type WorktreeCommit = { 
/**
 * A selector.
 */
worktree: string, message: string, 
/**
 * Commit every change, whatever is staged.
 */
all?: boolean, 
/**
 * Without `all`: fail if nothing is staged, and do not commit everything.
 */
staged?: boolean, 
/**
 * Names this call for its progress, and a repeat with the same key makes no second commit.
 */
key?: string, };

/**
 * Lists the files in which worktrees would conflict with their base or with each other,
 * uncommitted work included. It changes nothing.
 */
export type WorktreeConflicts = { 
/**
 * A selector: only this repository.
 */
repo?: string, 
/**
 * A selector: only the conflicts of this worktree.
 */
worktree?: string, };

/**
 * Makes a worktree on a branch of its own, and runs its setup hook.
 */
export type WorktreeCreate = { 
/**
 * A selector.
 */
repo: string, 
/**
 * Of the worktree and of its branch.
 */
name: string, 
/**
 * Where the branch starts. If absent: a remote's branch of this name, which it then
 * tracks, or else the HEAD of the main checkout.
 */
base?: string, 
/**
 * Check out the branch that already has this name, here or on a remote.
 */
existing?: boolean, 
/**
 * Fetch from the repository's remotes first.
 */
fetch?: boolean, 
/**
 * An absolute path for the folder, in place of the usual one.
 */
path?: string, 
/**
 * Copy nothing and run no setup hook.
 */
noHooks?: boolean, 
/**
 * Run the hooks as they stand, trusted or not. No trust is kept.
 */
trustOnce?: boolean, 
/**
 * Answer once the setup hook has started, not once it has ended.
 */
noWait?: boolean, 
/**
 * A create that repeats a key returns the worktree of the first.
 */
key?: string, };

export type WorktreeId = string;

/**
 * Syncs, runs the repository's check hook, and fast-forwards the base to the branch. It does
 * not push.
 */
export type WorktreeLand = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Land one commit.
 */
squash?: boolean, 
/**
 * Of the squashed commit, and of a commit of what is uncommitted. Without it, uncommitted
 * work is refused.
 */
message?: string, 
/**
 * A local branch, in place of the base.
 */
into?: string, 
/**
 * Do not run the check hook.
 */
noHooks?: boolean, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

/**
 * Lists worktrees, from memory.
 */
export type WorktreeList = { 
/**
 * A selector: only the worktrees of this repository.
 */
repo?: string, };

/**
 * Pushes the branch, and opens a pull request with `gh` or `glab` unless one is open.
 */
export type WorktreePr = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * If absent, the title and the body come from the commits.
 */
title?: string, body?: string, draft?: boolean, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

/**
 * How far a worktree's latest operation has come, and what it has printed.
 */
export type WorktreeProgress = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * The operation that was given this key, in place of the latest to have begun.
 */
key?: string, };

/**
 * Pushes the branch to the remote's branch of the same name, and makes that its upstream.
 */
export type WorktreePush = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Replace the remote's commits, under a lease: only those that this branch has once had.
 */
force?: boolean, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

/**
 * Asks the worktree's agent to resolve the conflicts of an open rebase or merge.
 */
export type WorktreeResolve = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * An agent's name, or the id of any terminal. If absent, the worktree's only agent.
 */
agent?: string, 
/**
 * A repeat with the same key returns the first message, and queues nothing.
 */
key?: string, };

/**
 * Closes a worktree's terminals and removes it, unless work would be lost. Answers when the
 * removal has ended, which it does even if the caller hangs up.
 */
export type WorktreeRm = { 
/**
 * A selector. A path must be the worktree's own folder.
 */
id: string, 
/**
 * Save what would be lost and go on. Also overrides a lock.
 */
force?: boolean, 
/**
 * Change nothing, and say what would happen.
 */
dryRun?: boolean, 
/**
 * Delete the branch too, if it is merged.
 */
deleteBranch?: boolean, noHooks?: boolean, 
/**
 * Run the hooks as they stand, trusted or not. No trust is kept.
 */
trustOnce?: boolean, 
/**
 * Go on if the archive hook fails.
 */
allowFailedHook?: boolean, };

/**
 * Starts a script of the `[run]` table of berth.toml, such as a dev server, with one of the
 * worktree's ports as `PORT`. If it is running already, answers with its terminal.
 */
export type WorktreeRun = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * If absent, the only script, else the one named `default` or `dev`.
 */
name?: string, 
/**
 * Run it as it is now though it is not trusted, and record no trust.
 */
trustOnce?: boolean, cols?: number, rows?: number, };

export type WorktreeScan = { 
/**
 * What `ahead` and `behind` count against: the base, else the branch of the main checkout,
 * else the upstream. All three are null if there is none.
 */
comparedTo: string | null, ahead: number | null, behind: number | null, 
/**
 * Null if the branch has none.
 */
upstream: Distance | null, unfinished: Unfinished | null, 
/**
 * Changed and untracked files.
 */
changedFiles: number, 
/**
 * Measured less often than the rest; null until it has been.
 */
diskBytes: number | null, scannedAt: Timestamp, };

/**
 * Gives a worktree's path, branch, ports and state.
 */
export type WorktreeShow = { 
/**
 * A selector.
 */
id: string, };

export type WorktreeState = "creating" | "ready" | "missing" | "removing" | "removal_failed";

/**
 * Fetches, and rebases the branch on its base. A conflict fails the call and stays open.
 */
export type WorktreeSync = { 
/**
 * A selector.
 */
worktree: string, 
/**
 * Merge the base in. That is also done if the branch has merged it before.
 */
merge?: boolean, 
/**
 * A branch in place of the base, such as `@{upstream}`.
 */
onto?: string, 
/**
 * Go on with an open rebase or merge, whose conflicts are resolved in the files.
 */
continue?: boolean, 
/**
 * Give up an open rebase or merge. What was edited meanwhile is saved.
 */
abort?: boolean, 
/**
 * Names this call for `worktree.progress` and `worktree.cancel`.
 */
key?: string, };

export type Worktrees = { worktrees: Array<Worktree>, 
/**
 * True until the store has been read: more may come, so an empty list proves nothing.
 */
loading: boolean, 
/**
 * How long ago the repository that was heard from least recently was last probed for
 * changes. Null if one has not been yet.
 */
ageMs: number | null, };
