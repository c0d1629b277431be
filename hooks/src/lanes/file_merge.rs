//! Merges one file that both trunk and a change have changed.

use colony::Code;
use config::MergePolicy;
use githost::{Entry, Kind, Overlay, RepoPath, Result};
use gix_attributes::State;
use notes::MergeRule;

use super::trunk_view::TrunkView;
use crate::attributes::attribute;
use crate::text::{self, Clash, OnClash};

/// Generated files, in which two clean edits can add up to an invalid whole.
const LOCKFILES: [&str; 16] = [
    "Cargo.lock",
    "Gemfile.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "composer.lock",
    "deno.lock",
    "flake.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "pdm.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "uv.lock",
    "yarn.lock",
];

pub struct Versions {
    pub base: Entry,
    pub trunk: Entry,
    pub change: Entry,
}

pub enum FileMerge {
    Merged(Entry, MergeRule),
    /// The text follows the path in a sentence.
    Refused(Code, String),
}

pub fn merge_file(
    objects: &mut Overlay<'_>,
    view: &mut TrunkView<'_>,
    policy: &MergePolicy,
    path: &RepoPath,
    Versions { base, trunk, change }: Versions,
) -> Result<FileMerge> {
    let conflict = |what: &str| Ok(FileMerge::Refused(Code::Conflict, what.to_owned()));
    if let Some(entry) = one_sided(base, trunk, change) {
        return Ok(FileMerge::Merged(entry, MergeRule::OneSided));
    }
    // A mode or a pointer is set outright, so setting it twice loses nothing.
    if trunk == change && (!change.is_file() || change.id == base.id) {
        return Ok(FileMerge::Merged(trunk, MergeRule::AlreadyOnTrunk));
    }
    if ![base, trunk, change].iter().all(|entry| entry.is_file()) {
        return conflict("was changed on trunk too, and links and submodules do not merge");
    }
    let mode = one_sided(base.mode, trunk.mode, change.mode).unwrap_or(change.mode);
    if let Some(id) = one_sided(base.id, trunk.id, change.id) {
        return Ok(FileMerge::Merged(Entry { mode, id }, MergeRule::OneSided));
    }
    if trunk.id == change.id {
        return Ok(repeated());
    }

    let by_policy = if policy.insertions { OnClash::JoinInsertions } else { OnClash::Refuse };
    let on_clash = match attribute(objects, |file| view.entry(file), path, "merge")? {
        _ if !policy.text => {
            return Ok(FileMerge::Refused(Code::StaleRead, "changed after you read it".into()));
        }
        State::Value(driver) if driver.as_ref().as_bstr() == "union" => OnClash::Union,
        State::Value(driver) if driver.as_ref().as_bstr() == "text" => by_policy,
        State::Value(_) | State::Unset => {
            return conflict("was changed on trunk too, and .gitattributes rules out merging it as text");
        }
        State::Unspecified if LOCKFILES.iter().any(|name| name.as_bytes() == path.file_name()) => {
            return conflict("was changed on trunk too, and a lockfile must be generated again");
        }
        State::Set | State::Unspecified => by_policy,
    };
    let [base_text, trunk_text, change_text] =
        [base, trunk, change].map(|entry| text::content(objects, Some(entry)));
    let (Some(base_text), Some(trunk_text), Some(change_text)) = (base_text?, trunk_text?, change_text?)
    else {
        return conflict("was changed on trunk too, and is binary or too large to merge");
    };
    match text::merge(&base_text, &trunk_text, &change_text, on_clash) {
        Ok(merged) => {
            let id = objects.write(Kind::Blob, merged.text, Some(trunk.id))?;
            Ok(FileMerge::Merged(Entry { mode, id }, merged.rule))
        }
        Err(Clash { is_repeat: true, .. }) => Ok(repeated()),
        Err(Clash { lines, .. }) if lines.len() > 1 => {
            conflict(&format!("was changed on trunk too, at lines {} to {}", lines.start + 1, lines.end))
        }
        Err(Clash { lines, .. }) => {
            conflict(&format!("was changed on trunk too, at line {}", lines.start + 1))
        }
    }
}

fn repeated() -> FileMerge {
    FileMerge::Refused(Code::StaleRead, "changed after you read it, by an edit that yours repeats".into())
}

/// The side that differs from `base`, unless both do.
fn one_sided<T: PartialEq>(base: T, trunk: T, change: T) -> Option<T> {
    if trunk == base { Some(change) } else { (change == base).then_some(trunk) }
}
