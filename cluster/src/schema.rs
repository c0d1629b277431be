//! The tables, in the schema `firetrident`, and their upgrades.

use std::time::Duration;

use crate::database::Database;
use crate::{Error, Result};

/// Version N is made by the first N. One that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("../schema/1.sql")];

/// Nodes that start together take turns, and an upgrade is made whole or not at all.
pub fn upgrade(database: &Database) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(30);
    database.with(PATIENCE, async |client| {
        let upgrade = client.transaction().await?;
        upgrade.batch_execute("SET LOCAL lock_timeout = '30s'; SELECT pg_advisory_xact_lock(hashtext('firetrident schema'))").await?;
        let missing = upgrade.query_one("SELECT to_regnamespace('firetrident') IS NULL, to_regclass('migrations') IS NULL", &[]).await?;
        if missing.get(0) {
            upgrade.batch_execute("CREATE SCHEMA firetrident").await?;
        }
        if missing.get(1) {
            upgrade.batch_execute("CREATE TABLE migrations (version integer PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())").await?;
        }
        let found: i32 = upgrade.query_one("SELECT coalesce(max(version), 0) FROM migrations", &[]).await?.get(0);
        let due = MIGRATIONS.get(found as usize..).ok_or_else(|| {
            let known = MIGRATIONS.len();
            Error::Setup(format!("the database has schema version {found}, and this ft knows up to {known}; upgrade ft"))
        })?;
        for (version, migration) in (found + 1..).zip(due) {
            upgrade.batch_execute(migration).await?;
            upgrade.execute("INSERT INTO migrations VALUES ($1)", &[&version]).await?;
        }
        Ok(upgrade.commit().await?)
    })
}
