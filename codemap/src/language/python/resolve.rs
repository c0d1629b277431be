//! Finds modules as Python does, with the search path that the project's layout implies.

use githost::RepoPath;

use super::PACKAGE_FILE;
use crate::language::{Target, ancestors};
use crate::view::View;

/// The commonest of the standard library, which no search needs to look for.
const STANDARD: &str = "abc argparse array ast asyncio base64 bisect builtins collections concurrent contextlib \
    contextvars copy csv ctypes dataclasses datetime decimal email enum errno fnmatch fractions functools gc getpass \
    glob gzip hashlib heapq hmac html http importlib inspect io ipaddress itertools json keyword locale logging math \
    mimetypes multiprocessing numbers operator os pathlib pickle platform pprint queue random re secrets select \
    shlex shutil signal socket sqlite3 ssl stat statistics string struct subprocess sys tarfile tempfile textwrap \
    threading time timeit token tokenize traceback types typing unicodedata unittest urllib uuid warnings weakref \
    xml zipfile zlib";
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

pub fn resolve(view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
    let dotted = source.trim_start_matches('.');
    let mut names = dotted.split('.').map(str::trim).filter(|name| !name.is_empty());
    let start = match source.len() - dotted.len() {
        0 => names.next().and_then(|top| top_level(view, from, top)).unwrap_or(Target::Outside),
        dots => ancestors(from).nth(dots - 1).map_or(Target::Missing, |folder| package(view, folder)),
    };
    // Other distributions can add to a package that has no `__init__.py`.
    let is_shared = dotted == source && matches!(start, Target::Folder(_));
    names.fold(start, |module, name| match module {
        Target::File(file) if !is_package(&file) => Target::Unknown,
        Target::File(path) | Target::Folder(path) => match attribute(view, &path, name) {
            Some(Target::Missing) if is_shared => Target::Outside,
            found => found.unwrap_or(Target::Missing),
        },
        other => other,
    })
}

/// `module` is a file or a folder.
pub fn attribute(view: &mut View<'_>, module: &RepoPath, name: &str) -> Option<Target> {
    let is_file = module.as_bytes().ends_with(b".py") || module.as_bytes().ends_with(b".pyi");
    let folder = if is_file { is_package(module).then(|| module.parent()) } else { Some(module.clone()) };
    let found = folder.map(|folder| in_folder(view, &folder, name));
    let is_given = name.starts_with("__") && !matches!(found, Some(Some(_)));
    if is_given { Some(Target::Unknown) } else { found.map(|found| found.unwrap_or(Target::Missing)) }
}

fn top_level(view: &mut View<'_>, from: &RepoPath, name: &str) -> Option<Target> {
    if STANDARD.split(' ').any(|known| known == name) {
        return None;
    }
    // Scripts and tests are run from the folder that holds them, or their outermost package.
    let outermost =
        ancestors(from).filter(|folder| view.file(folder.join(PACKAGE_FILE.as_bytes())).is_some()).last();
    let nearest = outermost.unwrap_or_else(|| from.clone()).parent();
    let projects: Vec<_> =
        ancestors(from).filter(|folder| folder.is_root() || is_project(view, folder)).collect();
    let roots =
        [nearest].into_iter().chain(projects.into_iter().flat_map(|folder| [folder.join(b"src"), folder]));
    let mut shared = None;
    for root in roots {
        match in_folder(view, &root, name) {
            Some(Target::File(file)) if file != *from || is_package(from) => return Some(Target::File(file)),
            Some(folder @ Target::Folder(_)) => drop(shared.get_or_insert(folder)),
            _ => {}
        }
    }
    let is_installed = |view: &mut View<'_>, file: &RepoPath| {
        let root = file.parent().parent();
        let is_source_folder = matches!(root.file_name(), b"src" | b"lib" | b"python");
        is_project(view, &root) || (is_source_folder && is_project(view, &root.parent()))
    };
    let installed =
        view.packages(name, from).into_iter().find(|file| is_package(file) && is_installed(view, file));
    installed.map(Target::File).or(shared)
}

fn in_folder(view: &mut View<'_>, folder: &RepoPath, name: &str) -> Option<Target> {
    let inner = folder.join(name.as_bytes());
    let package = view.is_folder(&inner).then(|| package(view, inner));
    if let Some(Target::File(_)) = package {
        return package;
    }
    let mut files =
        ["py", "pyi", "pyx"].iter().map(|ending| folder.join(format!("{name}.{ending}").as_bytes()));
    files.find_map(|file| view.file(file)).map(Target::File).or(package)
}

fn package(view: &mut View<'_>, folder: RepoPath) -> Target {
    let mut files = [PACKAGE_FILE, "__init__.pyi"].into_iter().map(|name| folder.join(name.as_bytes()));
    files.find_map(|file| view.file(file)).map_or(Target::Folder(folder.clone()), Target::File)
}

fn is_package(file: &RepoPath) -> bool {
    file.file_name().starts_with(PACKAGE_FILE.as_bytes())
}

fn is_project(view: &mut View<'_>, folder: &RepoPath) -> bool {
    PROJECT_FILES.iter().any(|name| view.file(folder.join(name.as_bytes())).is_some())
}
