//! Connections to PostgreSQL, each call within a time limit.

use std::time::Duration;

use config::limits;
use deadpool_postgres::{Client, Hook, HookError, Manager, Pool, PoolError};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::address::Hosts;
use crate::error::explain;
use crate::{Error, Result, block_on};

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Nothing is acknowledged before it is durable, whatever the server's own defaults are. And a statement that has been
/// given up on does not keep its connection for as long as a lock is held.
const SESSION: &str = "
    SET search_path = firetrident;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s';
    SET lock_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    DO $$ BEGIN IF to_regproc('note_restart') IS NOT NULL THEN PERFORM note_restart(); END IF; END $$";

pub struct Database(Pool);

impl Database {
    pub fn new(url: &str, connections: usize) -> Result<Self> {
        let manager = Manager::from_connect(Default::default(), Hosts::new(url)?, Default::default());
        let set_up = Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let pool = Pool::builder(manager).max_size(connections).post_create(set_up).build();
        pool.map(Self).map_err(|cause| Error::Database(cause.to_string()))
    }

    /// A connection that runs out of time is closed, since its answer may still be on the way.
    pub fn with<T>(&self, patience: Duration, work: impl AsyncFnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let late = || Error::Database(format!("no answer within {} s", patience.as_secs()));
        block_on(async {
            let client = timeout(patience, self.0.get()).await.map_err(|_| late())?;
            let mut client = client.map_err(cannot_connect)?;
            let outcome = timeout(patience, work(&mut client)).await.unwrap_or_else(|_| Err(late()));
            if matches!(outcome, Err(Error::Database(_))) {
                drop(Client::take(client));
            }
            outcome
        })
    }

    /// Closes those that are idle, which may lead to a server that is no more.
    pub fn reconnect(&self) {
        self.0.retain(|_, _| false);
    }

    /// One statement, and so one transaction.
    pub fn query_within(
        &self,
        patience: Duration,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>> {
        self.with(patience, async |client| {
            Ok(client.query(&client.prepare_cached(sql).await?, parameters).await?)
        })
    }

    pub fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        self.query_within(limits::DATABASE_WAIT, sql, parameters)
    }

    pub fn one(&self, sql: &str, parameters: Parameters<'_>) -> Result<Row> {
        self.query(sql, parameters)?
            .pop()
            .ok_or_else(|| Error::Database("a row that must be there is missing".into()))
    }

    pub fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        self.query(sql, parameters).map(drop)
    }
}

fn cannot_connect(error: PoolError) -> Error {
    let cause = if let PoolError::Backend(cause) = &error { explain(cause) } else { explain(&error) };
    Error::Database(cause.replace("password missing", "it asks for a password, so set PGPASSWORD"))
}
