//! The two directions of a conversation, whatever carries them.

use std::pin::pin;

use bytes::{Buf, Bytes, BytesMut};
use config::limits;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::pkt::{self, Band, Packet, Packets};
use crate::{Error, Result};

pub struct Input {
    source: BoxStream<'static, Result<Bytes>>,
    buffer: BytesMut,
    /// Bytes of packets read in the present request.
    request_len: usize,
}

impl Input {
    pub fn new(source: impl futures_util::Stream<Item = Result<Bytes>> + Send + 'static) -> Self {
        Self { source: source.fuse().boxed(), buffer: BytesMut::new(), request_len: 0 }
    }

    /// All of it, as it comes. None may have been read.
    pub fn into_stream(self) -> BoxStream<'static, Result<Bytes>> {
        self.source
    }

    /// The next packet, as text without its line ending, or `None` at the end of the input.
    pub async fn packet(&mut self) -> Result<Option<Packet<String>>> {
        loop {
            if let Some((packet, len)) = pkt::parse(&self.buffer)? {
                let packet = match packet {
                    Packet::Data(data) => Packet::Data(text(data)?),
                    Packet::Flush => Packet::Flush,
                    Packet::Delimiter => Packet::Delimiter,
                };
                self.buffer.advance(len);
                self.request_len += len;
                if self.request_len > limits::GIT_REQUEST_BYTES {
                    return Err(Error::invalid(format!(
                        "the request is over {} bytes",
                        limits::GIT_REQUEST_BYTES
                    )));
                }
                return Ok(Some(packet));
            }
            if !self.fill().await? {
                return if self.buffer.is_empty() { Ok(None) } else { Err(cut_short()) };
            }
        }
    }

    /// The lines up to the next flush, or `None` if the input ends before the first.
    pub async fn section(&mut self) -> Result<Option<Vec<String>>> {
        let mut lines = Vec::new();
        loop {
            match self.packet().await? {
                Some(Packet::Data(line)) => lines.push(line),
                Some(Packet::Flush) => return Ok(Some(lines)),
                // No command has a capability that could be taken for one of its arguments.
                Some(Packet::Delimiter) => {}
                None if lines.is_empty() => return Ok(None),
                None => return Err(cut_short()),
            }
        }
    }

    /// Passes raw bytes to `take`, which says how many it used and whether it wants more. Returns
    /// early if the input ends.
    pub async fn feed(&mut self, mut take: impl FnMut(&[u8]) -> Result<(usize, bool)>) -> Result<()> {
        loop {
            let (used, wants_more) = take(&self.buffer)?;
            self.buffer.advance(used);
            if !wants_more || !self.fill().await? {
                return Ok(());
            }
        }
    }

    /// Passes all of the input on, for a command whose requests are lines of at most `limit` bytes.
    pub async fn copy_lines(mut self, mut to: impl AsyncWrite + Unpin, limit: usize) -> std::io::Result<()> {
        let mut line_len = 0;
        while let Some(Ok(bytes)) = self.source.next().await {
            line_len = bytes.iter().rev().position(|byte| *byte == b'\n').unwrap_or(line_len + bytes.len());
            if line_len > limit {
                break;
            }
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    }

    /// Discards input for a while: a client that is still sending reads no answer.
    pub async fn drain(&mut self) {
        let _ = timeout(limits::REFUSAL_DRAIN, async { while let Some(Ok(_)) = self.source.next().await {} })
            .await;
    }

    async fn fill(&mut self) -> Result<bool> {
        let Some(bytes) = self.source.next().await.transpose()? else { return Ok(false) };
        self.buffer.extend_from_slice(&bytes);
        Ok(true)
    }
}

fn text(data: &[u8]) -> Result<String> {
    let line = data.strip_suffix(b"\n").unwrap_or(data);
    String::from_utf8(line.to_vec()).map_err(|_| Error::invalid("ref names and push options must be UTF-8"))
}

pub fn cut_short() -> Error {
    Error::invalid("the request is cut short")
}

pub struct Output {
    sender: mpsc::Sender<Bytes>,
    /// Whether the client now reads side-band packets.
    pub is_banded: bool,
}

impl Output {
    pub fn channel() -> (Self, mpsc::Receiver<Bytes>) {
        let (sender, receiver) = mpsc::channel(2);
        (Self { sender, is_banded: false }, receiver)
    }

    pub async fn send(&self, bytes: Vec<u8>) -> Result<()> {
        self.sender.send(bytes.into()).await.map_err(|_| Error::Disconnected)
    }

    /// Sends `data` on the data band, or bare to a client without side bands.
    pub async fn send_data(&self, data: Vec<u8>) -> Result<()> {
        if !self.is_banded {
            return self.send(data).await;
        }
        let mut packets = Packets::default();
        packets.band(Band::Data, &data);
        self.send(packets.0).await
    }

    /// Waits for `work`, showing the client that the connection lives. Gives up if the client does.
    pub async fn keeping_alive<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                done = timeout(limits::KEEPALIVE, &mut work) => match done {
                    Ok(done) => return Ok(done),
                    Err(_) if self.is_banded => self.send_data(Vec::new()).await?,
                    Err(_) => {}
                },
                () = self.sender.closed() => return Err(Error::Disconnected),
            }
        }
    }

    /// Ends the conversation with a message, if the client is still there to read it.
    pub async fn fail(&self, message: &str) {
        let mut packets = Packets::default();
        if self.is_banded {
            packets.band(Band::Error, format!("ft: {message}\n").as_bytes());
        } else {
            packets.line(format_args!("ERR ft: {message}"));
        }
        let _ = self.send(packets.0).await;
    }
}
