//! A repository's history, as work for simulated agents.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use codemap::CodeMap;
use colony::{Companions, Problem};
use config::limits;
use githost::{ObjectId, Objects, RepoPath, Result, tree};

pub struct Workload {
    pub changes: Vec<Change>,
    pub files: HashMap<RepoPath, File>,
}

/// One commit. The files that it adds are left out, since no two agents would add the same.
pub struct Change {
    /// In order, each with the places between lines that it touches.
    pub writes: Vec<(RepoPath, Vec<RangeInclusive<usize>>)>,
    /// What those import.
    pub reads: Vec<RepoPath>,
}

#[derive(Default)]
pub struct File {
    pub companions: Companions,
    pub imports: Vec<RepoPath>,
    pub importers: Vec<RepoPath>,
}

impl Workload {
    /// From the latest commits that are not sweeping. Imports are as at the tip.
    pub fn of(objects: &dyn Objects, tip: ObjectId) -> Result<Self, Problem> {
        let mut code = CodeMap::empty();
        code.catch_up(objects, objects.commit(tip)?.tree)?;
        let mut workload = Self { changes: Vec::new(), files: HashMap::new() };
        let commits = githost::history::first_parents(objects, tip)
            .take(limits::COCHANGE_COMMITS)
            .collect::<Result<Vec<_>>>()?;
        for pair in commits.windows(2).rev() {
            let mut changed = tree::changes(objects, pair[1].tree, pair[0].tree)?;
            if (1..=limits::COCHANGE_FILES).contains(&changed.len()) {
                changed.retain(|change| change.before.is_some());
                changed.sort_by(|left, right| left.path.cmp(&right.path));
                workload.add(objects, &code, &changed)?;
            }
        }
        if workload.changes.is_empty() {
            return Err(Problem::validation(format!(
                "it has no commit that changes from 1 to {} files of its parent's",
                limits::COCHANGE_FILES
            ))
            .then("give a repository with more history"));
        }
        Ok(workload)
    }

    fn add(&mut self, objects: &dyn Objects, code: &CodeMap, changed: &[tree::Change]) -> Result<()> {
        let (mut writes, mut reads) = (Vec::new(), BTreeSet::new());
        for change @ tree::Change { path, .. } in changed {
            let file = self.files.entry(path.clone()).or_default();
            file.companions.count(changed.iter().map(|other| &other.path).filter(|other| *other != path));
            (file.imports, file.importers) =
                (code.imports(path)?.into_iter().collect(), code.importers(path)?.into_iter().collect());
            reads.extend(
                file.imports.iter().filter(|read| changed.iter().all(|it| it.path != **read)).cloned(),
            );
            writes.push((path.clone(), touched(objects, change)?));
        }
        self.changes.push(Change { writes, reads: reads.into_iter().collect() });
        Ok(())
    }
}

impl Change {
    /// Whether both touch one place of `path`, so that they would not merge.
    pub fn clashes_with(&self, other: &Self, path: &RepoPath) -> bool {
        self.places_in(path)
            .any(|own| other.places_in(path).any(|it| own.start() <= it.end() && it.start() <= own.end()))
    }

    fn places_in(&self, path: &RepoPath) -> impl Iterator<Item = &RangeInclusive<usize>> {
        self.writes.iter().filter(move |(written, _)| written == path).flat_map(|(_, places)| places)
    }
}

fn touched(objects: &dyn Objects, change: &tree::Change) -> Result<Vec<RangeInclusive<usize>>> {
    let [before, after] = [change.before, change.after].map(|entry| hooks::text::content(objects, entry));
    let (Some(before), Some(after), Some(_)) = (before?, after?, change.after) else {
        let whole_file = 0..=usize::MAX;
        return Ok(vec![whole_file]);
    };
    let hunks = hooks::text::hunks(&hooks::text::lines(&before), &hooks::text::lines(&after));
    Ok(hunks.iter().map(|hunk| hunk.before.start..=hunk.before.end).collect())
}
