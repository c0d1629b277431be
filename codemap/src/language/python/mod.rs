//! Python, read by tree-sitter.

mod anatomy;
mod outline;
mod resolve;

use std::sync::LazyLock;

use githost::RepoPath;

use super::syntax::{Grammar, Node, with_second_opinion};
use super::{Language, Target};
use crate::anatomy::Anatomy;
use crate::outline::Outline;
use crate::view::View;

pub const PACKAGE_FILE: &str = "__init__.py";

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_python::LANGUAGE));

pub struct Python;

impl Language for Python {
    fn outline(&self, text: &str) -> Outline {
        let outline = GRAMMAR.parse(text).map_or_else(Outline::flawed, |syntax| outline::of(text, &syntax));
        with_second_opinion(outline, text, || ruff_python_parser::parse_module(text).is_ok())
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        GRAMMAR.parse_flawless(text).map(|syntax| anatomy::of(text, &syntax))
    }

    fn resolve(&self, view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
        resolve::resolve(view, from, source)
    }

    fn implicit(&self, view: &mut View<'_>, module: &RepoPath, name: &str) -> Option<Target> {
        resolve::attribute(view, module, name)
    }
}

/// The definition itself, for one that has decorators.
fn undecorated<'s, 't>(node: Node<'s, 't>) -> Node<'s, 't> {
    node.field("definition").unwrap_or(node)
}

/// The names of a definition's decorators, without their arguments.
fn decorators<'t>(node: Node<'_, 't>) -> impl Iterator<Item = &'t str> {
    let decorators = node.parts().filter(|part| part.kind() == "decorator");
    decorators.filter_map(|decorator| decorator.text()[1..].split(['(', '#']).next().map(str::trim))
}

/// The assignment that is all of a statement.
fn assignment<'s, 't>(statement: Node<'s, 't>) -> Option<Node<'s, 't>> {
    statement.child("assignment").filter(|_| statement.kind() == "expression_statement")
}
