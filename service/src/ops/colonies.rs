//! Looking after colonies: listing, repacking and deleting them.

use colony::{ColonyName, Problem, Right};
use githost::wire::{Credential, offload};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, Service};

/// What a colony's packs take up.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Packed {
    pub packs: usize,
    pub bytes: u64,
}

impl Service {
    /// All of them for the admin token, and its own for any other.
    pub fn colonies(&self, credential: &Credential) -> Result<Vec<ColonyName>, Problem> {
        Ok(self.identify(credential)?.colony.map_or_else(|| self.0.colonies.names(), |own| vec![own]))
    }
}

impl Access {
    /// Deletes all that the colony has stored, and revokes its tokens and keys.
    pub async fn delete(self) -> Result<(), Problem> {
        let Self { service, colony, caller, .. } = self;
        caller.require(Right::Manage)?;
        offload(move || {
            service.0.directory.forget(&colony)?;
            service.0.colonies.remove(&colony)?;
            tracing::info!(%colony, by = %caller.name, "deleted");
            Ok(())
        })
        .await
    }

    /// Drops garbage now, and answers once that is done.
    pub async fn repack(&self) -> Result<Packed, Problem> {
        self.caller.require(Right::Manage)?;
        let runner = self.running().await?;
        runner.repack().await?;
        let usage = runner.repository.usage();
        Ok(Packed { packs: usage.packs, bytes: usage.bytes })
    }
}
