//! `git-receive-pack`: commands, options, a pack, and a report.

use super::pkt::{Band, Packets};
use super::stream::cut_short;
use super::visibility::hidden;
use super::{Conversation, Push, PushReport, RefResult, RefUpdate, Session, offload, parse_id, unexpected};
use crate::incoming::{Borrowed, Receiver};
use crate::{Additions, Error, RefName, Result};

struct Request {
    updates: Vec<RefUpdate>,
    capabilities: String,
}

impl Request {
    fn parse(lines: &[String]) -> Result<Self> {
        let mut request = Self { updates: Vec::new(), capabilities: String::new() };
        // Whether a shallow clone's history is enough shows when its objects are checked.
        for line in lines.iter().filter(|line| !line.starts_with("shallow ")) {
            let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            request.capabilities += capabilities;
            let [old, new, name] = command.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                return Err(unexpected(command));
            };
            let (old, new) = (parse_id(old)?.non_null(), parse_id(new)?.non_null());
            request.updates.push(RefUpdate { name: RefName::parse(name)?, old, new });
        }
        Ok(request)
    }

    fn has(&self, capability: &str) -> bool {
        self.capabilities.split(' ').any(|offered| offered == capability)
    }

    /// The status report, or nothing for a client that asked for none.
    fn report(&self, unpack: &str, results: &[RefResult]) -> Vec<u8> {
        let takes_options = self.has("report-status-v2");
        let mut out = Packets::default();
        out.line(format_args!("unpack {unpack}"));
        for (RefUpdate { name, .. }, result) in self.updates.iter().zip(results) {
            match result {
                RefResult::Refused(reason) => out.line(format_args!("ng {name} {reason}")),
                RefResult::Joined(other) | RefResult::HeldAt(other) if other != name && takes_options => {
                    out.line(format_args!("ok {name}")).line(format_args!("option refname {other}"))
                }
                // On a bare `ok` the client would take the branch to hold these commits, and its
                // next rebase would drop them.
                RefResult::HeldAt(other) if name.branch_name().is_some() => {
                    out.line(format_args!("ng {name} not landed yet; the commits are kept at {other}"))
                }
                _ => out.line(format_args!("ok {name}")),
            };
        }
        out.flush();
        if takes_options || self.has("report-status") { out.0 } else { Vec::new() }
    }
}

impl<S: Session> Conversation<S> {
    pub(super) async fn receive_push(&mut self) -> Result<()> {
        let request = Request::parse(&self.input.section().await?.unwrap_or_default())?;
        if request.updates.is_empty() {
            return Ok(());
        }
        self.output.is_banded = request.has("side-band-64k");
        let mut options = Vec::new();
        if request.has("push-options") {
            options = self.input.section().await?.ok_or_else(cut_short)?;
        }

        let (unpack, report) = match self.receive_objects(&request).await {
            Ok(objects) => {
                let push = Push {
                    updates: request.updates.clone(),
                    options,
                    is_atomic: request.has("atomic"),
                    objects,
                };
                ("ok".to_owned(), self.output.keeping_alive(self.session.push(push)).await?)
            }
            Err(error @ Error::Disconnected) => return Err(error),
            Err(error) => {
                let cause = error.report();
                let results = vec![RefResult::Refused("nothing was stored".into()); request.updates.len()];
                (cause.clone(), PushReport { results, message: format!("ft: refused: {cause}\n") })
            }
        };

        let status = request.report(&unpack, &report.results);
        if !self.output.is_banded {
            return self.output.send(status).await;
        }
        let mut out = Packets::default();
        if !report.message.is_empty() {
            out.band(Band::Progress, report.message.as_bytes());
        }
        out.band(Band::Data, &status).flush();
        self.output.send(out.0).await
    }

    async fn receive_objects(&mut self, request: &Request) -> Result<Additions> {
        let (limits, strictness) = self.session.push_rules();
        if request.updates.len() > limits.max_refs_per_push {
            self.input.drain().await;
            let limit = limits.max_refs_per_push;
            return Err(Error::invalid(format!(
                "a push moves at most {limit} refs (limits.max_refs_per_push); push fewer at a time"
            )));
        }
        let tips: Vec<_> = request.updates.iter().filter_map(|update| update.new).collect();
        if tips.is_empty() {
            return Ok(Additions::default());
        }
        let mut receiver = Receiver::new(self.session.repository().clone(), limits);
        if let Err(error) =
            self.input.feed(|bytes| Ok((receiver.feed(bytes)?, !receiver.is_complete()))).await
        {
            self.input.drain().await;
            return Err(error);
        }
        let session = self.session.clone();
        let check = move || {
            receiver.finish(&tips, strictness, |Borrowed { commits, others }| {
                let (vouched, doubted): (Vec<_>, Vec<_>) =
                    commits.iter().partition(|id| session.vouches_for(**id));
                if doubted.is_empty() && others.is_empty() {
                    return Ok(None);
                }
                Ok(hidden(&*session, doubted.into_iter().chain(others.iter().copied()), &vouched)?
                    .first()
                    .copied())
            })
        };
        self.output.keeping_alive(offload(check)).await?
    }
}
