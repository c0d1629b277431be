//! The keys that sign landings, and checking that they did.

use colony::{Problem, Right};
use githost::wire::{Credential, offload};
use jiff::Timestamp;
use notes::{Signers, Verification};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;
use crate::Service;
use crate::directory::fingerprint;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PublishedKeys {
    /// Oldest first. Retired keys stay, so that what they signed still verifies.
    pub keys: Vec<PublishedKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PublishedKey {
    pub public_key: String,
    pub fingerprint: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// Whether new landings are signed with it.
    pub current: bool,
}

impl Service {
    pub fn published_keys(&self) -> PublishedKeys {
        let signer = self.0.keys.signer();
        let keys = self.0.directory.signers().into_iter().map(|(key, created_at)| PublishedKey {
            public_key: key.to_string(),
            fingerprint: fingerprint(&key),
            created_at,
            current: key.key_data() == signer.public_key().key_data(),
        });
        PublishedKeys { keys: keys.collect() }
    }

    pub fn signers(&self) -> Signers {
        self.0.directory.allowed_signers(&self.0.settings.committer)
    }

    pub async fn rotate_signing_key(&self, credential: &Credential) -> Result<PublishedKeys, Problem> {
        self.require_admin(credential)?;
        let service = self.clone();
        offload(move || service.0.keys.rotate(|key| service.0.directory.publish_signer(key))).await?;
        Ok(self.published_keys())
    }
}

impl Access {
    /// Checks every commit that trunk has gained since it was seeded.
    pub async fn verify(&self) -> Result<Verification, Problem> {
        let Some(trunk) = self.in_cycle(Right::Read, |cycle, _| Ok(cycle.colony().trunk.clone())).await?
        else {
            return Ok(Verification::default());
        };
        let (repository, signers) = (self.readable().await?.repository.clone(), self.service.signers());
        let notes = repository.target_of(&notes::notes_ref());
        Ok(offload(move || notes::verify(&repository, trunk.tip.commit, Some(trunk.seed), notes, &signers))
            .await?)
    }
}
