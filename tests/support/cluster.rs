//! With `FT_TEST_DATABASE` set, as `tests/cluster/run` does, each test's server is three nodes, which take its connections in turn.

use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use super::git::run;

pub const NODES: [&str; 3] = ["data", "data-2", "data-3"];

pub struct Cluster {
    /// What makes `ft serve` one of its nodes.
    pub flags: String,
    pub http: Balancer,
    pub ssh: Balancer,
}

/// It keeps its address while the nodes behind it come and go.
pub struct Balancer {
    pub address: String,
    pub nodes: Arc<Mutex<Vec<String>>>,
}

impl Cluster {
    /// An empty one.
    pub fn if_asked_for() -> Option<Self> {
        let (server, name) = (std::env::var("FT_TEST_DATABASE").ok()?, format!("test_{}", fastrand::u64(..)));
        run(
            Command::new("psql").args([
                &format!("{server}/postgres"),
                "--command",
                &format!("CREATE DATABASE {name}"),
            ]),
            b"",
        )
        .ok();
        let flags = format!("--database {server}/{name} --objects s3://tests/{name}");
        Some(Self { flags, http: Balancer::start(), ssh: Balancer::start() })
    }

    pub fn environment() -> impl Iterator<Item = (String, String)> {
        std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name == "FT_CLUSTER_KEY")
    }
}

impl Balancer {
    fn start() -> Self {
        let (listener, nodes) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let balancer = Self { address: listener.local_addr().unwrap().to_string(), nodes: nodes.clone() };
        spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let node = nodes.lock().unwrap().get(turn % NODES.len()).cloned();
                if let Some(node) = node.and_then(|node| TcpStream::connect(node).ok()) {
                    pipe(client.try_clone().unwrap(), node.try_clone().unwrap());
                    pipe(node, client);
                }
            }
        });
        balancer
    }
}

fn pipe(mut from: TcpStream, mut to: TcpStream) {
    spawn(move || {
        let _ = to.set_nodelay(true).and_then(|()| copy(&mut from, &mut to));
        to.shutdown(Shutdown::Write)
    });
}
