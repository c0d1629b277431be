//! What the users of a declaration rely on.

use smallvec::SmallVec;

use super::Name;

pub(crate) type Arities = SmallVec<Arity, 1>;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Signature {
    /// A digest of its parameters and type. Bodies, values, comments and layout are left out.
    pub head: u64,
    /// Its fields and methods, each with such a digest.
    pub members: Vec<(Name, u64)>,
    /// A call must fit one of these. Empty if any may be right.
    pub arities: Arities,
    /// Whether it only describes the declaration of the same name that follows.
    pub is_overload: bool,
    /// Whether no path goes on from it, as none does from a Rust function.
    pub ends_paths: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Arity {
    /// How many arguments must be, and how many can be, given by position.
    pub least: u16,
    pub most: u16,
    /// The hashes of the names of those parameters.
    pub order: SmallVec<u32, 4>,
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
        if self.is_overload && !other.is_overload {
            // Callers are held to the overloads, and only to those that the body could serve.
            self.arities.retain(|overload| other.admits(&overload.least_call()));
            self.arities =
                if self.arities.is_empty() { other.arities } else { std::mem::take(&mut self.arities) };
            self.is_overload = false;
        } else if self.arities.is_empty() || other.arities.is_empty() {
            self.arities.clear();
        } else {
            self.arities.append(&mut other.arities);
        }
    }

    /// The first position whose argument `later` would give to another parameter than before, and
    /// whether parameters have come or gone, rather than only changed places.
    pub fn shift_in(&self, later: &Self) -> Option<(u16, bool)> {
        let ([old], [new]) = (&self.arities[..], &later.arities[..]) else { return None };
        let moved =
            old.order.iter().enumerate().filter(|(_, name)| **name != crate::name_hash("_")).filter_map(
                |(was, name)| {
                    Some(was.min(new.order.iter().position(|it| it == name).filter(|is| *is != was)?))
                },
            );
        Some((count(moved.min()?), old.order.len() != new.order.len()))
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
    /// With `takes_rest`, the last of `names` stands for any number of arguments.
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, least: usize, takes_rest: bool) -> Self {
        let order: SmallVec<_, _> = names.map(crate::name_hash).collect();
        Self {
            least: count(least),
            most: if takes_rest { u16::MAX } else { count(order.len()) },
            order,
            ..Self::default()
        }
    }

    fn least_call(&self) -> Call {
        let required = self.named.iter().filter(|parameter| parameter.is_required);
        Call { positional: self.least, named: required.map(|parameter| parameter.name.clone()).collect() }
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
