use githost::{Commit, IdMap, ObjectId, Objects, Result};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Signers, seal, seal_of, tree};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// How many commits were checked.
    pub commits: usize,
    /// Newest first.
    pub bad: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub commit: ObjectId,
    pub fault: Fault,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    #[error("it has no FT-Note trailer, so it did not come through the trunk writer")]
    Unsealed,
    #[error("it has no note")]
    MissingNote,
    #[error("its note is not the one that it sealed")]
    EditedNote,
    #[error("it has no SSH signature")]
    Unsigned,
    #[error("it is signed by a key that is not among the signers")]
    UnknownKey,
    #[error("its signature does not match it")]
    BadSignature,
}

/// Checks the seal and signature of each first-parent ancestor of `tip`, back to the first sealed one.
///
/// With `since`, checks every commit after that one instead. `notes` is the tip of the notes ref.
pub fn verify(
    objects: &dyn Objects,
    tip: ObjectId,
    since: Option<ObjectId>,
    notes: Option<ObjectId>,
    signers: &Signers,
) -> Result<Verification> {
    const AT_A_TIME: usize = 4096;
    let notes =
        notes.map(|notes| tree::all(objects, objects.commit(notes)?.tree)).transpose()?.unwrap_or_default();
    let mut found = Verification::default();
    // Unsealed commits count against the history only if a sealed one lies behind them.
    let (mut unsealed, mut sealed) = (Vec::new(), Vec::with_capacity(AT_A_TIME));
    let mut next = Some(tip);
    while let Some(id) = next.filter(|id| Some(*id) != since) {
        let commit = objects.commit(id)?;
        next = commit.parents.first().copied();
        unsealed.push(id);
        if since.is_some() || seal_of(commit.message()).is_some() || notes.contains_key(&id) {
            sealed.append(&mut unsealed);
        }
        if sealed.len() >= AT_A_TIME {
            found.check(objects, &std::mem::take(&mut sealed), &notes, signers)?;
        }
    }
    found.check(objects, &sealed, &notes, signers)?;
    Ok(found)
}

impl Verification {
    fn check(
        &mut self,
        objects: &dyn Objects,
        ids: &[ObjectId],
        notes: &IdMap<ObjectId>,
        signers: &Signers,
    ) -> Result<()> {
        let read = |id: &ObjectId| {
            Ok((objects.commit(*id)?, notes.get(id).map(|blob| objects.blob(*blob)).transpose()?))
        };
        let landings = ids.iter().map(read).collect::<Result<Vec<_>>>()?;
        self.commits += landings.len();
        self.bad.par_extend(landings.par_iter().filter_map(|(commit, note)| {
            check(commit, note.as_deref(), signers).err().map(|fault| Finding { commit: commit.id, fault })
        }));
        Ok(())
    }
}

/// One landing's seal and signature.
pub fn check(commit: &Commit, note: Option<&[u8]>, signers: &Signers) -> Result<(), Fault> {
    let stated = seal_of(commit.message()).ok_or(Fault::Unsealed)?;
    signers.check(commit.as_bytes())?;
    if seal(note.ok_or(Fault::MissingNote)?).as_bytes() == stated { Ok(()) } else { Err(Fault::EditedNote) }
}
