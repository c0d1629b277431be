//! Accepts connections up to a limit, and closes those on which nothing moves.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep, timeout};

pub const FULL: &str =
    "ft: the server has all the connections that it takes (limits.max_connections); try again shortly";

pub struct Listener {
    pub socket: TcpListener,
    pub places: Arc<Semaphore>,
    pub idle: Duration,
    /// What a connection beyond the limit is told, in its own protocol.
    pub refusal: Arc<str>,
}

pub struct Connection {
    /// First, so that a client which sees its socket close finds the place free.
    _place: OwnedSemaphorePermit,
    socket: TcpStream,
    idle: Duration,
    last_moved: Instant,
    alarm: Pin<Box<Sleep>>,
}

impl axum::serve::Listener for Listener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        loop {
            let (mut socket, address) = axum::serve::Listener::accept(&mut self.socket).await;
            if let Ok(place) = self.places.clone().try_acquire_owned() {
                let _ = socket.set_nodelay(true);
                let (idle, alarm) = (self.idle, Box::pin(sleep(self.idle)));
                return (
                    Connection { socket, idle, last_moved: Instant::now(), alarm, _place: place },
                    address,
                );
            }
            let refusal = self.refusal.clone();
            // Closing with a request unread would reset the connection, and lose the refusal.
            tokio::spawn(timeout(Duration::from_secs(1), async move {
                socket.write_all(refusal.as_bytes()).await?;
                socket.shutdown().await?;
                tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
            }));
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

impl Connection {
    fn watch<T>(&mut self, context: &mut Context<'_>, polled: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if polled.is_ready() {
            self.last_moved = Instant::now();
            return polled;
        }
        loop {
            ready!(self.alarm.as_mut().poll(context));
            if self.last_moved.elapsed() >= self.idle {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.alarm.as_mut().reset(self.last_moved + self.idle);
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.socket).poll_read(context, buffer);
        self.watch(context, polled)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.socket).poll_write_vectored(context, slices);
        self.watch(context, polled)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
