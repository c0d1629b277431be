//! A server as one node of a cluster: staying in it, knowing its present state, and finding a colony's writer.

mod lookout;
mod peers;
mod reach;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cluster::{Cluster, NodeId};
use colony::{ColonyName, Problem};
use config::{ClusterSettings, limits};
use githost::store::Folder;
use githost::wire::{Credential, offload};
use lookout::Lookout;
use parking_lot::Mutex;
pub use peers::{Peer, PeerCall};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Service;
use crate::colonies::Colonies;
use crate::directory::Directory;
use crate::keyring::Keyring;
use crate::keys::Keys;

/// In the data folder: the id of the last run.
const ID_FILE: &str = "node.id";

pub struct Node {
    pub cluster: Cluster,
    lookout: Lookout,
    http: reqwest::Client,
    /// By which the nodes know one another's calls.
    secret: String,
    url: OnceLock<String>,
    is_reached: AtomicBool,
    /// Held for a beat, so that none follows the leaving.
    has_left: Mutex<bool>,
}

/// The nodes that live. A server with its own storage has none.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ClusterView {
    pub nodes: Vec<NodeView>,
    /// The colonies that no node writes now. One is loaded when it is next used.
    pub unloaded: Vec<ColonyName>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeView {
    pub url: String,
    /// False while no other node reaches it, and for a minute after its disk has failed.
    pub fit: bool,
    pub writes: Vec<ColonyName>,
    /// The colonies that it keeps ready to take over.
    pub standby: Vec<ColonyName>,
}

/// The cluster that the settings name, if any, and its keys.
pub fn connect(settings: &ClusterSettings) -> Result<Option<(Cluster, Keyring)>, Problem> {
    let Some((database, objects)) = settings.stores()? else { return Ok(None) };
    let key = settings.key()?;
    let cluster = Cluster::connect(database, objects, settings.garbage_delay()).map_err(for_operator)?;
    Ok(Some((cluster.clone(), Keyring::of_cluster(&cluster, &key))))
}

/// Keeps the names of files and the addresses of stores, which no client is told.
pub fn for_operator(error: impl ToString) -> Problem {
    Problem::server(error.to_string())
}

impl Node {
    pub fn new(cluster: Cluster, directory: Arc<Directory>, keys: Arc<Keys>) -> Result<Arc<Self>, Problem> {
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Ok(Arc::new(Self {
            http: http.connect_timeout(limits::NODE_LEASE).build().map_err(for_operator)?,
            secret: const_hex::encode(keys.vault.derive("peer", "")),
            lookout: Lookout::start(cluster.clone(), directory, keys),
            cluster,
            url: OnceLock::new(),
            is_reached: true.into(),
            has_left: false.into(),
        }))
    }

    /// Joins the cluster at `url`, and takes up a node's duties.
    pub fn start(self: &Arc<Self>, service: &Service, data: &Folder, url: &str) -> Result<(), Problem> {
        let earlier = data.map_if_present(ID_FILE).map_err(for_operator)?;
        let earlier = earlier.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok()).map(NodeId);
        data.replace(ID_FILE, format!("{}\n", self.cluster.me().0).as_bytes()).map_err(for_operator)?;
        self.cluster
            .join(self.url.get_or_init(|| url.trim_end_matches('/').into()), earlier)
            .map_err(for_operator)?;

        // On a thread of its own, so that no load of requests makes it late.
        let node = self.clone();
        std::thread::spawn(move || {
            while node.beat() {
                std::thread::sleep(limits::NODE_BEAT);
            }
        });
        tokio::spawn(self.clone().keep_checking_reach());
        const SWEEP: Duration = Duration::from_secs(5);
        self.repeat(service, limits::NODE_BEAT, Colonies::adopt_orphans);
        self.repeat(service, limits::NODE_BEAT, Colonies::let_go);
        self.repeat(service, limits::NODE_BEAT, Colonies::stand_by_all);
        self.repeat(service, SWEEP, |_, cluster| sweep(cluster));
        Ok(())
    }

    /// The other nodes take its colonies over at once.
    pub fn leave(&self) {
        let mut has_left = self.has_left.lock();
        *has_left = true;
        // Failing that, its lease runs out.
        let _ = self.cluster.leave();
    }

    /// Says whether it is still a node. The lookout tells of a database that is away.
    fn beat(&self) -> bool {
        let has_left = self.has_left.lock();
        if let Some(url) = self.url.get().filter(|_| !*has_left) {
            let _ = self.cluster.beat(url, self.is_reached.load(Ordering::SeqCst));
        }
        !*has_left
    }

    fn repeat(&self, service: &Service, pause: Duration, duty: fn(&Colonies, &Cluster)) {
        let (service, cluster) = (service.clone(), self.cluster.clone());
        tokio::spawn(async move {
            while !service.0.colonies.is_stopping() {
                let (service, cluster) = (service.clone(), cluster.clone());
                offload(move || duty(&service.0.colonies, &cluster)).await;
                tokio::time::sleep(pause).await;
            }
        });
    }
}

/// A store that is away is told of where it is needed.
fn sweep(cluster: &Cluster) {
    loop {
        match cluster.sweep() {
            Ok(1..) => {}
            Err(cluster::Error::Setup(cause)) => return tracing::error!("no garbage is collected: {cause}"),
            _ => return,
        }
    }
}

impl Service {
    /// The same on every node of a cluster. `None` for a server with its own storage.
    pub fn cluster_id(&self) -> Option<&str> {
        self.0.node.as_ref().map(|node| node.cluster.id())
    }

    /// Learns all that other nodes had done when this was called: tokens, accounts, keys, and who writes which colony.
    /// A door calls it before each request, so that a node which was frozen or cut off answers nothing from what it knew.
    pub async fn refresh(&self) -> Result<(), Problem> {
        match &self.0.node {
            Some(node) => node.lookout.look().await,
            None => Ok(()),
        }
    }

    pub fn cluster(&self, credential: &Credential) -> Result<ClusterView, Problem> {
        self.require_admin(credential)?;
        let Some(node) = &self.0.node else { return Ok(ClusterView::default()) };
        let roster = node.cluster.roster();
        let names = |is_chosen: &dyn Fn(&str) -> bool| {
            roster
                .colonies
                .keys()
                .filter(|name| is_chosen(name))
                .filter_map(|name| name.parse().ok())
                .collect()
        };
        let view = |node: &cluster::Node| NodeView {
            url: node.url.clone(),
            fit: node.is_fit,
            writes: names(&|name| roster.writer_of(name) == Some(node)),
            standby: names(&|name| roster.standby_of(name) == Some(node)),
        };
        Ok(ClusterView {
            nodes: roster.nodes.iter().map(view).collect(),
            unloaded: names(&|name| roster.writer_of(name).is_none()),
        })
    }
}
