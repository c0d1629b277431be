use super::{Ident, take_header};
use crate::{Error, Kind, ObjectId, Result};

/// An annotated tag.
pub struct Tag {
    pub target: ObjectId,
    pub target_kind: Kind,
    /// What `git fsck --strict` would say against it.
    pub fault: Option<&'static str>,
}

impl Tag {
    pub fn parse(id: ObjectId, mut data: &[u8]) -> Result<Self> {
        let target = take_header(&mut data, "object").and_then(ObjectId::from_hex);
        let target_kind = take_header(&mut data, "type").and_then(Kind::from_name);
        let (Some(target), Some(target_kind), Some(_)) = (target, target_kind, take_header(&mut data, "tag"))
        else {
            return Err(Error::invalid(format!("tag {id} lacks a valid object, type or tag line")));
        };
        let has_bad_tagger = take_header(&mut data, "tagger").is_some_and(|line| !Ident(line).is_valid());
        let fault = has_bad_tagger.then_some("its tagger is not `Name <email> seconds +zone`");
        Ok(Self { target, target_kind, fault })
    }
}
