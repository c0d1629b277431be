use std::io::Write as _;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use agents::synthetic::new_file;
use colony::Problem;

use crate::cannot;
use agents::git::{Git, not_installed};

const COMMITS: usize = 10_000;
const AGENTS: usize = 200;

/// Commits a second that `git fast-import` writes, with no network, checks, notes or signatures.
pub fn fast_import_rate(scratch: &Path) -> Result<f64, Problem> {
    let folder = tempfile::tempdir_in(scratch).map_err(cannot("make a temporary folder"))?;
    let git = Git::isolated(folder.path());
    git.text(&["init", "--quiet", "--bare"])?;
    let commit = |number| {
        let (path, content) = new_file(number % AGENTS, number / AGENTS);
        let header =
            "commit refs/heads/main\ncommitter A <a@example.invalid> 1700000000 +0000\ndata 4\nAdd\n";
        format!("{header}M 644 inline {path}\ndata {}\n{content}\n", content.len())
    };
    let stream: String = (0..COMMITS).map(commit).collect();

    let started = Instant::now();
    let mut import =
        git.command(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().map_err(not_installed)?;
    let written = import.stdin.take().map_or(Ok(()), |mut input| input.write_all(stream.as_bytes()));
    if !written.and(import.wait()).map_err(cannot("run git fast-import"))?.success() {
        return Err(Problem::server("git fast-import failed"));
    }
    Ok(COMMITS as f64 / started.elapsed().as_secs_f64())
}
