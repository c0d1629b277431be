//! Imports of the packages in the tree, by name, through their `exports` and `imports`.

use std::collections::BTreeMap;
use std::sync::Arc;

use githost::RepoPath;
use serde_json::Value;

use super::resolve::{best_match, file_at, is_relative, module_at};
use super::tsconfig::strings;
use crate::language::{Manifest, Target, ancestors, join};
use crate::outline::Outline;
use crate::view::View;

const FILE: &[u8] = b"package.json";
/// Folders that builds write, and that stand for `src`.
const BUILT: [&str; 11] =
    ["dist", "build", "lib", "out", "esm", "cjs", "es", "types", "commonjs", "module", "src"];

#[derive(Debug, PartialEq)]
pub struct Package {
    pub name: Option<String>,
    entry_points: Vec<String>,
    /// Its `exports` and `imports`: each pattern, with its targets under any condition.
    subpaths: BTreeMap<String, Vec<String>>,
}

impl Package {
    pub fn read(json: &Value) -> Self {
        let mut subpaths = BTreeMap::new();
        for (key, value) in
            [&json["exports"], &json["imports"]].into_iter().filter_map(Value::as_object).flatten()
        {
            let pattern = if key.starts_with(['.', '#']) { key } else { "." };
            subpaths.entry(pattern.to_owned()).or_insert_with(Vec::new).extend(strings(value));
        }
        if json["exports"].is_string() || json["exports"].is_array() {
            subpaths.insert(".".into(), strings(&json["exports"]));
        }
        Self {
            name: json["name"].as_str().map(String::from),
            entry_points: ["source", "types", "typings", "module", "main"]
                .iter()
                .flat_map(|key| strings(&json[key]))
                .collect(),
            subpaths,
        }
    }

    fn of(outline: &Option<Arc<Outline>>) -> Option<&Self> {
        if let Manifest::Npm(package) = outline.as_ref()?.manifest.as_deref()? { Some(package) } else { None }
    }

    fn targets(&self, subpath: &str) -> Option<Vec<String>> {
        let (_, targets, star) = best_match(self.subpaths.iter(), subpath)?;
        Some(targets.iter().map(|target| target.replace('*', star)).collect())
    }
}

/// `None` unless `source` names a package in the tree.
pub fn resolve(view: &mut View<'_>, from: &RepoPath, source: &str) -> Option<Target> {
    if source.starts_with('#') {
        let file = ancestors(from).find_map(|folder| view.file(folder.join(FILE)))?;
        let targets = Package::of(&view.consult(&file))?.targets(source)?;
        let is_own = targets.iter().any(|target| is_relative(target));
        return is_own
            .then(|| source_of(view, &file.parent(), &targets).map_or(Target::Missing, Target::File));
    }
    let (folder, rest) = locate(view, from, source)?;
    let exported = Package::of(&view.consult(&folder.join(FILE)))?.targets(&format!(".{rest}"));
    let found = match exported {
        Some(targets) => source_of(view, &folder, &targets),
        None if rest.is_empty() => {
            entry_point(view, &folder).or_else(|| source_of(view, &folder, &["index".into()]))
        }
        None => source_of(view, &folder, &[rest.into()]),
    };
    Some(found.map_or(Target::Within(folder), Target::File))
}

/// The path that `source` spells, if it starts with a package in the tree.
pub fn path_in_workspace(view: &mut View<'_>, from: &RepoPath, source: &str) -> Option<RepoPath> {
    let (folder, rest) = locate(view, from, source)?;
    join(&folder, rest)
}

pub fn entry_point(view: &mut View<'_>, folder: &RepoPath) -> Option<RepoPath> {
    let outline = view.consult(&folder.join(FILE));
    let paths = Package::of(&outline)?.entry_points.iter().flat_map(|target| origins(folder, target));
    paths.flat_map(|path| [path.join(b"index"), path].into_iter().rev()).find_map(|path| file_at(view, &path))
}

/// The folder of the package that `source` starts with, and the rest of `source`.
fn locate<'s>(view: &mut View<'_>, from: &RepoPath, source: &'s str) -> Option<(RepoPath, &'s str)> {
    let slash = source.match_indices('/').nth(usize::from(source.starts_with('@')));
    let (name, rest) = source.split_at(slash.map_or(source.len(), |(at, _)| at));
    // A sample project may take the name of a real dependency.
    let is_sample = |file: &RepoPath| {
        let mut apart = file
            .names()
            .zip(from.names().chain(std::iter::repeat(&b""[..])))
            .skip_while(|(it, own)| it == own);
        apart.any(|(name, _)| {
            matches!(name, b"node_modules" | b"fixtures" | b"__fixtures__" | b"examples" | b"templates")
        })
    };
    let file =
        view.packages(name, from).into_iter().find(|file| file.file_name() == FILE && !is_sample(file))?;
    Some((file.parent(), rest))
}

fn source_of(view: &mut View<'_>, package: &RepoPath, targets: &[String]) -> Option<RepoPath> {
    targets.iter().flat_map(|target| origins(package, target)).find_map(|path| module_at(view, &path))
}

/// `target` itself, and then where it may have been built from.
fn origins(package: &RepoPath, target: &str) -> Vec<RepoPath> {
    let declared = [(".d.ts", ".js"), (".d.mts", ".js"), (".d.cts", ".js"), (".mjs", ".js"), (".cjs", ".js")];
    let compiled = declared
        .iter()
        .find_map(|(ending, instead)| Some(format!("{}{instead}", target.strip_suffix(ending)?)));
    let names = compiled.as_deref().unwrap_or(target).split('/').skip_while(|name| matches!(*name, "" | "."));
    let names: Vec<_> = names.collect();
    let built = names.iter().take_while(|name| BUILT.contains(name)).count();
    let rests = (built.min(1)..=built).map(|skipped| names[skipped..].join("/"));
    let guesses = rests.flat_map(|rest| [format!("src/{rest}"), rest]);
    [target.to_owned()]
        .into_iter()
        .chain(guesses)
        .filter_map(|path| join(package, &path))
        .filter(|path| path != package)
        .collect()
}
