//! What one file declares and what it uses, in terms that all the languages share.

mod builder;
mod signature;

use std::fmt;

pub(crate) use builder::Builder;
use compact_str::CompactString;
use config::limits;
pub(crate) use signature::{Arities, Arity, Call, Parameter, Signature};

use crate::language::Manifest;

pub(crate) type Name = CompactString;

/// Depends on nothing but a file's content and its dialect.
#[derive(Debug, Default)]
pub struct Outline {
    pub flaw: Option<Flaw>,
    /// The file's own, then those of the modules written inside it.
    pub(crate) scopes: Vec<Scope>,
    /// In the order of their routes.
    pub(crate) uses: Vec<Use>,
    /// The hashes of the parameters and local names that it uses, in order.
    pub(crate) locals: Vec<u32>,
    /// The methods that it gives to types from other files, each after its type's name.
    pub(crate) strays: Vec<(Name, (Name, u64))>,
    pub(crate) manifest: Option<Box<Manifest>>,
    /// The package that it says it belongs to.
    pub(crate) package: Name,
    /// Whether it is built only for some targets.
    pub(crate) is_conditional: bool,
    pub(crate) has_tests: bool,
}

/// Why a file is understood in part, or not at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    /// The first fault. `count` is known if the parser could go on to the end.
    Syntax {
        line: usize,
        message: String,
        count: Option<usize>,
    },
    /// It is valid, and the parser does not know all of its syntax.
    BeyondGrammar,
    TooLarge,
    TooDeep,
    Minified,
    NotUtf8,
    /// A dialect that no parser here reads.
    Foreign(&'static str),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Scope {
    /// The names of the modules that lead here, or nothing for the file itself.
    pub path: Name,
    /// By name. One name may have several.
    pub bindings: Vec<Binding>,
    /// Modules all of whose names are taken in.
    pub globs: Vec<(Route, Reach)>,
    /// A digest of whatever may declare further names unseen, such as macros. 0 if the list is complete.
    pub doubt: u64,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Binding {
    pub name: Name,
    pub reach: Reach,
    pub meaning: Meaning,
}

/// From where a name can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Private,
    Crate,
    Public,
    /// From other files only, as with `export { a as b }`.
    Export,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Meaning {
    Declared(Signature),
    Alias(Route),
}

/// A way to something: where to start, and the names to look up from there.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Route {
    pub start: Start,
    pub names: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Start {
    /// A module, as an import spells it.
    Source(Name),
    /// A scope of the same file, by its path.
    Scope(Name),
}

/// All the places in a file that take one route.
#[derive(Debug)]
pub(crate) struct Use {
    pub route: Route,
    pub kind: UseKind,
    /// The first one's offset in the file.
    pub at: u32,
    pub count: u32,
    /// The shapes of those that are calls.
    pub calls: Vec<Call>,
}

/// The strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UseKind {
    Import,
    /// Says that a file is part of this module, and uses nothing in it.
    Inclusion,
    Mention,
    /// What looks like a mention, in text whose grammar is unknown.
    Guess,
    /// The code expects that it may fail.
    Attempt,
}

impl Outline {
    pub(crate) fn flawed(flaw: Flaw) -> Self {
        Self { flaw: Some(flaw), ..Self::default() }
    }

    /// The fault of this version of a file, if it parses worse than `earlier` did.
    pub fn fault_since(&self, earlier: &Self) -> Option<&Flaw> {
        /// So few faults may be gaps in the grammar. With more, their number means nothing.
        const FEW: usize = 3;
        let Some(fault @ Flaw::Syntax { count, .. }) = &self.flaw else { return None };
        match earlier.flaw {
            None | Some(Flaw::BeyondGrammar) => Some(fault),
            Some(Flaw::Syntax { count: Some(had @ ..=FEW), .. }) => {
                count.is_none_or(|count| count > had).then_some(fault)
            }
            Some(_) => None,
        }
    }

    /// Whether other files can import `name` from this one. `None` if it may have names that cannot be seen.
    pub fn exports(&self, name: &str) -> Option<bool> {
        let scope = self.scope("").filter(|_| self.flaw.is_none())?;
        let is_listed =
            scope.bindings[scope.named(name)].iter().any(|binding| binding.reach > Reach::Private);
        (is_listed || (scope.doubt == 0 && scope.globs.is_empty())).then_some(is_listed)
    }

    pub fn has_lost_export(&self, earlier: &Self) -> bool {
        let (Some(had), has) = (earlier.scope(""), self.scope("")) else { return false };
        had.bindings.iter().any(|it| it.reach >= Reach::Public && self.exports(&it.name) != Some(true))
            || had
                .globs
                .iter()
                .any(|glob| glob.1 >= Reach::Public && has.is_none_or(|has| !has.globs.contains(glob)))
    }

    pub(crate) fn scope(&self, path: &str) -> Option<&Scope> {
        self.scopes.iter().find(|scope| scope.path == path)
    }

    pub(crate) fn use_of(&self, route: &Route) -> Option<&Use> {
        self.uses.binary_search_by(|known| known.route.cmp(route)).ok().map(|at| &self.uses[at])
    }

    pub(crate) fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.scopes.iter().flat_map(|scope| &scope.bindings)
    }

    pub(crate) fn declares(&self, name: &str) -> bool {
        self.scopes
            .iter()
            .any(|scope| scope.bindings[scope.named(name)].iter().any(|it| it.signature().is_some()))
    }

    /// Each field and method, after its type's name.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&Name, &(Name, u64))> {
        let members = self.bindings().flat_map(|it| {
            it.signature().into_iter().flat_map(|own| &own.members).map(|member| (&it.name, member))
        });
        members.chain(self.strays.iter().map(|(owner, member)| (owner, member)))
    }

    /// About how much memory it holds.
    pub(crate) fn weight(&self) -> usize {
        const SMALL_ALLOCATIONS: usize = 64;
        let arities = self.bindings().filter_map(Binding::signature).flat_map(|signature| &signature.arities);

        4 * size_of::<Self>()
            + self.bindings().count() * size_of::<Binding>()
            + arities.map(|arity| size_of_val(&arity.named[..])).sum::<usize>()
            + size_of_val(&self.locals[..])
            + self.members().count() * size_of::<(Name, u64)>()
            + self.uses.len() * (size_of::<Use>() + SMALL_ALLOCATIONS)
    }
}

impl Scope {
    pub fn named(&self, name: &str) -> std::ops::Range<usize> {
        let start = self.bindings.partition_point(|binding| binding.name.as_str() < name);
        start..start + self.bindings[start..].iter().take_while(|binding| binding.name == name).count()
    }
}

impl Binding {
    pub fn signature(&self) -> Option<&Signature> {
        if let Meaning::Declared(signature) = &self.meaning { Some(signature) } else { None }
    }
}

impl Route {
    pub fn source(source: &str) -> Self {
        Self { start: Start::Source(source.into()), names: Vec::new() }
    }

    pub fn scope(path: &str) -> Self {
        Self { start: Start::Scope(path.into()), names: Vec::new() }
    }

    pub fn then(mut self, name: &str) -> Self {
        self.names.push(name.into());
        self
    }
}

impl Flaw {
    pub(crate) fn syntax(text: &str, at: usize, message: impl ToString, count: Option<usize>) -> Self {
        Self::Syntax { line: crate::line_at(text.as_bytes(), at), message: message.to_string(), count }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { line, message, .. } => write!(out, "does not parse at line {line} ({message})"),
            Self::BeyondGrammar => out.write_str("has syntax that is understood only in part"),
            Self::TooLarge => write!(out, "is over {} bytes", limits::PARSED_FILE_BYTES),
            Self::TooDeep => write!(out, "nests over {} deep", limits::SYNTAX_DEPTH),
            Self::Minified => out.write_str("is minified"),
            Self::NotUtf8 => out.write_str("is not UTF-8"),
            Self::Foreign(dialect) => write!(out, "is written in {dialect}"),
        }
    }
}
