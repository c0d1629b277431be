//! Renames an identifier in one file, token by token. No types are known, so it goes by how a name is reached.

use githost::{RepoPath, Result};

use crate::anatomy::{Anatomy, ListKind, Role, Token};
use crate::guard::words;
use crate::language::Dialect;
use crate::outline::{Outline, Route};
use crate::trace::{End, Lack};
use crate::{View, line_at};

#[derive(Clone, Copy)]
pub struct Rename<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Whether it is of a field or a method, and so of every `value.old`. Otherwise it is of a top-level declaration.
    pub is_member: bool,
}

pub enum Renamed {
    Untouched,
    Text(Vec<u8>, Occurrences),
    /// The new name is in use on this line.
    Collision(usize),
    /// The file has the old name in its text, and cannot be read as code.
    Unreadable,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Occurrences {
    pub count: usize,
    /// Whether one of them declares what is renamed.
    pub has_declaration: bool,
}

impl View<'_> {
    pub fn rename(&mut self, file: &RepoPath, rename: Rename<'_>) -> Result<Renamed> {
        let renamed = self.renamed(file, rename);
        self.sound(renamed)
    }

    fn renamed(&mut self, path: &RepoPath, Rename { old, new, is_member }: Rename<'_>) -> Renamed {
        let Some(dialect) = Dialect::of(path).filter(|dialect| dialect.is_source()) else {
            return Renamed::Untouched;
        };
        let content = self.content(path);
        if words(&content, old).next().is_none() {
            return Renamed::Untouched;
        }
        let Some(((text, mut anatomy), outline)) = dialect.anatomy(&content).zip(self.outline(path)) else {
            return Renamed::Unreadable;
        };
        if !is_member && !self.knows_declaration(path, &outline, old) {
            return Renamed::Untouched;
        }
        anatomy.tokens.retain(|token| token.role != Role::Comment);
        let file = File { path, text, anatomy: &anatomy };
        let named = |name| (0..anatomy.tokens.len()).filter(move |at| file.name_at(*at) == Some(name));
        let found: Vec<&Token> = named(old)
            .filter(|at| file.is_meant(self, *at, is_member))
            .map(|at| &anatomy.tokens[at])
            .collect();
        let is_in_the_way =
            |at: &usize| if is_member { file.is_meant(self, *at, true) } else { file.stands_alone(*at) };
        if found.is_empty() {
            return Renamed::Untouched;
        } else if let Some(taken) = named(new).find(is_in_the_way) {
            return Renamed::Collision(line_at(&content, anatomy.tokens[taken].range.start));
        }

        let (mut renamed, mut copied) = (String::with_capacity(text.len()), 0);
        for token in &found {
            let spelling = match token.role {
                Role::Shorthand if is_member => [new, ": ", old],
                Role::Shorthand => [old, ": ", new],
                _ => [new, "", ""],
            };
            renamed.extend([&text[copied..token.range.start]].into_iter().chain(spelling));
            copied = token.range.end;
        }
        let has_declaration =
            if is_member { found.iter().any(|token| token.role == Role::Key) } else { outline.declares(old) };
        Renamed::Text((renamed + &text[copied..]).into(), Occurrences { count: found.len(), has_declaration })
    }

    /// Whether the file declares `name` at its top level, or reaches a file in the tree that does.
    fn knows_declaration(&mut self, file: &RepoPath, outline: &Outline, name: &str) -> bool {
        let mut routes = outline
            .uses
            .iter()
            .map(|used| &used.route)
            .filter(|route| route.names.iter().any(|it| it == name));
        outline.declares(name)
            || routes
                .any(|route| matches!(self.trace(file, route).end, End::Declared(it) if it.name() == name))
    }
}

#[derive(Clone, Copy)]
struct File<'a> {
    path: &'a RepoPath,
    text: &'a str,
    anatomy: &'a Anatomy,
}

impl<'a> File<'a> {
    fn spelling(self, at: usize) -> &'a str {
        &self.text[self.anatomy.tokens[at].range.clone()]
    }

    fn name_at(self, at: usize) -> Option<&'a str> {
        matches!(self.anatomy.tokens[at].role, Role::Name | Role::Key | Role::Shorthand)
            .then(|| self.spelling(at))
    }

    /// The `.` or `::` before the token.
    fn joint(self, at: usize) -> Option<&'a str> {
        Some(self.spelling(at.checked_sub(1)?)).filter(|joint| matches!(*joint, "." | "?." | "::"))
    }

    /// Whether it is looked up among the file's own names.
    fn stands_alone(self, at: usize) -> bool {
        self.anatomy.tokens[at].role != Role::Key
            && (self.joint(at).is_none() || self.bound_by_import(at).is_some())
    }

    /// What belongs to a dependency keeps its name, and so does a module that is a file.
    fn is_meant(self, view: &mut View<'_>, at: usize, is_member: bool) -> bool {
        let mut trace = |names: &mut dyn Iterator<Item = usize>| {
            view.trace(self.path, &names.fold(Route::scope(""), |route, at| route.then(self.spelling(at))))
                .end
        };
        let is_ours = |end: End| !matches!(end, End::Outside | End::Module(_));
        if self.stands_alone(at) && is_member {
            return self.anatomy.tokens[at].role == Role::Shorthand;
        } else if self.stands_alone(at) {
            return is_ours(trace(&mut [self.bound_by_import(at).unwrap_or(at)].into_iter()));
        }
        let mut start = at;
        while start >= 2 && self.joint(start).is_some() && self.name_at(start - 2).is_some() {
            start -= 2;
        }
        let follows_value = self.joint(at) != Some("::");
        match (start < at && self.joint(start).is_none()).then(|| trace(&mut (start..at).step_by(2))) {
            _ if start < at && self.spelling(at - 2) == "exports" => !is_member,
            Some(End::Outside) => false,
            Some(End::Module(_)) => !is_member && is_ours(trace(&mut (start..=at).step_by(2))),
            Some(End::Absent(root))
                if root.lack == Lack::Binding && self.is_foreign(start, follows_value) =>
            {
                false
            }
            Some(End::Declared(_)) => is_member,
            _ => is_member || !(follows_value || self.spelling(start) == "Self"),
        }
    }

    /// For a token of an import, the one that says what the file calls it.
    fn bound_by_import(self, at: usize) -> Option<usize> {
        let start = self.anatomy.tokens[at].range.start;
        let items = self
            .anatomy
            .lists
            .iter()
            .filter(|list| list.kind == ListKind::Imports)
            .flat_map(|list| &list.items);
        items.into_iter().find(|item| item.contains(&start))?;
        let is_aliased = at + 2 < self.anatomy.tokens.len() && self.spelling(at + 1) == "as";
        Some(if is_aliased { at + 2 } else { at })
    }

    /// Whether a name that the file does not declare is a global, such as `Math`, or a crate.
    fn is_foreign(self, at: usize, is_value: bool) -> bool {
        let name = self.spelling(at);
        if is_value {
            name.starts_with(char::is_uppercase)
                || matches!(name, "console" | "process" | "window" | "document" | "globalThis")
        } else {
            matches!(name, "std" | "core" | "alloc" | "Vec" | "String" | "Box" | "Option" | "Result")
        }
    }
}
