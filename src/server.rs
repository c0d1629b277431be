//! Puts the service behind its doors.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use colony::Problem;
use config::{Settings, limits};
use githost::wire::{self, offload};
use service::Service;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use crate::cannot;
use crate::client::{Client, Login};
use crate::listener::{FULL, Listener};

pub struct Server {
    pub http: SocketAddr,
    pub ssh: SocketAddr,
    /// How this machine reaches it.
    pub local_url: String,
    service: Service,
    stop_http: oneshot::Sender<()>,
    http_task: JoinHandle<std::io::Result<()>>,
    ssh_task: JoinHandle<()>,
    residents: JoinHandle<()>,
}

impl Server {
    pub async fn start(data: &Path, settings: Settings) -> Result<Self, Problem> {
        // Each agent holds a connection, and the usual limit of 1,024 open files is soon reached.
        rlimit::increase_nofile_limit(u64::MAX).map_err(cannot("raise the limit on open files"))?;
        let (http, ssh) = (settings.http, settings.ssh);
        let places = Arc::new(Semaphore::new(settings.limits.max_connections as usize));
        let idle = Duration::from_secs(settings.limits.idle_seconds.into());
        let limited = |socket, refusal: String| Listener {
            socket,
            places: places.clone(),
            idle,
            refusal: refusal.into(),
        };
        if http.ip().is_unspecified()
            && settings.cluster.database.is_some()
            && settings.cluster.node_url.is_none()
        {
            return Err(Problem::validation(format!(
                "{http} is no address at which other nodes can reach this one"
            ))
            .then("give that with --node-url"));
        }
        let service = Service::open(data, settings)?;
        let ((http_listener, http), (ssh_listener, ssh)) = (listen(http, "--http")?, listen(ssh, "--ssh")?);

        let local_url = format!("http://{}", reachable(http));
        service.start(local_url.clone())?;
        let routes = web::routes(service.clone())
            .merge(mcp::routes(service.clone()))
            .merge(wire::http::routes(service.clone()));
        let routes = web::in_cluster(routes, &service);
        let (stop_http, stopped) = oneshot::channel();
        let busy = format!(
            "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\nRetry-After: 1\r\nConnection: close\r\n\r\n{FULL}\n"
        );
        // Given the router itself, axum would copy its table of routes for each connection.
        let serving = axum::serve(limited(http_listener, busy), routes.into_make_service());
        let http_task =
            tokio::spawn(serving.with_graceful_shutdown(async { drop(stopped.await) }).into_future());
        let ssh_task = tokio::spawn(wire::ssh::serve(
            limited(ssh_listener, format!("{FULL}\r\n")),
            service.host_key(),
            service.clone(),
            mcp::SshCommands(service.clone()),
        ));
        let residents = tokio::spawn(agents::builtin::keep_residents(service.clone()));
        Ok(Self { http, ssh, local_url, service, stop_http, http_task, ssh_task, residents })
    }

    /// A server on free loopback ports, and its admin's client.
    pub async fn start_private(data: &Path) -> Result<(Self, Client), Problem> {
        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        let server =
            Self::start(data, Settings { http: any_port, ssh: any_port, ..Settings::default() }).await?;
        let client = Client::new(Login::of_admin(data, server.local_url.clone())?)?;
        Ok((server, client))
    }

    pub async fn stop(self) -> Result<(), Problem> {
        self.ssh_task.abort();
        self.residents.abort();
        drop(self.stop_http);
        let stopped = offload(move || self.service.stop()).await;
        let _ = tokio::time::timeout(limits::SHUTDOWN_GRACE, self.http_task).await;
        stopped
    }
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

fn listen(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr), Problem> {
    /// Thousands of agents connect at once after a restart.
    const BACKLOG: u32 = 8192;
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        listener.local_addr().map(|bound| (listener, bound))
    };
    listen().map_err(|cause| {
        cannot(format!("listen on {address}"))(cause).then(format!("choose another address with {flag}"))
    })
}
