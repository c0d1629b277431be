//! What belongs to no one colony: the directory's entries, and the server's secrets, which come here encrypted.

use config::limits;
use deadpool_postgres::GenericClient;

use crate::{Cluster, Era, Result};

/// The end of the directory.
pub struct Entries {
    pub era: Era,
    /// The number of the first. With 0, what was known before no longer counts.
    pub first: u64,
    pub list: Vec<Vec<u8>>,
}

impl Cluster {
    /// For a caller that has read `known` of them in `era`.
    pub fn entries_after(&self, era: Era, known: u64) -> Result<Entries> {
        self.0.database.with(limits::DATABASE_WAIT, async |client| entries_after(client, era, known).await)
    }

    /// Shows `decide` those entries, and adds the one that it returns, with none coming between.
    pub fn append_entry(
        &self,
        era: Era,
        known: u64,
        decide: impl FnOnce(Entries) -> Option<Vec<u8>>,
    ) -> Result<()> {
        // A node that freezes with the lock is cut off.
        let lock = "SET LOCAL idle_in_transaction_session_timeout = '2s'; SELECT pg_advisory_xact_lock(hashtext('firetrident directory'))";
        self.0.database.with(limits::DATABASE_WAIT, async |client| {
            let turn = client.transaction().await?;
            turn.batch_execute(lock).await?;
            let news = entries_after(&turn, era, known).await?;
            let sequence = (news.first + news.list.len() as u64) as i64;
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

async fn entries_after(client: &impl GenericClient, known_era: Era, known: u64) -> Result<Entries> {
    let era =
        Era(client.query_one(&client.prepare_cached("SELECT era FROM state").await?, &[]).await?.get(0));
    let first = if era == known_era { known } else { 0 };
    let select =
        client.prepare_cached("SELECT entry FROM directory WHERE sequence >= $1 ORDER BY sequence").await?;
    let list = client.query(&select, &[&(first as i64)]).await?.iter().map(|row| row.get(0)).collect();
    Ok(Entries { era, first, list })
}
