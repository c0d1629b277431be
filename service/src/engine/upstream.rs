//! Merges what has been fetched from upstream, or opens the intent to resolve it.

use std::sync::Arc;

use colony::{
    AgentName, Caller, Draft, Inbound, Join, Origin, Outcome, Past, Problem, Role, UpstreamEvent, text,
};
use config::limits;
use githost::{Additions, ObjectId, Overlay, RefName};

use super::{Action, Cycle};

const TOPIC: &str = "merge";

impl Cycle<'_> {
    pub fn keep_fetched(&mut self, objects: Additions, tip: ObjectId) -> githost::Result<()> {
        self.store(objects);
        self.transaction.set_ref(&RefName::parse(colony::UPSTREAM_REF)?, Some(tip));
        Ok(())
    }

    /// Proposes the merge, unless it conflicts. One that is already on its way is left to go on.
    pub fn merge_upstream(&mut self, mut inbound: Inbound) -> Result<Option<Outcome>, Problem> {
        let host = AgentName::upstream();
        if let Some(open) = self.colony.proposal_at(&host.workspace(TOPIC)?) {
            return Ok(Some(open.outcome()));
        }
        let mut objects = Overlay::new(self.objects());
        let merged = hooks::upstream::merge(&mut objects, self.context(), &inbound)?;
        if !merged.clashes.is_empty() {
            inbound.conflicts = merged.clashes;
            return self.open_conflict(inbound).map(|()| None);
        }
        let summary = format!("Merge {:.12} from upstream", inbound.commit.1);
        let mut push =
            self.made_here(objects, &host, (self.colony.tip()?.commit, merged.tree), TOPIC, &summary, None)?;
        if let Some(Ok(Action::Propose(admission))) = push.actions.first_mut() {
            // Whatever faults it has are upstream's already.
            (admission.fault, admission.large_files) = (None, Vec::new());
            admission.submission.joins = Some(Join { inbound: Arc::new(inbound), tree: merged.tree });
        }
        self.drop_conflict("upstream now merges by itself")?;
        self.propose_one(push).map(Some)
    }

    /// Calls off all merging that is under way.
    pub fn stop_merging(&mut self, why: &str) -> Result<(), Problem> {
        self.record_all(self.colony.vacate(&AgentName::upstream().workspace(TOPIC)?, None))?;
        self.drop_conflict(why)
    }

    /// An agent goes on with the commit that it was given, though upstream moves on. One that is withdrawn is opened again, since nothing syncs without it.
    fn open_conflict(&mut self, inbound: Inbound) -> Result<(), Problem> {
        if let Some((id, known)) = self.colony.upstream.as_ref().and_then(|it| it.conflict.clone()) {
            let is_the_same = (known.commit, &known.conflicts) == (inbound.commit, &inbound.conflicts);
            if self
                .colony
                .intent(id)
                .is_some_and(|live| is_the_same || live.progress != colony::Progress::Open)
            {
                return Ok(());
            }
            self.drop_conflict("it conflicts differently now")?;
        }
        let draft = Draft {
            title: format!(
                "Merge upstream, which conflicts in {}",
                text::counted(inbound.conflicts.len(), "file")
            ),
            why: Some(hooks::upstream::brief(self.objects(), &inbound)?),
            priority: Some(limits::TOP_PRIORITY),
            ..Draft::default()
        };
        let footprint =
            inbound.conflicts.iter().take(limits::INTENT_LIST_ITEMS).cloned().map(Into::into).collect();
        let (id, declared) = self.colony.declare_for(Origin::Upstream, draft, footprint, self.now)?;
        Ok(self.record_all([declared, UpstreamEvent::Conflicted(Some((id, Arc::new(inbound)))).into()])?)
    }

    fn drop_conflict(&mut self, why: &str) -> Result<(), Problem> {
        let Some((id, _)) = self.colony.upstream.as_ref().and_then(|it| it.conflict.clone()) else {
            return Ok(());
        };
        self.withdraw_as_host(id, why)?;
        Ok(self.record(UpstreamEvent::Conflicted(None).into())?)
    }

    /// Does nothing to an intent that is finished.
    pub fn withdraw_as_host(&mut self, id: colony::IntentId, why: &str) -> githost::Result<()> {
        let host = Caller { name: AgentName::host(), role: Role::Owner };
        self.record_all(self.colony.withdraw(&host, id, why, &Past::new(), self.now).unwrap_or_default())
    }
}
