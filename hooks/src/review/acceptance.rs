//! Checks those lines of an intent's acceptance that state a fact about the tree.

use std::sync::LazyLock;

use bstr::ByteSlice;
use colony::Proposal;
use githost::{ObjectId, RepoPath, Result, tree};
use regex::Regex;

use crate::lanes::Context;
use crate::text;

static FACT: LazyLock<Regex> = LazyLock::new(|| {
    let export = r"(?<verb>exports|does\ not\ export)\ `?(?:(?:async|function|const|class|type|interface|def|pub|fn|func|struct|enum)\ )*(?<whole>(?<name>[\w$]+)(?:[(<][^`]*?)?)`?";
    Regex::new(&format!(r"(?x)^`?(?<path>[^\s`]*[./][^\s`]+)`?\ (?:(?<there>exists)|is\ deleted|does\ not\ exist|{export})\.?$")).expect("this is a valid pattern")
});

/// The lines that `tree` plainly does not meet.
pub fn unmet<'a>(context: Context<'a>, proposal: &Proposal, tree: ObjectId) -> Result<Vec<&'a String>> {
    let live = context.colony.intent(proposal.intent.id).filter(|_| context.colony.policy.review.enabled);
    let lines = live.into_iter().flat_map(|live| &live.intent.acceptance);
    lines
        .filter_map(|line| {
            settle(context, tree, line).map(|is_met| (is_met == Some(false)).then_some(line)).transpose()
        })
        .collect()
}

/// `None` if it takes judgement.
pub fn settle(
    Context { objects, code, .. }: Context<'_>,
    tree: ObjectId,
    line: &str,
) -> Result<Option<bool>> {
    let Some((path, fact)) =
        FACT.captures(line).and_then(|fact| Some((RepoPath::parse(&fact["path"]).ok()?, fact)))
    else {
        return Ok(None);
    };
    let entry = tree::lookup(objects, tree, &path)?;
    let Some(verb) = fact.name("verb") else {
        return Ok(Some(entry.is_some() == fact.name("there").is_some()));
    };
    let outline = code.outlines.of(objects, &path, entry)?;
    let is_exported = if entry.is_some() {
        outline.and_then(|outline| outline.exports(&fact["name"]))
    } else {
        Some(false)
    };
    if fact["whole"] == fact["name"] || is_exported != Some(true) {
        return Ok(is_exported.map(|is_exported| is_exported == (verb.as_str() == "exports")));
    }
    // A signature can be spelled in many ways, so only finding it proves anything.
    let squeezed = |text: &[u8]| text.fields().collect::<Vec<_>>().concat();
    let is_found = squeezed(&text::content(objects, entry)?.unwrap_or_default())
        .contains_str(squeezed(fact["whole"].as_bytes()));
    Ok(is_found.then(|| verb.as_str() == "exports"))
}
