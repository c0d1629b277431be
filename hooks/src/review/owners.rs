//! Reads trunk's `CODEOWNERS`.

use std::sync::{Arc, LazyLock};

use colony::{Concern, ConcernKind, text::listed};
use config::PathPatterns;
use githost::tree::{Change, Finder};
use githost::{ObjectId, RepoPath, Result};
use quick_cache::sync::Cache;

use crate::lanes::Context;
use crate::text;

/// The first that is there counts.
const PLACES: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

struct Rule {
    pattern: PathPatterns,
    /// A pattern that ends in `/*` does not reach into folders.
    is_shallow: bool,
    owners: Vec<String>,
}

static PARSED: LazyLock<Cache<ObjectId, Arc<[Rule]>>> = LazyLock::new(|| Cache::new(32));

pub fn owned(Context { objects, colony, trunk, .. }: Context<'_>, writes: &[Change]) -> Result<Vec<Concern>> {
    let mut finder = Finder::new(objects);
    let mut places = PLACES.iter().filter(|_| colony.policy.review.codeowners);
    let Some(file) = places
        .find_map(|place| RepoPath::parse(place).and_then(|path| finder.lookup(trunk, &path)).transpose())
        .transpose()?
    else {
        return Ok(Vec::new());
    };
    let rules = PARSED.get_or_insert_with(&file.id, || {
        let content = text::content(objects, Some(file))?.unwrap_or_default();
        Ok::<_, githost::Error>(
            String::from_utf8_lossy(&content)
                .trim_start_matches('\u{feff}')
                .lines()
                .filter_map(Rule::parse)
                .collect(),
        )
    })?;
    let concern = |write: &Change| {
        let Rule { owners, .. } =
            rules.iter().rfind(|rule| rule.covers(&write.path)).filter(|rule| !rule.owners.is_empty())?;
        let text = colony::text::line(&format!("CODEOWNERS asks for {}", listed(owners)));
        Some(Concern::new(ConcernKind::Owned(owners.clone()), text).at(&write.path))
    };
    Ok(writes.iter().filter_map(concern).collect())
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let line = line.replace("\\ ", "\0");
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let pattern = words.next()?.replace('\0', " ");
        Some(Self {
            is_shallow: pattern.ends_with("/*"),
            pattern: vec![pattern].try_into().ok()?,
            owners: words.map(String::from).collect(),
        })
    }

    fn covers(&self, path: &RepoPath) -> bool {
        self.pattern.matches(path.as_bytes())
            && !(self.is_shallow && self.pattern.matches(path.parent().as_bytes()))
    }
}
