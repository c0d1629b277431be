//! Runs git's commands on another host over SSH, with no program of this machine's.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use gix_transport::client::blocking_io::Transport;
use gix_transport::client::git::ConnectMode;
use gix_transport::client::git::blocking_io::Connection;
use gix_transport::{Protocol, Service};
use russh::client::{self, Handle, Handler};
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{ChannelMsg, ChannelReadHalf};
use tokio_util::io::SyncIoBridge;

use super::{Remote, failed};
use crate::{Error, Result};

#[derive(Clone)]
pub struct SshLogin {
    pub key: Arc<PrivateKey>,
    /// The fingerprint that the host's key must have. If it is not set, the first visit sets it.
    pub host_key: Arc<OnceLock<String>>,
}

struct Guard(Arc<OnceLock<String>>);

/// The command's output. If that ends early, what the command complained of is the error.
struct Output {
    runtime: tokio::runtime::Handle,
    channel: ChannelReadHalf,
    unread: io::Cursor<Vec<u8>>,
    complaint: Vec<u8>,
    _session: Handle<Guard>,
}

pub fn connect(
    remote: &Remote,
    ssh: &SshLogin,
    service: Service,
    protocol: Protocol,
) -> Result<Box<dyn Transport>> {
    let Remote { url, reach, runtime, .. } = remote;
    let open = async {
        let addresses = reach.look_up(url.host_str().unwrap_or_default(), url.port().unwrap_or(22)).await?;
        let mut config = client::Config::default();
        (config.inactivity_timeout, config.nodelay) = (Some(config::limits::REMOTE_SILENCE), true);
        let mut session =
            client::connect(Arc::new(config), &addresses[..], Guard(ssh.host_key.clone())).await?;
        let user = Some(url.username()).filter(|user| !user.is_empty()).unwrap_or("git");
        if !session
            .authenticate_publickey(user, PrivateKeyWithHashAlg::new(ssh.key.clone(), None))
            .await?
            .success()
        {
            return Err(io::Error::other("it does not accept the deploy key").into());
        }
        let (channel, path) = (session.channel_open_session().await?, url.path().trim_start_matches("/~/"));
        if protocol == Protocol::V2 {
            channel.set_env(false, "GIT_PROTOCOL", "version=2").await?;
        }
        channel.exec(false, format!("{} '{}'", service.as_str(), path.replace('\'', "'\\''"))).await?;
        Ok::<_, russh::Error>((session, channel.split()))
    };
    let opened = runtime
        .block_on(async { tokio::time::timeout(config::limits::REMOTE_SILENCE, open).await })
        .map_err(failed)?;
    let (session, (channel, input)) = opened.map_err(|error| match error {
        russh::Error::UnknownKey => Error::invalid(
            "its host key has changed; if that is as it should be, give the new one with --host-key",
        ),
        error => failed(error),
    })?;
    let output = Output {
        runtime: runtime.clone(),
        channel,
        unread: io::Cursor::default(),
        complaint: Vec::new(),
        _session: session,
    };
    let input =
        io::BufWriter::new(SyncIoBridge::new_with_handle(Box::pin(input.make_writer()), runtime.clone()));
    Ok(Box::new(Connection::new(
        output,
        input,
        protocol,
        url.path(),
        None::<(&str, _)>,
        ConnectMode::Process,
        false,
    )))
}

impl Handler for Guard {
    type Error = russh::Error;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let found = key.public_key().fingerprint(HashAlg::Sha256).to_string();
        Ok(*self.0.get_or_init(|| found.clone()) == found)
    }
}

impl Read for Output {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            match self.runtime.block_on(self.channel.wait()) {
                Some(ChannelMsg::Data { data }) => self.unread = io::Cursor::new(data.to_vec()),
                Some(ChannelMsg::ExtendedData { data, .. })
                    if self.complaint.len() < config::limits::TEXT_BYTES =>
                {
                    self.complaint.extend(&data[..])
                }
                Some(ChannelMsg::Close) | None if self.complaint.is_empty() => return Ok(0),
                Some(ChannelMsg::Close) | None => {
                    return Err(io::Error::other(String::from_utf8_lossy(&self.complaint).trim()));
                }
                Some(_) => {}
            }
        }
        self.unread.read(bytes)
    }
}
