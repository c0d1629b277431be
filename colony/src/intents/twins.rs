//! Finds the same need declared again in other words.
//!
//! Two titles are twins when they come down to the same words, after filler is dropped and endings
//! and synonyms are folded. One word more or less is another need: "Test the rate limit" is not
//! "Add a rate limit". A miss costs some duplicate work, and a false match would lose a need.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use githost::RepoPath;
use rust_stemmers::{Algorithm, Stemmer};

use super::Intent;
use crate::area::PathIndex;
use crate::{Area, IntentId};

const FILLER: &str = "a an the to of in on for at by with and it its is be should must please we our need needs new \
                      add adds adding implement introduce create support provide make apply so that this";
/// Each group stands for its first word.
const SYNONYMS: [&str; 10] = [
    "remove delete drop eliminate",
    "fix repair correct resolve mend",
    "upgrade bump update",
    "document docs doc documentation",
    "config configuration settings",
    "auth authentication",
    "validate validation verify",
    "api endpoint",
    "directory folder dir",
    "database db",
];
/// After these, what goes where matters.
const DIRECTED: &str = "convert rename move replace migrate translate port switch change from into before after instead than over";

#[derive(Debug, Clone, Default)]
pub(super) struct Twins(PathIndex<u64, IntentId>);

impl Twins {
    pub fn insert(&mut self, intent: &Intent) {
        let key = key(&gist(&intent.title));
        roots(intent).for_each(|root| self.0.insert(key, &root, intent.id));
    }

    pub fn remove(&mut self, intent: &Intent) {
        let key = key(&gist(&intent.title));
        roots(intent).for_each(|root| self.0.remove(key, &root, intent.id));
    }

    /// An indexed intent that asks the same of the same files as `new`.
    pub fn find<'a>(
        &self,
        new: &Intent,
        intent: impl Fn(IntentId) -> Option<&'a Intent>,
    ) -> Option<IntentId> {
        /// Twins come to light at once, so a long search only means many namesakes.
        const CANDIDATES: usize = 32;
        let said = gist(&new.title);
        let is_twin = |old: &&Intent| {
            let (old_why, new_why) = (gist(&old.why), gist(&new.why));
            // A title such as "Fix bug" says too little, and then the whys must agree.
            let whys_differ = old_why != new_why && !old_why.is_empty() && !new_why.is_empty();
            let adds_nothing = new
                .acceptance
                .iter()
                .all(|line| old.acceptance.iter().any(|known| gist(known) == gist(line)));
            say_the_same(&old.title, &new.title)
                && have_same_files(old, new)
                && adds_nothing
                && !(said.len() < 3 && whys_differ)
        };
        let root = roots(new).next().filter(|_| !said.is_empty())?;
        self.0
            .around(key(&said), &root)
            .take(CANDIDATES)
            .filter_map(|(_, id)| intent(id))
            .find(is_twin)
            .map(|twin| twin.id)
    }
}

/// Where two titles hinge on the same word, as "copy a to b" does, each side must agree.
fn say_the_same(one: &str, other: &str) -> bool {
    let sides = |text: &str, hinge: &str| {
        let text = text.to_lowercase();
        text.split_once(&format!(" {hinge} ")).map(|(before, after)| (gist(before), gist(after)))
    };
    let agree = |hinge| sides(one, hinge).zip(sides(other, hinge)).is_none_or(|(one, other)| one == other);
    gist(one) == gist(other) && "to then with for by in on".split(' ').all(agree)
}

/// Whether `old`'s footprint takes in all of `new`'s. Otherwise part of the new need would be lost.
fn have_same_files(old: &Intent, new: &Intent) -> bool {
    let is_covered = |area: &Area| {
        old.footprint.iter().any(|old| old == area || area.path().is_some_and(|path| old.covers(path)))
    };
    old.footprint.is_empty() == new.footprint.is_empty() && new.footprint.iter().all(is_covered)
}

fn roots(intent: &Intent) -> impl Iterator<Item = RepoPath> {
    intent
        .footprint
        .iter()
        .map(|area| area.root().clone())
        .chain(intent.footprint.is_empty().then(RepoPath::default))
}

fn key(gist: &[String]) -> u64 {
    foldhash::fast::FixedState::default().hash_one(gist)
}

/// The words that carry a text's meaning: sorted, unless their order is part of it.
fn gist(text: &str) -> Vec<String> {
    let (text, stemmer) = (text.to_lowercase().replace(" -", " minus"), Stemmer::create(Algorithm::English));
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let is_separator = |c: char| c.is_whitespace() || "-_/,;:'\"`()".contains(c);
    let words = text.split(is_separator).map(|word| word.trim_matches('.')).filter(|word| !word.is_empty());
    let is_directed = words.clone().any(|word| is_among(DIRECTED, word));
    let fold = |word| {
        let group = SYNONYMS.iter().find(|group| is_among(group, word));
        stemmer.stem(group.and_then(|group| group.split(' ').next()).unwrap_or(word)).into_owned()
    };
    let words = words.filter(|word| !is_among(FILLER, word)).map(fold);
    if is_directed { words.collect() } else { words.collect::<BTreeSet<_>>().into_iter().collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewordings_have_one_gist_and_similar_titles_do_not() {
        let reworded = [
            ("Add rate limiting to /api/links", "Rate-limit the links API"),
            ("Delete the unused imports", "Remove unused imports."),
            ("Fix the flaky upload test", "Repair flaky tests for uploads"),
        ];
        let similar = [
            ("Add retries to upload", "Remove retries from upload"),
            ("Set the timeout to 30", "Set the timeout to 60"),
            ("Convert JSON to YAML", "Convert YAML to JSON"),
            ("Rate-limit the links API", "Test the links API rate limit"),
            ("Cache failed lookups", "Do not cache failed lookups"),
            ("Support C++", "Support C#"),
            ("Copy staging data to production", "Copy production data to staging"),
            ("Sort by name then date", "Sort by date then name"),
            ("Set offset to -1", "Set offset to 1"),
            ("Upgrade to 1.2", "Upgrade to 2.1"),
        ];
        reworded.iter().for_each(|(one, other)| assert!(say_the_same(one, other), "{one}"));
        similar.iter().for_each(|(one, other)| assert!(!say_the_same(one, other), "{one}"));
    }
}
