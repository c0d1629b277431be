//! Go, read by tree-sitter. A module is a folder, and every build constraint counts as met.

mod anatomy;
mod outline;

use std::sync::LazyLock;

use githost::RepoPath;

use super::syntax::{Grammar, Node};
use super::{Language, Manifest, Target, ancestors, join};
use crate::anatomy::Anatomy;
use crate::outline::Outline;
use crate::view::View;

/// The source by which a file reaches the rest of its own package.
const OWN_PACKAGE: &str = ".";

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_go::LANGUAGE));

pub struct Go;

pub struct GoMod;

impl Language for Go {
    fn outline(&self, text: &str) -> Outline {
        // The grammar wants the last line ended, and the compiler does not.
        let text =
            &*if text.ends_with('\n') { text.into() } else { std::borrow::Cow::Owned(format!("{text}\n")) };
        let read = |text: &str| {
            GRAMMAR.parse(text).map_or_else(Outline::flawed, |syntax| outline::of(text, &syntax))
        };
        // It also lets `new` take only a type, which since Go 1.26 may be a value.
        match read(text) {
            Outline { flaw: Some(_), .. } if text.contains("new(") => read(&text.replace("new(", "len(")),
            outline => outline,
        }
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        GRAMMAR.parse_flawless(text).map(|syntax| anatomy::of(text, &syntax))
    }

    fn resolve(&self, view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
        if source == OWN_PACKAGE {
            return Target::Folder(from.parent());
        }
        let own = ancestors(from).find_map(|folder| {
            match view.consult(&folder.join(b"go.mod"))?.manifest.as_deref()? {
                Manifest::Go(module) => Some((module.clone(), folder)),
                _ => None,
            }
        });
        let is_hosted = source.split('/').next().is_some_and(|host| host.contains('.'));
        let ends = source.match_indices('/').map(|(at, _)| at).chain([source.len()]).rev();
        for (module, rest) in ends.map(|end| source.split_at(end)) {
            let root = match &own {
                Some((own, folder)) if own == module => Some(folder.clone()),
                _ if is_hosted => view
                    .packages(module, from)
                    .iter()
                    .find(|it| it.file_name() == b"go.mod")
                    .map(RepoPath::parent),
                _ => None,
            };
            if let Some(root) = root {
                let folder = join(&root, rest).filter(|folder| view.is_folder(folder));
                return folder.map_or(Target::Missing, Target::Folder);
            }
        }
        Target::Outside
    }

    fn package_files(&self, view: &mut View<'_>, folder: &RepoPath, viewer: &RepoPath) -> Vec<RepoPath> {
        let is_test = |file: &RepoPath| file.as_bytes().ends_with(b"_test.go");
        let mut files = view.files_in(folder);
        files.retain(|file| file.as_bytes().ends_with(b".go") && file != viewer);
        files.retain(|file| !is_test(file) || (is_test(viewer) && viewer.parent() == *folder));
        view.warm(&files);
        let own = view.outline(viewer).map(|outline| outline.package.clone()).unwrap_or_default();
        files.retain(|file| {
            // Programs that are run by hand, and tests from outside, share a folder with a package.
            let is_apart = |package: &str| package.ends_with("_test") || package == "main";
            view.outline(file)
                .is_some_and(|it| !is_apart(&it.package) || (it.package == own && viewer.parent() == *folder))
        });
        files
    }
}

impl Language for GoMod {
    fn outline(&self, text: &str) -> Outline {
        let module = text.lines().find_map(|line| {
            line.trim_start_matches('\u{feff}').strip_prefix("module")?.split_whitespace().next()
        });
        Outline {
            manifest: module.map(|it| Box::new(Manifest::Go(it.trim_matches('"').into()))),
            ..Outline::default()
        }
    }

    fn anatomy(&self, _: &str) -> Option<Anatomy> {
        None
    }
}

/// The single declarations in a top-level statement, which may be a group.
fn specs<'s, 't>(statement: Node<'s, 't>) -> Vec<Node<'s, 't>> {
    match statement.kind() {
        "function_declaration" | "method_declaration" => vec![statement],
        "import_declaration" | "type_declaration" | "const_declaration" | "var_declaration"
        | "import_spec_list" | "var_spec_list" => statement
            .parts()
            .flat_map(|part| if part.kind().ends_with("_list") { specs(part) } else { vec![part] })
            .collect(),
        _ => Vec::new(),
    }
}

/// The type that a method belongs to.
fn receiver<'t>(method: Node<'_, 't>) -> Option<&'t str> {
    method.field("receiver")?.descendants().find(|node| node.kind() == "type_identifier").map(Node::text)
}

/// The names that a spec declares and that must be unique in the package.
fn declared(spec: Node<'_, '_>) -> Vec<String> {
    let owner = receiver(spec).map(|owner| format!("{owner}.")).unwrap_or_default();
    let names = spec.fields("name").map(|name| format!("{owner}{}", name.text()));
    names.filter(|name| !matches!(name.as_str(), "_" | "init")).collect()
}
