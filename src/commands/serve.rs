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
    /// The data folder [default: FT_DATA, or ~/.local/share/firetrident]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where to serve HTTP; port 0 picks one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR")]
    http: Option<SocketAddr>,
    /// Where to serve SSH; port 0 picks one [default: 127.0.0.1:7422]
    #[arg(long, value_name = "ADDR")]
    ssh: Option<SocketAddr>,
    /// A TOML file of settings, which the flags override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, output: Output) -> Result<(), Problem> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        // The MCP library would log three lines for each call.
        .with(Targets::new().with_default(Level::INFO).with_target("rmcp", Level::WARN))
        .init();
    let mut settings = arguments.config.as_deref().map(Settings::read).transpose()?.unwrap_or_default();
    settings.http = arguments.http.unwrap_or(settings.http);
    settings.ssh = arguments.ssh.unwrap_or(settings.ssh);
    let data = arguments.data.or(settings.data.clone()).map_or_else(default_data_folder, Ok)?;

    let listen = |kind| signal(kind).map_err(cannot("handle signals"));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let server = Server::start(&data, settings).await?;
    let url_file = data.join(URL_FILE);
    if let Err(error) = std::fs::write(&url_file, format!("{}\n", server.local_url)) {
        tracing::warn!("cannot write {}, so commands need FT_URL: {error}", url_file.display());
    }
    let (http, ssh) = (format!("http://{}", server.http), format!("ssh://{}", server.ssh));
    output.show(&json!({ "http": http, "ssh": ssh }), |_| format!("listening {http} {ssh}"))?;
    tracing::info!("the admin token is in {}", data.join(service::ADMIN_TOKEN_FILE).display());

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    // The next program on this port must not be sent the admin token.
    let _ = std::fs::remove_file(url_file);
    server.stop().await
}
