//! The commands of `gitprotocol-v2`.

use super::{Negotiation, Request};
use crate::wire::advertise::peeled;
use crate::wire::pkt::Packets;
use crate::wire::{Conversation, Session, offload, parse_id, unexpected};
use crate::{ObjectId, Result};

impl<S: Session> Conversation<S> {
    pub(in crate::wire) async fn serve_v2(&mut self) -> Result<()> {
        while let Some(mut lines) = self.input.section().await?.filter(|lines| !lines.is_empty()) {
            let command =
                lines.iter().find_map(|line| line.strip_prefix("command=")).unwrap_or_default().to_owned();
            let is_capability = |line: &str| {
                line == "object-format=sha1" || ["command=", "agent="].iter().any(|key| line.starts_with(key))
            };
            lines.retain(|line| !is_capability(line));
            match command.as_str() {
                "ls-refs" => {
                    let session = self.session.clone();
                    self.output.send(offload(move || list_refs(&*session, &lines)).await?.0).await?;
                }
                "fetch" => self.fetch(&lines).await?,
                other => return Err(unexpected(other)),
            }
        }
        Ok(())
    }

    async fn fetch(&mut self, arguments: &[String]) -> Result<()> {
        let (mut request, mut haves, mut is_done) = (Request::default(), Vec::new(), false);
        for line in arguments {
            match line.split_once(' ') {
                Some(("have", id)) => haves.push(parse_id(id)?),
                Some((name, value)) => request.add(name, value)?,
                None if line == "done" => is_done = true,
                None if request.set(line) => {}
                None => return Err(unexpected(line)),
            }
        }
        let session = self.session.clone();
        let negotiate = move || acknowledge(Negotiation::new(session, request)?, &haves, is_done);
        let (reply, settled) = offload(negotiate).await?;
        self.output.send(reply.0).await?;
        let Some(negotiation) = settled else { return Ok(()) };
        self.output.is_banded = true;
        self.send_pack(negotiation).await
    }
}

/// The reply up to the pack, and the negotiation if the pack follows.
fn acknowledge<S: Session>(
    mut negotiation: Negotiation<S>,
    haves: &[ObjectId],
    is_done: bool,
) -> Result<(Packets, Option<Negotiation<S>>)> {
    let mut out = Packets::default();
    for id in haves {
        negotiation.have(*id)?;
    }
    if !is_done && !haves.is_empty() {
        out.line("acknowledgments");
        if negotiation.common.is_empty() {
            out.line("NAK");
        }
        for id in &negotiation.common {
            out.line(format_args!("ACK {id}"));
        }
        if !negotiation.is_ready()? {
            out.flush();
            return Ok((out, None));
        }
        out.line("ready").delimiter();
    }
    if negotiation.request.deepens() || !negotiation.request.shallow.is_empty() {
        negotiation.tell_boundary(out.line("shallow-info"));
        out.delimiter();
    }
    out.line("packfile");
    Ok((out, Some(negotiation)))
}

fn list_refs(session: &impl Session, arguments: &[String]) -> Result<Packets> {
    let has = |argument: &str| arguments.iter().any(|line| line == argument);
    let (shows_symrefs, shows_unborn, peels) = (has("symrefs"), has("unborn"), has("peel"));
    let mut prefixes: Vec<_> = arguments.iter().filter_map(|line| line.strip_prefix("ref-prefix ")).collect();
    // Once none is a prefix of another, only the last that sorts before a name can match it.
    prefixes.sort_unstable();
    prefixes.dedup_by(|longer, shorter| longer.starts_with(*shorter));
    let is_asked = |name: &str| {
        let before = &prefixes[..prefixes.partition_point(|prefix| *prefix <= name)];
        prefixes.is_empty() || before.last().is_some_and(|prefix| name.starts_with(prefix))
    };

    let (head, refs) = (session.head(), session.visible_refs());
    let mut out = Packets::default();
    if is_asked("HEAD") {
        let target = if shows_symrefs { format!(" symref-target:{head}") } else { String::new() };
        if let Some(id) = refs.get(&head) {
            out.line(format_args!("{id} HEAD{target}"));
        } else if shows_unborn && shows_symrefs {
            out.line(format_args!("unborn HEAD{target}"));
        }
    }
    for (name, id) in refs.iter().filter(|(name, _)| is_asked(name.as_str())) {
        match if peels { peeled(session, name, *id)? } else { None } {
            Some(target) => out.line(format_args!("{id} {name} peeled:{target}")),
            None => out.line(format_args!("{id} {name}")),
        };
    }
    out.flush();
    Ok(out)
}
