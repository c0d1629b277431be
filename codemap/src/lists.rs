//! Merges additions that both sides made to one import list or table, which clash as lines of text.
//!
//! The change's additions are taken out, the rest is merged as text, and they are put into the result.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::anatomy::{Anatomy, List, ListKind};
use crate::language::Dialect;

pub struct ListMerge {
    dialect: Dialect,
    /// The change without its additions.
    pub rest: String,
    pub kind: ListKind,
    /// By the key of their list.
    additions: Vec<(String, Vec<Addition>)>,
}

struct Addition {
    text: String,
    /// The next item that the list already had, if it is not last.
    before: Option<String>,
    /// Whether its author kept the list sorted.
    is_sorted: bool,
}

struct Version<'a> {
    text: &'a str,
    /// By key. A key that several have stands for none.
    lists: BTreeMap<String, Option<List>>,
}

impl ListMerge {
    /// `None` unless `change` only adds to some list that `trunk` has changed too.
    pub fn new(dialect: Dialect, base: &[u8], trunk: &[u8], change: &[u8]) -> Option<Self> {
        let (base, trunk, change) =
            (Version::of(dialect, base)?, Version::of(dialect, trunk)?, Version::of(dialect, change)?);
        let mut lists: Vec<_> = change.lists.values().flatten().collect();
        lists.sort_by_key(|list| list.range.start);
        let (mut rest, mut copied, mut additions, mut kind) = (String::new(), 0, Vec::new(), None);
        for list in lists {
            let Some(theirs) = trunk.list(&list.key).filter(|_| list.range.start >= copied) else { continue };
            let original = base.list(&list.key);
            let had = original.map(|list| base.items(list)).unwrap_or_default();
            let (added, remainder) = change.additions(list, &had);
            let (replaced, instead) = match original.map(|original| &base.text[original.range.clone()]) {
                Some(original)
                    if !added.is_empty()
                        && trunk.text[theirs.range.clone()] != *original
                        && bare(&remainder) == bare(original) =>
                {
                    (list.range.clone(), original)
                }
                None if list.kind == ListKind::Imports
                    && !base.lists.contains_key(&list.key)
                    && bare(&remainder) == trunk.frame(theirs) =>
                {
                    (whole_lines(change.text, &list.range), "")
                }
                _ => continue,
            };
            if theirs.is_open || added.iter().all(|item| trunk.items(theirs).contains(&normal(&item.text))) {
                rest.extend([change.text.get(copied..replaced.start)?, instead]);
                (copied, kind) = (replaced.end, Some(list.kind));
                additions.push((list.key.clone(), added));
            }
        }
        Some(Self { dialect, rest: rest + &change.text[copied..], kind: kind?, additions })
    }

    /// Puts the additions into `merged`, which is trunk's version merged with [`Self::rest`].
    pub fn finish(&self, merged: &[u8]) -> Option<Vec<u8>> {
        let merged = Version::of(self.dialect, merged)?;
        let mut insertions = Vec::new();
        for (key, added) in &self.additions {
            let list = merged.list(key)?;
            let (present, separator) = (merged.items(list), merged.separator(list));
            for Addition { text, before, is_sorted } in
                added.iter().filter(|item| !present.contains(&normal(&item.text)))
            {
                let next = match before {
                    _ if *is_sorted && present.is_sorted() => {
                        present.iter().position(|other| *other > normal(text))
                    }
                    Some(before) => Some(present.iter().position(|other| other == before)?),
                    None => None,
                };
                insertions.push(match next {
                    Some(next) => (list.items[next].start, format!("{text}{separator}")),
                    None => (merged.end_of(list)?, format!("{separator}{text}")),
                });
            }
        }
        insertions.sort_by_key(|(at, _)| *at);
        let (mut text, mut copied) = (String::new(), 0);
        for (at, insertion) in &insertions {
            text.extend([&merged.text[copied..*at], insertion]);
            copied = *at;
        }
        Some((text + &merged.text[copied..]).into())
    }
}

impl<'a> Version<'a> {
    fn of(dialect: Dialect, content: &'a [u8]) -> Option<Self> {
        let (text, Anatomy { lists: found, .. }) = dialect.anatomy(content)?;
        let mut lists = BTreeMap::new();
        for list in found {
            lists.entry(list.key.clone()).and_modify(|known| *known = None).or_insert(Some(list));
        }
        Some(Self { text, lists })
    }

    fn list(&self, key: &str) -> Option<&List> {
        self.lists.get(key)?.as_ref()
    }

    fn items(&self, list: &List) -> Vec<String> {
        list.items.iter().map(|item| normal(&self.text[item.clone()])).collect()
    }

    /// The items that are not among `had`, and the list's text without them.
    fn additions(&self, list: &List, had: &[String]) -> (Vec<Addition>, String) {
        let (items, had) = (self.items(list), foldhash::HashSet::from_iter(had));
        let (mut added, mut kept, mut end, mut before, is_sorted) =
            (Vec::new(), Vec::new(), list.range.end, None, items.is_sorted());
        for (range, item) in list.items.iter().zip(items).rev() {
            if had.contains(&item) {
                before = Some(item);
            } else {
                added.push(Addition {
                    text: self.text[range.clone()].into(),
                    before: before.clone(),
                    is_sorted,
                });
                kept.push(&self.text[range.end..std::mem::replace(&mut end, range.start)]);
            }
        }
        added.reverse();
        (added, [&self.text[list.range.start..end]].into_iter().chain(kept.into_iter().rev()).collect())
    }

    /// All of a list but its items.
    fn frame(&self, list: &List) -> String {
        bare(&self.additions(list, &[]).1)
    }

    /// Where the last item ends, unless a comment on it would then be on another.
    fn end_of(&self, list: &List) -> Option<usize> {
        let end = list.items.last()?.end;
        let rest_of_line = self.text[end..list.range.end].lines().next().unwrap_or_default();
        (!rest_of_line.trim_start_matches([' ', '\t', ',']).starts_with(['/', '#'])).then_some(end)
    }

    /// Items that have a line each get another. A list that flows over lines keeps flowing.
    fn separator(&self, list: &List) -> String {
        let indentation = |item: &Range<usize>| {
            let before = &self.text[..item.start];
            Some(
                &before
                    [before.trim_end_matches([' ', '\t']).strip_suffix('\n')?.trim_end_matches('\r').len()..],
            )
        };
        let own_lines: Option<Vec<_>> = list.items.iter().map(indentation).collect();
        format!(",{}", own_lines.and_then(|mut lines| lines.pop()).unwrap_or(" "))
    }
}

/// `text` without what `is_dropped` outside its strings.
fn without(text: &str, is_dropped: impl Fn(char) -> bool) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let is_kept = |c: &char| {
        let was_quoted = quote.is_some();
        match quote {
            Some(open) if *c == open && !is_escaped => quote = None,
            None if matches!(c, '"' | '\'') => quote = Some(*c),
            _ => {}
        }
        is_escaped = *c == '\\' && !is_escaped;
        was_quoted || !is_dropped(*c)
    };
    text.chars().filter(is_kept).collect()
}

fn normal(item: &str) -> String {
    without(item, char::is_whitespace)
}

/// A list's text without what a formatter adds as it grows.
fn bare(list: &str) -> String {
    without(list, |c| c.is_whitespace() || ",{}()".contains(c))
}

/// `range` with its indentation and line ending, if nothing else is on its lines.
fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    let (before, after) = (
        text[..range.start].trim_end_matches([' ', '\t']),
        text[range.end..].trim_start_matches([' ', '\r']),
    );
    match after.strip_prefix('\n').filter(|_| before.is_empty() || before.ends_with('\n')) {
        Some(after) => before.len()..text.len() - after.len(),
        None => range.clone(),
    }
}
