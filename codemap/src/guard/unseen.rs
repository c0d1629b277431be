//! Pairs of changes whose authors each wrote against what the other has altered. No type is checked, so
//! that neither saw the other's half is all that there is to go by.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use githost::RepoPath;

use super::{Fault, Guard, Harm, Site};
use crate::language::Dialect;
use crate::outline::{Name, Outline};
use crate::trace::{Declaration, End};
use crate::view::View;

impl Guard<'_> {
    /// `has_moved` says whether the author had another version of something on the way to `declaration`.
    pub(super) fn signatures(&mut self, site: Site<'_>, declaration: &Declaration, has_moved: bool) {
        let (owner, now) = (&declaration.file, declaration.signature());
        let differs = |view: &mut View<'_>, landed: &mut View<'_>| {
            let End::Declared(other) = site.end_in(view) else { return false };
            let mut members = other.signature().members_changed_in(now);
            other.signature().head != now.head
                || members.any(|member| words(&landed.content(site.file), member).next().is_some())
        };
        // In its own file, a declaration is used by much that its last author has already put right.
        let had = if has_moved && owner == site.file { site.count_in(&mut self.base) } else { 0 };
        let harm = if !self.is_behind {
            return;
        } else if has_moved
            && site.count_in(&mut self.head) > had
            && differs(&mut self.head, &mut self.landed)
        {
            Harm::TrunkChangedSignature
        } else if self.trunk.entry(owner) != self.landed.entry(owner)
            && differs(&mut self.trunk, &mut self.landed)
            && site.count_in(&mut self.trunk) > site.count_in(&mut self.base)
        {
            Harm::TrunkGainedUse
        } else {
            return;
        };
        self.report(site, Fault { name: declaration.name(), harm, owner: Some(owner), is_concurrent: true });
    }

    /// A value's type may never be named by who calls its methods. So a member counts as used by a file
    /// that is linked to where it is declared, and has gained an access of that name.
    pub(super) fn members_used_by(&mut self, file: &RepoPath, moved: BTreeSet<RepoPath>) {
        let packages = moved.iter().filter(|_| Dialect::of(file) == Some(Dialect::Go));
        let in_packages: Vec<_> = packages.flat_map(|folder| self.landed.files_in(folder)).collect();
        for owner in in_packages.iter().chain(&moved).chain(self.is_behind.then_some(file)) {
            for name in changed_members(&mut self.head, &mut self.landed, owner) {
                if let Some(offset) = gained_access(&mut self.base, &mut self.head, file, &name) {
                    self.report_at(
                        file,
                        offset,
                        Fault {
                            name: &name,
                            harm: Harm::TrunkChangedSignature,
                            owner: Some(owner),
                            is_concurrent: true,
                        },
                    );
                }
            }
        }
    }

    /// The same, where it is the change that alters the member.
    pub(super) fn members_declared_in(&mut self, owner: &RepoPath) {
        let names = if self.is_behind {
            changed_members(&mut self.trunk, &mut self.landed, owner)
        } else {
            BTreeSet::new()
        };
        if names.is_empty() {
            return;
        }
        let users = self.trunk.map.users_of(&if Dialect::of(owner) == Some(Dialect::Go) {
            owner.parent()
        } else {
            owner.clone()
        });
        for file in self.trunk.keep(users).iter().map(|(file, _)| file).chain([owner]) {
            for name in &names {
                if let Some(offset) = gained_access(&mut self.base, &mut self.trunk, file, name) {
                    self.report_at(
                        file,
                        offset,
                        Fault { name, harm: Harm::TrunkGainedUse, owner: Some(owner), is_concurrent: true },
                    );
                }
            }
        }
    }

    /// Two files of one package can each gain the same name, and merge as text without a trace.
    pub(super) fn rivals_in_package(&mut self, file: &RepoPath, outline: &Outline) {
        let had = self.trunk.outline(file).unwrap_or_default();
        let added: Vec<_> =
            outline.bindings().filter(|it| it.signature().is_some() && !had.declares(&it.name)).collect();
        if added.is_empty() || is_conditional(file, outline) {
            return;
        }
        let mut others = self.landed.files_in(&file.parent());
        others.retain(|other| other != file && Dialect::of(other) == Some(Dialect::Go));
        self.landed.warm(&others);
        for other in &others {
            let rival = self.landed.outline(other).unwrap_or_default();
            let is_rival = rival.package == outline.package && !is_conditional(other, &rival);
            for name in
                added.iter().map(|binding| &binding.name).filter(|name| is_rival && rival.declares(name))
            {
                let is_concurrent = !self.head.outline(other).is_some_and(|then| then.declares(name));
                self.report_at(
                    file,
                    0,
                    Fault { name, harm: Harm::DeclaredTwice, owner: Some(other), is_concurrent },
                );
            }
        }
    }
}

/// The members in `file` that are changed or lost between two trees.
fn changed_members(old: &mut View<'_>, new: &mut View<'_>, file: &RepoPath) -> BTreeSet<Name> {
    let versions =
        (old.entry(file) != new.entry(file)).then(|| old.outline(file).zip(new.outline(file))).flatten();
    let Some((old, new)) = versions.filter(|(_, new)| new.flaw.is_none()) else { return BTreeSet::new() };
    let (old, new): (BTreeSet<_>, BTreeSet<_>) = (old.members().collect(), new.members().collect());
    old.difference(&new).map(|(_, (name, _))| name.clone()).collect()
}

/// Where `new`'s version of `file` last has `.name`, if it has that more often than `old`'s.
fn gained_access(old: &mut View<'_>, new: &mut View<'_>, file: &RepoPath, name: &str) -> Option<usize> {
    let accesses = |view: &mut View<'_>| {
        let text = view.content(file);
        words(&text, name)
            .filter(|at| text[..*at].ends_with(b".") || text[..*at].ends_with(b"::"))
            .collect::<Vec<_>>()
    };
    let (had, has) = (old.entry(file) != new.entry(file)).then(|| (accesses(old), accesses(new)))?;
    has.last().copied().filter(|_| has.len() > had.len())
}

/// Where `word` stands in `text`, other than as part of a longer one.
pub(crate) fn words<'a>(text: &'a [u8], word: &'a str) -> impl Iterator<Item = usize> {
    let is_part =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte));
    text.find_iter(word).filter(move |at| !is_part(text[..*at].last()) && !is_part(text.get(at + word.len())))
}

/// A Go file is also picked by a platform at the end of its name, and left out by how that starts.
fn is_conditional(file: &RepoPath, outline: &Outline) -> bool {
    const PLATFORMS: &str = "386 aix amd64 android arm arm64 darwin dragonfly freebsd illumos ios js linux loong64 mips \
        mips64 mips64le mipsle netbsd openbsd plan9 ppc64 ppc64le riscv64 s390x solaris wasip1 wasm windows zos";
    let mut words = file.file_name().split(|byte| b"_.".contains(byte)).skip(1);
    outline.is_conditional
        || outline.package == "main"
        || file.names().any(|name| name == b"testdata" || name.starts_with(b"_"))
        || words.any(|word| PLATFORMS.split(' ').any(|platform| platform.as_bytes() == word))
}
