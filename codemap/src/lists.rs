//! Merges additions that both sides made to one import list or table, which clash as lines of text.
//!
//! The change's additions are taken out, the rest is merged as text, and they are put into the result.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::anatomy::{Anatomy, List, ListKind, words};
use crate::language::Dialect;

pub struct ListMerge {
    dialect: Dialect,
    /// The change without its additions.
    pub rest: String,
    pub kind: ListKind,
    /// By the key of their list.
    additions: Vec<(String, Vec<String>)>,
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
            let (had, has) = (original.map(|list| base.items(list)).unwrap_or_default(), change.items(list));
            let added: Vec<_> = list
                .items
                .iter()
                .map(|item| &change.text[item.clone()])
                .filter(|item| !had.contains(&normal(item)))
                .collect();
            let is_contested = match original {
                Some(original) => {
                    !added.is_empty() && trunk.text[theirs.range.clone()] != base.text[original.range.clone()]
                }
                None => list.kind == ListKind::Imports && !base.lists.contains_key(&list.key),
            };
            let fits = theirs.is_open || added.iter().all(|item| trunk.items(theirs).contains(&normal(item)));
            // A comment would be lost with the rest of the list's text.
            let keeps_comments =
                change.remarks(list) == original.map(|list| base.remarks(list)).unwrap_or_default();
            if !(is_contested && fits && keeps_comments && had.iter().all(|item| has.contains(item))) {
                continue;
            }
            let (replaced, instead) = match original {
                Some(original) => (list.range.clone(), &base.text[original.range.clone()]),
                None => (whole_lines(change.text, &list.range), ""),
            };
            rest.extend([change.text.get(copied..replaced.start)?, instead]);
            (copied, kind) = (replaced.end, Some(list.kind));
            additions.push((list.key.clone(), added.into_iter().map(String::from).collect()));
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
            let is_sorted = present.is_sorted();
            for item in added.iter().filter(|item| !present.contains(&normal(item))) {
                let next = present.iter().position(|other| is_sorted && *other > normal(item));
                insertions.push(match next {
                    Some(next) => (list.items[next].start, format!("{item}{separator}")),
                    None => (list.items.last()?.end, format!("{separator}{item}")),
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

    /// What stands among the items, apart from punctuation.
    fn remarks(&self, list: &List) -> String {
        let starts = [list.range.start].into_iter().chain(list.items.iter().map(|item| item.end));
        let gaps = starts.zip(list.items.iter().map(|item| item.start).chain([list.range.end]));
        let comments = gaps.filter_map(|(start, end)| {
            let gap = self.text.get(start..end)?;
            Some(&gap[["// ", "/*", "# "].iter().filter_map(|opening| gap.find(opening)).min()?..])
        });
        comments.flat_map(str::chars).filter(|c| c.is_alphanumeric()).collect()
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

fn normal(item: &str) -> String {
    words(item).replace('\'', "\"")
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
