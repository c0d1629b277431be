//! The jail's first process at work: it starts the command, holds it to its bounds, and gathers what it leaves.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use config::limits;
use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::statvfs;
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;

use super::{Command, Files, HOME, TREE};
use crate::log::Log;
use crate::{Bound, Bounds, Ending, Error, Finished, cannot, measure};

/// How often the bounds are looked at.
const BEAT: Duration = Duration::from_millis(40);
/// Counting the files of a lasting folder takes at most this share of the time.
const DISK_SHARE: u32 = 10;

pub fn run(command: Command) -> Result<Finished, Error> {
    let Command { script, arguments, environment, files, report, bounds, .. } = command;
    let report = report.map(|report| Path::new(TREE).join(report));
    // One that was committed, or that the setup left, must not pass for this run's.
    report.iter().flat_map(|report| report_files(report)).for_each(|file| drop(fs::remove_file(file)));

    let start = || {
        let (output, input) = io::pipe()?;
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", &script, "sh"])
            .args(arguments.iter().map(|it| OsStr::from_bytes(it)))
            .current_dir(TREE);
        shell
            .env("HOME", HOME)
            .envs(environment)
            .stdin(Stdio::null())
            .stderr(input.try_clone()?)
            .stdout(input);
        io::Result::Ok((output, shell))
    };
    let (output, mut shell) = start().map_err(cannot("make a pipe"))?;
    let (endings, ended) = mpsc::channel();
    let (started, shell_id) = mpsc::channel();
    let reader = thread::spawn({
        let endings = endings.clone();
        move || read_output(output, bounds.output_bytes, &endings)
    });
    let reaper = thread::spawn(move || shell_id.recv().map(|shell| reap(shell, &endings)));
    let _ =
        started.send(Pid::from_raw(shell.spawn().map_err(cannot("start /bin/sh in the jail"))?.id() as i32));
    drop(shell);

    let mut watch = Watch {
        bounds,
        started: Instant::now(),
        next_count: matches!(files, Files::Lasting(_)).then(Instant::now),
    };
    let ending = loop {
        match ended.recv_timeout(BEAT) {
            Ok(ending @ (Ending::Exited(0) | Ending::Exceeded(_))) => break ending,
            // It may have failed for want of something, before the watch could see that.
            Ok(ending) => break watch.exceeded().map_or(ending, Ending::Exceeded),
            Err(_) if let Some(bound) = watch.exceeded() => break Ending::Exceeded(bound),
            Err(_) => {}
        }
    };
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
    let _ = reaper.join();
    let log = reader.join().unwrap_or_default().to_bytes();
    Ok(Finished { ending, log, reports: report.map_or(Ok(Vec::new()), |report| read_reports(&report)) })
}

fn read_output(mut output: io::PipeReader, most: u64, endings: &mpsc::Sender<Ending>) -> Log {
    let (mut log, mut buffer) = (Log::default(), vec![0; 64 << 10]);
    while let Ok(len @ 1..) = output.read(&mut buffer) {
        log.push(&buffer[..len]);
        if log.total > most {
            let _ = endings.send(Ending::Exceeded(Bound::Output));
            break;
        }
    }
    log
}

/// Every orphan in the jail becomes this process's child. Returns when none is left.
fn reap(shell: Pid, endings: &mpsc::Sender<Ending>) {
    while let Ok(status) = wait() {
        let _ = match status {
            WaitStatus::Exited(id, code) if id == shell => endings.send(Ending::Exited(code)),
            WaitStatus::Signaled(id, ..) if id == shell => endings.send(Ending::Crashed),
            _ => Ok(()),
        };
    }
}

struct Watch {
    bounds: Bounds,
    started: Instant,
    /// When to count a lasting folder again. Its file system has no bound of its own.
    next_count: Option<Instant>,
}

impl Watch {
    fn exceeded(&mut self) -> Option<Bound> {
        let folders = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        let processes: Vec<_> = folders
            .filter(|path| {
                path.file_name().is_some_and(|name| name != "1" && name.as_bytes()[0].is_ascii_digit())
            })
            .collect();
        let [threads, own, shared] = sum(&processes, "status", ["Threads:", "RssAnon:", "RssShmem:"]);
        let is_over = |kilobytes: u64| kilobytes << 10 > self.bounds.memory_bytes;
        // Forked processes each count what they share, so an excess is looked at more closely.
        let has_no_memory = is_over(own + shared)
            && is_over(
                sum(&processes, "smaps_rollup", ["Pss_Anon:", "Pss_Shmem:"])
                    .iter()
                    .sum::<u64>()
                    .max((own + shared) / 8),
            );
        let bounds = [
            (Bound::Time, self.started.elapsed() > self.bounds.time),
            (Bound::Processes, threads > self.bounds.processes.into()),
            (Bound::Memory, has_no_memory || is_over(segment_bytes() >> 10)),
            (Bound::Disk, self.has_no_disk()),
        ];
        bounds.into_iter().find_map(|(bound, is_exceeded)| is_exceeded.then_some(bound))
    }

    fn has_no_disk(&mut self) -> bool {
        let (now, mut lasting) = (Instant::now(), 0);
        if self.next_count.is_some_and(|next| now >= next) {
            lasting = measure("/ft".as_ref());
            self.next_count = Some(now + now.elapsed() * DISK_SHARE);
        }
        lasting > self.bounds.disk_bytes
            || statvfs("/tmp").is_ok_and(|scratch| scratch.blocks_free() == 0 || scratch.files_free() == 0)
    }
}

/// The sum over `processes` of each of these lines of one of their files.
fn sum<const N: usize>(processes: &[PathBuf], file: &str, labels: [&str; N]) -> [u64; N] {
    let texts: Vec<_> = processes.iter().filter_map(|process| fs::read(process.join(file)).ok()).collect();
    let number = |line: &[u8], label: &str| {
        str::from_utf8(line.strip_prefix(label.as_bytes())?)
            .ok()?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    labels.map(|label| {
        texts
            .iter()
            .filter_map(|text| text.split(|byte| *byte == b'\n').find_map(|line| number(line, label)))
            .sum()
    })
}

/// System V's shared memory stays when no process has it.
fn segment_bytes() -> u64 {
    const RESIDENT_COLUMN: usize = 14;
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default();
    table.lines().filter_map(|line| line.split_whitespace().nth(RESIDENT_COLUMN)?.parse::<u64>().ok()).sum()
}

fn report_files(report: &Path) -> Vec<PathBuf> {
    match report.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            let files = fs::read_dir(report).into_iter().flatten().flatten().map(|entry| entry.path());
            files.filter(|file| file.extension().is_some_and(|ending| ending == "xml")).collect()
        }
        Ok(_) => vec![report.into()],
        Err(_) => Vec::new(),
    }
}

/// No other process is left, so nothing changes between a look and a read.
fn read_reports(report: &Path) -> Result<Vec<Vec<u8>>, String> {
    let mut room = limits::REPORT_BYTES;
    let read = |path: PathBuf| {
        let found = path.symlink_metadata().map_err(|cause| format!("its report cannot be read: {cause}"))?;
        if !found.is_file() {
            return Err(
                "it left a link, or something else that is no file, where its report should be".to_owned()
            );
        }
        room = room
            .checked_sub(found.len())
            .ok_or(format!("its report is over {} bytes", limits::REPORT_BYTES))?;
        let (file, mut content) =
            (File::options().read(true).custom_flags(nix::libc::O_NOFOLLOW).open(path), Vec::new());
        file.and_then(|file| file.take(found.len()).read_to_end(&mut content))
            .map_err(|cause| format!("its report cannot be read: {cause}"))?;
        Ok(content)
    };
    report_files(report).into_iter().map(read).collect()
}
