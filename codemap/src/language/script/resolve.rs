//! Finds the file that an import names, as TypeScript's `bundler` resolution does.

use githost::RepoPath;

use super::{package, tsconfig};
use crate::language::{Target, join};
use crate::view::View;

/// What is tried for a path with each ending, which is taken off first.
const ENDINGS: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".d.ts", ".js", ".jsx"]),
    (".jsx", &[".tsx", ".ts", ".d.ts", ".jsx"]),
    (".mjs", &[".mts", ".d.mts", ".mjs"]),
    (".cjs", &[".cts", ".d.cts", ".cjs"]),
];
const ADDED: [&str; 6] = [".ts", ".tsx", ".d.ts", ".js", ".jsx", ".json"];

pub fn resolve(view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
    // Bundlers take options after a question mark.
    let source = source.split('?').next().unwrap_or(source);
    if is_relative(source) {
        let is_folder = source.ends_with(['/', '.']);
        let found = join(&from.parent(), source)
            .and_then(|path| if is_folder { in_folder(view, &path) } else { module_at(view, &path) });
        return found.map_or(Target::Missing, Target::File);
    }
    if source.starts_with('/') || source.contains(':') {
        return Target::Outside;
    }
    match tsconfig::resolve(view, from, source) {
        Some(found @ Target::File(_)) => found,
        aliased => package::resolve(view, from, source).or(aliased).unwrap_or(Target::Outside),
    }
}

pub fn is_relative(source: &str) -> bool {
    matches!(source.split('/').next(), Some("." | ".."))
}

pub fn module_at(view: &mut View<'_>, path: &RepoPath) -> Option<RepoPath> {
    file_at(view, path).or_else(|| in_folder(view, path))
}

pub fn file_at(view: &mut View<'_>, path: &RepoPath) -> Option<RepoPath> {
    let (folder, name) = (path.parent(), path.file_name());
    let replaced =
        ENDINGS.iter().filter_map(|(ending, tried)| Some((name.strip_suffix(ending.as_bytes())?, *tried)));
    let as_written = name.contains(&b'.').then_some((name, &[""][..]));
    let mut names = replaced
        .chain(as_written)
        .chain([(name, &ADDED[..])])
        .flat_map(|(stem, endings)| endings.iter().map(move |ending| [stem, ending.as_bytes()].concat()));
    names.find_map(|name| view.file(folder.join(&name))).filter(|_| !path.is_root())
}

fn in_folder(view: &mut View<'_>, folder: &RepoPath) -> Option<RepoPath> {
    view.is_folder(folder)
        .then(|| package::entry_point(view, folder).or_else(|| file_at(view, &folder.join(b"index"))))?
}

/// The pattern that matches `text` most closely, with its value and what its `*` stands for.
pub fn best_match<'a, T>(
    patterns: impl Iterator<Item = (&'a String, T)>,
    text: &'a str,
) -> Option<(&'a str, T, &'a str)> {
    let matches = patterns.filter_map(|(pattern, value)| match pattern.split_once('*') {
        Some((before, after)) => {
            Some((before.len(), pattern, value, text.strip_prefix(before)?.strip_suffix(after)?))
        }
        None => (pattern == text).then_some((usize::MAX, pattern, value, "")),
    });
    matches
        .max_by_key(|(closeness, ..)| *closeness)
        .map(|(_, pattern, value, star)| (pattern.as_str(), value, star))
}
