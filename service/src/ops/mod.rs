//! What callers can do. Each operation checks its own right, so a door only translates.

mod credentials;
mod lineage;
mod policy;
mod review;
mod server;
mod status;

use std::sync::Arc;

use colony::{Caller, ColonyName, Problem, ProblemKind, Right};
pub use credentials::{CredentialKind, Credentials, NewKey, NewToken};
use githost::wire::{Credential, offload};
pub use lineage::{PublishedKey, PublishedKeys};
pub use policy::PolicyView;
pub use review::{Decision, ProposalView, ReviewItem};
pub use server::{Identity, NewColony};
pub use status::{Activity, Standing, Status};

use crate::Service;
use crate::directory::fingerprint;
use crate::engine::Cycle;
use crate::keys::digest;
use crate::runner::Runner;

/// A caller inside one colony.
#[derive(Clone)]
pub struct Access {
    pub(crate) service: Service,
    pub(crate) colony: ColonyName,
    pub(crate) caller: Caller,
    credential: Credential,
}

impl Service {
    /// Lets `credential` into a colony. Does not tell a stranger whether that colony exists.
    pub fn enter(&self, colony: &str, credential: &Credential) -> Result<Access, Problem> {
        let access =
            |colony, caller| Access { service: self.clone(), colony, caller, credential: credential.clone() };
        let grants = match credential {
            Credential::None => Vec::new(),
            Credential::Key(key) => self.0.directory.grants_of(&fingerprint(key)),
            Credential::Token(_) if self.is_admin(credential) => {
                return Ok(access(colony.parse()?, Caller::admin()));
            }
            Credential::Token(token) => self.0.directory.grants_of(&digest(token)),
        };
        if grants.is_empty() {
            return Err(unknown(credential));
        }
        let grant = grants.into_iter().find(|grant| grant.colony.as_str() == colony).ok_or_else(|| {
            Problem::forbidden(format!(
                "that token or key does not open the colony {:?}",
                colony::text::line(colony)
            ))
            .then("check the name, or ask its owner for access")
        })?;
        Ok(access(grant.colony, grant.caller))
    }

    fn is_admin(&self, credential: &Credential) -> bool {
        matches!(credential, Credential::Token(token) if digest(token) == self.0.keys.admin_digest)
    }
}

fn unknown(credential: &Credential) -> Problem {
    let message = match credential {
        Credential::None => "a token is needed",
        Credential::Token(_) => "that token is wrong or has been revoked",
        Credential::Key(_) => "that key is not registered",
    };
    Problem::new(ProblemKind::Auth, message)
        .then("ask the colony's owner to run `ft token create` or `ft key add`")
}

impl Access {
    /// Checks that the credential which opened this still does, for work that has taken a while.
    pub(crate) fn confirm(&self) -> Result<(), Problem> {
        let is_unchanged = self.service.enter(self.colony.as_str(), &self.credential)?.caller == self.caller;
        if is_unchanged { Ok(()) } else { Err(unknown(&self.credential)) }
    }

    /// The colony, loaded and taking writes.
    pub(crate) async fn running(&self) -> Result<Arc<Runner>, Problem> {
        if let Some(runner) =
            self.service.0.colonies.loaded(&self.colony).filter(|runner| runner.is_running())
        {
            return Ok(runner);
        }
        let (service, colony) = (self.service.clone(), self.colony.clone());
        offload(move || service.0.colonies.load(&colony)).await
    }

    /// The colony for reading its repository, which works even while it cannot write.
    pub(crate) async fn readable(&self) -> Result<Arc<Runner>, Problem> {
        match self.service.0.colonies.loaded(&self.colony) {
            Some(runner) => Ok(runner),
            None => self.running().await,
        }
    }

    /// Runs `job` in the colony's loop, for a caller who has `right`.
    async fn in_cycle<T: Send + 'static>(
        &self,
        right: Right,
        job: impl FnOnce(&mut Cycle<'_>, &Caller) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.caller.require(right)?;
        let caller = self.caller.clone();
        self.running().await?.submit(move |cycle, _| job(cycle, &caller)).await
    }
}
