//! Renames an identifier in one file, token by token. No types are known, so it goes by how a name is reached.

use bstr::ByteSlice;
use githost::{RepoPath, Result};

use crate::anatomy::{Role, Token};
use crate::language::Dialect;
use crate::outline::Route;
use crate::trace::{End, Lack};
use crate::{View, line_at};

#[derive(Clone, Copy)]
pub struct Rename<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Whether `value.old` is meant too, and not only `old` and `module.old`.
    pub includes_members: bool,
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
    /// Whether one of them declares a field, a method or a key.
    pub has_member: bool,
}

impl View<'_> {
    pub fn rename(&mut self, file: &RepoPath, rename: Rename<'_>) -> Result<Renamed> {
        let renamed = self.renamed(file, rename);
        self.sound(renamed)
    }

    fn renamed(&mut self, file: &RepoPath, Rename { old, new, includes_members }: Rename<'_>) -> Renamed {
        let Some(dialect) = Dialect::of(file).filter(|dialect| dialect.is_source()) else {
            return Renamed::Untouched;
        };
        let content = self.content(file);
        let is_part =
            |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        if !content
            .find_iter(old)
            .any(|at| !is_part(content[..at].last()) && !is_part(content.get(at + old.len())))
        {
            return Renamed::Untouched;
        }
        let Some((text, anatomy)) = dialect.anatomy(&content) else { return Renamed::Unreadable };
        let tokens: Vec<_> = anatomy.tokens.into_iter().filter(|token| token.role != Role::Comment).collect();
        let file = File { path: file, text, tokens: &tokens };
        let meant = |view: &mut Self, name: &str| -> Vec<&Token> {
            let named = (0..tokens.len()).filter(|at| file.name_at(*at) == Some(name));
            named
                .filter(|at| file.is_meant(view, *at, includes_members, name == old))
                .map(|at| &tokens[at])
                .collect()
        };
        let found = meant(self, old);
        if found.is_empty() {
            return Renamed::Untouched;
        }
        let is_alike = |taken: &&Token| includes_members || taken.role == Role::Name;
        if let Some(taken) = meant(self, new).into_iter().find(is_alike) {
            return Renamed::Collision(line_at(&content, taken.range.start));
        }
        let (mut renamed, mut copied) = (String::with_capacity(text.len()), 0);
        for token in &found {
            renamed.extend([&text[copied..token.range.start], new]);
            copied = token.range.end;
        }
        let occurrences =
            Occurrences { count: found.len(), has_member: found.iter().any(|token| token.role == Role::Key) };
        Renamed::Text((renamed + &text[copied..]).into(), occurrences)
    }
}

struct File<'a> {
    path: &'a RepoPath,
    text: &'a str,
    tokens: &'a [Token],
}

impl<'a> File<'a> {
    fn spelling(&self, at: usize) -> &'a str {
        &self.text[self.tokens[at].range.clone()]
    }

    fn name_at(&self, at: usize) -> Option<&'a str> {
        matches!(self.tokens[at].role, Role::Name | Role::Key).then(|| self.spelling(at))
    }

    /// What belongs to a dependency keeps its name, and so does a module that is a file.
    fn is_meant(&self, view: &mut View<'_>, at: usize, includes_members: bool, is_old: bool) -> bool {
        let mut start = at;
        while start >= 2
            && matches!(self.spelling(start - 1), "." | "?." | "::")
            && self.name_at(start - 2).is_some()
        {
            start -= 2;
        }
        let follows = |joint: &str| at > 0 && self.spelling(at - 1) == joint;
        let is_member = follows(".") || follows("?.");
        if (start == at && is_member) || self.tokens[at].role == Role::Key {
            return includes_members || !is_member;
        }
        let route = |last: usize| {
            (start..=last).step_by(2).fold(Route::scope(""), |route, at| route.then(self.spelling(at)))
        };
        if start == at && !follows("::") {
            return !is_old
                || !matches!(view.trace(self.path, &route(at)).end, End::Outside | End::Module(_));
        }
        let is_rooted = start < at && (start == 0 || !matches!(self.spelling(start - 1), "." | "?." | "::"));
        match is_rooted.then(|| view.trace(self.path, &route(at - 2)).end) {
            Some(End::Outside) => false,
            Some(End::Module(_)) => {
                !matches!(view.trace(self.path, &route(at)).end, End::Outside | End::Module(_))
            }
            Some(End::Absent(root)) if root.lack == Lack::Binding && self.is_foreign(start, is_member) => {
                false
            }
            _ if is_member => includes_members,
            // What follows `::` in an import is known by the name that the file then has for it.
            _ => !matches!(
                view.trace(self.path, &Route::scope("").then(self.spelling(at))).end,
                End::Outside | End::Module(_)
            ),
        }
    }

    /// Whether a name that the file does not declare is a global, such as `Math`, or a crate.
    fn is_foreign(&self, at: usize, is_member: bool) -> bool {
        let name = self.spelling(at);
        if is_member {
            name.starts_with(char::is_uppercase)
                || matches!(name, "console" | "process" | "window" | "document" | "globalThis")
        } else {
            matches!(name, "std" | "core" | "alloc" | "Vec" | "String" | "Box" | "Option" | "Result")
        }
    }
}
