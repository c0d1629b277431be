//! What the `.gitattributes` files of a tree say about a path.

use bstr::ByteSlice;
use githost::{Entry, Objects, RepoPath, Result};
use gix_attributes::glob::pattern::Case;
use gix_attributes::glob::wildmatch;
use gix_attributes::parse::Kind;
use gix_attributes::{Assignment, State};

/// The state of the attribute `name` for the file at `path`. `lookup` reads the tree.
pub fn attribute(
    objects: &dyn Objects,
    mut lookup: impl FnMut(&RepoPath) -> Result<Option<Entry>>,
    path: &RepoPath,
    name: &str,
) -> Result<State> {
    let mut state = State::Unspecified;
    // What setting each macro does to this attribute.
    let mut macros = Vec::from_iter((name == "merge").then(|| ("binary".to_owned(), State::Unset)));
    for depth in 0..path.names().count() {
        let folder = path.leading_folders(depth);
        let Some(file) = lookup(&folder.join(b".gitattributes"))?.filter(|entry| entry.is_file()) else {
            continue;
        };
        let relative = path.below(&folder).unwrap_or_default().as_bstr();
        let name_start = relative.rfind_byte(b'/').map(|slash| slash + 1);
        // Git passes over a line that it cannot parse.
        for (kind, assignments, _) in gix_attributes::parse(&objects.blob(file.id)?).flatten() {
            let effect =
                assignments.flatten().filter_map(|assignment| effect(assignment.to_owned(), name, &macros));
            match (kind, effect.last()) {
                (Kind::Macro(defined), Some(effect)) if depth == 0 => {
                    macros.push((defined.as_str().to_owned(), effect))
                }
                (Kind::Pattern(pattern), Some(effect)) => {
                    let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
                    if pattern.matches_repo_relative_path(
                        relative,
                        name_start,
                        Some(false),
                        Case::Sensitive,
                        mode,
                    ) {
                        state = effect;
                    }
                }
                _ => {}
            }
        }
    }
    Ok(state)
}

fn effect(assignment: Assignment, name: &str, macros: &[(String, State)]) -> Option<State> {
    if assignment.name.as_str() == name {
        return Some(assignment.state);
    }
    let expansion = macros.iter().rfind(|(defined, _)| defined == assignment.name.as_str());
    expansion.filter(|_| assignment.state == State::Set).map(|(_, state)| state.clone())
}
