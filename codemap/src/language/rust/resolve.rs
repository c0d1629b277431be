//! Finds a file's place among the modules of its crate, and the crates that it depends on by path.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use githost::RepoPath;
use toml::{Table, Value};

use crate::language::{Manifest, Target, ancestors, join};
use crate::outline::Reach;
use crate::view::View;

const MANIFEST: &[u8] = b"Cargo.toml";

#[derive(Debug, Clone, PartialEq)]
pub struct Crate {
    /// How its own binaries and tests call its library.
    name: Option<String>,
    library: String,
    /// The other targets that it names.
    roots: Vec<String>,
    /// Those in the tree, each with its folder, or with none if the workspace gives that.
    dependencies: BTreeMap<String, Option<String>>,
    /// What its members inherit, if it is a workspace.
    shared: Option<BTreeMap<String, Option<String>>>,
}

impl Crate {
    pub fn read(table: &Table) -> Self {
        let text = |section: &str, key: &str| Some(table.get(section)?.get(key)?.as_str()?.to_owned());
        let targets = ["bin", "test", "example", "bench"]
            .iter()
            .filter_map(|kind| table.get(*kind)?.as_array())
            .flatten();
        let platforms = table.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
        Self {
            name: text("lib", "name").or_else(|| text("package", "name")).map(|name| name.replace('-', "_")),
            library: text("lib", "path").unwrap_or_else(|| "src/lib.rs".into()),
            roots: targets.filter_map(|target| Some(target.get("path")?.as_str()?.to_owned())).collect(),
            dependencies: platforms
                .filter_map(Value::as_table)
                .chain([table])
                .flat_map(dependencies)
                .collect(),
            shared: table.get("workspace").and_then(Value::as_table).map(|it| dependencies(it).collect()),
        }
    }

    fn at(view: &mut View<'_>, folder: &RepoPath) -> Option<Self> {
        let outline = view.consult(&folder.join(MANIFEST))?;
        if let Manifest::Cargo(found) = outline.manifest.as_deref()? { Some(found.clone()) } else { None }
    }

    /// The one that holds `file`, with its folder.
    fn of(view: &mut View<'_>, file: &RepoPath) -> Option<(RepoPath, Self)> {
        ancestors(file).find_map(|folder| Self::at(view, &folder).map(|found| (folder, found)))
    }
}

fn dependencies(table: &Table) -> impl Iterator<Item = (String, Option<String>)> {
    let sections = ["dependencies", "dev-dependencies", "build-dependencies"].iter();
    sections.filter_map(|section| table.get(*section)?.as_table()).flatten().filter_map(|(name, how)| {
        let path = how.get("path").and_then(Value::as_str).map(String::from);
        (path.is_some() || how.get("workspace").is_some()).then(|| (name.replace('-', "_"), path))
    })
}

pub fn resolve(view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
    if let Some(name) = source.strip_prefix("::") {
        return dependency(view, from, name).map_or(Target::Outside, Target::File);
    }
    let found = match source.split_once(' ') {
        Some(("mod", path)) => child(view, from, path),
        Some((_, path)) => join(&from.parent(), path).and_then(|file| view.file(file)),
        None => {
            let (line, is_whole) = lineage(view, from);
            let found = if source == "crate" {
                line.last().filter(|_| is_whole)
            } else {
                line.get(source.split("::").count())
            };
            return found.cloned().map_or(Target::Unknown, Target::File);
        }
    };
    found.map_or(Target::Missing, Target::File)
}

/// The library of the crate in the tree that `from` knows as `name`.
pub fn dependency(view: &mut View<'_>, from: &RepoPath, name: &str) -> Option<RepoPath> {
    let (folder, own) = Crate::of(view, from).filter(|_| !name.starts_with(char::is_uppercase))?;
    let folder = match own.dependencies.get(name) {
        Some(Some(path)) => join(&folder, path)?,
        Some(None) => {
            let (root, shared) =
                ancestors(from).find_map(|root| Crate::at(view, &root)?.shared.map(|it| (root, it)))?;
            join(&root, shared.get(name)?.as_ref()?)?
        }
        None => own.name.is_some_and(|own| own == name).then_some(folder)?,
    };
    let library = Crate::at(view, &folder)?.library;
    view.file(join(&folder, &library)?)
}

/// A file whose place is unknown is given the benefit of the doubt.
pub fn sees(view: &mut View<'_>, viewer: &RepoPath, owner: &RepoPath, reach: Reach) -> bool {
    let (line, is_whole) = lineage(view, viewer);
    let shares_crate = |(other, is_whole): (Vec<RepoPath>, bool)| {
        // A module may be part of both a library and the binary beside it.
        let is_beside =
            |root: &RepoPath| other.len() > 1 && line.last().is_some_and(|own| own.parent() == root.parent());
        !is_whole || other.last().is_some_and(|root| line.last() == Some(root) || is_beside(root))
    };
    !is_whole || line.contains(owner) || (reach == Reach::Crate && shares_crate(lineage(view, owner)))
}

fn child(view: &mut View<'_>, file: &RepoPath, path: &str) -> Option<RepoPath> {
    let within = |view: &mut View<'_>, folder: &RepoPath| {
        [format!("{path}.rs"), format!("{path}/mod.rs")].iter().find_map(|it| view.file(join(folder, it)?))
    };
    match file.file_name().strip_suffix(b".rs")? {
        b"mod" | b"lib" | b"main" => within(view, &file.parent()),
        stem => within(view, &file.parent().join(stem))
            .or_else(|| parent(view, file).is_none().then(|| within(view, &file.parent()))?),
    }
}

/// `file` and the modules around it, and whether the last is the root of a crate.
fn lineage(view: &mut View<'_>, file: &RepoPath) -> (Vec<RepoPath>, bool) {
    let mut line = vec![file.clone()];
    while let Some(outer) = parent(view, &line[line.len() - 1]).filter(|outer| !line.contains(outer)) {
        line.push(outer);
    }
    let top = &line[line.len() - 1];
    let is_root = matches!(top.file_name(), b"lib.rs" | b"main.rs" | b"build.rs")
        || matches!(top.parent().file_name(), b"bin" | b"tests" | b"examples" | b"benches")
            && top.file_name() != b"mod.rs"
        || named_roots(view, top).contains(top);
    (line, is_root)
}

/// The module that declares `file`, or failing that, one whose macros may.
fn parent(view: &mut View<'_>, file: &RepoPath) -> Option<RepoPath> {
    let (folder, name) = match file.file_name().strip_suffix(b".rs")? {
        b"lib" | b"main" => return None,
        b"mod" => (file.parent().parent(), file.parent().file_name().to_str().ok()?.to_owned()),
        stem => (file.parent(), stem.to_str().ok()?.to_owned()),
    };
    let beside = folder.parent().join(&[folder.file_name(), b".rs"].concat());
    let usual = [folder.join(b"mod.rs"), beside, folder.join(b"lib.rs"), folder.join(b"main.rs")];
    let named = named_roots(view, file).into_iter().filter(|root| root.parent() == folder && root != file);
    let mut doubtful = None;
    for candidate in usual.into_iter().chain(named) {
        let Some(outline) = view.ask(&candidate, &name) else { continue };
        let scope = outline.scope("");
        if scope.is_some_and(|scope| !scope.named(&name).is_empty()) {
            return Some(candidate);
        }
        doubtful = doubtful.or(scope.is_none_or(|scope| scope.doubt != 0).then_some(candidate));
    }
    doubtful.filter(|_| !matches!(folder.file_name(), b"bin" | b"tests" | b"examples" | b"benches"))
}

fn named_roots(view: &mut View<'_>, file: &RepoPath) -> Vec<RepoPath> {
    let Some((folder, own)) = Crate::of(view, file) else { return Vec::new() };
    own.roots.iter().chain([&own.library]).filter_map(|root| join(&folder, root)).collect()
}
