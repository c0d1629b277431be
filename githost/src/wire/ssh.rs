//! Git over SSH, at `ssh://git@host:port/<name>.git`. There is no shell.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use config::limits;
use futures_util::stream;
use russh::keys::{PrivateKey, PublicKey};
use russh::server::{self, Auth, ChannelOpenHandle, Msg, PublicKeyOffer, VerifiedPublicKey};
use russh::{Channel, ChannelId, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, MethodKind};
use tokio::io::DuplexStream;

use tokio::sync::mpsc;

use super::advertise::advertise;
use super::pkt::Packets;
use super::{Conversation, Credential, Direction, Hooks, Input, Output, Version};

/// Runs the commands that are not git's.
pub trait Commands: Clone + Send + Sync + 'static {
    /// `stream` is the command's standard input and output. An error is for the user's terminal.
    fn run(
        &self,
        credential: Credential,
        command: &str,
        stream: DuplexStream,
    ) -> impl Future<Output = Result<(), String>> + Send;
}

/// Accepts connections until it is dropped. The listener is to close those that fall idle.
pub async fn serve(
    mut listener: impl Listener,
    host_key: PrivateKey,
    hooks: impl Hooks,
    commands: impl Commands,
) {
    let mut config = server::Config::default();
    config.keys = vec![host_key];
    config.methods = [MethodKind::PublicKey].as_slice().into();
    // Only keys are accepted, and those cannot be guessed, so a delay would protect nothing.
    config.auth_rejection_time = Duration::ZERO;
    config.auth_rejection_time_initial = Some(Duration::ZERO);
    config.inactivity_timeout = None;
    let config = Arc::new(config);
    loop {
        let (socket, _) = listener.accept().await;
        let config = config.clone();
        let connection = Connection {
            hooks: hooks.clone(),
            commands: commands.clone(),
            credential: Credential::None,
            opened: HashMap::new(),
        };
        tokio::spawn(async move { server::run_stream(config, socket, connection).await?.await });
    }
}

struct Connection<H, C> {
    hooks: H,
    commands: C,
    credential: Credential,
    /// Channels that have yet to name a command, each with the protocol it has asked for.
    opened: HashMap<ChannelId, (Channel<Msg>, String)>,
}

impl<H: Hooks, C: Commands> Connection<H, C> {
    /// Keys as last known will do if there is no news, since each command asks again and can say what is wrong.
    async fn judge(&self, key: &PublicKey) -> Auth {
        let _ = self.hooks.refresh().await;
        if self.hooks.knows_key(key) { Auth::Accept } else { Auth::reject() }
    }

    fn start(
        &mut self,
        id: ChannelId,
        command: &[u8],
        session: &mut server::Session,
    ) -> Result<(), russh::Error> {
        let Some((channel, protocol)) = self.opened.remove(&id) else { return session.channel_failure(id) };
        let command = String::from_utf8_lossy(command).into_owned();
        let (hooks, commands, credential) =
            (self.hooks.clone(), self.commands.clone(), self.credential.clone());
        tokio::spawn(async move {
            let (reader, writer) = channel.split();
            let (service, path) = command.split_once(' ').unwrap_or_default();
            let refreshed = hooks.refresh().await;
            let outcome = match Direction::from_service(service) {
                _ if let Err(denied) = refreshed => Err(denied.message().to_owned()),
                Some(direction) => {
                    converse(&hooks, credential, (direction, path), &protocol, read(reader), &writer).await
                }
                None if service == "git-lfs-authenticate" => {
                    match super::lfs::authenticate(&hooks, credential, path).await {
                        Ok(answer) => Ok(writer.data(answer.as_bytes()).await.is_ok()),
                        Err(message) => Err(message),
                    }
                }
                None => relay(&commands, credential, &command, read(reader), &writer).await,
            };
            let succeeded = match outcome {
                Ok(succeeded) => succeeded,
                Err(message) => {
                    writer.extended_data(1, format!("ft: {message}\n").as_bytes()).await.map(|()| false)?
                }
            };
            writer.exit_status(u32::from(!succeeded)).await?;
            writer.eof().await?;
            writer.close().await
        });
        session.channel_success(id)
    }
}

impl<H: Hooks, C: Commands> server::Handler for Connection<H, C> {
    type Error = russh::Error;

    async fn auth_publickey_offered(
        &mut self,
        _: &str,
        offer: PublicKeyOffer<'_>,
    ) -> Result<Auth, Self::Error> {
        Ok(self.judge(offer.public_key).await)
    }

    async fn auth_publickey(&mut self, _: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        self.credential = Credential::Key(Box::new(key.public_key.clone()));
        Ok(self.judge(key.public_key).await)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result<(), Self::Error> {
        self.opened.insert(channel.id(), (channel, String::new()));
        reply.accept().await;
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut server::Session) -> Result<(), Self::Error> {
        self.opened.remove(&id);
        Ok(())
    }

    async fn env_request(
        &mut self,
        id: ChannelId,
        name: &str,
        value: &str,
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        if let ("GIT_PROTOCOL", Some((_, protocol))) = (name, self.opened.get_mut(&id)) {
            value.clone_into(protocol);
        }
        session.channel_success(id)
    }

    async fn shell_request(
        &mut self,
        id: ChannelId,
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        self.start(id, b"", session)
    }

    async fn exec_request(
        &mut self,
        id: ChannelId,
        command: &[u8],
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        self.start(id, command, session)
    }
}

async fn relay(
    commands: &impl Commands,
    credential: Credential,
    command: &str,
    input: Input,
    writer: &ChannelWriteHalf<Msg>,
) -> Result<bool, String> {
    let (near, far) = tokio::io::duplex(64 << 10);
    let (from_command, to_command) = tokio::io::split(near);
    let feeding = tokio::spawn(input.copy_lines(to_command, limits::TOOL_REQUEST_BYTES));
    let (outcome, written) = tokio::join!(commands.run(credential, command, far), writer.data(from_command));
    feeding.abort();
    outcome.map(|()| written.is_ok())
}

/// Runs a command such as `git-upload-pack '/demo.git'`. An error is for the user's terminal.
async fn converse(
    hooks: &impl Hooks,
    credential: Credential,
    (direction, path): (Direction, &str),
    protocol: &str,
    input: Input,
    writer: &ChannelWriteHalf<Msg>,
) -> Result<bool, String> {
    let name = super::repository_name(path);
    let (output, mut chunks) = Output::channel();
    let talk = async move {
        if let Some(relay) = hooks.relay(name, &credential).filter(|_| direction == Direction::Push) {
            return relay.pass_on(input, output).await.map(|()| true);
        }
        let session =
            hooks.open(name, credential, direction).await.map_err(|denied| denied.message().to_owned())?;
        let version = Version::choose(direction, protocol);
        let mut advertisement = Packets::default();
        advertise(&session, direction, version, &mut advertisement).map_err(|error| error.report())?;
        output.send(advertisement.0).await.map_err(|error| error.report())?;
        let conversation = Conversation { session: Arc::new(session), input, output, is_stateless: false };
        Ok(conversation.run(direction, version).await)
    };
    let write = async move {
        while let Some(chunk) = chunks.recv().await {
            writer.data_bytes(chunk).await?;
        }
        Ok::<_, russh::Error>(())
    };
    let (succeeded, written) = tokio::join!(talk, write);
    Ok(succeeded? && written.is_ok())
}

/// A channel must be drained even while nobody wants its data, or the whole connection stalls.
fn read(mut reader: ChannelReadHalf) -> Input {
    let (sender, mut receiver) = mpsc::channel(8);
    tokio::spawn(async move {
        let mut sender = Some(sender);
        while let Some(message) = reader.wait().await {
            match (message, &sender) {
                (ChannelMsg::Data { data }, Some(sender)) => drop(sender.send(Ok(data)).await),
                (ChannelMsg::Eof, _) => sender = None,
                _ => {}
            }
        }
    });
    Input::new(stream::poll_fn(move |context| receiver.poll_recv(context)))
}
