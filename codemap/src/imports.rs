//! One file's imports as a person would list them, and whether two versions of it import the same things.

use std::collections::BTreeSet;

use githost::{RepoPath, Result};

use crate::anatomy::{Role, StatementKind};
use crate::language::{Dialect, Target};
use crate::outline::{Meaning, Name, Route, Start, UseKind};
use crate::trace::{End, Module};
use crate::{View, line_at};

pub struct Import {
    pub line: usize,
    /// As the file spells it.
    pub source: String,
    pub destination: Destination,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    /// A file, or the folder of a package.
    Path(RepoPath),
    Outside,
    Unresolved,
}

/// What a name stands for, however it is reached.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Module(RepoPath),
    Declaration(RepoPath, Name),
    Outside(Route),
}

/// All of a file but the spelling of its imports.
#[derive(PartialEq)]
struct Essence {
    tokens: Vec<String>,
    /// What each imported name stands for.
    meanings: BTreeSet<(String, Identity)>,
}

impl View<'_> {
    /// In the order of the file, each destination of each source once.
    pub fn imports_of(&mut self, file: &RepoPath) -> Result<Vec<Import>> {
        let outline = self.outline(file).unwrap_or_default();
        let (mut found, content) = (Vec::new(), self.content(file));
        for used in outline.uses.iter().filter(|used| used.kind != UseKind::Inclusion) {
            let trace = self.trace_use(file, used);
            let source = match (&used.route.start, used.route.names.first()) {
                (Start::Source(source), _) => source,
                (Start::Scope(_), Some(root))
                    if used.kind == UseKind::Import || used.route.names.len() > 1 =>
                {
                    root
                }
                _ => continue,
            };
            let destination = match (trace.imported, trace.end, &used.route.start) {
                (Some(module), ..) if module.path() != file => Destination::Path(module.path().clone()),
                (_, End::Outside, Start::Source(_)) => Destination::Outside,
                (.., Start::Source(_)) => match self.resolve(file, source) {
                    Target::Within(package) => Destination::Path(package),
                    _ => Destination::Unresolved,
                },
                (_, End::Absent(_), _) if Dialect::of(file) == Some(Dialect::Rust) => Destination::Outside,
                _ => continue,
            };
            let is_spelled =
                matches!(used.route.start, Start::Source(_)) || Dialect::of(file) == Some(Dialect::Rust);
            found.push((!is_spelled, used.at, source, destination));
        }
        found.sort();
        let (mut sources, mut destinations, mut imports) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for (is_mention, at, source, destination) in found {
            let is_first = destinations.insert(destination.clone());
            if if is_mention { is_first } else { sources.insert((source, destination.clone())) } {
                imports.push(Import {
                    line: line_at(&content, at as usize),
                    source: source.to_string(),
                    destination,
                });
            }
        }
        self.sound(imports)
    }

    /// Whether `file` differs from its version in `earlier` only in how it spells its imports, with
    /// each name still standing for the very same thing. Whatever cannot be followed counts against it.
    pub fn only_respells_imports(&mut self, earlier: &mut View<'_>, file: &RepoPath) -> Result<bool> {
        let (old, new) = (earlier.essence(file), self.essence(file));
        earlier.sound(()).and(self.sound(old.is_some() && old == new))
    }

    fn essence(&mut self, file: &RepoPath) -> Option<Essence> {
        let (outline, content) = (self.outline(file)?, self.content(file));
        let (text, anatomy) = Dialect::of(file)?.anatomy(&content)?;
        let imports = anatomy.statements.iter().filter(|statement| statement.kind == StatementKind::Import);
        let lists: Vec<_> =
            anatomy.lists.iter().filter(|list| list.key != "__all__").map(|list| &list.range).collect();
        let skipped: Vec<_> =
            imports.map(|statement| &statement.range).filter(|range| lists.contains(range)).collect();
        let (mut tokens, mut meanings, mut last) = (Vec::new(), BTreeSet::new(), 0);
        for token in &anatomy.tokens {
            let (spelling, gap) = (&text[token.range.clone()], text.get(last..token.range.start)?);
            last = token.range.end;
            if token.role != Role::Comment && skipped.iter().any(|range| range.contains(&token.range.start)) {
                continue;
            }
            let indentation = gap.rfind('\n').map_or("", |newline| &gap[newline..]);
            let source = spelling.strip_prefix(['"', '\'']).filter(|_| token.role == Role::Module);
            let spelling = match source.and_then(|source| source.strip_suffix(['"', '\''])) {
                Some(source) => match self.identity(file, &Route::source(source))? {
                    Identity::Module(path) => path.to_string(),
                    _ => spelling.to_owned(),
                },
                None => spelling.to_owned(),
            };
            tokens.push(if tokens.is_empty() { spelling } else { format!("{indentation}{spelling}") });
        }
        for scope in &outline.scopes {
            let aliases = scope.bindings.iter().filter_map(|binding| match &binding.meaning {
                Meaning::Alias(route) => Some((binding.name.as_str(), route, binding.reach)),
                Meaning::Declared(_) => None,
            });
            for (name, route, reach) in
                aliases.chain(scope.globs.iter().map(|(route, reach)| ("*", route, *reach)))
            {
                meanings.insert((format!("{}{name} {reach:?}", scope.path), self.identity(file, route)?));
            }
        }
        // Loading a module may do something, so none may be loaded that gives no name.
        for used in
            outline.uses.iter().filter(|used| used.kind == UseKind::Import && used.route.names.is_empty())
        {
            let gives_names = outline
                .uses
                .iter()
                .any(|other| other.route.start == used.route.start && !other.route.names.is_empty());
            if !gives_names {
                meanings.insert((String::new(), self.identity(file, &used.route)?));
            }
        }
        Some(Essence { tokens, meanings })
    }

    fn identity(&mut self, file: &RepoPath, route: &Route) -> Option<Identity> {
        match self.trace(file, route).end {
            End::Module(Module::File(path, _) | Module::Folder(path)) => Some(Identity::Module(path)),
            End::Declared(declaration) => {
                Some(Identity::Declaration(declaration.file.clone(), declaration.name().clone()))
            }
            End::Outside => Some(Identity::Outside(route.clone())),
            End::Absent(absence) if absence.lack == crate::trace::Lack::Binding => {
                Some(Identity::Outside(route.clone()))
            }
            End::Unknown | End::Absent(_) => None,
        }
    }
}
