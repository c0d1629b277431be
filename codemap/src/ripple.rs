//! Which files a change can affect, found without opening any that it cannot.

use std::collections::BTreeSet;

use githost::tree::Change;
use githost::{RepoPath, Result};

use crate::language::{Dialect, ancestors};
use crate::links::Sought;
use crate::outline::{Name, Outline, Scope};
use crate::{CodeMap, View, name_hash};

#[derive(Default)]
pub(crate) struct Ripple {
    /// The changed files whose own imports may lead elsewhere.
    pub rewired: Vec<RepoPath>,
    /// The other files that use a name, a file or a setting that has come, gone or changed.
    pub reached: BTreeSet<RepoPath>,
    /// Each package that has come or gone, with the file that marks it.
    pub packages: Vec<(Name, RepoPath, bool)>,
}

impl CodeMap {
    /// `before` shows this map's tree, and `after` that tree with `changes` made.
    pub(crate) fn ripple<'a>(
        &self,
        before: &mut View<'a>,
        after: &mut View<'a>,
        changes: &[Change],
    ) -> Result<Ripple> {
        let (mut ripple, mut folders) = (Ripple::default(), BTreeSet::new());
        let sides =
            changes.iter().flat_map(|change| [(&change.path, change.before), (&change.path, change.after)]);
        self.outlines.warm(after.objects, sides);
        for Change { path, before: was, after: is } in changes {
            let [old, new] = [was, is].map(|entry| self.outlines.of(after.objects, path, *entry));
            let (old, new) = (old?, new?);
            if was.is_some() != is.is_some() {
                self.came_or_went(path, is.is_some(), &mut ripple.reached)?;
                let other = if is.is_some() { &mut *before } else { &mut *after };
                for folder in
                    ancestors(path).take_while(|folder| !other.entry(folder).is_some_and(|it| it.is_folder()))
                {
                    if folders.insert(folder.clone()) {
                        self.came_or_went(&folder, is.is_some(), &mut ripple.reached)?;
                    }
                }
            }
            if old.is_none() && new.is_none() {
                continue;
            }

            let nothing = Outline::default();
            let (old, new) = (old.as_deref().unwrap_or(&nothing), new.as_deref().unwrap_or(&nothing));
            let is_in_package = Dialect::of(path) == Some(Dialect::Go);
            if is_in_package || was.is_some() && is.is_some() {
                let names = changed_names(old, new, is_in_package);
                if names.as_ref().is_none_or(|names| !names.is_empty()) {
                    let users =
                        self.users_of(&if is_in_package { path.parent() } else { path.clone() })?.into_iter();
                    let users = users.filter(|(_, edge)| {
                        names.as_ref().is_none_or(|names| !names.is_disjoint(&edge.names))
                    });
                    ripple.reached.extend(users.map(|(file, _)| file));
                }
            }
            if !has_same_wiring(old, new) {
                ripple.rewired.push(path.clone());
            }

            let marked = [before.package_marked_by(path), after.package_marked_by(path)];
            for (name, is_there) in marked.iter().zip([false, true]).filter(|_| marked[0] != marked[1]) {
                if let Some(name) = name {
                    ripple.reached.extend(self.seekers_of(Sought::package(name))?);
                    ripple.packages.push((name.clone(), path.clone(), is_there));
                }
            }
        }
        ripple.reached.retain(|file| ripple.rewired.binary_search(file).is_err());
        Ok(ripple)
    }

    fn came_or_went(&self, path: &RepoPath, has_come: bool, reached: &mut BTreeSet<RepoPath>) -> Result<()> {
        if has_come {
            reached.extend(self.seekers_of(Sought::path(path))?);
        } else {
            reached.extend(self.users_of(path)?.into_iter().map(|(file, _)| file));
        }
        Ok(())
    }
}

/// The hashes of the names that mean something else in `new`. `None` if any may.
fn changed_names(old: &Outline, new: &Outline, is_in_package: bool) -> Option<BTreeSet<u32>> {
    let is_readable = |outline: &Outline| outline.flaw.is_none();
    let is_renamed = old.package != new.package && !old.package.is_empty() && !new.package.is_empty();
    if old.manifest != new.manifest || is_readable(old) != is_readable(new) || is_renamed {
        return None;
    }
    let (mut names, nothing) = (BTreeSet::new(), Scope::default());
    for (one, other) in [(old, new), (new, old)] {
        for scope in &one.scopes {
            let counterpart = other.scope(&scope.path).unwrap_or(&nothing);
            // Those in a module that has come or gone were reached through its name.
            if scope.globs != counterpart.globs && !is_in_package && other.scope(&scope.path).is_some() {
                return None;
            }
            let changed = scope
                .bindings
                .iter()
                .filter(|it| !counterpart.bindings[counterpart.named(&it.name)].contains(it));
            names.extend(
                changed.filter(|it| !is_in_package || it.signature().is_some()).map(|it| name_hash(&it.name)),
            );
        }
    }
    Some(names)
}

/// Whether the same routes start from both, and meet the same names on the way.
fn has_same_wiring(old: &Outline, new: &Outline) -> bool {
    let routes = |outline: &Outline| {
        outline.uses.iter().map(|used| (used.route.clone(), used.kind)).collect::<Vec<_>>()
    };
    old.flaw == new.flaw
        && old.has_tests == new.has_tests
        && old.uses.len() == new.uses.len()
        && (old.uses.is_empty()
            || (old.scopes == new.scopes && old.package == new.package && routes(old) == routes(new)))
}
