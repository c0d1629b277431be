use crate::reach::Filter;
use crate::wire::{parse_id, unexpected};
use crate::{IdSet, ObjectId, Result};

/// What a client asks for, in either version of the protocol.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub wants: Vec<ObjectId>,
    /// The commits whose parents the client lacks.
    pub shallow: IdSet,
    pub depth: Option<u64>,
    /// Whether `depth` counts from `shallow` rather than from the wants.
    pub is_relative: bool,
    pub since: Option<u64>,
    /// Names of refs whose history is not wanted.
    pub excluded: Vec<String>,
    pub filter: Filter,
    pub is_thin: bool,
    pub takes_offset_deltas: bool,
    pub includes_tags: bool,
    pub is_quiet: bool,
}

impl Request {
    /// Takes note of `word`, and says whether it is an option.
    pub fn set(&mut self, word: &str) -> bool {
        match word {
            "thin-pack" => self.is_thin = true,
            "ofs-delta" => self.takes_offset_deltas = true,
            "include-tag" => self.includes_tags = true,
            "no-progress" => self.is_quiet = true,
            "deepen-relative" => self.is_relative = true,
            _ => return false,
        }
        true
    }

    /// Takes note of a line such as `deepen 3`.
    pub fn add(&mut self, name: &str, value: &str) -> Result<()> {
        let number = || value.parse::<u64>().map_err(|_| unexpected(value));
        match name {
            "want" => self.wants.push(parse_id(value)?),
            "shallow" => self.shallow.extend([parse_id(value)?]),
            "deepen" => self.depth = Some(number()?).filter(|depth| *depth > 0),
            "deepen-since" => self.since = Some(number()?),
            "deepen-not" => self.excluded.push(value.to_owned()),
            "filter" => self.filter = Filter::parse(value)?,
            _ => return Err(unexpected(name)),
        }
        Ok(())
    }

    pub fn deepens(&self) -> bool {
        self.depth.is_some() || self.since.is_some() || !self.excluded.is_empty()
    }
}
