//! Rust, read by tree-sitter. Macros are not expanded, and every `cfg` counts as met.

mod anatomy;
mod outline;
mod resolve;

use std::sync::LazyLock;

use githost::RepoPath;
pub(crate) use resolve::Crate;

use super::syntax::{Grammar, Node, with_second_opinion};
use super::{Language, Target};
use crate::anatomy::Anatomy;
use crate::outline::{Name, Outline, Reach};
use crate::view::View;

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_rust::LANGUAGE));

pub struct Rust;

impl Language for Rust {
    fn outline(&self, text: &str) -> Outline {
        let outline = GRAMMAR.parse(text).map_or_else(Outline::flawed, |syntax| outline::of(text, &syntax));
        with_second_opinion(outline, text, || syn::parse_file(text).is_ok())
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        GRAMMAR.parse_flawless(text).map(|syntax| anatomy::of(text, &syntax))
    }

    fn resolve(&self, view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
        resolve::resolve(view, from, source)
    }

    fn ambient(&self, view: &mut View<'_>, from: &RepoPath, name: &str) -> Option<RepoPath> {
        resolve::dependency(view, from, name)
    }

    /// `#[macro_export]` puts a macro in the crate's root from anywhere.
    fn implicit(&self, _: &mut View<'_>, module: &RepoPath, name: &str) -> Option<Target> {
        (matches!(module.file_name(), b"lib.rs" | b"main.rs") && !name.starts_with(char::is_uppercase))
            .then_some(Target::Missing)
    }

    /// It may start with a crate.
    fn may_be_global(&self, path: &[Name]) -> bool {
        path.len() > 1
    }

    fn sees(&self, view: &mut View<'_>, viewer: &RepoPath, owner: &RepoPath, reach: Reach) -> bool {
        resolve::sees(view, viewer, owner, reach)
    }
}

/// Each item of a file, a module or an `impl`, with the attributes before it.
fn items<'s, 't>(body: Node<'s, 't>) -> impl Iterator<Item = (Node<'s, 't>, Vec<Node<'s, 't>>)> {
    let mut attributes = Vec::new();
    body.parts().filter_map(move |part| {
        if part.kind() == "attribute_item" {
            attributes.extend(part.parts());
            return None;
        }
        Some((part, std::mem::take(&mut attributes)))
    })
}

/// The name of the type that an `impl` is for.
fn implemented<'t>(item: Node<'_, 't>) -> &'t str {
    item.field("type").map_or("", |it| it.field("type").unwrap_or(it).text())
}
