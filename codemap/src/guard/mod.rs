//! Finds what a change would break on trunk, whichever of the two moved first.

mod calls;
mod presence;
mod unseen;

use std::collections::{BTreeMap, BTreeSet};

use config::limits;
use githost::tree::Change;
use githost::{ObjectId, Objects, RepoPath, Result};

pub(crate) use self::unseen::words;
use crate::language::{Dialect, lists_dependencies};
use crate::outline::{Use, UseKind};
use crate::trace::{End, Module};
use crate::view::{Link, Look, View};
use crate::{CodeMap, line_at};

/// The trees of a change, beside trunk's, which is the map's.
#[derive(Clone, Copy)]
pub struct Trees {
    pub base: ObjectId,
    pub head: ObjectId,
    /// What trunk would become.
    pub landed: ObjectId,
}

#[derive(Default)]
pub struct Findings {
    pub breaks: Vec<Break>,
    /// The files that the written ones import, each as the change's author had it.
    pub imported: BTreeMap<RepoPath, ObjectId>,
    /// The files that are not written, and whose imports may lead elsewhere.
    pub reached: BTreeSet<RepoPath>,
}

/// A use of `name` in `file` that would no longer hold.
pub struct Break {
    pub file: RepoPath,
    pub line: usize,
    pub name: String,
    pub harm: Harm,
    /// Where the name is, or was.
    pub owner: Option<RepoPath>,
    /// Whether it holds in the author's own tree, so that something which landed meanwhile is the cause.
    pub is_concurrent: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// A module is not there.
    NoModule,
    /// Another module does not have the name.
    NoName,
    /// The file neither declares nor imports it.
    Unbound,
    /// A call's arguments do not fit the parameters.
    Misfit,
    /// They fit by number, and from this position, counted from 1, fall on other parameters than they did.
    Shifted(usize),
    /// Trunk has changed a signature that the change relies on.
    TrunkChangedSignature,
    /// The change alters a signature on which trunk has since come to rely.
    TrunkGainedUse,
    /// Another file of the package declares the name too.
    DeclaredTwice,
    /// The new file that is imported has this flaw.
    Unparsed(String),
}

struct Guard<'a> {
    base: View<'a>,
    head: View<'a>,
    trunk: View<'a>,
    landed: View<'a>,
    /// Whether trunk has moved since the base.
    is_behind: bool,
    /// Whether something that has left the tree may now be a dependency.
    changes_dependencies: bool,
    was_deleted: &'a dyn Fn(&RepoPath) -> Result<bool>,
    findings: Findings,
}

impl CodeMap {
    /// `writes` lead from this map's tree to the landed one. `was_deleted` says whether a path that is
    /// not on trunk once was, which tells a lost file from one that a build makes.
    pub fn guard(
        &self,
        objects: &dyn Objects,
        trees: Trees,
        writes: &[Change],
        was_deleted: &dyn Fn(&RepoPath) -> Result<bool>,
    ) -> Result<Findings> {
        let mut guard = Guard {
            base: self.view(objects, trees.base, &[]),
            head: self.view(objects, trees.head, writes),
            trunk: self.view(objects, self.tree(), &[]),
            landed: self.view(objects, trees.landed, writes),
            is_behind: trees.base != self.tree(),
            changes_dependencies: writes.iter().any(|write| lists_dependencies(&write.path)),
            was_deleted,
            findings: Findings::default(),
        };
        let mut reached = self.ripple(&mut guard.trunk, &mut guard.landed, writes)?.reached;
        reached.retain(|file| writes.binary_search_by(|write| write.path.cmp(file)).is_err());
        guard.landed.warm(&reached.iter().cloned().collect::<Vec<_>>());
        writes.iter().for_each(|write| guard.file(&write.path, true));
        reached.iter().for_each(|file| guard.file(file, false));

        let Guard { base, head, trunk, landed, mut findings, .. } = guard;
        [base, head, trunk, landed].iter_mut().try_for_each(|view| view.sound(()))?;
        findings.imported.retain(|path, _| writes.binary_search_by(|write| write.path.cmp(path)).is_err());
        Ok(Findings { reached, ..findings })
    }
}

impl Guard<'_> {
    fn file(&mut self, file: &RepoPath, is_written: bool) {
        let Some(outline) =
            self.landed.outline(file).filter(|_| self.findings.breaks.len() < limits::LISTED_FILES)
        else {
            return;
        };
        let mut moved = BTreeSet::new();
        for used in outline.uses.iter().filter(|used| used.kind != UseKind::Attempt) {
            let (site, end) = (Site { file, used }, self.landed.trace_use(file, used).end);
            let has_moved = is_written && self.note_imports(&mut moved);
            match end {
                End::Absent(absence) => self.absent(site, &absence),
                End::Outside if !self.changes_dependencies && used.kind == UseKind::Import => {
                    self.outside(site)
                }
                End::Declared(declaration) => {
                    self.misfit_calls(site, &declaration);
                    self.shifted_calls(site, &declaration, is_written);
                    self.signatures(site, &declaration, has_moved);
                }
                End::Module(Module::File(module, _)) if is_written && used.kind <= UseKind::Inclusion => {
                    self.unparsed(site, &module)
                }
                _ => {}
            }
        }
        if is_written {
            self.members_used_by(file, moved);
            self.members_declared_in(file);
        }
        if is_written && Dialect::of(file) == Some(Dialect::Go) {
            self.rivals_in_package(file, &outline);
        }
    }

    /// Records what the last trace was linked to. Adds to `moved` what it passed and the author had other
    /// versions of, and says whether there was any such.
    fn note_imports(&mut self, moved: &mut BTreeSet<RepoPath>) -> bool {
        let mut has_moved = false;
        for look in std::mem::take(&mut self.landed.looks) {
            let (Look::Used(path, _) | Look::Linked(path, _)) = &look else { continue };
            let had = self.head.entry(path);
            if had != self.landed.entry(path) {
                has_moved = true;
                moved.insert(path.clone());
            }
            if let (Look::Linked(_, Link::Imported | Link::Reached), Some(had)) =
                (&look, had.filter(|had| had.is_file()))
            {
                self.findings.imported.insert(path.clone(), had.id);
            }
        }
        has_moved
    }

    fn report(&mut self, Site { file, used }: Site<'_>, fault: Fault<'_>) {
        self.report_at(file, used.at as usize, fault);
    }

    /// One for each name in a file is enough.
    fn report_at(
        &mut self,
        file: &RepoPath,
        offset: usize,
        Fault { name, harm, owner, is_concurrent }: Fault<'_>,
    ) {
        if !self.findings.breaks.iter().any(|known| known.file == *file && known.name == name) {
            let (line, is_concurrent) =
                (line_at(&self.landed.content(file), offset), is_concurrent && self.is_behind);
            self.findings.breaks.push(Break {
                file: file.clone(),
                line,
                name: name.into(),
                harm,
                owner: owner.cloned(),
                is_concurrent,
            });
        }
    }
}

/// A use, as it would land.
#[derive(Clone, Copy)]
struct Site<'a> {
    file: &'a RepoPath,
    used: &'a Use,
}

/// A [`Break`] without its place.
struct Fault<'a> {
    name: &'a str,
    harm: Harm,
    owner: Option<&'a RepoPath>,
    is_concurrent: bool,
}

impl Site<'_> {
    fn end_in(self, view: &mut View<'_>) -> End {
        view.trace(self.file, &self.used.route).end
    }

    /// What `read` says of the same use in that tree's version of the file, if that has it.
    fn in_version<T>(self, view: &mut View<'_>, read: impl FnOnce(&Use) -> T) -> Option<T> {
        view.outline(self.file)?.use_of(&self.used.route).map(read)
    }

    fn count_in(self, view: &mut View<'_>) -> u32 {
        self.in_version(view, |used| used.count).unwrap_or(0)
    }
}
