//! Finds what a change would break on trunk, whichever of the two moved first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use config::limits;
use githost::tree::Change;
use githost::{ObjectId, Objects, RepoPath, Result};

use crate::language::{Dialect, lists_dependencies};
use crate::outline::{Flaw, Name, Outline, Signature, Start, Use, UseKind};
use crate::trace::{Absence, Declaration, End, Lack, Module};
use crate::view::{Link, Look, View};
use crate::{CodeMap, line_at, name_hash};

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
    /// A name is not there.
    NoName,
    /// A call's arguments do not fit the parameters.
    Misfit,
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
        for used in outline.uses.iter().filter(|used| used.kind != UseKind::Attempt) {
            let end = self.landed.trace_use(file, used).end;
            let has_moved = is_written && self.note_imports();
            match end {
                End::Absent(absence) => self.absent(file, used, &absence),
                End::Outside if !self.changes_dependencies && used.kind == UseKind::Import => {
                    self.outside(file, used)
                }
                End::Declared(declaration) => {
                    self.calls(file, used, &declaration);
                    self.shifted_calls(file, used, &declaration, is_written);
                    if self.is_behind {
                        self.signatures(file, used, &declaration, has_moved);
                    }
                }
                End::Module(Module::File(module, _)) if is_written && used.kind <= UseKind::Inclusion => {
                    self.module(file, used, &module)
                }
                _ => {}
            }
        }
        if is_written && Dialect::of(file) == Some(Dialect::Go) {
            self.package(file, &outline);
        }
    }

    /// Records what the last trace was linked to, and says whether the author had other versions of what it passed.
    fn note_imports(&mut self) -> bool {
        let mut has_moved = false;
        for look in std::mem::take(&mut self.landed.looks) {
            let (Look::Used(path, _) | Look::Linked(path, _)) = &look else { continue };
            let had = self.head.entry(path);
            has_moved |= had != self.landed.entry(path);
            if let (Look::Linked(_, Link::Imported | Link::Reached), Some(had)) =
                (&look, had.filter(|had| had.is_file()))
            {
                self.findings.imported.insert(path.clone(), had.id);
            }
        }
        has_moved
    }

    fn absent(&mut self, file: &RepoPath, used: &Use, absence: &Absence) {
        let missed = std::mem::take(&mut self.landed.looks);
        let (on_trunk, at_head) =
            (self.trunk.trace(file, &used.route).end, self.head.trace(file, &used.route).end);
        let is_authors_own = matches!(at_head, End::Absent(_)) && has_use(&mut self.head, file, used);
        // An import that is dropped by its last user may have given way to a global.
        let has_held = |end: &End| {
            end.is_found()
                || (matches!(end, End::Outside) && absence.lack == Lack::Binding && !is_authors_own)
        };
        let held =
            [(&on_trunk, &mut self.trunk), (&at_head, &mut self.head)].into_iter().find_map(|(end, view)| {
                (has_held(end) && doubt_beside(view, file, used) == absence.doubt).then_some(end)
            });
        let is_new = !has_use(&mut self.trunk, file, used);
        let is_certain = is_new
            && (absence.doubt == 0 || absence.lack == Lack::Binding)
            && match absence.lack {
                Lack::Export(_) if used.kind == UseKind::Mention => {
                    Dialect::of(file) != Some(Dialect::Python) && used.route.names.len() > 1
                }
                Lack::Export(_) => used.kind == UseKind::Import,
                Lack::File => self.once_existed(file, used, missed),
                Lack::Binding => self.was_local(file, used),
            };
        if held.is_some() || is_certain {
            let owner = match (held, &absence.lack) {
                (Some(End::Declared(declaration)), _) => Some(declaration.file.clone()),
                (_, Lack::Export(module)) => Some(module.clone()),
                (Some(End::Module(module)), _) => Some(module.path().clone()),
                _ => None,
            };
            let is_module = matches!(&used.route.start, Start::Source(source) if *source == absence.name);
            let is_passed_on =
                absence.lack == Lack::File && !is_module && !used.route.names.contains(&absence.name);
            if !is_passed_on
                && (!is_module || used.route.names.is_empty() || !self.has_broken(file, &absence.name))
            {
                let harm = if is_module { Harm::NoModule } else { Harm::NoName };
                self.report(file, used, &absence.name, harm, owner, !is_authors_own);
            }
        }
    }

    /// Whether a name that nothing declares was a parameter or a local, and nothing else, on either side.
    fn was_local(&mut self, file: &RepoPath, used: &Use) -> bool {
        let Some(name) = used.route.names.first().filter(|_| used.kind == UseKind::Mention) else {
            return false;
        };
        let is_crate = Dialect::of(file) == Some(Dialect::Rust) && used.route.names.len() > 1;
        let is_free = |other: &Use| {
            matches!(other.route.start, Start::Scope(_)) && other.route.names.first() == Some(name)
        };
        let mut sides = [&mut self.trunk, &mut self.head].into_iter().filter_map(|view| view.outline(file));
        !is_crate
            && sides.any(|side| {
                side.locals.binary_search(&name_hash(name)).is_ok() && !side.uses.iter().any(is_free)
            })
    }

    fn once_existed(&mut self, file: &RepoPath, used: &Use, mut looks: Vec<Look>) -> bool {
        if looks.is_empty() {
            self.landed.trace_use(file, used);
            looks = std::mem::take(&mut self.landed.looks);
        }
        let mut missed =
            looks.iter().filter_map(|look| if let Look::Missed(path) = look { Some(path) } else { None });
        used.kind <= UseKind::Inclusion && missed.any(|path| self.landed.keep((self.was_deleted)(path)))
    }

    /// An import that has lost its alias, or its top-level module, looks like one of a dependency.
    fn outside(&mut self, file: &RepoPath, used: &Use) {
        let (Start::Source(source), []) = (&used.route.start, &used.route.names[..]) else { return };
        let [on_trunk, at_head] =
            [&mut self.trunk, &mut self.head].map(|view| view.trace(file, &used.route).end);
        let is_concurrent = at_head.is_found();
        if let Some(Module::File(module, _)) = [on_trunk, at_head].into_iter().find_map(End::into_module) {
            self.report(file, used, source, Harm::NoModule, Some(module), is_concurrent);
        }
    }

    fn module(&mut self, file: &RepoPath, used: &Use, module: &RepoPath) {
        let outline = self.landed.outline(module);
        if let Some(flaw @ Flaw::Syntax { .. }) = outline.as_ref().and_then(|outline| outline.flaw.as_ref())
            && self.trunk.entry(module).is_none()
        {
            self.report(
                file,
                used,
                &module.to_string(),
                Harm::Unparsed(flaw.to_string()),
                Some(module.clone()),
                false,
            );
        }
    }

    fn calls(&mut self, file: &RepoPath, used: &Use, declaration: &Declaration) {
        for call in
            used.calls.iter().filter(|call| declaration.is_exact && !declaration.signature().admits(call))
        {
            let is_faulty = |view: &mut View<'_>| {
                let is_made = view
                    .outline(file)
                    .is_some_and(|it| it.use_of(&used.route).is_some_and(|it| it.calls.contains(call)));
                is_made
                    && matches!(view.trace(file, &used.route).end, End::Declared(it) if !it.signature().admits(call))
            };
            if !is_faulty(&mut self.trunk) {
                let is_concurrent = !is_faulty(&mut self.head);
                self.report(
                    file,
                    used,
                    declaration.name(),
                    Harm::Misfit,
                    Some(declaration.file.clone()),
                    is_concurrent,
                );
            }
        }
    }

    /// Calls that are left as they were can still fit by number, with each argument in the wrong place.
    fn shifted_calls(&mut self, file: &RepoPath, used: &Use, declaration: &Declaration, is_written: bool) {
        if used.calls.is_empty()
            || !declaration.is_exact
            || self.trunk.entry(&declaration.file) == self.landed.entry(&declaration.file)
        {
            return;
        }
        let End::Declared(old) = self.trunk.trace(file, &used.route).end else { return };
        let Some((position, is_resized)) = old.signature().shift_in(declaration.signature()) else { return };

        let is_unchanged =
            |outline: Arc<Outline>| outline.use_of(&used.route).is_some_and(|old| old.calls == used.calls);
        let is_left = !is_written || (is_resized && self.trunk.outline(file).is_some_and(is_unchanged));
        if is_left && used.calls.iter().any(|call| call.positional > position) {
            self.report(file, used, declaration.name(), Harm::Misfit, Some(declaration.file.clone()), false);
        }
    }

    /// No type is checked, so what counts is that neither author saw the other's half.
    fn signatures(&mut self, file: &RepoPath, used: &Use, declaration: &Declaration, has_moved: bool) {
        let count = |view: &mut View<'_>| {
            view.outline(file).and_then(|it| Some(it.use_of(&used.route)?.count)).unwrap_or(0)
        };
        let differs = |view: &mut View<'_>, landed: &mut View<'_>| match view.trace(file, &used.route).end {
            End::Declared(other) => {
                matters(other.signature(), declaration.signature(), || landed.content(file))
            }
            _ => false,
        };
        // In its own file, a declaration is used by much that its last author has already put right.
        let relies =
            has_moved && (declaration.file != *file || count(&mut self.head) > count(&mut self.base));
        let harm = if relies && count(&mut self.head) > 0 && differs(&mut self.head, &mut self.landed) {
            Harm::TrunkChangedSignature
        } else if self.trunk.entry(&declaration.file) != self.landed.entry(&declaration.file)
            && differs(&mut self.trunk, &mut self.landed)
            && count(&mut self.trunk) > count(&mut self.base)
        {
            Harm::TrunkGainedUse
        } else {
            return;
        };
        self.report(file, used, declaration.name(), harm, Some(declaration.file.clone()), true);
    }

    /// Two files of one package can each gain the same name, and merge as text without a trace.
    fn package(&mut self, file: &RepoPath, outline: &Outline) {
        let had = self.trunk.outline(file).unwrap_or_default();
        let declares = |outline: &Outline, name: &str| {
            outline.scope("").is_some_and(|scope| {
                scope.bindings[scope.named(name)].iter().any(|it| it.signature().is_some())
            })
        };
        let added: Vec<_> =
            outline.bindings().filter(|it| it.signature().is_some() && !declares(&had, &it.name)).collect();
        if added.is_empty() || !self.is_behind || is_conditional(file, outline) {
            return;
        }
        let others = self
            .landed
            .files_in(&file.parent())
            .into_iter()
            .filter(|other| other != file && Dialect::of(other) == Some(Dialect::Go));
        for other in others.collect::<Vec<_>>() {
            if self.head.entry(&other) == self.landed.entry(&other) {
                continue;
            }
            let [now, then]: [Arc<Outline>; 2] =
                [&mut self.landed, &mut self.head].map(|view| view.outline(&other).unwrap_or_default());
            let is_rival = now.package == outline.package && !is_conditional(&other, &now);
            for binding in
                added.iter().filter(|it| is_rival && declares(&now, &it.name) && !declares(&then, &it.name))
            {
                let (file, name, owner) = (file.clone(), binding.name.to_string(), Some(other.clone()));
                self.findings.breaks.push(Break {
                    file,
                    line: 0,
                    name,
                    harm: Harm::DeclaredTwice,
                    owner,
                    is_concurrent: true,
                });
            }
        }
    }

    fn has_broken(&self, file: &RepoPath, name: &str) -> bool {
        self.findings
            .breaks
            .iter()
            .rev()
            .take_while(|known| known.file == *file)
            .any(|known| known.name == name)
    }

    fn report(
        &mut self,
        file: &RepoPath,
        used: &Use,
        name: &str,
        harm: Harm,
        owner: Option<RepoPath>,
        is_concurrent: bool,
    ) {
        if !self.has_broken(file, name) {
            let line = line_at(&self.landed.content(file), used.at as usize);
            let is_concurrent = is_concurrent && self.is_behind;
            self.findings.breaks.push(Break {
                file: file.clone(),
                line,
                name: name.into(),
                harm,
                owner,
                is_concurrent,
            });
        }
    }
}

fn has_use(view: &mut View<'_>, file: &RepoPath, used: &Use) -> bool {
    view.outline(file).is_some_and(|outline| outline.use_of(&used.route).is_some())
}

/// The doubt that there would be in `view`, were the last name of this use missing. A name that has
/// gone while that doubt changed may only have moved out of sight, such as into a macro.
fn doubt_beside(view: &mut View<'_>, file: &RepoPath, used: &Use) -> u64 {
    let mut route = used.route.clone();
    while route.names.pop().is_some() {
        if let End::Absent(absence) = view.trace(file, &route.clone().then(" ")).end {
            return absence.doubt;
        }
    }
    0
}

/// Whether a user of `old` could be wrong about `new`. A member counts if the user's text has its name.
fn matters(old: &Signature, new: &Signature, text: impl FnOnce() -> bytes::Bytes) -> bool {
    let changed: Vec<&Name> = old.members_changed_in(new).collect();
    let is_named = |text: bytes::Bytes| {
        let mut words = text.fields_with(|c| !c.is_alphanumeric() && c != '_' && c != '$');
        words.any(|word| changed.iter().any(|name| name.as_bytes() == word))
    };
    old.head != new.head || (!changed.is_empty() && is_named(text()))
}

/// A Go file is also picked by a platform at the end of its name.
fn is_conditional(file: &RepoPath, outline: &Outline) -> bool {
    const PLATFORMS: &str = "386 aix amd64 android arm arm64 darwin freebsd ios js linux netbsd openbsd plan9 ppc64le \
        riscv64 s390x solaris wasip1 wasm windows";
    let mut words = file.file_name().split(|byte| b"_.".contains(byte)).skip(1);
    outline.is_conditional
        || words.any(|word| PLATFORMS.split(' ').any(|platform| platform.as_bytes() == word))
}
