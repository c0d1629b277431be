//! One file's imports, as a person would list them.

use std::collections::BTreeSet;

use githost::{RepoPath, Result};

use crate::language::{Dialect, Target};
use crate::outline::{Start, UseKind};
use crate::trace::End;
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
            let is_new = if is_mention { is_first } else { sources.insert((source, destination.clone())) };
            if is_new {
                imports.push(Import {
                    line: line_at(&content, at as usize),
                    source: source.to_string(),
                    destination,
                });
            }
        }
        self.sound(imports)
    }
}
