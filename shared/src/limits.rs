//! The limits that clients can meet. `docs/protocol.md` and `docs/worktrees.md` list them.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// One message from a client. Longer input goes in several.
pub const MESSAGE_BYTES: usize = MIB;
/// One text message before login: room for a token, and no work for a stranger to cause.
pub const LOGIN_MESSAGE_BYTES: usize = 4 * KIB;
/// One message from the server or a worker: the largest history, with JSON's escaping.
pub const REPLY_BYTES: usize = 96 * MIB;
/// Nesting of a request. The deepest real one has four levels.
pub const JSON_DEPTH: usize = 32;

/// The head of an HTTP request. A browser puts in it the cookies of every preview on the same host.
pub const REQUEST_HEAD_BYTES: usize = 64 * KIB;
/// From connecting to a complete HTTP request, and from the upgrade to a login.
pub const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// Network connections that have not logged in: a whole fleet of clients that reconnects at once.
pub const ANONYMOUS_CONNECTIONS: usize = 4096;
/// Logged-in network sockets, streams and waits on a terminal, of all clients together.
pub const HANDLES: usize = 32_768;
/// Wrong tokens on one socket before it closes. Counted by socket, so a good token never waits.
pub const LOGIN_ATTEMPTS: u32 = 5;
/// Messages of any kind before a login. Each gets a reply, which a stranger could leave unread.
pub const MESSAGES_BEFORE_LOGIN: u32 = 32;
/// How long the code in a login link works.
pub const LOGIN_CODE_LIFETIME: Duration = Duration::from_secs(600);
/// Tokens that are neither revoked nor expired.
pub const TOKENS: usize = 4096;

/// Every call that does not say how long to wait.
pub const CALL_DEADLINE: Duration = Duration::from_secs(10);
/// `terminal.wait` without a timeout.
pub const WAIT_DEFAULT: Duration = Duration::from_secs(30);
/// The quiet that `terminal.wait` calls idle unless told otherwise.
pub const IDLE_DEFAULT: Duration = Duration::from_secs(1);
/// Unanswered calls of one socket: enough to close or await a whole fleet at once.
pub const CALLS_PER_SOCKET: usize = 256;
/// Unanswered calls of all sockets.
pub const CALLS: usize = 4096;
/// Creates that wait for memory. Each is one of those calls.
pub const QUEUED_CREATES: usize = 1024;
/// How long one may ask to wait.
pub const LONGEST_QUEUE: Duration = Duration::from_secs(7 * 86_400);
/// Replies queued for a socket that does not read them, before it is closed.
pub const UNREAD_REPLY_BYTES: usize = 32 * MIB;
/// The same for all sockets of a read-only or one-terminal token together.
pub const UNREAD_TOKEN_BYTES: usize = 2 * UNREAD_REPLY_BYTES;

/// Attached terminals of one socket.
pub const STREAMS_PER_SOCKET: usize = 256;
/// Viewers and waiting calls of one terminal.
pub const PEERS_PER_TERMINAL: usize = 1024;
/// Output in flight to a viewer unless it asks otherwise: 64 ms on a 1 MB/s link.
pub const WINDOW_DEFAULT: u32 = 64 * KIB as u32;
pub const WINDOW: std::ops::RangeInclusive<u32> = 4 * KIB as u32..=4 * MIB as u32;
/// The data in one frame, so that no frame keeps a pong or another terminal waiting for long.
pub const FRAME_DATA_BYTES: usize = 32 * KIB;
/// Input that one stream may have unacknowledged.
pub const INPUT_WINDOW: usize = 64 * KIB;
/// Input from `terminal.send` that a terminal holds for a program that is not reading.
pub const INPUT_QUEUE_BYTES: usize = 2 * MIB;
/// How long a viewer that asked for every byte may hold a program back without progress.
pub const LOSSLESS_TIMEOUT: Duration = Duration::from_secs(5);
/// A key's acknowledgement would travel just ahead of its echo and hold that up at every hop, so it
/// waits this long.
pub const INPUT_ACK_DELAY: Duration = Duration::from_millis(25);
/// How long a program has to draw a key before an `EchoAck` covers it. Shells take far less.
pub const ECHO_ACK_DELAY: Duration = Duration::from_millis(50);

pub const COLS: std::ops::RangeInclusive<u16> = 2..=1000;
pub const ROWS: std::ops::RangeInclusive<u16> = 1..=500;
/// A title, a token's name or an idempotency key.
pub const LABEL_BYTES: usize = 256;
/// A command with its environment and directory; the kernel's own limit for one argument.
pub const COMMAND_BYTES: usize = 128 * KIB;
/// A prompt or a message for an agent. A longer brief belongs in a file.
pub const PROMPT_BYTES: usize = 64 * KIB;
/// Messages that wait for one agent.
pub const QUEUED_MESSAGES: usize = 32;
/// Delivered and failed messages that a terminal lists. They are in every list of terminals.
pub const LISTED_MESSAGES: usize = 8;
/// How much of a message's text is listed.
pub const MESSAGE_PREVIEW_BYTES: usize = 160;
/// The text of a question. Of a longer one the end is kept, which holds what is asked.
pub const QUESTION_BYTES: usize = 4 * KIB;
/// An agent's last answer: some 60,000 words. A longer one is cut, and marked as partial.
pub const ANSWER_BYTES: usize = 384 * KIB;
/// The agents that one wait may name.
pub const WAITED_AGENTS: usize = 256;
/// The message of a status: what a phone's notification shows. A longer one is cut.
pub const STATUS_MESSAGE_BYTES: usize = 512;
/// The pattern of a wait or a search.
pub const PATTERN_BYTES: usize = 4 * KIB;
/// The matches of one `terminal.search`: some 10 MB at most. Without a limit, more than anyone reads.
pub const MATCHES: usize = 10_000;
pub const MATCHES_DEFAULT: usize = 1000;
/// The part of a line that a match shows: a row of the widest terminal.
pub const MATCH_LINE_BYTES: usize = KIB;
/// How long a search waits for one worker. An ordinary pattern takes it milliseconds.
pub const TERMINAL_SEARCH_TIMEOUT: Duration = Duration::from_secs(3);
/// A whole search: thousands of full histories on a small host.
pub const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// The most history that a terminal can be configured to keep.
pub const HISTORY_BYTES: usize = 16 * MIB;
/// One uploaded file: any screenshot, photo or log, without JSON being a slow way to send it.
pub const UPLOAD_BYTES: u64 = 64 * MIB as u64;
/// The uploads that one terminal keeps. Its TMPDIR is often in memory.
pub const TERMINAL_UPLOAD_BYTES: u64 = 256 * MIB as u64;
/// They are counted for every piece, which has to stay quick.
pub const UPLOADS_PER_TERMINAL: usize = 1024;
/// One piece of a copy. In base64 it still fits a message.
pub const COPY_PIECE_BYTES: u32 = 512 * KIB as u32;
/// Copies under way, each of which has a disk worker.
pub const COPIES: usize = 64;
/// One step of a copy. Shorter than its call's deadline, so that the error can name the path.
pub const COPY_STEP_TIMEOUT: Duration = Duration::from_secs(15);
/// A copy without a step for this long has lost its client, which reconnects within 15 s.
pub const COPY_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// More panes in one tab are too small to read.
pub const PANES_PER_TAB: usize = 16;
/// The share of a split that its first pane may take.
pub const RATIO: std::ops::RangeInclusive<f64> = 0.05..=0.95;

/// Unanswered calls to one page.
pub const CALLS_PER_PAGE: usize = 16;
/// Chromium starts in about a second, and far later from a cold disk on a crowded host.
pub const BROWSER_START: Duration = Duration::from_secs(45);
/// The width and the height of a page's window: up to a 4K screen, either way up.
pub const PAGE_PIXELS: std::ops::RangeInclusive<u32> = 100..=4096;
/// The height of a picture of a whole document; the largest texture that Chromium draws.
pub const SCREENSHOT_HEIGHT: u32 = 16_384;
/// Room for a small document in a `data:` URL.
pub const URL_BYTES: usize = 64 * KIB;
/// One script for a page. With JSON's escaping it still fits a message.
pub const SCRIPT_BYTES: usize = 128 * KIB;
/// A script's value as JSON: the markup of any ordinary page.
pub const EVALUATED_BYTES: usize = MIB;

/// Previews on subdomains. Without a domain, the pool of ports is the limit.
pub const PREVIEWS: usize = 256;
/// Connections to all previews. One preview may have a quarter, which is more than the 250 requests
/// that a proxy lets a page make at once.
pub const PREVIEW_CONNECTIONS: usize = 2048;
/// The unused tickets of one preview. A further one takes the place of the oldest.
pub const PREVIEW_TICKETS: usize = 32;
/// How long a shared preview may last, and how long it does unless told otherwise.
pub const LONGEST_SHARE: Duration = Duration::from_secs(30 * 86_400);
pub const SHARE_DEFAULT: Duration = Duration::from_secs(3600);
/// Forwarded TCP connections, of all clients together.
pub const FORWARDS: usize = 1024;
/// The hosts of one relay, from its file and from discovery each. Each costs a socket and its pings.
pub const HOSTS: usize = 1024;
/// Sockets through a relay, of all clients together.
pub const RELAYED_SOCKETS: usize = 4096;
/// A link that is offered, delivered or previewed. Web servers take no longer one.
pub const LINK_BYTES: usize = 8 * KIB;
/// Offered links, one for each terminal at most. A further one takes the place of the oldest.
pub const OFFERS: usize = 32;
/// How long a `[run]` script is watched for a port. It may have to build first.
pub const SCRIPT_START: Duration = Duration::from_secs(600);
/// The `[run]` scripts of one repository. Their names are in every list.
pub const RUN_SCRIPTS: usize = 32;

/// Each repository has a watcher process and an inotify instance, of which a user gets 128.
pub const REPOS: usize = 100;
/// Of all repositories together; about as many as there are port ranges.
pub const WORKTREES: usize = 2000;
/// A worktree's name. With `.lock` after it, it still fits a file name.
pub const NAME_BYTES: usize = 200;
/// A path or a selector; the kernel's own limit.
pub const PATH_BYTES: usize = 4 * KIB;
/// The files of one `git.status` or `files.list`.
pub const LISTED_FILES: usize = 5000;
/// The losses that one reply names. All are counted, and all are saved.
pub const LISTED_LOSSES: usize = 1000;
/// The rescues that one reply lists, and that one drop may name: about a megabyte.
pub const LISTED_RESCUES: usize = 2000;
/// One `git.diff`: more than anyone reviews at once.
pub const DIFF_BYTES: usize = 2 * MIB;
/// The files of one `git.changes` that asks for more: some 15 MB.
pub const DIFF_FILES: usize = 100_000;
/// The commits of one `git.changes`.
pub const LISTED_COMMITS: usize = 200;
/// The files that an error, a conflict or an unfinished command names.
pub const NAMED_FILES: usize = 100;
/// The pairs of one `worktree.conflicts`.
pub const LISTED_CONFLICTS: usize = 1000;
/// A commit's message, or a pull request's body. Each is one argument, which the kernel caps at 128 KiB.
pub const COMMIT_MESSAGE_BYTES: usize = 64 * KIB;
/// The comments of one worktree. Together they must also fit one message to an agent.
pub const COMMENTS: usize = 200;
/// The lines that one comment is about.
pub const COMMENT_LINES: u32 = 200;
/// One `files.read`. A longer file is read in several.
pub const READ_BYTES: usize = MIB;
/// What git prints for one `git.files` or `git.refs`: some 40,000 paths.
pub const NAMES_BYTES: usize = 2 * MIB;
/// The notes of one repository or worktree, names included. They are in every list.
pub const NOTES_BYTES: usize = 4 * KIB;
/// All of the server's notes. The runtime directory, which is in memory, holds a copy.
pub const SERVER_NOTES_BYTES: usize = 32 * MIB;
pub const SERVER_NOTES: usize = 1024;
/// The matches of one `files.search`.
pub const FILE_MATCHES: usize = 2000;
/// `berth.toml` or `orca.yaml`.
pub const HOOK_FILE_BYTES: usize = 256 * KIB;
/// Files copied into one new worktree, whose hashes its record keeps.
pub const COPIED_FILES: usize = 1000;
