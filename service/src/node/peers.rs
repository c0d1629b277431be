//! Calls from one node to another.

use std::sync::Arc;

use cluster::NodeId;
use colony::{AgentName, ColonyName, ErrorBody, Problem, ProblemKind};
use githost::ObjectId;
use githost::wire::Credential;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ssh_key::PublicKey;

use super::Node;
use crate::Service;
use crate::keys::digest;
use crate::tools::{Arguments, Tool};

/// Another node, such as the one that takes a colony's writes.
pub struct Peer {
    pub url: String,
    pub http: reqwest::Client,
    /// For every request to it.
    pub headers: HeaderMap,
    pub(super) id: NodeId,
    node: Arc<Node>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PeerCall {
    /// By whoever has the token or the SSH key, or with neither by the public.
    Tool { token: Option<String>, key: Option<String>, colony: String, tool: String, arguments: Arguments },
    /// A replica has sent these commits, to the holder of a lease's token if one is named.
    Fetched { colony: ColonyName, wants: Vec<ObjectId>, lessee: Option<AgentName> },
    /// Whether this node answers at its address.
    CallBack { node: i64 },
    /// The id of the node that answers.
    Name,
}

impl Node {
    pub(super) fn peer(self: &Arc<Self>, other: cluster::Node) -> Peer {
        let headers = HeaderMap::from_iter([(Peer::HEADER, self.era())]);
        Peer { url: other.url, id: other.id, http: self.http.clone(), headers, node: self.clone() }
    }

    fn era(&self) -> HeaderValue {
        self.cluster.roster().era.0.into()
    }
}

impl Peer {
    /// Where a node takes [`PeerCall`]s.
    pub const PATH: &str = "/peer/1";
    /// On a request from another node, which is never passed on again.
    const HEADER: HeaderName = HeaderName::from_static("ft-era");

    /// Ends once its lease has, so that nobody goes on waiting for a node that is frozen or cut off.
    pub fn gone(&self) -> impl Future<Output = ()> + Send + use<> {
        self.node.cluster.gone(self.id)
    }

    /// The answer to a request, or as much of it as comes before the node is gone.
    pub async fn wait_for<T>(&self, answer: impl Future<Output = reqwest::Result<T>>) -> Result<T, Problem> {
        let lost = || {
            Problem::new(ProblemKind::Unavailable, "the node that writes this colony does not answer")
                .then("try again shortly, when another has taken over: it is safe to repeat")
        };
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| lost()),
            () = self.gone() => Err(lost()),
        }
    }

    pub(super) fn request(&self, call: &PeerCall) -> reqwest::RequestBuilder {
        self.http
            .post(format!("{}{}", self.url, Self::PATH))
            .headers(self.headers.clone())
            .bearer_auth(&self.node.secret)
            .json(call)
    }

    pub(crate) async fn call(&self, call: PeerCall) -> Result<Value, Problem> {
        let answer = async {
            let response = self.request(&call).send().await?;
            if response.status().is_success() {
                response.json().await.map(Ok)
            } else {
                response.json::<ErrorBody>().await.map(Err)
            }
        };
        Ok(self.wait_for(answer).await??)
    }

    pub(crate) async fn call_tool(
        &self,
        credential: &Credential,
        colony: String,
        tool: &Tool,
        arguments: Arguments,
    ) -> Result<Value, Problem> {
        let (token, key) = match credential {
            Credential::None => (None, None),
            Credential::Token(token) => (Some(token.clone()), None),
            Credential::Key(key) => (None, Some(key.to_string())),
        };
        self.call(PeerCall::Tool { token, key, colony, tool: tool.name.into(), arguments }).await
    }
}

impl Service {
    /// `None` if writes to the colony of this name are for this server, whether or not there is one.
    pub fn peer_for(&self, colony: &str) -> Option<Peer> {
        let node = self.0.node.as_ref()?;
        let other =
            node.cluster.roster().node_for(colony).filter(|other| other.id != node.cluster.me())?.clone();
        Some(node.peer(other))
    }

    /// Whether another node has sent the request. One that runs on a copy of the database is refused.
    pub fn is_passed_on(&self, headers: &HeaderMap) -> Result<bool, Problem> {
        match headers.get(Peer::HEADER).zip(self.0.node.as_ref()) {
            Some((era, node)) if *era != node.era() => {
                Err(Problem::new(ProblemKind::Unavailable, "two nodes are on different database servers")
                    .then("try again shortly"))
            }
            era => Ok(era.is_some()),
        }
    }

    pub fn require_peer(&self, credential: &Credential) -> Result<(), Problem> {
        match (credential, &self.0.node) {
            (Credential::Token(token), Some(node)) if digest(token) == digest(&node.secret) => Ok(()),
            _ => Err(Problem::new(ProblemKind::Auth, "this is for the nodes of a cluster")),
        }
    }

    /// The caller has passed [`Self::require_peer`]. No call is passed on again.
    pub async fn answer_peer(&self, call: PeerCall) -> Result<Value, Problem> {
        let Some(me) = &self.0.node else { return Ok(Value::Null) };
        match call {
            PeerCall::CallBack { node } => Ok(me.reaches(NodeId(node)).await.into()),
            PeerCall::Name => Ok(me.cluster.me().0.into()),
            PeerCall::Tool { token, key, colony, tool, arguments } => {
                let tool = Tool::any_named(&tool)?;
                let key = key
                    .and_then(|key| PublicKey::from_openssh(&key).ok())
                    .map(|key| Credential::Key(key.into()));
                match token.map(Credential::Token).or(key) {
                    Some(credential) => self.call_tool_here(&credential, &colony, tool, arguments).await,
                    None => self.call_public_tool_here(&colony, tool, arguments).await,
                }
            }
            PeerCall::Fetched { colony, wants, lessee } => {
                if let Some(runner) = self.0.colonies.loaded(&colony) {
                    crate::git::note_served(&runner, &wants);
                    if let Some(lessee) = lessee {
                        runner
                            .submit(move |cycle, _| {
                                cycle.hear_from(&lessee);
                                Ok(())
                            })
                            .await?;
                    }
                }
                Ok(Value::Null)
            }
        }
    }
}
