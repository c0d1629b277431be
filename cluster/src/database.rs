//! Connections to PostgreSQL, each call within a time limit.

use std::net::IpAddr;
use std::time::Duration;

use config::limits;
use deadpool_postgres::{Client, Hook, HookError, Manager, Pool};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::time::timeout;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::ToSql;
use tokio_postgres::{NoTls, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::explain;
use crate::{Error, Result, block_on};

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Nothing is acknowledged before it is durable, whatever the server's own defaults are.
const SESSION: &str = "
    SET search_path = firetrident;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub struct Database(Pool);

impl Database {
    pub fn new(url: &str, connections: usize) -> Result<Self> {
        let config = parse(url)?;
        let manager = if config.get_ssl_mode() == SslMode::Disable {
            Manager::new(config, NoTls)
        } else {
            let tls = rustls::ClientConfig::with_platform_verifier();
            let tls =
                tls.map_err(|cause| Error::Setup(format!("cannot load the system's certificates: {cause}")))?;
            Manager::new(config, MakeRustlsConnect::new(tls))
        };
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
            let mut client = client.map_err(|cause| Error::Database(explain(&cause)))?;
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

/// Unless the address says otherwise, a connection that leaves the machine is encrypted. A certificate is always checked.
fn parse(url: &str) -> Result<tokio_postgres::Config> {
    // The address is not repeated, since it may hold a password.
    let wrong = |cause: &str| {
        Error::Setup(format!("--database {cause}; write one such as postgres://user@host/firetrident"))
    };
    if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(wrong("is not a PostgreSQL address"));
    }
    let config = url.replace("sslmode=verify-full", "sslmode=require").parse();
    let mut config: tokio_postgres::Config =
        config.map_err(|cause| wrong(&format!("has an {}", explain(&cause))))?;
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    if config.get_ssl_mode() == SslMode::Prefer {
        config.ssl_mode(if config.get_hosts().iter().all(is_local) {
            SslMode::Disable
        } else {
            SslMode::Require
        });
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config.application_name("firetrident").connect_timeout(limits::DATABASE_LOOK);
    config.target_session_attrs(tokio_postgres::config::TargetSessionAttrs::ReadWrite);
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_connection_is_plain_by_default() {
        let mode = |url| parse(url).unwrap().get_ssl_mode();
        assert_eq!(mode("postgres://ft@127.0.0.1/ft"), SslMode::Disable);
        assert_eq!(mode("postgres://ft@%2Frun%2Fpostgresql/ft"), SslMode::Disable);
        assert_eq!(mode("postgres://ft@localhost,db.example/ft"), SslMode::Require);
        assert_eq!(mode("postgres://ft@localhost/ft?sslmode=verify-full"), SslMode::Require);
        assert_eq!(mode("postgres://ft@db.example/ft?sslmode=disable"), SslMode::Disable);
    }

    #[test]
    fn a_refusal_never_repeats_the_password() {
        for url in [
            "mysql://ft:hunter2@db/ft",
            "postgres://ft:hunter2@db:port/ft",
            "postgres://ft:hunter2@db/ft?odd=1",
        ] {
            let refusal = parse(url).unwrap_err().to_string();
            assert!(refusal.contains("postgres://user@host") && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
