//! What the server says first.

use super::pkt::Packets;
use super::{AGENT, Direction, Session, Version};
use crate::{ObjectId, Objects, RefName, Result};

const FETCH_V0: &str = "multi_ack multi_ack_detailed no-done thin-pack side-band-64k ofs-delta no-progress \
                        shallow deepen-since deepen-not deepen-relative filter \
                        include-tag allow-tip-sha1-in-want allow-reachable-sha1-in-want object-format=sha1";
const PUSH: &str = "report-status report-status-v2 delete-refs side-band-64k quiet atomic ofs-delta push-options \
                    object-format=sha1";

pub fn advertise(
    session: &impl Session,
    direction: Direction,
    version: Version,
    out: &mut Packets,
) -> Result<()> {
    match (direction, version) {
        (Direction::Fetch, Version::V2) => {
            out.line("version 2")
                .line(AGENT)
                .line("ls-refs=unborn")
                .line("fetch=shallow filter")
                .line("object-format=sha1");
        }
        (Direction::Fetch, Version::V0) => {
            let (head, refs) = (session.head(), session.visible_refs());
            let mut lines: Vec<_> = refs.get(&head).map(|id| format!("{id} HEAD")).into_iter().collect();
            for (name, id) in &refs {
                lines.push(format!("{id} {name}"));
                lines.extend(peeled(session, name, *id)?.map(|target| format!("{target} {name}^{{}}")));
            }
            list(out, lines, &format!("{FETCH_V0} symref=HEAD:{head}"));
        }
        (Direction::Push, _) => {
            let offer = session.push_offer();
            let refs = offer.refs.iter().map(|(name, id)| format!("{id} {name}"));
            list(out, refs.chain(offer.haves.iter().map(|id| format!("{id} .have"))), PUSH);
        }
    }
    out.flush();
    Ok(())
}

/// What an annotated tag finally points at.
pub fn peeled(session: &impl Session, name: &RefName, id: ObjectId) -> Result<Option<ObjectId>> {
    if !name.is_tag() {
        return Ok(None);
    }
    Ok(Some(session.repository().peel(id)?.1).filter(|target| *target != id))
}

/// Capabilities ride on the first line, so an empty list gets a placeholder.
fn list(out: &mut Packets, lines: impl IntoIterator<Item = String>, capabilities: &str) {
    let mut lines = lines.into_iter();
    let first = lines.next().unwrap_or_else(|| format!("{} capabilities^{{}}", ObjectId::NULL));
    out.line(format_args!("{first}\0{capabilities} {AGENT}"));
    for line in lines {
        out.line(line);
    }
}
