//! Looks at the database on behalf of requests. All that arrived during one look share the next.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use cluster::{Cluster, Versions};
use colony::{Problem, ProblemKind};
use config::limits;
use tokio::sync::oneshot;

use crate::directory::Directory;
use crate::keys::Keys;

/// After a look that several have shared, so that a busy node spends little on them.
const PAUSE: Duration = Duration::from_millis(2);

pub struct Lookout(mpsc::Sender<oneshot::Sender<Result<(), Problem>>>);

struct Looker {
    cluster: Cluster,
    directory: Arc<Directory>,
    keys: Arc<Keys>,
    known: Versions,
    is_cut_off: bool,
}

impl Lookout {
    pub fn start(cluster: Cluster, directory: Arc<Directory>, keys: Arc<Keys>) -> Self {
        let (sender, asks) = mpsc::channel::<oneshot::Sender<_>>();
        let mut looker = Looker { cluster, directory, keys, known: Versions::default(), is_cut_off: false };
        std::thread::spawn(move || {
            loop {
                let first = match asks.recv_timeout(limits::NODE_BEAT) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                    first => first.ok(),
                };
                let waiting = Vec::from_iter(first.into_iter().chain(asks.try_iter()));
                let (is_busy, outcome) = (waiting.len() > 1, looker.look());
                waiting.into_iter().for_each(|waiter| drop(waiter.send(outcome.clone())));
                if is_busy {
                    std::thread::sleep(PAUSE);
                }
            }
        });
        Self(sender)
    }

    pub async fn look(&self) -> Result<(), Problem> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.0.send(sender);
        receiver.await.unwrap_or_else(|_| Err(crate::runner::stopped()))
    }
}

impl Looker {
    fn look(&mut self) -> Result<(), Problem> {
        let looked = self.cluster.look();
        match (&looked, std::mem::replace(&mut self.is_cut_off, looked.is_err())) {
            (Err(error), false) => tracing::error!("{error}; refusing requests until it is back"),
            (Ok(_), true) => tracing::info!("the database is back"),
            _ => {}
        }
        let versions = looked.map_err(|error| {
            Problem::new(ProblemKind::Unavailable, error.brief()).then("try again shortly")
        })?;
        self.directory.catch_up(versions)?;
        if (versions.era, versions.secrets) != (self.known.era, self.known.secrets) {
            self.keys.reload_signer()?;
        }
        self.known = versions;
        Ok(())
    }
}
