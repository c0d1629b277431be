//! The original protocol, as in `gitprotocol-pack`.

use super::{Negotiation, Request};
use crate::wire::pkt::{Packet, Packets};
use crate::wire::{Conversation, Session, offload, parse_id, unexpected};
use crate::{ObjectId, Result};

/// How the client wants common commits acknowledged.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Acks {
    First,
    Every,
    /// Every one, and `ready` once there are enough. With `no_done` the pack then follows at once.
    Detailed {
        no_done: bool,
    },
}

/// The `have` lines up to a flush, or up to `done`.
struct Round {
    haves: Vec<ObjectId>,
    is_last: bool,
}

impl<S: Session> Conversation<S> {
    pub(in crate::wire) async fn serve_v0(&mut self) -> Result<()> {
        let (mut request, mut capabilities) = (Request::default(), Vec::new());
        let lines = self.input.section().await?.unwrap_or_default();
        for line in &lines {
            let mut words = line.split(' ');
            request.add(words.next().unwrap_or_default(), words.next().unwrap_or_default())?;
            capabilities.extend(words);
        }
        if request.wants.is_empty() {
            return Ok(());
        }
        for capability in &capabilities {
            request.set(capability);
        }
        let acks = if capabilities.contains(&"multi_ack_detailed") {
            Acks::Detailed { no_done: capabilities.contains(&"no-done") }
        } else if capabilities.contains(&"multi_ack") {
            Acks::Every
        } else {
            Acks::First
        };

        let session = self.session.clone();
        let mut negotiation = offload(move || Negotiation::new(session, request)).await?;
        if negotiation.request.deepens() {
            let mut out = Packets::default();
            negotiation.tell_boundary(&mut out);
            out.flush();
            self.output.send(out.0).await?;
        }
        while let Some(round) = self.read_round().await? {
            let answer = move || round.answer(&mut negotiation, acks).map(|answer| (negotiation, answer));
            let (updated, (reply, pack_follows)) = offload(answer).await?;
            negotiation = updated;
            self.output.send(reply.0).await?;
            if pack_follows {
                self.output.is_banded = capabilities.contains(&"side-band-64k");
                return self.send_pack(negotiation).await;
            }
            if self.is_stateless {
                break;
            }
        }
        Ok(())
    }

    async fn read_round(&mut self) -> Result<Option<Round>> {
        let mut haves = Vec::new();
        loop {
            match self.input.packet().await? {
                None => return Ok(None),
                Some(Packet::Data(line)) if line == "done" => {
                    return Ok(Some(Round { haves, is_last: true }));
                }
                Some(Packet::Data(line)) => {
                    haves.push(parse_id(line.strip_prefix("have ").ok_or_else(|| unexpected(&line))?)?);
                }
                Some(_) => return Ok(Some(Round { haves, is_last: false })),
            }
        }
    }
}

impl Round {
    /// The reply, and whether the pack follows it.
    fn answer<S: Session>(&self, negotiation: &mut Negotiation<S>, acks: Acks) -> Result<(Packets, bool)> {
        let mut out = Packets::default();
        for id in &self.haves {
            let is_first = negotiation.common.is_empty();
            if negotiation.have(*id)? {
                match acks {
                    Acks::Detailed { .. } => out.line(format_args!("ACK {id} common")),
                    Acks::Every => out.line(format_args!("ACK {id} continue")),
                    Acks::First if is_first => out.line(format_args!("ACK {id}")),
                    Acks::First => continue,
                };
            }
        }
        let Some(last) = negotiation.common.last() else {
            out.line("NAK");
            return Ok((out, self.is_last));
        };
        let mut pack_follows = self.is_last;
        if acks != Acks::First {
            if !self.is_last {
                if let Acks::Detailed { no_done } = acks
                    && negotiation.is_ready()?
                {
                    out.line(format_args!("ACK {last} ready"));
                    pack_follows = no_done;
                }
                out.line("NAK");
            }
            if pack_follows {
                out.line(format_args!("ACK {last}"));
            }
        }
        Ok((out, pack_follows))
    }
}
