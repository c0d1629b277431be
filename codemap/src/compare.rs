//! How versions of one file differ, as code.

use std::collections::BTreeSet;

use crate::anatomy::{Anatomy, Role, StatementKind, words};
use crate::language::Dialect;
use crate::outline::{Binding, Meaning, Outline, Reach, Scope};

/// A way for a file to change that leaves true all that was read in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drift {
    Comments,
    /// Top-level declarations or imports were added, under new names.
    Additions,
}

/// `None` if anything else has changed, or either version cannot be read.
pub(crate) fn drift(dialect: Dialect, old: &[u8], new: &[u8]) -> Option<Drift> {
    let ((old_text, old_parts), (new_text, new_parts)) =
        dialect.is_source().then(|| dialect.anatomy(old).zip(dialect.anatomy(new)))??;
    let whole = |text: &str, parts: &Anatomy| {
        let start = parts.code_in(text, &(0..text.len())).next().map_or(0, |token| token.range.start);
        parts.digest(text, &(start..text.len()))
    };
    if whole(old_text, &old_parts) == whole(new_text, &new_parts) {
        return Some(Drift::Comments);
    }

    let mut kept = statements(old_text, &old_parts).peekable();
    let only_adds = statements(new_text, &new_parts).all(|(digest, kind)| {
        kept.next_if(|(old, _)| *old == digest).is_some() || kind == StatementKind::Declaration
    });
    (only_adds
        && kept.next().is_none()
        && listed(old_text, &old_parts).is_subset(&listed(new_text, &new_parts))
        && keeps_order(&old_parts, &new_parts)
        && directives(old_text, &old_parts) == directives(new_text, &new_parts)
        && keeps_names(&dialect.outline(old), &dialect.outline(new)))
    .then_some(Drift::Additions)
}

/// Something that stands twice in `merged`, and more often than on either side, in words.
pub fn new_duplicate(dialect: Dialect, merged: &[u8], sides: [&[u8]; 2]) -> Option<String> {
    let (_, Anatomy { mut keys, .. }) = dialect.anatomy(merged)?;
    keys.retain(|_, count| *count > 1);
    for side in sides {
        if keys.is_empty() {
            break;
        }
        let (_, side) = dialect.anatomy(side)?;
        keys.retain(|key, count| side.keys.get(key).is_none_or(|had| had < count));
    }
    keys.into_keys().next()
}

fn statements<'a>(text: &'a str, parts: &'a Anatomy) -> impl Iterator<Item = (u64, StatementKind)> {
    let statements = parts.statements.iter().filter(|statement| statement.kind != StatementKind::Import);
    statements.map(|statement| (parts.digest(text, &statement.range), statement.kind))
}

/// Each list, and each of its items.
fn listed<'a>(text: &str, parts: &'a Anatomy) -> BTreeSet<(&'a str, String)> {
    let items = parts.lists.iter().flat_map(|list| {
        list.items
            .iter()
            .map(|item| words(&text[item.clone()]))
            .chain([String::new()])
            .map(|item| (list.key.as_str(), item))
    });
    items.collect()
}

/// Modules are loaded in the order of their imports, and a first `__all__` hides what it leaves out.
fn keeps_order(old: &Anatomy, new: &Anatomy) -> bool {
    let has_all = |parts: &Anatomy| parts.lists.iter().any(|list| list.key == "__all__");
    let mut later = new.lists.iter();
    has_all(old) == has_all(new) && old.lists.iter().all(|list| later.any(|it| it.key == list.key))
}

/// The comments between statements that a tool acts on.
fn directives<'a>(text: &'a str, parts: &'a Anatomy) -> Vec<&'a str> {
    let is_between = |start: usize| {
        let next = parts.statements.partition_point(|statement| statement.range.end <= start);
        parts.statements.get(next).is_none_or(|statement| start < statement.range.start)
    };
    let comments = parts.code_in(text, &(0..text.len())).filter(|token| token.role == Role::Comment);
    comments.filter(|token| is_between(token.range.start)).map(|token| &text[token.range.clone()]).collect()
}

/// Whether each name that `old` has, or uses, still means what it did.
fn keeps_names(old: &Outline, new: &Outline) -> bool {
    let is_kept = |old: &Binding, new: &Binding| match (&old.meaning, &new.meaning) {
        (Meaning::Declared(old), Meaning::Declared(new)) => {
            old.head == new.head && old.members_changed_in(new).next().is_none()
        }
        _ => old == new,
    };
    let (Some(before), Some(after)) = (old.scope(""), new.scope("")) else { return false };
    let taken_in = |scope: &'_ Scope| scope.globs.iter().filter(|(_, reach)| *reach != Reach::Export).count();
    taken_in(before) == taken_in(after)
        && before.bindings.iter().all(|binding| {
            let (had, has) =
                (&before.bindings[before.named(&binding.name)], &after.bindings[after.named(&binding.name)]);
            let is_local = |binding: &&Binding| binding.reach != Reach::Export;
            has.iter().any(|new| is_kept(binding, new))
                && has.iter().filter(is_local).count() == had.iter().filter(is_local).count()
        })
}
