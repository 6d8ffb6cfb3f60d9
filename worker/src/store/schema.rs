//! The database's schema, as the migrations that lead to it.

use rusqlite::Connection;

/// Migration `n` takes the database from version `n` to `n + 1`. A released one never changes, and
/// each version has a sample in `cli/tests/samples`.
const MIGRATIONS: &[&str] = &["
    -- Records are JSON, the same as in the runtime directory. The gateway holds them all in memory,
    -- so nothing is ever looked up by a field.
    CREATE TABLE records (
        kind TEXT NOT NULL,
        id TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (kind, id)
    ) STRICT;

    -- Saved screens, as LZ4 blocks. `saved` rises with each write, so the oldest can be dropped.
    CREATE TABLE screens (
        saved INTEGER PRIMARY KEY,
        terminal TEXT NOT NULL UNIQUE,
        body BLOB NOT NULL
    ) STRICT;
"];

pub const VERSION: u32 = MIGRATIONS.len() as u32;

/// Brings the schema from version `from` to [`VERSION`]. Each step is one transaction with its
/// version, so a crash leaves one version or the next.
pub fn migrate(connection: &mut Connection, from: u32) -> rusqlite::Result<()> {
    for (migration, reached) in MIGRATIONS.iter().zip(1u32..).skip(from as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(())
}
