//! Finds out whether the other nodes reach this one. If they do not, it must not keep colonies from them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cluster::NodeId;
use colony::ErrorBody;
use config::limits;
use reqwest::StatusCode;
use serde_json::Value;

use super::{Node, Peer, PeerCall};

impl Node {
    pub(super) async fn keep_checking_reach(self: Arc<Self>) {
        loop {
            let is_reached = self.ask_to_be_called().await;
            if self.is_reached.swap(is_reached, Ordering::SeqCst) != is_reached {
                let url = self.url.get().map_or("", String::as_str);
                if is_reached {
                    tracing::info!("the other nodes reach this one at {url} again");
                } else {
                    tracing::error!(
                        "the other nodes cannot reach this one at {url}, so it leaves its colonies to them; check --node-url and the network"
                    );
                }
            }
            tokio::time::sleep(limits::NODE_REACH).await;
        }
    }

    /// False if some node has tried, and none has got through.
    async fn ask_to_be_called(self: &Arc<Self>) -> bool {
        let (me, nodes) = (self.cluster.me(), self.cluster.roster().nodes.clone());
        let mut has_failed = false;
        for other in nodes.into_iter().filter(|other| other.id != me) {
            match self.peer(other).call(PeerCall::CallBack { node: me.0 }).await {
                Ok(Value::Bool(true)) => return true,
                Ok(Value::Bool(false)) => has_failed = true,
                _ => {}
            }
        }
        !has_failed
    }

    /// `None` if that cannot be told.
    pub(super) async fn reaches(self: &Arc<Self>, id: NodeId) -> Option<bool> {
        let other = self.cluster.roster().nodes.iter().find(|node| node.id == id)?.clone();
        self.peer(other).is_at_its_url().await
    }
}

impl Peer {
    /// A node that is only busy, or is waiting for the database, is not taken for one that is not there.
    async fn is_at_its_url(&self) -> Option<bool> {
        match self.request(&PeerCall::Name).timeout(2 * limits::NODE_LEASE).send().await {
            Err(error) => error.is_connect().then_some(false),
            Ok(response) if response.status() == StatusCode::SERVICE_UNAVAILABLE => {
                // A proxy before it can say that too.
                response.json::<ErrorBody>().await.is_err().then_some(false)
            }
            Ok(response) => Some(response.json().await.is_ok_and(|name: i64| name == self.id.0)),
        }
    }
}
