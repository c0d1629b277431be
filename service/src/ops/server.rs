//! Operations on the server as a whole.

use colony::{Caller, ColonyName, Problem, Right};
use config::{PolicyChange, Preset};
use githost::RefName;
use githost::wire::{Credential, offload};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PolicyView, Status, unknown};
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
    /// What a new colony starts with. Each mechanism is switched by one of these keys.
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
        let grant = self.0.directory.grants_of(&digest(token)).pop().ok_or_else(|| unknown(credential))?;
        Ok(Identity { colony: Some(grant.colony), caller: grant.caller })
    }

    pub async fn create_colony(&self, credential: &Credential, new: NewColony) -> Result<Status, Problem> {
        self.require_admin(credential)?;
        let trunk = RefName::branch(new.trunk.as_deref().unwrap_or("main"))?;
        check_trunk_name(&trunk)?;
        let access = self.enter(new.name.as_str(), credential)?;
        let is_new = self.0.colonies.reserve(&new.name);
        let is_free = is_new
            || (new.reuse_empty && access.running().await?.repository.refs_under(&["refs/"]).is_empty());
        if !is_free {
            return Err(Problem::conflict(format!("there is already a colony called {}", new.name))
                .then("choose another name"));
        }
        let policy = PolicyChange { preset: new.preset, ..PolicyChange::default() };
        let founded = access
            .in_cycle(Right::Manage, move |cycle, _| Ok(cycle.record(cycle.colony().found(trunk, &policy)?)?))
            .await;
        if founded.is_err() && is_new {
            let service = self.clone();
            offload(move || service.0.colonies.remove(&new.name)).await?;
        }
        founded?;
        access.status().await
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
