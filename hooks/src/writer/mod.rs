//! The trunk writer: the only code that makes a trunk commit or a note.

pub(crate) mod collisions;
mod lineage;

use colony::{Code, Dated, Event, Growth, TrunkPoint};
use config::Committer;
use githost::object::{Ident, write_commit};
use githost::tree::{self, Change};
use githost::{Error, Kind, ObjectId, Objects, Overlay, Result};
use jiff::Timestamp;
use notes::Signer;

use crate::explain::{self, Obstacle};
use crate::lanes::Plan;
use crate::review::Approved;
use crate::{History, Stop, message};

/// Lands the changes of one cycle, each on the one before.
pub struct Writer<'a> {
    signer: &'a Signer,
    now: Timestamp,
    /// The committer's name and address, and the time of this cycle.
    committer: String,
    time: u64,
    tip: TrunkPoint,
    tree: ObjectId,
    /// Each commit landed so far, and its note.
    notes: Vec<(ObjectId, ObjectId)>,
}

pub struct Landed {
    /// Says so.
    pub event: Event,
    pub writes: Vec<Change>,
}

impl<'a> Writer<'a> {
    pub fn new(
        objects: &dyn Objects,
        signer: &'a Signer,
        committer: &Committer,
        tip: TrunkPoint,
        now: Timestamp,
    ) -> Result<Self> {
        let time = u64::try_from(now.as_second()).unwrap_or(0);
        let committer = format!("{} <{}> {time} +0000", committer.name, committer.email);
        Ok(Self {
            signer,
            now,
            committer,
            time,
            tip,
            tree: objects.commit(tip.commit)?.tree,
            notes: Vec::new(),
        })
    }

    /// The tree of the running tip, against which a plan must hold.
    pub fn tree(&self) -> ObjectId {
        self.tree
    }

    /// Commits a change that was inspected at [`Self::tree`].
    pub fn land(&mut self, objects: &mut Overlay<'_>, mut approved: Approved<'_>) -> Result<Landed> {
        let mut attempt = Overlay::with(objects, std::mem::take(&mut approved.inspection.plan.objects));
        let tree = approved.inspection.tree;
        let commits = approved.proposal.patch.commits.iter().map(|commit| attempt.commit(commit.1));
        let commits = commits.collect::<Result<Vec<_>>>()?;
        let first =
            message::authored(&commits).next().ok_or(Error::Missing(approved.proposal.patch.head.1))?;
        let note = lineage::note(&approved, self.now).to_bytes();
        let message = lineage::message(&approved, &commits, first.author().person(), &note);
        let encoding = first.header("encoding").map(|encoding| ("encoding", encoding));
        let idents = [first.author(), Ident(self.committer.as_bytes())];
        let parents = [self.tip.commit]
            .into_iter()
            .chain(approved.proposal.joins.as_ref().map(|it| it.inbound.commit.1));
        let commit = write_commit(tree, &Vec::from_iter(parents), idents, encoding.as_slice(), &message);
        let commit = attempt.write(Kind::Commit, self.signer.sign(&commit), None)?;
        let note = attempt.write(Kind::Blob, note, self.notes.last().map(|(_, note)| *note))?;

        let grown = growth(&attempt, &approved)?;
        let added = attempt.into_additions();
        objects.absorb(added);
        self.notes.push((commit, note));
        (self.tip, self.tree) = (TrunkPoint { commit, position: self.tip.position + 1 }, tree);
        let writes = approved.inspection.plan.writes;

        Ok(Landed {
            event: approved.proposal.land(Dated(self.time, commit), self.tip.position, &writes, grown),
            writes,
        })
    }

    /// Adds this cycle's notes to the notes commit `parent`. Returns the new one, if anything landed.
    pub fn finish(self, objects: &mut Overlay<'_>, parent: Option<ObjectId>) -> Result<Option<ObjectId>> {
        if self.notes.is_empty() {
            return Ok(None);
        }
        let root = parent.map(|parent| objects.commit(parent)).transpose()?;
        let tree =
            notes::tree::add(objects, root.map_or(ObjectId::EMPTY_TREE, |root| root.tree), &self.notes)?;
        let message = format!("Notes up to landing {}\n", self.tip.position);
        let commit = write_commit(
            tree,
            parent.as_slice(),
            [Ident(self.committer.as_bytes()); 2],
            &[],
            message.as_bytes(),
        );
        objects.write(Kind::Commit, commit, None).map(Some)
    }
}

/// The source files that a landing enlarges and that are on their way to being megafiles.
fn growth(objects: &dyn Objects, approved: &Approved<'_>) -> Result<Vec<Growth>> {
    let (policy, mut grown) = (&approved.policy.field, Vec::new());
    for Change { path, before, after } in approved
        .inspection
        .plan
        .writes
        .iter()
        .filter(|write| policy.megafile && Growth::is_followed(&write.path))
    {
        let Some((before, after)) =
            before.zip(*after).filter(|(before, after)| before.is_file() && after.is_file())
        else {
            continue;
        };
        let (before, after) = (objects.size_of(before.id)?, objects.size_of(after.id)?);
        grown.extend((after > before && after >= policy.megafile_bytes / 2).then(|| Growth {
            path: path.clone(),
            before,
            after,
        }));
    }
    Ok(grown)
}

/// Writes the tree that `plan` makes of the tree `trunk`, unless its paths cannot coexist.
pub(crate) fn link(
    objects: &mut Overlay<'_>,
    history: &dyn History,
    trunk: ObjectId,
    plan: &Plan,
) -> Result<ObjectId, Stop> {
    let tree = tree::edit(objects, trunk, plan.writes.iter().map(|write| (&write.path, write.after)))?;
    let Some(collisions::Collision { added, other: (path, entry) }) = collisions::find(objects, trunk, tree)?
    else {
        return Ok(tree);
    };
    let what = match (added == path, entry.is_folder()) {
        (true, true) => "is a folder, where you put a file".to_owned(),
        (true, false) => "is a file, where you put a folder".to_owned(),
        (false, _) => format!("differs from your {added} only in case"),
    };
    let obstacle = Obstacle {
        code: Code::PathConflict,
        moved: Change { path, before: None, after: Some(entry) },
        what,
        is_quoted: true,
    };
    Err(explain::reason(objects, history, &[obstacle])?.into())
}
