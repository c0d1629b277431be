//! Proves that two versions of a file differ only in how they spell their imports.

use std::collections::BTreeSet;
use std::ops::Range;

use githost::{RepoPath, Result};

use crate::View;
use crate::anatomy::{Anatomy, List, Role, StatementKind, Token};
use crate::language::Dialect;
use crate::outline::{Binding, Meaning, Name, Outline, Route, Start, UseKind};
use crate::trace::{End, Lack, Module};

/// All of a file but the spelling of its imports.
#[derive(PartialEq)]
struct Essence {
    parts: Vec<Part>,
    /// What each imported name stands for.
    meanings: BTreeSet<(String, Identity)>,
}

#[derive(PartialEq)]
enum Part {
    /// With the indentation before it, if it starts a line.
    Token(String),
    Source(Identity, String),
    /// Imports that stand together may be split, joined and sorted. Each name is here with the keywords
    /// and attributes of its statement.
    Imports(BTreeSet<String>),
}

/// What a name stands for, however it is reached.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Module(RepoPath),
    Declaration(RepoPath, Name),
    Outside(Route),
}

impl View<'_> {
    /// Whether each name in `file` stands for the very same thing as in `earlier`, no module is loaded
    /// that was not, and all else is as it was. Whatever cannot be followed counts against it.
    pub fn only_respells_imports(&mut self, earlier: &mut View<'_>, file: &RepoPath) -> Result<bool> {
        let (old, new) = (earlier.essence(file), self.essence(file));
        let (had, has) = (earlier.links(file).used, self.links(file).used);
        let is_loaded = |path: &&RepoPath| {
            Dialect::of(path).is_some_and(|dialect| dialect.is_source() && dialect != Dialect::Rust)
        };
        let loads_no_more = has.keys().filter(is_loaded).all(|path| had.contains_key(path));
        earlier.sound(()).and(self.sound(old.is_some() && old == new && loads_no_more))
    }

    fn essence(&mut self, file: &RepoPath) -> Option<Essence> {
        let (outline, content, dialect) = (self.outline(file)?, self.content(file), Dialect::of(file)?);
        let (text, anatomy) = dialect.anatomy(&content)?;
        let is_import = |range: &Range<usize>| {
            anatomy.statements.iter().any(|it| it.kind == StatementKind::Import && it.range == *range)
        };
        let mut imports: Vec<_> = anatomy
            .lists
            .iter()
            .filter(|list| !list.items.is_empty() && list.key != "__all__" && is_import(&list.range))
            .collect();
        imports.sort_by_key(|list| list.range.start);

        let (mut parts, mut last, mut imports) = (Vec::new(), 0, imports.into_iter().peekable());
        for Token { range, role } in &anatomy.tokens {
            if let Some(list) = imports.next_if(|list| list.range.start == range.start) {
                let names = imported(text, &anatomy, list, dialect);
                match parts.last_mut() {
                    Some(Part::Imports(run)) => run.extend(names),
                    _ => parts.push(Part::Imports(names.collect())),
                }
                last = list.range.end;
            }
            let spelling = &text[range.clone()];
            if range.start < last {
                parts.extend((*role == Role::Comment).then(|| Part::Token(spelling.into())));
                continue;
            }
            let gap = &text[last..range.start];
            let indentation = gap.rfind('\n').filter(|_| last > 0).map_or("", |newline| &gap[newline..]);
            parts.push(match source(spelling).filter(|_| *role == Role::Module) {
                Some(source) => {
                    Part::Source(self.identity(file, &Route::source(source))?, query(source).into())
                }
                None => Part::Token(format!("{indentation}{spelling}")),
            });
            last = range.end;
        }
        Some(Essence { parts, meanings: self.meanings(file, &outline)? })
    }

    fn meanings(&mut self, file: &RepoPath, outline: &Outline) -> Option<BTreeSet<(String, Identity)>> {
        let (mut meanings, is_script) = (BTreeSet::new(), Dialect::of(file)?.is_script());
        for scope in &outline.scopes {
            let aliases = scope.bindings.iter().filter_map(|binding| match &binding.meaning {
                Meaning::Alias(route) => Some((binding.name.as_str(), route, binding.reach)),
                Meaning::Declared(_) => None,
            });
            for (name, route, reach) in
                aliases.chain(scope.globs.iter().map(|(route, reach)| ("*", route, *reach)))
            {
                // Which of two imports of one name wins would depend on their order.
                // A script that exports what it imports binds the name twice, and the two do not compete.
                let competes = |other: &&Binding| other.reach == reach || !is_script;
                scope.bindings[scope.named(name)].iter().filter(competes).nth(1).is_none().then_some(())?;
                meanings.insert((format!("{}{name} {reach:?}", scope.path), self.identity(file, route)?));
            }
        }
        let mut imports = outline
            .uses
            .iter()
            .filter(|used| used.kind == UseKind::Import && matches!(used.route.start, Start::Source(_)));
        imports.all(|used| self.identity(file, &used.route).is_some()).then_some(meanings)
    }

    fn identity(&mut self, file: &RepoPath, route: &Route) -> Option<Identity> {
        match self.trace(file, route).end {
            End::Module(Module::File(path, _) | Module::Folder(path)) => Some(Identity::Module(path)),
            End::Declared(declaration) => {
                Some(Identity::Declaration(declaration.file.clone(), declaration.name().clone()))
            }
            End::Outside => Some(Identity::Outside(route.clone())),
            End::Absent(absence) if absence.lack == Lack::Binding => Some(Identity::Outside(route.clone())),
            End::Unknown | End::Absent(_) => None,
        }
    }
}

/// Each item of an import, with all that its statement says other than where from.
fn imported<'a>(
    text: &'a str,
    anatomy: &'a Anatomy,
    list: &'a List,
    dialect: Dialect,
) -> impl Iterator<Item = String> {
    let spell = move |token: &Token| match (token.role, &text[token.range.clone()]) {
        (Role::Module, spelling) => source(spelling).map_or("", query),
        (Role::Name, _) | (_, "crate" | "self" | "super" | "::") if dialect == Dialect::Rust => "",
        (_, "{" | "}" | "(" | ")" | "," | ";") => "",
        (_, spelling) => spelling,
    };
    let around = anatomy
        .code_in(text, &list.range)
        .filter(|token| !list.items.iter().any(|item| item.contains(&token.range.start)));
    let frame: String = around.map(spell).collect();
    list.items.iter().map(move |item| {
        format!("{frame} {}", anatomy.code_in(text, item).map(spell).collect::<Vec<_>>().join(" ").trim())
    })
}

fn source(quoted: &str) -> Option<&str> {
    quoted.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])
}

/// What tells a bundler to make something else of a module.
fn query(source: &str) -> &str {
    source.find('?').map_or("", |start| &source[start..])
}
