//! Connections to PostgreSQL, each call within a time limit.

use std::time::Duration;

use config::limits;
use deadpool_postgres::{Client, Hook, HookError, Manager, Pool, PoolError};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::error::explain;
use crate::hosts::Hosts;
use crate::{Error, Result, block_on};

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Database(Pool);

impl Database {
    pub fn new(hosts: Hosts, connections: usize) -> Result<Self> {
        let manager = Manager::from_connect(Default::default(), hosts.clone(), Default::default());
        let is_current = Hook::sync_fn(move |_, metrics| {
            hosts
                .has_not_moved_since(metrics.created)
                .then_some(())
                .ok_or(HookError::message("it is to an earlier server"))
        });
        let pool = Pool::builder(manager).max_size(connections).pre_recycle(is_current).build();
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
