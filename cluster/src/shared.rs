//! What belongs to no one colony: the directory's entries, and the server's secrets, which come here encrypted.

use config::limits;
use deadpool_postgres::GenericClient;

use crate::{Cluster, Result};

impl Cluster {
    pub fn entries_from(&self, first: u64) -> Result<Vec<Vec<u8>>> {
        self.0.database.with(limits::DATABASE_WAIT, async |client| entries_from(client, first).await)
    }

    /// Shows `decide` the entries from `first` on, and adds the one that it returns, with none coming between.
    pub fn append_entry(
        &self,
        first: u64,
        decide: impl FnOnce(Vec<Vec<u8>>) -> Option<Vec<u8>>,
    ) -> Result<()> {
        // A node that freezes with the lock is cut off.
        let lock = "SET LOCAL idle_in_transaction_session_timeout = '2s'; SELECT pg_advisory_xact_lock(hashtext('firetrident directory'))";
        self.0.database.with(limits::DATABASE_WAIT, async |client| {
            let turn = client.transaction().await?;
            turn.batch_execute(lock).await?;
            let news = entries_from(&turn, first).await?;
            let sequence = (first + news.len() as u64) as i64;
            if let Some(entry) = decide(news) {
                turn.execute("INSERT INTO directory VALUES ($1, $2)", &[&sequence, &entry]).await?;
            }
            Ok(turn.commit().await?)
        })
    }

    /// For an import.
    pub fn set_entries(&self, entries: &[&[u8]]) -> Result<()> {
        let insert = "INSERT INTO directory SELECT number - 1, entry FROM unnest($1::bytea[]) WITH ORDINALITY AS given (entry, number)";
        self.0.database.execute(insert, &[&entries])
    }

    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        Ok(self
            .0
            .database
            .query("SELECT sealed FROM secrets WHERE name = $1", &[&name])?
            .pop()
            .map(|row| row.get(0)))
    }

    /// Returns the one that counts, which is another node's if that came first.
    pub fn offer_secret(&self, name: &str, sealed: &str) -> Result<String> {
        let offer =
            "INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING sealed";
        Ok(self.0.database.one(offer, &[&name, &sealed])?.get(0))
    }

    pub fn replace_secret(&self, name: &str, sealed: &str) -> Result<()> {
        self.0.database.execute(
            "UPDATE secrets SET sealed = $2, version = version + 1 WHERE name = $1",
            &[&name, &sealed],
        )
    }
}

async fn entries_from(client: &impl GenericClient, first: u64) -> Result<Vec<Vec<u8>>> {
    let select =
        client.prepare_cached("SELECT entry FROM directory WHERE sequence >= $1 ORDER BY sequence").await?;
    Ok(client.query(&select, &[&(first as i64)]).await?.iter().map(|row| row.get(0)).collect())
}
