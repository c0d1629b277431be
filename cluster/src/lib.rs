//! What several servers share: journals and leases in PostgreSQL, and files in an object store.
//!
//! The database decides everything. An object is never changed, and counts only while a row names it.
//! Every write to a colony states the epoch of a [`Lease`], so one from a writer that has been replaced fails.
//!
//! Calls block, and may be made from any thread.

mod address;
mod bucket;
mod claim;
mod database;
mod error;
mod garbage;
mod hosts;
mod journal;
mod lease;
mod membership;
mod mirror;
mod roster;
mod run_logs;
mod schema;
mod shared;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bucket::Bucket;
use database::Database;
pub use error::{Error, Result};
pub use journal::{Progress, Tail};
pub use lease::{Epoch, Lease};
pub use mirror::Mirror;
use parking_lot::{Mutex, RwLock};
pub use roster::{Era, Node, NodeId, Place, Roster, Versions};
pub use shared::Entries;
use tokio::runtime::Runtime;
use tokio::sync::watch;

/// One process's connection to a cluster. It is a node of it only once it has joined.
#[derive(Clone)]
pub struct Cluster(Arc<Inner>);

struct Inner {
    id: String,
    me: NodeId,
    connected_at: Instant,
    database: Database,
    /// For heartbeats and looks, which must not queue behind frames.
    lookout: Database,
    bucket: Bucket,
    garbage_delay: Duration,
    roster: RwLock<Roster>,
    /// Held for a look, so that an older one never overwrites a newer.
    looking: Mutex<()>,
    live: watch::Sender<Vec<Node>>,
    disk_failed_at: Mutex<Option<Instant>>,
}

impl Cluster {
    /// Creates or upgrades the schema, and checks that the two stores belong together.
    pub fn connect(database: &str, objects: &str, garbage_delay: Duration) -> Result<Self> {
        /// How many colonies can commit at once.
        const CONNECTIONS: usize = 16;
        let (hosts, bucket) = (hosts::Hosts::new(database)?, Bucket::new(objects)?);
        let (lookout, database) = (Database::new(hosts.clone(), 2)?, Database::new(hosts, CONNECTIONS)?);
        schema::upgrade(&database)?;

        let cluster = Self(Arc::new(Inner {
            id: database.one("SELECT id FROM state", &[])?.get(0),
            me: NodeId::unused(),
            connected_at: Instant::now(),
            database,
            lookout,
            bucket,
            garbage_delay,
            roster: RwLock::default(),
            looking: Mutex::default(),
            live: watch::Sender::default(),
            disk_failed_at: Mutex::default(),
        }));
        cluster.require_bucket(objects).map(|()| cluster)
    }

    /// The same on all its nodes, and on no other cluster's.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn me(&self) -> NodeId {
        self.0.me
    }
}

/// Connections have threads of their own, so that a commit does not queue behind thousands of requests.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("cluster")
            .enable_all()
            .build();
        runtime.expect("two threads can be started")
    });
    tokio::task::block_in_place(|| RUNTIME.block_on(work))
}

fn random() -> u64 {
    getrandom::u64().expect("the system gives random bytes")
}
