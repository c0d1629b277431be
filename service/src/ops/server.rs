//! Operations on the server as a whole.

use colony::{AgentName, Caller, ColonyName, Problem, Right};
use config::{PolicyChange, Preset};
use githost::RefName;
use githost::wire::{Credential, offload};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, PolicyView, Status, unknown};
use crate::Service;
use crate::git::check_trunk_name;
use crate::keys::digest;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewColony {
    pub name: ColonyName,
    /// The trunk branch; `main` if not given.
    pub trunk: Option<String>,
    pub preset: Option<Preset>,
    /// Whether a colony of this name that holds no refs may be taken over.
    #[serde(default)]
    pub reuse_empty: bool,
}

/// Whose a token is. The admin token has no colony.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub colony: Option<ColonyName>,
    #[serde(flatten)]
    pub caller: Caller,
}

/// What a server is and offers.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct About {
    pub name: &'static str,
    pub version: &'static str,
    pub mcp: String,
    pub openapi: String,
    pub tools: Vec<&'static str>,
    /// What a new colony starts with.
    pub default_policy: PolicyView,
}

impl Service {
    pub fn about(&self) -> About {
        About {
            name: "FireTrident",
            version: env!("CARGO_PKG_VERSION"),
            mcp: format!("{}/mcp", self.url()),
            openapi: format!("{}/api/openapi.json", self.url()),
            tools: crate::tools::TOOLS.iter().map(|tool| tool.name).collect(),
            default_policy: PolicyView::from(&config::Policy::default()),
        }
    }

    pub fn identify(&self, credential: &Credential) -> Result<Identity, Problem> {
        if self.is_admin(credential) {
            return Ok(Identity { colony: None, caller: Caller::admin() });
        }
        let Credential::Token(token) = credential else { return Err(unknown(credential)) };
        let grant = self
            .0
            .directory
            .grants_of(&digest(token))
            .pop()
            .ok_or_else(|| self.refusal_of(&digest(token), credential))?;
        Ok(Identity { colony: Some(grant.colony), caller: grant.caller })
    }

    pub async fn create_colony(&self, credential: &Credential, new: NewColony) -> Result<Status, Problem> {
        self.require_admin(credential)?;
        self.found_colony(new, self.0.keys.admin_digest.clone(), None).await?.status().await
    }

    /// `owner` is an account, with how many colonies it may have.
    pub(crate) async fn found_colony(
        &self,
        new: NewColony,
        issuer: String,
        owner: Option<(AgentName, usize)>,
    ) -> Result<Access, Problem> {
        let trunk = RefName::branch(new.trunk.as_deref().unwrap_or("main"))?;
        check_trunk_name(&trunk)?;
        let name = owner.as_ref().map_or_else(AgentName::admin, |(name, _)| name.clone());
        let access = self.access(new.name.clone(), Caller { name, role: colony::Role::Owner }, issuer);
        let (service, colony) = (self.clone(), new.name.clone());
        let is_new = offload(move || service.0.colonies.reserve(&colony)).await?;
        let is_free = is_new
            || (new.reuse_empty
                && owner.is_none()
                && self.0.directory.owner_of(&new.name).is_none()
                && access.running().await?.repository.refs_under(&["refs/"]).is_empty());
        if !is_free {
            return Err(Problem::conflict(format!("there is already a colony called {}", new.name))
                .then("choose another name"));
        }
        let policy = PolicyChange { preset: new.preset, ..PolicyChange::default() };
        let (service, colony) = (self.clone(), new.name.clone());
        let founded = async {
            offload(move || service.0.directory.set_owner(&colony, owner)).await?;
            access
                .in_cycle(Right::Manage, move |cycle, _| {
                    Ok(cycle.record(cycle.colony().found(trunk, &policy)?)?)
                })
                .await
        }
        .await;
        if founded.is_err() && is_new {
            let service = self.clone();
            offload(move || service.0.colonies.remove(&new.name)).await?;
        }
        founded.map(|()| access)
    }

    pub(crate) fn require_admin(&self, credential: &Credential) -> Result<(), Problem> {
        match self.identify(credential)?.colony {
            None => Ok(()),
            Some(_) => {
                Err(Problem::forbidden("this takes the server's admin token")
                    .then("ask whoever runs the server"))
            }
        }
    }
}
