//! The SQLite database.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Key, Record};
use berth_shared::ipc::store::Opened;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, rpc};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension};

use super::schema;

pub const FILE: &str = "berth.db";
/// The write-ahead log holds screens that have been replaced, with text that may have been cleared
/// since. A store that is never idle empties it this long after a screen was replaced.
const LOG_AGE: Duration = Duration::from_secs(5);

/// The one connection to `berth.db`, which holds the records and the saved screens.
///
/// It locks the file exclusively. The oldest screens go when together they exceed `screen_bytes`.
pub struct Database {
    connection: Connection,
    path: PathBuf,
    screen_bytes: u64,
    /// When a screen was first replaced or deleted since the log was last emptied.
    replaced_at: Option<Instant>,
}

enum Unusable {
    Corrupt(String),
    TooNew(u32),
    Failed(rusqlite::Error),
}

impl From<rusqlite::Error> for Unusable {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Corrupt(error.to_string())
            }
            _ => Self::Failed(error),
        }
    }
}

impl Database {
    /// Opens and migrates the database, and reads all records. A corrupt one is set aside with a
    /// warning, and one from a newer release is refused.
    pub fn open(state_dir: &Path, screen_bytes: u64) -> Result<(Self, Opened)> {
        let path = state_dir.join(FILE);
        let mut warnings = Vec::new();
        let mut attempt = connect(&path, &mut warnings);
        if let Err(Unusable::Corrupt(why)) = &attempt {
            let aside = set_aside(&path)?;
            warnings.push(format!(
                "the database was corrupt ({why}) and is set aside as {aside:?}; \
                 a new one starts from the running terminals"
            ));
            attempt = connect(&path, &mut warnings);
        }
        let (connection, records) = attempt.map_err(|unusable| match unusable {
            Unusable::TooNew(version) => {
                let known = schema::VERSION;
                let message = format!(
                    "{path:?} is from a newer release: its schema is version {version}, \
                     and this one knows {known}"
                );
                Error::new(Code::StoreTooNew, message).hint("upgrade Berth; the file is untouched")
            }
            Unusable::Corrupt(why) => Error::new(Code::StorageFailed, format!("{path:?}: {why}")),
            Unusable::Failed(cause) => failed(&path, &cause),
        })?;
        Ok((
            Self { connection, path, screen_bytes, replaced_at: Some(Instant::now()) },
            Opened { records, warnings },
        ))
    }

    /// Applies all the changes in one transaction. `screens` is read one at a time, so a backlog of
    /// them never has to fit in memory.
    pub fn commit<'a>(
        &mut self,
        puts: &[Record],
        deletes: &[Key],
        screens: impl Iterator<Item = Result<(&'a TerminalId, Vec<u8>)>>,
    ) -> Result<()> {
        let failed = |cause| failed(&self.path, &cause);
        let transaction = self.connection.transaction().map_err(failed)?;
        let run = |sql, values: &[&dyn rusqlite::ToSql]| {
            transaction.prepare_cached(sql).and_then(|mut sql| sql.execute(values)).map_err(failed)
        };
        for record in puts {
            let key = record.key();
            let (kind, id) = key.parts();
            run("REPLACE INTO records VALUES (?, ?, ?)", &[&kind, &id, &rpc::to_json(record)])?;
        }
        let mut saved = 0;
        for screen in screens {
            let (id, screen) = screen?;
            let body = lz4_flex::compress_prepend_size(&screen);
            saved +=
                run("REPLACE INTO screens (terminal, body) VALUES (?, ?)", &[&id.as_str(), &body])?;
        }
        for key in deletes {
            let (kind, id) = key.parts();
            run("DELETE FROM records WHERE kind = ? AND id = ?", &[&kind, &id])?;
            if let Key::Terminal(_) = key {
                run("DELETE FROM screens WHERE terminal = ?", &[&id])?;
            }
        }
        if saved > 0 {
            let trim = "DELETE FROM screens WHERE saved IN (
                SELECT saved FROM (
                    SELECT saved, sum(length(body)) OVER (ORDER BY saved DESC) AS total FROM screens
                ) WHERE total > ?
            )";
            run(trim, &[&i64::try_from(self.screen_bytes).unwrap_or(i64::MAX)])?;
        }
        transaction.commit().map_err(failed)?;
        if saved > 0 || deletes.iter().any(|key| matches!(key, Key::Terminal(_))) {
            self.replaced_at.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    /// Removes the last copies of replaced screens, if the store `is_idle` or they are overdue.
    pub fn purge_replaced(&mut self, is_idle: bool) {
        if self.replaced_at.is_some_and(|at| is_idle || at.elapsed() >= LOG_AGE)
            && self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").is_ok()
        {
            self.replaced_at = None;
        }
    }

    /// Empties the page cache. The gateway holds the records, so little is ever read twice.
    pub fn release_memory(&self) {
        let _ = self.connection.execute_batch("PRAGMA shrink_memory");
    }

    /// A terminal's saved screen; empty if it has none.
    pub fn screen(&self, id: &TerminalId) -> Result<Vec<u8>> {
        let sql = "SELECT body FROM screens WHERE terminal = ?";
        let body = self.connection.query_row(sql, [id.as_str()], |row| row.get::<_, Vec<u8>>(0));
        let body = body.optional().map_err(|cause| failed(&self.path, &cause))?;
        Ok(body
            .and_then(|body| lz4_flex::decompress_size_prepended(&body).ok())
            .unwrap_or_default())
    }
}

fn connect(path: &Path, warnings: &mut Vec<String>) -> Result<(Connection, Vec<Record>), Unusable> {
    if let Some(version) = version_in_header(path).filter(|version| *version > schema::VERSION) {
        return Err(Unusable::TooNew(version));
    }
    let mut connection = Connection::open(path)?;
    // Until the database is known to be ours and sound, closing it must write nothing.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // With one user the write-ahead log needs no shared memory, which network filesystems lack.
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > schema::VERSION {
        return Err(Unusable::TooNew(version));
    }
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Unusable::Corrupt(verdict.replace('\n', " ")));
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA journal_size_limit = 8388608;
         PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY;",
    )?;
    schema::migrate(&mut connection, version)?;

    let mut records = Vec::new();
    let mut all = connection.prepare("SELECT id, CAST(body AS BLOB) FROM records")?;
    for row in all.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Vec<u8>>(1)?)))? {
        let (id, body) = row?;
        match serde_json::from_slice(&body) {
            Ok(record) => records.push(record),
            Err(cause) => {
                warnings.push(format!("record {id:?} is unreadable, and is left as it is: {cause}"))
            }
        }
    }
    drop(all);
    Ok((connection, records))
}

/// Reads `user_version` without SQLite, which would leave a log file beside a database it opened.
fn version_in_header(path: &Path) -> Option<u32> {
    let mut header = [0; 64];
    std::fs::File::open(path).ok()?.read_exact(&mut header).ok()?;
    header
        .starts_with(b"SQLite format 3\0")
        .then(|| header.last_chunk().copied().map(u32::from_be_bytes))?
}

fn set_aside(path: &Path) -> Result<PathBuf> {
    let aside = path.with_added_extension(format!("corrupt-{}", Timestamp::now()).replace(':', ""));
    let suffixed = |path: &Path, suffix| PathBuf::from(format!("{}{suffix}", path.display()));
    // The log goes first: left behind, it would be played into the new database.
    for suffix in ["-wal", "-journal", ""] {
        match std::fs::rename(suffixed(path, suffix), suffixed(&aside, suffix)) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                return Err(Error::storage(format_args!("set the corrupt {path:?} aside"), &cause));
            }
            _ => {}
        }
    }
    Ok(aside)
}

fn failed(path: &Path, cause: &rusqlite::Error) -> Error {
    // SQLite calls it an I/O error when it is a sync or a new file that finds no room.
    let full = cause.sqlite_error_code() == Some(ErrorCode::DiskFull)
        || path.parent().is_some_and(super::directory::is_full);
    let code = if full { Code::StorageFull } else { Code::StorageFailed };
    Error::new(code, format!("cannot use {path:?}: {cause}"))
}
