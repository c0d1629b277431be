//! Who a credential is, and its way into one colony.

use crate::Service;
use crate::colonies::Source;
use crate::directory::{Grant, fingerprint};
use crate::engine::Cycle;
use crate::keys::digest;
use crate::passes::Passes;
use crate::runner::{Front, Runner, Watchers};
use colony::{AgentName, Caller, ColonyName, Problem, ProblemKind, Right, Role};
use githost::wire::{Credential, offload};
use std::sync::Arc;

/// A caller inside one colony.
#[derive(Clone)]
pub struct Access {
    pub(crate) service: Service,
    pub(crate) colony: ColonyName,
    pub(crate) caller: Caller,
    /// The digest or fingerprint of the token or key behind it.
    pub(crate) issuer: String,
    /// The serial number of the lease whose token this came with, if it did.
    pub(crate) lease: Option<u64>,
    /// Whether a person who is signed in waits for it.
    pub(crate) is_urgent: bool,
}

impl Service {
    /// Lets `credential` into a colony. Does not tell a stranger whether that colony exists.
    pub fn enter(&self, colony: &str, credential: &Credential) -> Result<Access, Problem> {
        let issuer = match credential {
            Credential::None => return Err(unknown(credential)),
            Credential::Key(key) => fingerprint(key),
            Credential::Token(token) => digest(token),
        };
        self.enter_as(colony, issuer, credential)
    }

    /// Lets anyone read a public colony. One that is private looks like one that does not exist.
    pub(crate) async fn enter_publicly(&self, colony: &str) -> Result<Access, Problem> {
        let access = self.as_anyone(colony)?;
        let front = access.readable().await.ok().map(|runner| runner.front());
        access.require_public(front.as_deref()).map(|()| access)
    }

    /// Of no use before it has passed [`Access::require_public`].
    pub(crate) fn as_anyone(&self, colony: &str) -> Result<Access, Problem> {
        Ok(self.access(
            colony.parse()?,
            Caller { name: AgentName::anonymous(), role: Role::Reader },
            String::new(),
        ))
    }

    /// Lets in a test runner's token, which opens nothing else.
    pub(crate) fn enter_as_runner(&self, colony: &str, credential: &Credential) -> Result<Access, Problem> {
        let grant = if let Credential::Token(token) = credential {
            self.0.directory.runner_grant(&digest(token))
        } else {
            None
        };
        let Some(grant) = grant.filter(|grant| grant.colony.as_str() == colony) else {
            return Err(Problem::new(
                ProblemKind::Auth,
                "that is not the token of one of this colony's runners",
            )
            .then(
                "ask its owner to run `ft token create <colony> --name NAME --role runner`, and set FT_TOKEN",
            ));
        };
        Ok(self.access(grant.colony, grant.caller, grant.id))
    }

    /// Why the token or key whose digest or fingerprint is `issuer` opens nothing.
    pub(super) fn refusal_of(&self, issuer: &str, credential: &Credential) -> Problem {
        match self.0.directory.runner_grant(issuer) {
            Some(_) => Problem::forbidden("a runner's token is good only for `ft runner`"),
            None => unknown(credential),
        }
    }

    /// Lets in the token or key whose digest or fingerprint is `issuer`.
    pub(crate) fn enter_as(
        &self,
        colony: &str,
        issuer: String,
        credential: &Credential,
    ) -> Result<Access, Problem> {
        let access = |colony, caller| self.access(colony, caller, issuer.clone());
        if issuer == self.0.keys.admin_digest {
            return Ok(access(colony.parse()?, Caller::admin()));
        }
        let grants = self.0.directory.grants_of(&issuer);
        if grants.is_empty() {
            return Err(self.refusal_of(&issuer, credential));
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

    /// Lets in a lease token, which is good for git alone. Whether its lease still runs is for the colony to say.
    pub(crate) fn enter_leased(
        &self,
        colony: &str,
        token: &str,
        lessee: &AgentName,
    ) -> Result<Access, Problem> {
        let (colony, root) = (colony.parse()?, lessee.root());
        let mut issuers = self.0.directory.proposing_credentials(&colony, &root);
        issuers.extend((root == AgentName::admin()).then(|| self.0.keys.admin_digest.clone()));
        let found = issuers
            .into_iter()
            .find_map(|issuer| Some((self.0.keys.passes.leased(token, &colony, &issuer)?, issuer)));
        let (pass, issuer) =
            found.filter(|(pass, _)| pass.expires > jiff::Timestamp::now()).ok_or_else(lease_ended)?;
        let caller = Caller { name: pass.agent, role: Role::Agent };
        Ok(Access { lease: Some(pass.serial), ..self.access(colony, caller, issuer) })
    }

    /// Lets in one of the built-in agents that a colony's policy has the server keep at work.
    pub fn enter_as_resident(&self, colony: &ColonyName, number: u32) -> (AgentName, Access) {
        let name = AgentName::resident(number);
        let (caller, issuer) =
            (Caller { name: name.clone(), role: Role::Agent }, self.0.keys.admin_digest.clone());
        (name, self.access(colony.clone(), caller, issuer))
    }

    /// How many of those each running colony wants.
    pub fn residents(&self) -> tokio::sync::watch::Receiver<std::collections::BTreeMap<ColonyName, u32>> {
        self.0.colonies.commons.residents.subscribe()
    }

    pub(super) fn access(&self, colony: ColonyName, caller: Caller, issuer: String) -> Access {
        Access { service: self.clone(), colony, caller, issuer, lease: None, is_urgent: false }
    }

    pub(super) fn is_admin(&self, credential: &Credential) -> bool {
        matches!(credential, Credential::Token(token) if digest(token) == self.0.keys.admin_digest)
    }
}

pub(crate) fn lease_ended() -> Problem {
    Problem::new(ProblemKind::Auth, "that token has expired, or its lease has ended")
        .then("call take for a new one")
}

pub(super) fn unknown(credential: &Credential) -> Problem {
    let message = match credential {
        Credential::None => "a token is needed",
        Credential::Token(token) if token.starts_with('$') => {
            "the token is a variable's name: set that variable where the client runs"
        }
        Credential::Token(token) if Passes::claimed_lessee(token).is_some() => {
            "a lease's token is good only for git"
        }
        Credential::Token(_) => "that token is wrong, has expired or has been revoked",
        Credential::Key(_) => "that key is not registered",
    };
    Problem::new(ProblemKind::Auth, message)
        .then("ask the colony's owner to run `ft token create` or `ft key add`")
}

impl Access {
    /// Checks that the credential which opened this still does, for work that has taken a while.
    pub(crate) fn confirm(&self) -> Result<(), Problem> {
        if self.issuer.is_empty()
            && self
                .service
                .0
                .colonies
                .loaded(&self.colony)
                .is_some_and(|runner| runner.front().policy.access.public)
        {
            return Ok(());
        }
        let grants = self.service.0.directory.grants_of(&self.issuer);
        let is_granted = |grant: &Grant| {
            let is_own = grant.caller == self.caller;
            grant.colony == self.colony
                && (is_own
                    || (grant.caller.name == self.caller.name.root()
                        && grant.caller.role.has(Right::Propose)
                        && self.caller.role == Role::Agent))
        };
        if self.issuer == self.service.0.keys.admin_digest || grants.iter().any(is_granted) {
            return Ok(());
        }
        Err(Problem::new(ProblemKind::Auth, "that token or key has been revoked"))
    }

    /// `front` is `None` if the colony could not be read.
    pub(crate) fn require_public(&self, front: Option<&Front>) -> Result<(), Problem> {
        let is_open = front.is_some_and(|front| front.policy.access.public)
            && !self.service.0.directory.is_closed(&self.colony);
        is_open.then_some(()).ok_or_else(|| unknown(&Credential::None))
    }

    /// Where a fetch is served from. In a cluster that is never another node.
    pub(crate) async fn source(&self) -> Result<Source, Problem> {
        match self.service.0.node.clone().filter(|_| self.service.0.colonies.loaded(&self.colony).is_none()) {
            Some(node) => {
                let Self { service, colony, caller, .. } = self.clone();
                offload(move || service.0.colonies.follow(&node.cluster, &colony, &caller.name)).await
            }
            None => self.readable().await.map(Source::Writer),
        }
    }

    /// For what an agent may do only if an owner has started it.
    pub(crate) fn require_owners_credential(&self) -> Result<(), Problem> {
        self.service
            .enter_as(self.colony.as_str(), self.issuer.clone(), &Credential::None)?
            .caller
            .require(Right::Manage)
    }

    /// The colony, loaded and taking writes.
    pub(crate) async fn running(&self) -> Result<Arc<Runner>, Problem> {
        if let Some(runner) = self.service.0.colonies.running(&self.colony) {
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
    pub(super) async fn in_cycle<T: Send + 'static>(
        &self,
        right: Right,
        job: impl FnOnce(&mut Cycle<'_>, &Caller) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.caller.require(right)?;
        let (caller, runner) = (self.caller.clone(), self.running().await?);
        let job = move |cycle: &mut Cycle<'_>, _: &mut Watchers| job(cycle, &caller);
        self.submit(&runner, job).await
    }

    pub(super) async fn submit<T: Send + 'static>(
        &self,
        runner: &Runner,
        job: impl FnOnce(&mut Cycle<'_>, &mut Watchers) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        if self.is_urgent { runner.submit_urgently(job).await } else { runner.submit(job).await }
    }
}
