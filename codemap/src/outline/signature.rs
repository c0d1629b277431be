//! What the users of a declaration rely on.

use super::Name;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Signature {
    /// A digest of its parameters and type. Bodies, values, comments and layout are left out.
    pub head: u64,
    /// Its fields and methods, each with such a digest.
    pub members: Vec<(Name, u64)>,
    /// A call must fit one of these. Empty if any may be right.
    pub arities: Vec<Arity>,
    /// Whether no path goes on from it, as none does from a Rust function.
    pub ends_paths: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Arity {
    /// How many arguments must be, and how many can be, given by position.
    pub least: u16,
    pub most: u16,
    /// The parameters that can be given by name.
    pub named: Vec<Parameter>,
    pub takes_any_name: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Parameter {
    pub name: Name,
    pub position: Option<u16>,
    pub is_required: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Call {
    pub positional: u16,
    pub named: Vec<Name>,
}

impl Signature {
    pub fn of(head: u64) -> Self {
        Self { head, ..Self::default() }
    }

    pub fn admits(&self, call: &Call) -> bool {
        self.arities.is_empty() || self.arities.iter().any(|arity| arity.admits(call))
    }

    /// Takes in another declaration of the same name: an overload, or one for another platform.
    pub fn join(&mut self, mut other: Self) {
        self.head = self.head.wrapping_add(other.head) ^ 1;
        self.members.append(&mut other.members);
        self.ends_paths &= other.ends_paths;
        if self.arities.is_empty() || other.arities.is_empty() {
            self.arities.clear();
        } else {
            self.arities.append(&mut other.arities);
        }
    }

    /// The members that `later` has changed or lost.
    pub fn members_changed_in<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a Name> {
        self.members
            .iter()
            .filter(|member| later.members.binary_search(member).is_err())
            .map(|(name, _)| name)
    }
}

impl Arity {
    pub fn between(least: usize, most: usize) -> Self {
        Self { least: count(least), most: count(most), ..Self::default() }
    }

    fn admits(&self, Call { positional, named }: &Call) -> bool {
        let is_filled = |parameter: &Parameter| parameter.position.is_some_and(|at| at < *positional);
        let is_open = |name: &Name| match self.named.iter().find(|parameter| parameter.name == *name) {
            Some(parameter) => !is_filled(parameter),
            None => self.takes_any_name,
        };
        (self.least..=self.most).contains(positional)
            && named.iter().all(is_open)
            && self.named.iter().all(|it| !it.is_required || is_filled(it) || named.contains(&it.name))
    }
}

impl Call {
    pub fn with(arguments: usize) -> Self {
        Self { positional: count(arguments), named: Vec::new() }
    }
}

fn count(number: usize) -> u16 {
    number.try_into().unwrap_or(u16::MAX)
}
