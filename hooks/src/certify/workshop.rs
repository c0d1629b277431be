//! One colony's checkouts and installed dependencies, and its tests run on them in the sandbox.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use config::TestPolicy;
use githost::ObjectId;
use githost::store::{LargeFiles, Pointer};
use parking_lot::Mutex;
use sandbox::jail::{self, Command, Files, Jail};
use sandbox::wasi::{Input, Module};
use sandbox::{Bounds, Checkout, Finished};

use super::setup::Setups;
use super::{Obstacle, Request, Tester};

/// Where a command is asked to write its report, unless the policy says where it does.
const REPORT: &str = "/tmp/junit.xml";

pub struct Workshop {
    jail: Arc<Result<Jail, sandbox::Error>>,
    folder: PathBuf,
    large_files: LargeFiles,
    /// Those not in use, the last used last.
    benches: Mutex<Vec<Bench>>,
    bench_count: AtomicUsize,
    setups: Setups,
    /// Ends every run, now and from then on.
    pub is_cancelled: AtomicBool,
    /// Whether `tests.setup` has the server's network.
    pub has_network: bool,
}

struct Bench {
    checkout: Checkout,
    /// What it was last laid over.
    layer: Option<PathBuf>,
}

impl Workshop {
    /// `folder` holds nothing that cannot be made again.
    pub fn new(jail: Arc<Result<Jail, sandbox::Error>>, folder: PathBuf, large_files: LargeFiles) -> Self {
        let setups = Setups::new(folder.join("setups"));
        Self {
            jail,
            folder,
            large_files,
            benches: Mutex::default(),
            bench_count: AtomicUsize::new(0),
            setups,
            has_network: false,
            is_cancelled: AtomicBool::new(false),
        }
    }

    pub fn forgive_failed_setup(&self) {
        self.setups.forgive();
    }

    pub(super) fn jail(&self) -> Result<&Jail, Obstacle> {
        self.jail.as_ref().as_ref().map_err(|cause| {
            Obstacle::new(format!("no jail can be made on this server, so no command is run: {cause}"))
        })
    }

    pub(super) fn check_out(
        &self,
        checkout: &mut Checkout,
        request: &Request<'_>,
        tree: ObjectId,
    ) -> Result<(), Obstacle> {
        let large_file = |blob: &[u8], file: &mut std::fs::File| {
            let mut write = || {
                let pointer =
                    (blob.len() < Pointer::MAX_BYTES as usize).then(|| Pointer::parse(blob)).flatten();
                let Some(pointer) = pointer.filter(|it| self.large_files.has(*it).unwrap_or(false)) else {
                    return Ok(None);
                };
                let mut pieces = self.large_files.read(pointer, 0)?;
                pieces.try_for_each(|piece| {
                    file.write_all(&piece?).map_err(|cause| githost::Error::Invalid(cause.to_string()))
                })?;
                Ok(Some(pointer.size))
            };
            write().map_err(|error: githost::Error| std::io::Error::other(error.report()))
        };
        Ok(checkout.update(
            request.objects,
            tree,
            &large_file,
            bounds(&request.policy.tests, request.time).disk_bytes,
        )?)
    }

    pub(super) fn command(policy: &TestPolicy, script: &str, files: Files, time: Duration) -> Command {
        let tools = policy.mounts.iter().map(|mount| format!("{mount}/bin:"));
        let path =
            format!("{}/.local/bin:{}/usr/local/bin:/usr/bin:/bin", jail::HOME, tools.collect::<String>());
        let report =
            Path::new(jail::TREE).join(if policy.report.is_empty() { REPORT } else { &policy.report });
        let given = [
            ("PATH", path.as_str()),
            ("CI", "true"),
            ("LANG", "C.UTF-8"),
            ("USER", "tests"),
            ("FT_REPORT", &report.to_string_lossy()),
        ];
        let own = policy.env.iter().filter_map(|entry| entry.split_once('='));
        Command {
            script: script.into(),
            arguments: Vec::new(),
            environment: given
                .into_iter()
                .chain(own)
                .map(|(name, value)| (name.into(), value.replace("$PATH", &path)))
                .collect(),
            files,
            mounts: policy.mounts.iter().map(PathBuf::from).collect(),
            has_network: false,
            report: Some(report),
            bounds: bounds(policy, time),
        }
    }

    fn run_command(&self, bench: &mut Bench, request: &Request<'_>) -> Result<Finished, Obstacle> {
        let (jail, policy) = (self.jail()?, &request.policy.tests);
        let layer = (!policy.setup.is_empty()).then(|| self.setups.layer(self, request)).transpose()?;
        // Build tools go by the times of files, so every source must be newer than what a setup has built.
        if std::mem::replace(&mut bench.layer, layer.as_deref().cloned()) != bench.layer {
            bench.checkout.forget();
        }
        self.check_out(&mut bench.checkout, request, request.tree)?;
        let layers =
            bench.checkout.root().parent().map(Path::to_owned).into_iter().chain(bench.layer.clone());
        let script = match &policy.file_command {
            _ if request.files.is_empty() => policy.command.clone(),
            command if command.contains("$@") => command.clone(),
            command => format!("{} \"$@\"", command.trim_end()),
        };
        // A name that starts with a dash would be taken for an option.
        let argument = |file: &[u8]| [if file.starts_with(b"-") { &b"./"[..] } else { b"" }, file].concat();
        let arguments = request.files.iter().map(|file| argument(file.as_bytes())).collect();
        Ok(jail.run(
            Command {
                arguments,
                ..Self::command(policy, &script, Files::Layers(layers.collect()), request.time)
            },
            &self.is_cancelled,
        )?)
    }

    fn run_module(
        &self,
        bench: &mut Bench,
        request: &Request<'_>,
        module: ObjectId,
    ) -> Result<Finished, Obstacle> {
        self.check_out(&mut bench.checkout, request, request.tree)?;
        let arguments: Vec<_> = request.files.iter().map(ToString::to_string).collect();
        let input = Input {
            arguments: &arguments,
            tree: Some(bench.checkout.root()),
            is_cancelled: Some(&self.is_cancelled),
            ..Input::default()
        };
        let output =
            Module::load(request.objects, module)?.run(input, bounds(&request.policy.tests, request.time))?;
        let report = Some(output.standard_output.to_vec()).filter(|report| !report.trim_ascii().is_empty());
        Ok(Finished { ending: output.ending, log: output.log, reports: Ok(Vec::from_iter(report)) })
    }
}

impl Tester for Workshop {
    fn test(&self, request: Request<'_>) -> Result<Finished, Obstacle> {
        let free = self.benches.lock().pop();
        let mut bench = free.unwrap_or_else(|| {
            let root = self
                .folder
                .join(format!("benches/{}/tree", self.bench_count.fetch_add(1, Ordering::Relaxed)));
            Bench { checkout: Checkout::new(root, self.jail().ok().and_then(Jail::owner)), layer: None }
        });
        let finished = match request.module {
            Some(module) => self.run_module(&mut bench, &request, module),
            None => self.run_command(&mut bench, &request),
        };
        self.benches.lock().push(bench);
        finished
    }
}

pub fn bounds(policy: &TestPolicy, time: Duration) -> Bounds {
    let [memory_bytes, disk_bytes, output_bytes] =
        [policy.memory_megabytes, policy.disk_megabytes, policy.output_megabytes]
            .map(|it| u64::from(it) << 20);
    Bounds { time, memory_bytes, disk_bytes, output_bytes, processes: policy.processes }
}
