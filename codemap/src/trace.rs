//! Follows a route through modules, aliases and globs to what it ends at.

use std::sync::Arc;

use config::limits;
use foldhash::HashSet;
use githost::RepoPath;

use crate::language::{Dialect, Target};
use crate::name_hash;
use crate::outline::{Meaning, Name, Outline, Reach, Route, Signature, Start};
use crate::view::{Link, Look, View};

const FEW_GLOBS: usize = 8;

/// Somewhere that names are looked up.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Module {
    /// With the path of a scope in it.
    File(RepoPath, Name),
    Folder(RepoPath),
}

#[derive(Clone)]
pub(crate) enum End {
    Module(Module),
    Declared(Declaration),
    Outside,
    /// Nothing can be said.
    Unknown,
    Absent(Absence),
}

#[derive(Clone)]
pub(crate) struct Declaration {
    pub file: RepoPath,
    outline: Arc<Outline>,
    scope: usize,
    binding: usize,
    /// Whether the route means just this, rather than a part of it or one of several.
    pub is_exact: bool,
}

#[derive(Clone)]
pub(crate) struct Absence {
    pub name: Name,
    pub lack: Lack,
    /// A digest of all that might have declared it unseen.
    pub doubt: u64,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Lack {
    /// The file neither declares nor imports it.
    Binding,
    /// This module does not have it.
    Export(RepoPath),
    /// No file stands for it, though a build might make one.
    File,
}

/// Where a route has led.
pub(crate) struct Trace {
    pub end: End,
    /// The last module that it names itself, rather than through a re-export.
    pub imported: Option<Module>,
}

impl View<'_> {
    pub(crate) fn trace(&mut self, file: &RepoPath, route: &Route) -> Trace {
        Tracer { view: self, steps: 0, depth: 0, failed: HashSet::default() }.follow(file, route)
    }
}

struct Tracer<'v, 'a> {
    view: &'v mut View<'a>,
    steps: u32,
    depth: usize,
    /// The look-ups that are under way or have failed. Meeting one again is a cycle, or a waste.
    failed: HashSet<(Module, Name, RepoPath)>,
}

impl Tracer<'_, '_> {
    fn follow(&mut self, file: &RepoPath, route: &Route) -> Trace {
        let (mut end, mut imported) = match &route.start {
            Start::Source(source) => {
                let target = self.view.resolve(file, source);
                (self.end_of(target, source), None)
            }
            Start::Scope(scope) => (End::Module(Module::File(file.clone(), scope.clone())), None),
        };
        for (position, name) in route.names.iter().enumerate() {
            match &mut end {
                End::Module(module) => {
                    let (module, is_last) = (module.clone(), position + 1 == route.names.len());
                    end = self.member(&module, name, file, is_last);
                    if let (End::Absent(absence), 0, Start::Scope(_)) = (&mut end, position, &route.start)
                        && absence.name == name
                        && absence.lack == Lack::Export(file.clone())
                    {
                        absence.lack = Lack::Binding;
                        end = self
                            .view
                            .ambient(file, name)
                            .map_or(end, |it| End::Module(Module::File(it, Name::default())));
                    }
                    imported = Some(module);
                }
                End::Declared(declaration) => declaration.is_exact = false,
                _ => break,
            }
        }
        if let End::Module(module) = &end {
            imported = Some(module.clone());
        }
        Trace { end, imported }
    }

    fn end_of(&mut self, target: Target, name: &Name) -> End {
        match target {
            Target::File(file) => End::Module(Module::File(file, Name::default())),
            Target::Folder(folder) => End::Module(Module::Folder(folder)),
            Target::Within(folder) => {
                self.view.looks.push(Look::Linked(folder, Link::Within));
                End::Unknown
            }
            Target::Outside => End::Outside,
            Target::Missing => End::Absent(Absence { name: name.clone(), lack: Lack::File, doubt: 0 }),
            Target::Unknown => End::Unknown,
        }
    }

    /// What `viewer` finds under `name` in `module`.
    fn member(&mut self, module: &Module, name: &Name, viewer: &RepoPath, is_last: bool) -> End {
        let absent = || {
            End::Absent(Absence { name: name.clone(), lack: Lack::Export(module.path().clone()), doubt: 0 })
        };
        let key = (module.clone(), name.clone(), viewer.clone());
        self.steps += 1;
        if self.steps > limits::TRACE_STEPS || self.depth > limits::TRACE_DEPTH {
            return End::Unknown;
        }
        let mut end = absent();
        if self.failed.insert(key.clone()) {
            self.depth += 1;
            match module {
                Module::File(file, scope) => self.in_scope(&mut end, file, scope, name, viewer, is_last),
                Module::Folder(folder) => self.in_package(&mut end, folder, name, viewer),
            }
            self.depth -= 1;
            if !matches!(end, End::Absent(_)) {
                self.failed.remove(&key);
            }
        }
        if let End::Absent(Absence { name: lacking, doubt, .. }) = &end
            && lacking == name
            && let Some(dialect) = Dialect::of(viewer)
            && let Some(target) = dialect.language().implicit(self.view, module.path(), name)
        {
            return match (target, *doubt) {
                (Target::Missing, doubt) if module.path() != viewer => {
                    End::Absent(Absence { name: name.clone(), lack: Lack::File, doubt })
                }
                (Target::Missing, _) => end,
                (target, _) => self.end_of(target, name),
            };
        }
        end
    }

    /// Replaces `end`, which says that the name is absent, with anything better.
    fn in_scope(
        &mut self,
        end: &mut End,
        file: &RepoPath,
        path: &str,
        name: &Name,
        viewer: &RepoPath,
        is_last: bool,
    ) {
        let outline = self.view.ask(file, name).unwrap_or_default();
        let Some(position) = outline.scopes.iter().position(|scope| scope.path == path) else {
            return *end = End::Unknown;
        };
        let scope = &outline.scopes[position];
        let sees = |view: &mut View<'_>, reach| match reach {
            Reach::Public => true,
            Reach::Export => viewer != file,
            _ => viewer == file || view.sees(viewer, file, reach),
        };
        let named = scope.named(name);
        for (at, binding) in named
            .clone()
            .zip(&scope.bindings[named.clone()])
            .filter(|(_, it)| sees(self.view, it.reach))
            .collect::<Vec<_>>()
        {
            let found = match &binding.meaning {
                Meaning::Declared(signature) if signature.ends_paths && !is_last => continue,
                Meaning::Declared(_) => End::Declared(Declaration {
                    file: file.clone(),
                    outline: outline.clone(),
                    scope: position,
                    binding: at,
                    is_exact: true,
                }),
                Meaning::Alias(route) => self.alias(file, route),
            };
            end.improve(found, is_last);
        }
        if let End::Declared(declaration) = end {
            let rivals = scope.bindings[named].iter().filter(|binding| !is_module(&binding.meaning));
            declaration.is_exact &= rivals.count() <= 1;
        }
        if !end.lacks(name) {
            return;
        }

        let mut doubt = scope.doubt;
        for (route, _) in scope
            .globs
            .iter()
            .filter(|(_, reach)| name != "default" && sees(self.view, *reach))
            .collect::<Vec<_>>()
        {
            let logged = self.view.looks.len();
            let found = match self.alias(file, route) {
                End::Module(module) => self.member(&module, name, file, is_last),
                _ => End::Absent(Absence { name: name.clone(), lack: Lack::File, doubt: 1 }),
            };
            match found {
                End::Absent(absence) if absence.name == name => doubt = doubt.wrapping_add(absence.doubt),
                End::Unknown => doubt = doubt.wrapping_add(u64::from(name_hash(format!("{route:?}"))) | 1),
                found => return *end = found,
            }
            // Otherwise each user of a large index file would rest on everything that it exports.
            if scope.globs.len() > FEW_GLOBS {
                self.view.looks.truncate(logged);
            }
        }
        end.add_doubt(doubt, outline.flaw.is_some());
    }

    /// The files of a package share their declarations, and not their imports. Others see those with capitals.
    fn in_package(&mut self, end: &mut End, folder: &RepoPath, name: &Name, viewer: &RepoPath) {
        self.view.looks.push(Look::Used(folder.clone(), Some(name_hash(name))));
        if !name.starts_with(char::is_uppercase) && viewer.parent() != *folder {
            return;
        }
        for file in self.view.package_files(folder, viewer).iter() {
            let outline = self.view.outline(file).unwrap_or_default();
            let scope = outline.scopes.first();
            let declared = scope
                .and_then(|scope| scope.named(name).find(|at| scope.bindings[*at].signature().is_some()));
            match (declared, &mut *end) {
                (Some(_), End::Declared(first)) => first.is_exact = false,
                (Some(binding), _) => {
                    self.view.looks.push(Look::Linked(file.clone(), Link::Imported));
                    *end = End::Declared(Declaration {
                        file: file.clone(),
                        outline: outline.clone(),
                        scope: 0,
                        binding,
                        is_exact: true,
                    });
                }
                (None, End::Absent(absence)) if outline.flaw.is_none() => {
                    absence.doubt |= scope.map_or(0, |scope| scope.doubt)
                }
                (None, End::Absent(_)) => *end = End::Unknown,
                (None, _) => {}
            }
        }
    }

    /// What a file takes in without declaring or importing it comes from outside.
    fn alias(&mut self, file: &RepoPath, route: &Route) -> End {
        match self.follow(file, route).end {
            End::Absent(Absence { lack: Lack::Binding, .. }) => End::Outside,
            end => end,
        }
    }
}

fn is_module(meaning: &Meaning) -> bool {
    matches!(meaning, Meaning::Alias(route) if route.names.is_empty())
}

impl Module {
    pub fn path(&self) -> &RepoPath {
        let (Self::File(path, _) | Self::Folder(path)) = self;
        path
    }
}

impl End {
    pub fn is_found(&self) -> bool {
        matches!(self, Self::Module(_) | Self::Declared(_))
    }

    pub fn into_module(self) -> Option<Module> {
        if let Self::Module(module) = self { Some(module) } else { None }
    }

    fn lacks(&self, name: &str) -> bool {
        matches!(self, Self::Absent(absence) if absence.name == name)
    }

    /// Of the things with one name, a path goes on through a module, and ends at a declaration.
    fn improve(&mut self, other: Self, is_last: bool) {
        let rank = |end: &Self| match end {
            Self::Absent(_) => 0,
            Self::Unknown | Self::Outside => 1,
            Self::Module(_) => 2 + u8::from(!is_last),
            Self::Declared(_) => 2 + u8::from(is_last),
        };
        if rank(&other) > rank(self) || rank(self) == 0 {
            *self = other;
        }
    }

    fn add_doubt(&mut self, doubt: u64, is_unreadable: bool) {
        match self {
            Self::Absent(_) if is_unreadable => *self = Self::Unknown,
            Self::Absent(absence) => absence.doubt = absence.doubt.wrapping_add(doubt),
            _ => {}
        }
    }
}

impl Declaration {
    pub fn name(&self) -> &Name {
        &self.outline.scopes[self.scope].bindings[self.binding].name
    }

    pub fn signature(&self) -> &Signature {
        self.outline.scopes[self.scope].bindings[self.binding]
            .signature()
            .expect("a trace ends only at a declaration")
    }
}
