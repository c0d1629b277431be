//! A closer look at a file than its outline, taken only when two versions of it must be compared.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::quality::FixedState;

#[derive(Default)]
pub(crate) struct Anatomy {
    /// In order. Comments are among them.
    pub tokens: Vec<Token>,
    /// The top-level statements, in order.
    pub statements: Vec<Statement>,
    /// What may stand only once, in words, and how often it does.
    pub keys: BTreeMap<String, usize>,
    pub lists: Vec<List>,
}

#[derive(Clone)]
pub(crate) struct Token {
    pub range: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Name,
    /// A name that declares a field, a method, a key, or in Python a parameter.
    Key,
    /// A name that is both a key and a variable, as in `{ name }`.
    Shorthand,
    /// A name or a string that says which module is meant.
    Module,
    Comment,
    Other,
}

pub(crate) struct Statement {
    pub range: Range<usize>,
    pub kind: StatementKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StatementKind {
    /// It gives names to things from elsewhere, and does nothing more.
    Import,
    Declaration,
    Other,
}

/// Items whose order does not matter, with commas between them.
pub(crate) struct List {
    /// The same in every version of the file.
    pub key: String,
    pub kind: ListKind,
    /// All of it: for an import, the statement.
    pub range: Range<usize>,
    pub items: Vec<Range<usize>>,
    /// Whether another item can be put beside those that it has.
    pub is_open: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListKind {
    Imports,
    /// An object, a table or an array in a data file.
    Table,
}

impl Anatomy {
    pub fn key(&mut self, key: String) {
        *self.keys.entry(key).or_default() += 1;
    }

    /// Counts those of `names` that stand more than once among them.
    pub fn siblings(&mut self, names: impl Iterator<Item = String>, describe: impl Fn(&str) -> String) {
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        for pair in names.windows(2).filter(|pair| pair[0] == pair[1]) {
            *self.keys.entry(describe(&pair[0])).or_insert(1) += 1;
        }
    }

    /// Counts a top-level name, whether it is declared or imported.
    pub fn name(&mut self, name: impl std::fmt::Display) {
        self.key(format!("the name {name}"));
    }

    pub fn statement(&mut self, range: Range<usize>, kind: StatementKind) {
        self.statements.push(Statement { range, kind });
    }

    /// An import of `items` from `source`, or with no items, an import that is spelled `source`.
    pub fn import(
        &mut self,
        text: &str,
        source: String,
        range: Range<usize>,
        items: Vec<Range<usize>>,
        is_open: bool,
    ) {
        if items.is_empty() {
            self.key(format!("the import {source}"));
        }
        for item in &items {
            self.key(format!("the import of {} from {source}", words(&text[item.clone()])));
        }
        self.lists.push(List { key: source, kind: ListKind::Imports, range, items, is_open });
    }

    /// The tokens in `range` that are code.
    pub fn code_in<'a>(
        &'a self,
        text: &'a str,
        range: &Range<usize>,
    ) -> impl Iterator<Item = &'a Token> + use<'a> {
        let first = self.tokens.partition_point(|token| token.range.start < range.start);
        let end = range.end;
        let inside = self.tokens[first..].iter().take_while(move |token| token.range.start < end);
        inside.filter(|token| token.role != Role::Comment || is_directive(&text[token.range.clone()]))
    }

    /// A digest of the code in `range`. Line breaks and indentation count, since some languages read them.
    pub fn digest(&self, text: &str, range: &Range<usize>) -> u64 {
        let (mut digest, mut last) = (FixedState::default().build_hasher(), range.start);
        for token in self.code_in(text, range) {
            let gap = text.get(last..token.range.start).unwrap_or_default();
            digest.write_usize(gap.rfind('\n').map_or(0, |newline| gap.len() - newline));
            digest.write(text[token.range.clone()].as_bytes());
            last = token.range.end;
        }
        digest.finish()
    }
}

/// `text` on one line, with single spaces.
pub(crate) fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a compiler, a bundler or a linter acts on this comment.
pub(crate) fn is_directive(comment: &str) -> bool {
    const OPENINGS: [&str; 17] = [
        "go:",
        "+build",
        "export ",
        "line ",
        "cgo",
        "include",
        "@ts-",
        "@jsx",
        "@flow",
        "@vitest-",
        "@jest-",
        "<reference",
        "__PURE__",
        "@__",
        "webpack",
        "type:",
        "-*-",
    ];
    comment.starts_with("#!")
        || OPENINGS
            .iter()
            .any(|opening| comment.trim_start_matches(['/', '*', '#', ' ', '\n']).starts_with(opening))
}
