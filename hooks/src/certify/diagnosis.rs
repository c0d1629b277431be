//! Which landings may have made tests fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use codemap::CodeMap;
use colony::{Culprit, Dated, Diagnosis, Failure, TrunkPoint};
use config::limits;
use githost::{RepoPath, Result, tree};

use super::Sources;

pub fn diagnose(
    Sources { objects, history, code }: Sources<'_>,
    failures: &[Failure],
    green: Option<TrunkPoint>,
    red: TrunkPoint,
) -> Result<Diagnosis> {
    let files: Option<Vec<_>> = failures.iter().map(|failure| failure.file.as_ref()).collect();
    let loaded = loaded_by(code, files.into_iter().flatten())?;
    let Some(green) = green else { return Ok(Diagnosis { loaded: Arc::new(loaded), culprits: Vec::new() }) };

    let changes =
        tree::changes(objects, objects.commit(green.commit)?.tree, objects.commit(red.commit)?.tree)
            .unwrap_or_default();
    // A test can also depend on what it does not import.
    let is_loaded_changed = changes.iter().any(|change| loaded.contains(&change.path));
    let mut culprits = BTreeMap::new();
    for path in changes
        .iter()
        .map(|change| &change.path)
        .filter(|path| !is_loaded_changed || loaded.contains(*path))
        .take(limits::IMPACT_FILES)
    {
        for landing in history.landings_on(path) {
            let landing = landing?;
            let Some(commit) = landing.verdict.commit() else { continue };
            match history.position_of(Dated::from(&objects.commit(commit)?))? {
                Some(position) if position > red.position => {}
                Some(position) if position > green.position => {
                    drop(culprits.insert(position, Culprit::from(landing)))
                }
                _ => break,
            }
        }
    }
    Ok(Diagnosis {
        loaded: Arc::new(loaded),
        culprits: culprits.into_values().rev().take(limits::CULPRITS).collect(),
    })
}

/// `files` and all that they import, as far as the bound allows.
pub fn loaded_by<'a>(
    code: &CodeMap,
    files: impl IntoIterator<Item = &'a RepoPath>,
) -> Result<BTreeSet<RepoPath>> {
    const MOST: usize = 2000;
    let mut pending: std::collections::VecDeque<_> = files.into_iter().cloned().collect();
    let mut loaded: BTreeSet<_> = pending.iter().cloned().collect();
    while let Some(file) = pending.pop_front().filter(|_| loaded.len() < MOST) {
        pending.extend(code.dependencies(&file)?.into_iter().filter(|import| loaded.insert(import.clone())));
    }
    Ok(loaded)
}
