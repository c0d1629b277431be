//! Another git host, as a client of it: listing, fetching and pushing, over HTTP or SSH. All of it blocks.

mod http;
mod reach;
mod ssh;

use std::io::{BufRead, Write};

use bstr::ByteSlice;
use config::Limits;
use gix_protocol::fetch::{Arguments, Response};
use gix_protocol::handshake::{Ref, refs};
use gix_transport::client::blocking_io::{Transport, TransportV2Ext};
use gix_transport::client::{Capabilities, MessageKind, WriteMode};
use gix_transport::{Protocol, Service};
pub use reach::Reach;
use reqwest::Url;
pub use ssh::SshLogin;

use crate::incoming::{Receiver, Strictness};
use crate::pack::Encoder;
use crate::reach::{Filter, Selection, select};
use crate::store::{PackWriter, Reader, Refs, Repository};
use crate::wire::pkt::Packets;
use crate::{Additions, Error, Kind, ObjectId, Objects, RefName, Result};

#[derive(Clone)]
pub struct Remote {
    /// `http`, `https` or `ssh`. It has no password.
    pub url: Url,
    pub reach: Reach,
    pub http: reqwest::Client,
    /// A user name and a password, for HTTP.
    pub login: Option<(String, String)>,
    pub ssh: Option<SshLogin>,
    pub runtime: tokio::runtime::Handle,
}

/// One fetch or one push, after the host has listed its refs.
pub struct Visit {
    transport: Box<dyn Transport>,
    protocol: Protocol,
    capabilities: Capabilities,
    pub refs: Refs,
    /// The branch that its `HEAD` names.
    pub head: Option<RefName>,
}

impl Remote {
    /// Lists `HEAD`, and at least the refs that start with one of `prefixes`.
    pub fn visit_to_fetch(&self, prefixes: &[&str]) -> Result<Visit> {
        let mut visit = self.visit(Service::UploadPack, Protocol::V2)?;
        if visit.protocol == Protocol::V2 {
            let prefixes =
                prefixes.iter().chain(&["HEAD"]).map(|prefix| format!("ref-prefix {prefix}").into());
            let (features, arguments) =
                (std::iter::empty::<(&str, Option<&str>)>(), prefixes.chain(["symrefs".into()]));
            let mut reply =
                visit.transport.invoke("ls-refs", features, Some(arguments), false).map_err(failed)?;
            let listed = refs::from_v2_refs(&mut reply).map_err(failed)?;
            drop(reply);
            visit.learn(listed);
        }
        Ok(visit)
    }

    pub fn visit_to_push(&self) -> Result<Visit> {
        self.visit(Service::ReceivePack, Protocol::V1)
    }

    fn visit(&self, service: Service, wanted: Protocol) -> Result<Visit> {
        self.reach.check(&self.url).map_err(failed)?;
        let mut transport = match self.ssh.as_ref().filter(|_| self.url.scheme() == "ssh") {
            Some(login) => ssh::connect(self, login, service, wanted)?,
            None => http::connect(self, wanted)?,
        };
        let (protocol, capabilities, listed) = {
            let greeting = transport.handshake(service, &[]).map_err(failed)?;
            let listed = greeting.refs.map(|mut lines| {
                refs::from_v1_refs_received_as_part_of_handshake_and_capabilities(
                    &mut lines,
                    greeting.capabilities.iter(),
                )
            });
            (greeting.actual_protocol, greeting.capabilities, listed.transpose().map_err(failed)?)
        };
        let mut visit = Visit { transport, protocol, capabilities, refs: Refs::new(), head: None };
        visit.learn(listed.map(|(listed, _)| listed).unwrap_or_default());
        Ok(visit)
    }
}

impl Visit {
    /// What `wants` reach, beyond what the host finds that it shares of `haves`.
    pub fn fetch(
        mut self,
        repository: &Repository,
        limits: Limits,
        wants: &[ObjectId],
        haves: &[ObjectId],
    ) -> Result<Additions> {
        let mut features = gix_protocol::Command::Fetch.default_features(self.protocol, &self.capabilities);
        features.retain(|(name, _)| !["sideband-all", "no-done", "include-tag"].contains(name));
        let is_banded =
            self.protocol == Protocol::V2 || features.iter().any(|(name, _)| name.starts_with("side-band"));
        let mut arguments = Arguments::new(self.protocol, features, false);
        wants.iter().for_each(|id| arguments.want(gix_hash::oid::from_bytes_unchecked(id.as_bytes())));
        haves.iter().for_each(|id| arguments.have(gix_hash::oid::from_bytes_unchecked(id.as_bytes())));
        let mut reply = arguments.send(&mut self.transport, true).map_err(failed)?;
        if !Response::from_line_reader(self.protocol, crate::pack::HASH, &mut reply, true, false)
            .map_err(failed)?
            .has_pack()
        {
            return Err(Error::invalid("it has sent no pack"));
        } else if is_banded {
            reply.set_progress_handler(Some(Box::new(|_, _| std::ops::ControlFlow::Continue(()))));
        }
        let (mut receiver, mut unused) = (Receiver::new(repository.clone(), limits), Vec::new());
        while !receiver.is_complete() {
            let bytes = reply.fill_buf().map_err(failed)?;
            let len = Some(bytes.len())
                .filter(|len| *len > 0)
                .ok_or_else(|| Error::invalid("its pack is cut short"))?;
            unused.extend_from_slice(bytes);
            reply.consume(len);
            let used = receiver.feed(&unused)?;
            unused.drain(..used);
        }
        receiver.finish(wants, Strictness::Imported, |_| Ok(None))
    }

    /// Moves or deletes refs, each only from where it was listed, with one pack. Returns why it has refused any.
    pub fn push(
        mut self,
        repository: &Repository,
        updates: &[(RefName, Option<ObjectId>)],
    ) -> Result<Vec<(RefName, String)>> {
        let mut commands = Packets::default();
        for (number, (name, new)) in updates.iter().enumerate() {
            let [old, new] = [self.refs.get(name).copied(), *new].map(|id| id.unwrap_or(ObjectId::NULL));
            commands
                .line(format_args!("{old} {new} {name}{}", if number == 0 { "\0report-status" } else { "" }));
        }
        commands.flush();
        let wants: Vec<_> = updates.iter().filter_map(|(_, new)| *new).collect();
        let is_commit = |id: &ObjectId| repository.kind_of(*id).is_ok_and(|kind| kind == Some(Kind::Commit));
        let haves: Vec<_> = self.refs.values().copied().filter(is_commit).collect();
        let (layers, capabilities) = (repository.layers(), &self.capabilities);
        let Selection { objects, replaced } = select(&*layers, &wants, &haves, Filter::default())?;
        let had = Vec::from_iter((!capabilities.contains("no-thin")).then(|| replaced.into()));
        let reader =
            Reader { takes_offset_deltas: capabilities.contains("ofs-delta"), had, ..Reader::default() };
        let mut pack = PackWriter::new(layers, objects, reader)?;

        let (mut request, mut reply) = self
            .transport
            .request(WriteMode::Binary, MessageKind::Flush, false)
            .map_err(failed)?
            .into_parts();
        request.write_all(&commands.0).map_err(failed)?;
        if !wants.is_empty() {
            let mut encoder = Encoder::new(pack.len())?;
            while let Some(chunk) = pack.fill(&mut encoder)? {
                request.write_all(&chunk).map_err(failed)?;
            }
            request.write_all(&encoder.finish()?).map_err(failed)?;
        }
        request.flush().map_err(failed)?;
        reply.reset(Protocol::V1);
        let lines = reply.lines().collect::<std::io::Result<Vec<_>>>().map_err(failed)?;
        let refusal = |(name, _): &(RefName, _)| match lines
            .iter()
            .find_map(|line| line.strip_prefix(&format!("ng {name} ")))
        {
            _ if lines.contains(&format!("ok {name}")) => None,
            why => Some((name.clone(), why.unwrap_or("it has not answered for this").into())),
        };
        Ok(updates.iter().filter_map(refusal).collect())
    }

    fn learn(&mut self, listed: Vec<Ref>) {
        let parse = |name: &bstr::BStr| RefName::parse(name.to_str().ok()?).ok();
        for listed in listed {
            let (name, id, _) = listed.unpack();
            let id = id.and_then(|id| ObjectId::from_bytes(id.as_bytes()));
            if let (Ref::Symbolic { target, .. }, true) = (&listed, name == "HEAD") {
                self.head = parse(target.as_ref());
                self.refs.extend(self.head.clone().zip(id));
            }
            self.refs.extend(parse(name).zip(id));
        }
    }
}

/// The deepest cause is the one that says what happened.
fn failed(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let error = error.into();
    let causes = std::iter::successors(Some(&*error as &dyn std::error::Error), |cause| cause.source());
    Error::invalid(causes.last().map(ToString::to_string).unwrap_or_default())
}
