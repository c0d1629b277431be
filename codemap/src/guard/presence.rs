//! Uses of what would not be there. Much can declare a name unseen, so each objection needs evidence.

use bstr::ByteSlice;
use githost::RepoPath;

use super::{Fault, Guard, Harm, Site};
use crate::language::{Dialect, ancestors};
use crate::name_hash;
use crate::outline::{Flaw, Start, Use, UseKind};
use crate::trace::{Absence, End, Lack, Module};
use crate::view::{Look, View};

impl Guard<'_> {
    pub(super) fn absent(&mut self, site: Site<'_>, absence: &Absence) {
        let route = &site.used.route;
        let is_module = matches!(&route.start, Start::Source(source) if *source == absence.name);
        // A module that is lost on the way is reported where it is imported.
        if absence.lack == Lack::File && !is_module && !route.names.contains(&absence.name) {
            return;
        }
        let (on_trunk, at_head) = (site.end_in(&mut self.trunk), site.end_in(&mut self.head));
        let is_authors_own = matches!(at_head, End::Absent(_)) && site.count_in(&mut self.head) > 0;
        // An import that its last user drops may have given way to a global.
        let is_lost_import = absence.lack == Lack::Binding && !is_authors_own;
        let held =
            [(on_trunk, &mut self.trunk), (at_head, &mut self.head)].into_iter().find_map(|(end, view)| {
                let has_held = end.is_found() || (is_lost_import && matches!(end, End::Outside));
                (has_held && doubt_beside(view, site) == absence.doubt).then_some(end)
            });
        let (harm, owner) = match (&absence.lack, held) {
            (_, None) if !self.is_surely_missing(site, absence) => return,
            (Lack::File, Some(End::Module(module))) if self.is_now_ignored(module.path()) => return,
            (Lack::Binding, Some(End::Declared(it))) if Dialect::of(site.file) == Some(Dialect::Go) => {
                (Harm::NoName, Some(it.file))
            }
            (Lack::Binding, _) => (Harm::Unbound, None),
            (_, Some(End::Declared(it))) if !is_module => (Harm::NoName, Some(it.file)),
            (Lack::Export(module), _) => (Harm::NoName, Some(module.clone())),
            (Lack::File, Some(End::Declared(_))) => return,
            (Lack::File, held) => {
                (Harm::NoModule, held.and_then(End::into_module).map(|module| module.path().clone()))
            }
        };
        self.report(
            site,
            Fault { name: &absence.name, harm, owner: owner.as_ref(), is_concurrent: !is_authors_own },
        );
    }

    /// An import that has lost its alias, or its top-level module, looks like one of a dependency.
    pub(super) fn outside(&mut self, site: Site<'_>) {
        let (Start::Source(name), []) = (&site.used.route.start, &site.used.route.names[..]) else { return };
        let (on_trunk, at_head) = (site.end_in(&mut self.trunk), site.end_in(&mut self.head));
        let is_concurrent = at_head.is_found();
        if let Some(Module::File(module, _)) = on_trunk.into_module().or(at_head.into_module()) {
            self.report(site, Fault { name, harm: Harm::NoModule, owner: Some(&module), is_concurrent });
        }
    }

    pub(super) fn unparsed(&mut self, site: Site<'_>, module: &RepoPath) {
        let outline = self.landed.outline(module);
        if let Some(flaw @ Flaw::Syntax { .. }) = outline.as_ref().and_then(|outline| outline.flaw.as_ref())
            && self.trunk.entry(module).is_none()
        {
            let harm = Harm::Unparsed(flaw.to_string());
            self.report(
                site,
                Fault { name: &module.to_string(), harm, owner: Some(module), is_concurrent: false },
            );
        }
    }

    /// For a use that held on neither side. One that trunk already has is no fault of this change.
    fn is_surely_missing(&mut self, site @ Site { file, used }: Site<'_>, absence: &Absence) -> bool {
        // Python's modules can be given attributes from outside.
        let is_qualified = used.kind == UseKind::Mention
            && used.route.names.len() > 1
            && Dialect::of(file) != Some(Dialect::Python);
        site.count_in(&mut self.trunk) == 0
            && match absence.lack {
                Lack::Export(_) => absence.doubt == 0 && (used.kind == UseKind::Import || is_qualified),
                Lack::File => {
                    absence.doubt == 0 && used.kind <= UseKind::Inclusion && self.once_existed(site)
                }
                Lack::Binding => used.kind == UseKind::Mention && self.was_local(site),
            }
    }

    fn once_existed(&mut self, Site { file, used }: Site<'_>) -> bool {
        self.landed.trace_use(file, used);
        let missed = std::mem::take(&mut self.landed.looks)
            .into_iter()
            .filter_map(|look| if let Look::Missed(path) = look { Some(path) } else { None });
        missed
            .into_iter()
            .any(|path| self.landed.keep((self.was_deleted)(&path)) && !self.is_now_ignored(&path))
    }

    /// Whether the name was a parameter or a local, and nothing else, on either side.
    fn was_local(&mut self, Site { file, used }: Site<'_>) -> bool {
        let Some((name, dialect)) = used.route.names.first().zip(Dialect::of(file)) else { return false };
        let is_free = |other: &Use| {
            matches!(other.route.start, Start::Scope(_)) && other.route.names.first() == Some(name)
        };
        let mut sides = [&mut self.trunk, &mut self.head].into_iter().filter_map(|view| view.outline(file));
        !dialect.language().may_be_global(&used.route.names)
            && sides.any(|side| {
                side.locals.binary_search(&name_hash(name)).is_ok() && !side.uses.iter().any(is_free)
            })
    }

    /// A file that leaves the tree and is named in `.gitignore` is one that a build makes.
    fn is_now_ignored(&mut self, path: &RepoPath) -> bool {
        let names_it = |line: &[u8]| match line
            .trim_ascii()
            .trim_end_with(|c| c == '/')
            .rsplit_str("/")
            .next()
            .unwrap_or_default()
        {
            [b'*', ending @ ..] => !ending.is_empty() && path.file_name().ends_with(ending),
            name => path.names().any(|own| own == name),
        };
        let is_gone = self.landed.entry(path).is_none();
        is_gone
            && ancestors(path)
                .any(|folder| self.landed.content(&folder.join(b".gitignore")).lines().any(names_it))
    }
}

/// The doubt that there would be in `view`, were the last name of this use missing. A name that has
/// gone while that doubt changed may only have moved out of sight, such as into a macro.
fn doubt_beside(view: &mut View<'_>, Site { file, used }: Site<'_>) -> u64 {
    let mut route = used.route.clone();
    while route.names.pop().is_some() {
        if let End::Absent(absence) = view.trace(file, &route.clone().then("No name")).end {
            return absence.doubt;
        }
    }
    0
}
