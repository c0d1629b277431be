//! The languages, behind one interface.

mod data;
mod go;
mod python;
mod rust;
mod script;
mod stack;
mod syntax;

use bstr::ByteSlice;
use githost::RepoPath;

use crate::anatomy::Anatomy;
use crate::outline::{Flaw, Name, Outline, Reach};
use crate::view::View;

pub(crate) trait Language: Sync {
    fn outline(&self, text: &str) -> Outline;

    /// `None` unless it parses without a fault.
    fn anatomy(&self, text: &str) -> Option<Anatomy>;

    /// The module that `source` names when the file `from` imports it.
    fn resolve(&self, _view: &mut View<'_>, _from: &RepoPath, _source: &str) -> Target {
        Target::Unknown
    }

    /// The module that `name` means in `from` with no import.
    fn ambient(&self, _view: &mut View<'_>, _from: &RepoPath, _name: &str) -> Option<RepoPath> {
        None
    }

    /// What `module` has under `name` without saying so, if it is a kind of module that can have such.
    fn implicit(&self, _view: &mut View<'_>, _module: &RepoPath, _name: &str) -> Option<Target> {
        None
    }

    /// Whether a path that nothing in a file declares may still be sound, beyond the language's own names.
    fn may_be_global(&self, _path: &[Name]) -> bool {
        false
    }

    /// The files that make up the package in `folder`, as `viewer` sees it.
    fn package_files(&self, _view: &mut View<'_>, _folder: &RepoPath, _viewer: &RepoPath) -> Vec<RepoPath> {
        Vec::new()
    }

    /// Whether `viewer` can use a name that another file, `owner`, has not made public.
    fn sees(&self, _view: &mut View<'_>, _viewer: &RepoPath, _owner: &RepoPath, _reach: Reach) -> bool {
        false
    }
}

/// Where an import leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    File(RepoPath),
    /// A package that is a folder.
    Folder(RepoPath),
    /// Somewhere in this package, whose entry point is built and not committed.
    Within(RepoPath),
    /// A dependency, or the standard library.
    Outside,
    /// It should be in the tree, and is not.
    Missing,
    Unknown,
}

/// What a file that steers imports says about them, and nothing else of it.
#[derive(Debug, PartialEq)]
pub(crate) enum Manifest {
    TypeScript(script::TsConfig),
    Npm(script::Package),
    Cargo(rust::Crate),
    /// With the module's path.
    Go(Name),
}

/// How a file is read, which its name decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    TypeScript,
    Tsx,
    Declarations,
    JavaScript,
    Python,
    Rust,
    Go,
    Json,
    PackageJson,
    Toml,
    CargoToml,
    Yaml,
    GoMod,
}

impl Dialect {
    pub fn of(path: &RepoPath) -> Option<Self> {
        let (stem, extension) = path.file_name().rsplit_once_str(".")?;
        Some(match (stem, extension) {
            (b"package", b"json") => Self::PackageJson,
            (b"Cargo", b"toml") => Self::CargoToml,
            (b"go", b"mod") => Self::GoMod,
            (_, b"ts" | b"mts" | b"cts") if stem.ends_with(b".d") => Self::Declarations,
            (_, b"ts" | b"mts" | b"cts") => Self::TypeScript,
            (_, b"tsx") => Self::Tsx,
            (_, b"js" | b"jsx" | b"mjs" | b"cjs") => Self::JavaScript,
            (_, b"py" | b"pyi") => Self::Python,
            (_, b"rs") => Self::Rust,
            (_, b"go") => Self::Go,
            (_, b"json" | b"jsonc") => Self::Json,
            (_, b"toml") => Self::Toml,
            (_, b"yaml" | b"yml") => Self::Yaml,
            _ => return None,
        })
    }

    /// Whether it is code, and not data.
    pub fn is_source(self) -> bool {
        self.is_script() || matches!(self, Self::Python | Self::Rust | Self::Go)
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::TypeScript | Self::Tsx | Self::Declarations | Self::JavaScript)
    }

    pub(crate) fn outline(self, content: &[u8]) -> Outline {
        str::from_utf8(content).map_or(Outline::flawed(Flaw::NotUtf8), |text| self.language().outline(text))
    }

    pub(crate) fn anatomy(self, content: &[u8]) -> Option<(&str, Anatomy)> {
        let text = str::from_utf8(content)
            .ok()
            .filter(|text| text.len() as u64 <= config::limits::PARSED_FILE_BYTES)?;
        Some((text, self.language().anatomy(text)?))
    }

    pub(crate) fn language(self) -> &'static dyn Language {
        match self {
            Self::TypeScript => &script::Script(Self::TypeScript),
            Self::Tsx => &script::Script(Self::Tsx),
            Self::Declarations => &script::Script(Self::Declarations),
            Self::JavaScript => &script::Script(Self::JavaScript),
            Self::Python => &python::Python,
            Self::Rust => &rust::Rust,
            Self::Go => &go::Go,
            Self::Json => &data::Json { is_package: false },
            Self::PackageJson => &data::Json { is_package: true },
            Self::Toml => &data::Toml { is_crate: false },
            Self::CargoToml => &data::Toml { is_crate: true },
            Self::Yaml => &data::Yaml,
            Self::GoMod => &go::GoMod,
        }
    }
}

/// The name by which imports from anywhere find the package that the file at `path` marks.
pub(crate) fn package_marked_by(path: &RepoPath, outline: &Outline) -> Option<Name> {
    match outline.manifest.as_deref() {
        Some(Manifest::Npm(package)) => package.name.as_deref().map(Name::new),
        Some(Manifest::Go(module)) => Some(module.clone()),
        _ if path.file_name() == python::PACKAGE_FILE.as_bytes() => {
            Name::from_utf8(path.parent().file_name()).ok()
        }
        _ => None,
    }
}

/// Whether a file says which packages from outside a project uses.
pub(crate) fn lists_dependencies(path: &RepoPath) -> bool {
    let name = path.file_name();
    matches!(
        name,
        b"package.json" | b"Cargo.toml" | b"go.mod" | b"pyproject.toml" | b"setup.py" | b"setup.cfg"
    ) || name.starts_with(b"requirements")
}

/// Whether the usual test runners would take the file at `path` for a test.
pub(crate) fn is_named_as_test(path: &RepoPath) -> bool {
    let name = path.file_name();
    let stem = name.rsplit_once_str(".").map_or(name, |(stem, _)| stem);
    match Dialect::of(path) {
        Some(Dialect::Python) => stem.starts_with(b"test_") || stem.ends_with(b"_test") || stem == b"tests",
        Some(Dialect::Go) => stem.ends_with(b"_test"),
        Some(dialect) if dialect.is_script() => {
            [".test", ".spec", "_test"].iter().any(|suffix| stem.ends_with_str(suffix))
                || path.names().any(|folder| folder == b"__tests__")
                || path.parent().file_name() == b"test"
        }
        _ => false,
    }
}

/// `relative` from `folder`, unless that leaves the tree.
pub(crate) fn join(folder: &RepoPath, relative: &str) -> Option<RepoPath> {
    relative.split('/').try_fold(folder.clone(), |path, name| match name {
        "" | "." => Some(path),
        ".." => (!path.is_root()).then(|| path.parent()),
        name => Some(path.join(name.as_bytes())),
    })
}

/// The folders above `path`, nearest first and ending with the root.
pub(crate) fn ancestors(path: &RepoPath) -> impl Iterator<Item = RepoPath> + use<> {
    std::iter::successors(Some(path.parent()), |folder| (!folder.is_root()).then(|| folder.parent()))
}
