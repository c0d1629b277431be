use std::net::SocketAddr;
use std::path::PathBuf;

use colony::Problem;
use config::Settings;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cannot;
use crate::client::{URL_FILE, default_data_folder};
use crate::output::Output;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    storage: Storage,
    /// Where to serve HTTP; port 0 picks one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR")]
    http: Option<SocketAddr>,
    /// Where to serve SSH; port 0 picks one [default: 127.0.0.1:7422]
    #[arg(long, value_name = "ADDR")]
    ssh: Option<SocketAddr>,
    /// In a cluster, where the other nodes reach this one [default: the HTTP address]
    #[arg(long, value_name = "URL")]
    node_url: Option<String>,
}

#[derive(clap::Args)]
pub struct Storage {
    /// The data folder. In a cluster it is only a cache [default: FT_DATA, or ~/.local/share/firetrident]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A cluster's PostgreSQL, as postgres://user@host/name. Its password may be in PGPASSWORD
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// A cluster's object store, as s3://bucket/prefix. The usual AWS_ variables say the rest
    #[arg(long, value_name = "URL")]
    objects: Option<String>,
    /// A TOML file of settings, which the flags override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Storage {
    /// With the data folder.
    pub fn settings(self) -> Result<(PathBuf, Settings), Problem> {
        let mut settings = self.config.as_deref().map(Settings::read).transpose()?.unwrap_or_default();
        settings.cluster.database = self.database.or(settings.cluster.database);
        settings.cluster.objects = self.objects.or(settings.cluster.objects);
        Ok((self.data.or(settings.data.clone()).map_or_else(default_data_folder, Ok)?, settings))
    }
}

pub fn start_log(level: Level) {
    // These libraries would log lines for each call, and for each retry.
    let targets = Targets::new()
        .with_default(level)
        .with_targets(["rmcp", "object_store", "tokio_postgres"].map(|name| (name, Level::WARN)));
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(targets)
        .init();
}

/// Ends on SIGTERM or Ctrl-C, from now on.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Problem> {
    let listen = |kind| signal(kind).map_err(cannot("handle signals"));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub async fn run(arguments: Arguments, output: Output) -> Result<(), Problem> {
    start_log(Level::INFO);
    let (data, mut settings) = arguments.storage.settings()?;
    settings.http = arguments.http.unwrap_or(settings.http);
    settings.ssh = arguments.ssh.unwrap_or(settings.ssh);
    settings.cluster.node_url = arguments.node_url.or(settings.cluster.node_url);

    let stop = stop_signal()?;
    let server = Server::start(&data, settings).await?;
    let url_file = data.join(URL_FILE);
    if let Err(error) = std::fs::write(&url_file, format!("{}\n", server.local_url)) {
        tracing::warn!("cannot write {}, so commands need FT_URL: {error}", url_file.display());
    }
    let (http, ssh) = (format!("http://{}", server.http), format!("ssh://{}", server.ssh));
    output.show(&json!({ "http": http, "ssh": ssh }), |_| format!("listening {http} {ssh}"))?;
    tracing::info!("the admin token is in {}", data.join(service::ADMIN_TOKEN_FILE).display());

    stop.await;
    // The next program on this port must not be sent the admin token.
    let _ = std::fs::remove_file(url_file);
    server.stop().await
}
