//! Runs a command in namespaces of its own, under Landlock and seccomp, with no outside program.
//!
//! The server starts its own binary again, as the *keeper*, since only a process with one thread can enter
//! namespaces. The keeper forks the jail's first process, which builds the root, gives up its rights, and
//! then starts and watches the command. When that process ends, the kernel kills all that is left.

mod confine;
mod keeper;
mod root;
mod watch;

use std::fs;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

pub use keeper::take_over_if_asked;
use nix::unistd::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use crate::{Bounds, Ending, Error, Finished, cannot};

/// Where the tree and the home folder are, inside the jail. A layer has these under the same last names.
pub const TREE: &str = "/ft/tree";
pub const HOME: &str = "/ft/home";
/// The name under which the binary is the keeper.
const KEEPER: &str = "ft-jail";
/// Who the command is, inside the jail.
const USER: u32 = 1000;

pub struct Jail {
    /// Never seen from inside, whatever is mounted.
    secret: PathBuf,
    /// An empty folder, on which each jail mounts its own root.
    mount_point: PathBuf,
    /// If the server is root, who the command is outside the jail.
    user: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Command {
    /// For `sh -c`, followed by its arguments.
    pub script: String,
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<(String, String)>,
    pub files: Files,
    /// Seen read-only, each at its own path.
    pub mounts: Vec<PathBuf>,
    pub has_network: bool,
    /// A file to bring back, or a folder of XML files.
    pub report: Option<PathBuf>,
    pub bounds: Bounds,
}

/// What the command finds at `/ft`.
#[derive(Serialize, Deserialize)]
pub enum Files {
    /// These folders, each over the next. What it writes is kept in memory, and dropped.
    Layers(Vec<PathBuf>),
    /// This folder, to write in.
    Lasting(PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Order {
    command: Command,
    secret: PathBuf,
    mount_point: PathBuf,
    is_root: bool,
}

impl Jail {
    /// Makes sure, by running one, that this machine can make jails. The running binary must call
    /// [`take_over_if_asked`] first of all. `folder` is the jail's to keep, and `user` counts only for root.
    pub fn probe(folder: &Path, secret: &Path, user: u32) -> Result<Self, Error> {
        let (mount_point, layer) = (folder.join("root"), folder.join("probe"));
        let made = [&mount_point, &layer.join("tree")].into_iter().try_for_each(fs::create_dir_all);
        let secret = made.and_then(|()| secret.canonicalize()).map_err(cannot("make the jail's folder"))?;
        let jail = Self { secret, mount_point, user: geteuid().is_root().then_some(user) };
        std::os::unix::fs::chown(layer.join("tree"), jail.user, jail.user)
            .map_err(cannot("hand files to sandbox.user_id"))?;
        let bounds = Bounds {
            time: Duration::from_secs(20),
            memory_bytes: 1 << 30,
            disk_bytes: 1 << 20,
            processes: 16,
            output_bytes: 1 << 20,
        };
        let (script, files) = ("echo > written".into(), Files::Layers(vec![layer]));
        let command = Command {
            script,
            arguments: Vec::new(),
            environment: Vec::new(),
            files,
            mounts: Vec::new(),
            has_network: false,
            report: None,
            bounds,
        };
        match jail.run(command, &AtomicBool::new(false))? {
            Finished { ending: Ending::Exited(0), .. } => Ok(jail),
            Finished { log, .. } => Err(Error(format!(
                "a shell does not work in the jail: {}",
                String::from_utf8_lossy(&log).trim()
            ))),
        }
    }

    /// Who must own the files that a command is to change.
    pub fn owner(&self) -> Option<u32> {
        self.user
    }

    /// Returns once no process of it is left.
    pub fn run(&self, command: Command, is_cancelled: &AtomicBool) -> Result<Finished, Error> {
        /// The jail keeps its own time. This is for one that has stopped doing so.
        const GRACE: Duration = Duration::from_secs(30);
        const HEED: Duration = Duration::from_millis(50);
        let deadline = Instant::now() + command.bounds.time + GRACE;
        let order = Order {
            command,
            secret: self.secret.clone(),
            mount_point: self.mount_point.clone(),
            is_root: self.user.is_some(),
        };
        let mut keeper = std::process::Command::new("/proc/self/exe");
        let keeper = keeper
            .arg0(KEEPER)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut keeper = keeper.spawn().map_err(cannot("start the jail"))?;
        let started = self.start(&mut keeper, &order);

        let (sender, answer) = mpsc::channel();
        let output = keeper.stdout.take();
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = sender.send(output.map(|mut output| output.read_to_end(&mut bytes).map(|_| bytes)));
        });
        let answer = loop {
            if started.is_err() || is_cancelled.load(Ordering::Relaxed) || Instant::now() > deadline {
                let _ = keeper.kill();
            }
            match answer.recv_timeout(HEED) {
                Err(RecvTimeoutError::Timeout) => {}
                answer => break answer.ok().flatten().and_then(Result::ok).unwrap_or_default(),
            }
        };
        keeper.wait().map_err(cannot("wait for the jail"))?;
        postcard::from_bytes(&answer)
            .unwrap_or_else(|_| Err(started.err().unwrap_or(Error("the jail was stopped".into()))))
    }

    /// Only a process outside the new namespace can give it a second user.
    fn start(&self, keeper: &mut Child, order: &Order) -> Result<(), Error> {
        let (Some(mut input), Some(output)) = (keeper.stdin.take(), &mut keeper.stdout) else {
            unreachable!("both are pipes")
        };
        let mut entered = [0];
        output.read_exact(&mut entered).map_err(cannot("hear from the jail"))?;
        if entered != [keeper::ENTERED] {
            return Err(Error(format!(
                "cannot make a user namespace: {}; {ADVICE}",
                nix::errno::Errno::from_raw(entered[0].into()).desc()
            )));
        }
        let write = |name: &str, text: String| fs::write(format!("/proc/{}/{name}", keeper.id()), text);
        let mapped = match self.user {
            Some(user) => ["uid_map", "gid_map"]
                .into_iter()
                .try_for_each(|name| write(name, format!("0 0 1\n{USER} {user} 1\n"))),
            None => write("setgroups", "deny".into())
                .and_then(|()| write("uid_map", format!("{USER} {} 1\n", geteuid())))
                .and_then(|()| write("gid_map", format!("{USER} {} 1\n", getegid()))),
        };
        mapped.map_err(|cause| Error(format!("cannot give the jail its user: {cause}; {ADVICE}")))?;
        input
            .write_all(&postcard::to_vec(order).map_err(cannot("describe the command"))?)
            .map_err(cannot("instruct the jail"))
    }
}

const ADVICE: &str = "the server needs Linux 5.13 or later with Landlock and user namespaces. On Ubuntu, give `ft` an AppArmor \
    profile that allows `userns`; in Docker, pass --security-opt seccomp=unconfined --security-opt systempaths=unconfined";
