//! The `ft` binary, serving on loopback from a folder of its own.

use std::cell::Cell;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::cluster::{Cluster, NODES};
use super::git::{Ran, Repo, program, run};

pub const FT: &str = env!("CARGO_BIN_EXE_ft");

#[derive(Debug, Clone, Copy)]
pub enum Transport {
    Http,
    Ssh,
}

pub const TRANSPORTS: [Transport; 2] = [Transport::Http, Transport::Ssh];

pub struct Server {
    pub root: tempfile::TempDir,
    processes: Vec<Child>,
    cluster: Option<Cluster>,
    pub http: String,
    ssh: String,
    pub admin: String,
    clones: Cell<usize>,
}

impl Server {
    pub fn start() -> Self {
        Self::configured("")
    }

    pub fn configured(settings: &str) -> Self {
        Self::started_after(settings, "")
    }

    /// `prelude` is as for [`Self::launch`].
    pub fn started_after(settings: &str, prelude: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("ft.toml"), settings).unwrap();
        let (http, ssh) = ("127.0.0.1:0".into(), "127.0.0.1:0".into());
        let mut server = Self {
            root,
            processes: Vec::new(),
            cluster: Cluster::if_asked_for(),
            http,
            ssh,
            admin: String::new(),
            clones: Cell::new(0),
        };
        server.launch(prelude);
        server
    }

    /// A server with the colony `demo`, under the `local` preset.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let server = Self::start();
        server.import("demo", files);
        server
    }

    pub fn import(&self, colony: &str, files: &[(&str, &str)]) {
        Repo::init(self.path(&format!("{colony}-source")), files);
        self.ft(&format!("import {colony} {colony}-source --preset local")).ok();
    }

    /// Starts the server, on the ports that it had before, after the shell commands in `prelude`.
    pub fn launch(&mut self, prelude: &str) {
        let servers: Vec<_> = match &self.cluster {
            None => vec![format!("--data data --config ft.toml --http {} --ssh {}", self.http, self.ssh)],
            Some(Cluster { flags, http, .. }) => {
                let settings = fs::read_to_string(self.path("ft.toml")).unwrap();
                let url = if settings.contains("public_url") {
                    String::new()
                } else {
                    format!("public_url = 'http://{}'\n", http.address)
                };
                fs::write(self.path("node.toml"), url + &settings).unwrap();
                NODES
                    .map(|data| {
                        format!(
                            "--data {data} --config node.toml --http 127.0.0.1:0 --ssh 127.0.0.1:0 {flags}"
                        )
                    })
                    .into()
            }
        };
        let spawn = |flags: &String| {
            let mut shell = self.command("sh");
            shell
                .args(["-c", &format!("{prelude}\nexec \"$0\" serve {flags}"), FT])
                .envs(self.cluster.iter().flat_map(|_| Cluster::environment()));
            shell.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
        };
        self.processes = servers.iter().map(spawn).collect();
        let listening = |process: &mut Child| {
            let mut ready = String::new();
            BufReader::new(process.stdout.take().unwrap()).read_line(&mut ready).unwrap();
            let (http, ssh) =
                ready.trim().strip_prefix("listening http://").unwrap().split_once(" ssh://").unwrap();
            (http.to_owned(), ssh.to_owned())
        };
        let (mut http, mut ssh): (Vec<_>, Vec<_>) = self.processes.iter_mut().map(listening).unzip();
        (self.http, self.ssh) = match &self.cluster {
            None => (http.remove(0), ssh.remove(0)),
            Some(cluster) => {
                (*cluster.http.nodes.lock().unwrap(), *cluster.ssh.nodes.lock().unwrap()) = (http, ssh);
                (cluster.http.address.clone(), cluster.ssh.address.clone())
            }
        };
        self.admin = fs::read_to_string(self.path("data/admin.token")).unwrap().trim().into();
    }

    /// Sends `signal`, such as `TERM`, and says whether the server then exited cleanly.
    pub fn stop(&mut self, signal: &str) -> bool {
        let processes = std::mem::take(&mut self.processes);
        let ids: String = processes.iter().map(|process| format!(" {}", process.id())).collect();
        run(self.command("sh").args(["-c", &format!("kill -{signal}{ids}")]), b"").ok();
        processes
            .into_iter()
            .filter_map(|mut process| (!process.wait().unwrap().success()).then_some(()))
            .count()
            == 0
    }

    /// The repository of `demo`, as the stopped server has left it. A cluster's is first migrated out.
    pub fn stored(&self) -> Repo {
        let Some(Cluster { flags, .. }) = &self.cluster else {
            return Repo::at(self.path("data/colonies/demo/repo.git"));
        };
        let data = format!("migrated-{}", self.clones.replace(self.clones.get() + 1));
        run(
            self.ft_command("", &format!("migrate --to embedded --data {data} {flags}"))
                .envs(Cluster::environment()),
            b"",
        )
        .ok();
        Repo::at(self.path(&data).join("colonies/demo/repo.git"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn command(&self, name: &str) -> Command {
        program(name, self.root.path())
    }

    pub fn ft_command(&self, token: &str, arguments: &str) -> Command {
        let mut command = self.command(FT);
        command
            .args(arguments.split_whitespace())
            .env("FT_URL", format!("http://{}", self.http))
            .env("FT_TOKEN", token);
        command
    }

    pub fn ft_as(&self, token: &str, arguments: &str) -> Ran {
        run(&mut self.ft_command(token, arguments), b"")
    }

    pub fn ft(&self, arguments: &str) -> Ran {
        self.ft_as(&self.admin, arguments)
    }

    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.ft(&format!("{arguments} --json")).ok()).unwrap()
    }

    /// The token of `name` in `demo`, made on first use.
    pub fn token(&self, name: &str, role: &str) -> String {
        let file = self.path(&format!("{name}.token"));
        if !file.exists() {
            fs::write(&file, self.ft(&format!("token create demo --name {name} --role {role}")).ok())
                .unwrap();
        }
        fs::read_to_string(file).unwrap()
    }

    pub fn url(&self, colony: &str, token: &str) -> String {
        format!("http://x:{token}@{}/git/{colony}.git", self.http)
    }

    /// A key pair that the server has not been told of.
    pub fn key(&self, name: &str) -> String {
        run(
            self.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &format!("{name}.key")]),
            b"",
        )
        .ok();
        self.ssh_command(name)
    }

    fn ssh_command(&self, name: &str) -> String {
        let root = self.root.path().display();
        format!(
            "ssh -F /dev/null -i {root}/{name}.key -o IdentitiesOnly=yes -o BatchMode=yes \
             -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={root}/known_hosts"
        )
    }

    pub fn ssh_url(&self, colony: &str) -> String {
        format!("ssh://git@{}/{colony}.git", self.ssh)
    }

    pub fn agent(&self, name: &str) -> Repo {
        self.clone_as(name, "agent", Transport::Http, "")
    }

    /// A fresh clone of `demo`, checked with fsck.
    pub fn trunk(&self) -> Repo {
        let clone = self.clone_as("onlooker", "reader", Transport::Http, "");
        clone.git("fsck --strict");
        clone
    }

    pub fn clone_as(&self, name: &str, role: &str, transport: Transport, flags: &str) -> Repo {
        let mut clone =
            Repo::at(self.path(&format!("{name}-{}", self.clones.replace(self.clones.get() + 1))));
        let url = match transport {
            Transport::Http => self.url("demo", &self.token(name, role)),
            Transport::Ssh => {
                if !self.path(&format!("{name}.key")).exists() {
                    self.key(name);
                    self.ft(&format!("key add demo --name {name} --role {role} {name}.key.pub")).ok();
                }
                clone.ssh_command = self.ssh_command(name);
                self.ssh_url("demo")
            }
        };
        fs::create_dir(&clone.path).unwrap();
        clone.git(&format!("clone --quiet {flags} {url} ."));
        clone
    }

    /// Where a ref of `demo` points, as the admin sees it.
    pub fn target_of(&self, name: &str) -> Option<String> {
        let listed =
            run(self.command("git").args(["ls-remote", &self.url("demo", &self.admin), name]), b"").ok();
        listed.split_whitespace().next().map(String::from)
    }

    pub fn request(&self, start: &[&str], body: &[u8]) -> String {
        request(&self.http, start, body)
    }

    /// Saves the published signers, and returns the file.
    pub fn signers(&self) -> String {
        let answer = self.request(&["GET /.well-known/firetrident-allowed-signers"], b"");
        fs::write(self.path("signers"), answer.split_once("\r\n\r\n").unwrap().1).unwrap();
        self.path("signers").display().to_string()
    }
}

/// The whole answer to one request. `start` is its method and path, and any headers.
pub fn request(address: &str, start: &[&str], body: &[u8]) -> String {
    let mut socket = TcpStream::connect(address).unwrap();
    let headers: String = start[1..].iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("{} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", start[0], body.len());
    socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
    let mut answer = Vec::new();
    // A stream of events has no end.
    let is_stream = ["/events", "/live"].iter().any(|ending| start[0].ends_with(ending));
    (&socket).take(12).read_to_end(&mut answer).unwrap();
    if !(is_stream && answer.ends_with(b"200")) {
        socket.read_to_end(&mut answer).unwrap();
    }
    String::from_utf8_lossy(&answer).into_owned()
}

impl Drop for Server {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
