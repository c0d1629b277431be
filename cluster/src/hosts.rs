//! Finds the one of a database's hosts that takes writes, and never goes back to one that has been replaced.

use std::sync::Arc;
use std::time::Instant;

use deadpool_postgres::{ConfigConnectImpl, Connect};
use futures_util::future::{BoxFuture, select_ok};
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Era, Error, Result, address};

/// Nothing is acknowledged before it is durable, whatever the server's own defaults are. And a statement that has been
/// given up on does not keep its connection for as long as a lock is held.
const SESSION: &str = "
    SET search_path = firetrident;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s';
    SET lock_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub struct Hosts {
    all: Arc<[(Config, Box<dyn Connect>)]>,
    /// The era that this process is in, and since when.
    present: Arc<Mutex<Option<(Era, Instant)>>>,
}

impl Hosts {
    pub fn new(url: &str) -> Result<Self> {
        let with_connector = |config: Config| {
            if config.get_ssl_mode() == SslMode::Disable {
                return Ok((config, Box::new(ConfigConnectImpl { tls: NoTls }) as Box<dyn Connect>));
            }
            let tls = rustls::ClientConfig::with_platform_verifier()
                .map_err(|cause| Error::Setup(format!("cannot load the system's certificates: {cause}")))?;
            Ok((config, Box::new(ConfigConnectImpl { tls: MakeRustlsConnect::new(tls) })))
        };
        let all = address::parse(url)?.into_iter().map(with_connector).collect::<Result<_>>()?;
        Ok(Self { all, present: Arc::default() })
    }

    /// Whether a connection that was made then is to the present server.
    pub fn has_not_moved_since(&self, then: Instant) -> bool {
        self.present.lock().is_none_or(|(_, since)| since <= then)
    }

    /// Fails unless the server's era is the present one, or follows from it. It is then the present one.
    async fn enter(&self, client: &Client) -> Result<(), tokio_postgres::Error> {
        client.batch_execute(SESSION).await?;
        loop {
            let known = self.present.lock().map(|(era, _)| era);
            if known.is_none()
                && client.query_typed("SELECT WHERE to_regproc('enter') IS NOT NULL", &[]).await?.is_empty()
            {
                return Ok(());
            }
            let found = Era(client.query_one("SELECT enter($1)", &[&known.map(|era| era.0)]).await?.get(0));
            let mut present = self.present.lock();
            match present.map(|(era, _)| era) {
                Some(era) if era == found => return Ok(()),
                era if era == known => {
                    *present = Some((found, Instant::now()));
                    return Ok(());
                }
                // Another connection has moved on meanwhile.
                _ => {}
            }
        }
    }
}

/// They are all tried at once, since one that has failed may never answer.
impl Connect for Hosts {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), tokio_postgres::Error>> {
        let tries = self.all.iter().map(|(config, connector)| {
            Box::pin(async {
                let (client, task) = connector.connect(config).await?;
                self.enter(&client).await.map(|()| (client, task))
            })
        });
        select_ok(tries).map_ok(|(connection, _)| connection).boxed()
    }
}
