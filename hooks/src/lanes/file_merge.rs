//! Merges one file that both trunk and a change have changed.

use codemap::{Dialect, ListKind, ListMerge};
use colony::Code;
use githost::{Entry, Kind, Objects, Overlay, RepoPath, Result};
use gix_attributes::State;
use notes::MergeRule;

use super::Context;
use super::trunk_view::TrunkView;
use crate::attributes::attribute;
use crate::text::{self, Clash, Merged, OnClash};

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

pub struct Versions<'a> {
    pub base: Entry,
    pub trunk: Entry,
    pub change: Entry,
    /// What counts if the two clash.
    pub resolution: Option<&'a colony::Resolution>,
}

pub enum FileMerge {
    Merged(Entry, MergeRule),
    /// The text follows the path in a sentence.
    Refused(Code, String),
}

pub fn merge_file(
    objects: &mut Overlay<'_>,
    view: &mut TrunkView<'_>,
    context: Context<'_>,
    path: &RepoPath,
    Versions { base, trunk, change, resolution }: Versions<'_>,
) -> Result<FileMerge> {
    let policy = &context.colony.policy.merge;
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
    let texts = [&*base_text, &*trunk_text, &*change_text];
    let blobs = |it: &colony::Resolution| {
        Ok::<_, githost::Error>((objects.blob(it.trunk)?, objects.blob(it.merged)?))
    };
    let resolution = resolution.map(blobs).transpose()?;
    let mut accept = |Merged { text, rule }| {
        let mut attempt = Overlay::new(objects);
        let merged = Entry { mode, id: attempt.write(Kind::Blob, text, Some(trunk.id))? };
        if let Some(fault) = fault(&attempt, context, path, merged, [trunk, change])? {
            return Ok(FileMerge::Refused(
                Code::BrokenMerge,
                format!("was changed on trunk too, and the merge {fault}"),
            ));
        }
        let added = attempt.into_additions();
        objects.absorb(added);
        Ok::<_, githost::Error>(FileMerge::Merged(merged, rule))
    };
    let by_lines = text::merge(texts[0], texts[1], texts[2], on_clash)
        .map_or_else(|clash| Ok(clashed(clash)), &mut accept)?;
    let is_refused = matches!(by_lines, FileMerge::Refused(..));
    // Trunk may have moved on since, and the resolution is then one more edit to merge.
    if let (FileMerge::Refused(Code::Conflict, _), Some((then, resolved))) = (&by_lines, resolution)
        && let Ok(merged) = text::merge(&then, texts[1], &resolved, on_clash)
    {
        return accept(Merged { rule: MergeRule::Resolved, ..merged });
    }
    match (is_refused && policy.lists).then(|| merge_lists(path, texts, on_clash)).flatten() {
        Some(merged) => accept(merged),
        None => Ok(by_lines),
    }
}

fn merge_lists(path: &RepoPath, [base, trunk, change]: [&[u8]; 3], on_clash: OnClash) -> Option<Merged> {
    let lists = ListMerge::new(Dialect::of(path)?, base, trunk, change)?;
    let text = lists.finish(&text::merge(base, trunk, lists.rest.as_bytes(), on_clash).ok()?.text)?;
    Some(Merged {
        text,
        rule: if lists.kind == ListKind::Imports { MergeRule::Imports } else { MergeRule::Table },
    })
}

/// What is wrong with `merged` and with neither of its sides, as the end of a sentence.
fn fault(
    objects: &dyn Objects,
    context: Context<'_>,
    path: &RepoPath,
    merged: Entry,
    sides: [Entry; 2],
) -> Result<Option<String>> {
    let Some(dialect) = Dialect::of(path).filter(|_| context.colony.policy.code.syntax) else {
        return Ok(None);
    };
    let outline = |entry| context.code.outlines.of(objects, path, Some(entry)).map(Option::unwrap_or_default);
    let (result, trunk, change) = (outline(merged)?, outline(sides[0])?, outline(sides[1])?);
    if let Some(flaw) = result.fault_since(&trunk).and(result.fault_since(&change)) {
        return Ok(Some(flaw.to_string()));
    }
    let twice = codemap::new_duplicate(
        dialect,
        &objects.blob(merged.id)?,
        [&objects.blob(sides[0].id)?, &objects.blob(sides[1].id)?],
    );
    Ok(twice.map(|what| format!("has {} twice", colony::text::line(&what))))
}

fn clashed(Clash { lines, is_repeat }: Clash) -> FileMerge {
    let place = match lines.len() {
        _ if is_repeat => return repeated(),
        0 | 1 => format!("line {}", lines.start + 1),
        _ => format!("lines {} to {}", lines.start + 1, lines.end),
    };
    FileMerge::Refused(Code::Conflict, format!("was changed on trunk too, at {place}"))
}

fn repeated() -> FileMerge {
    FileMerge::Refused(Code::StaleRead, "changed after you read it, by an edit that yours repeats".into())
}

/// The side that differs from `base`, unless both do.
fn one_sided<T: PartialEq>(base: T, trunk: T, change: T) -> Option<T> {
    if trunk == base { Some(change) } else { (change == base).then_some(trunk) }
}
