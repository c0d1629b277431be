//! A landing is a new commit, so git alone cannot always tell which local commits it stands for.
//! Each landing's `FT-Head` trailer can.

use std::collections::HashSet;

use colony::Problem;

use crate::git::Git;

/// The remote-tracking ref of the colony's trunk.
pub fn trunk_of(git: &Git, remote: &str) -> Result<String, Problem> {
    let head = format!("refs/remotes/{remote}/HEAD");
    if git.query(&["rev-parse", "--verify", "--quiet", &head]).is_none() {
        git.text(&["remote", "set-head", remote, "--auto"])?;
    }
    git.text(&["symbolic-ref", &head])
}

/// The newest ancestors of `tip` that have landed.
pub fn landed_heads(git: &Git, tip: &str, trunk: &str) -> Result<Vec<String>, Problem> {
    let listed = git.text(&["rev-list", "--boundary", "--topo-order", tip, "--not", trunk])?;
    let forks: Vec<_> = listed.lines().filter_map(|line| line.strip_prefix('-')).collect();
    if forks.is_empty() && !listed.is_empty() {
        return Err(Problem::validation("this branch shares no history with trunk")
            .then("clone the colony and work there"));
    } else if forks.is_empty() {
        return Ok(Vec::new());
    }
    // A commit lands after the point where it left trunk, so no older landing matters.
    let oldest = git.text(&[&["merge-base", "--octopus"], &forks[..]].concat())?;
    let format = format!("--format=%(trailers:key={},valueonly)", notes::HEAD_TRAILER);
    let heads =
        git.text(&["log", "--no-show-signature", "--first-parent", &format, trunk, "--not", &oldest])?;
    let heads: HashSet<_> = heads.lines().collect();
    let landed: Vec<_> = listed.lines().filter(|id| heads.contains(id)).collect();
    if landed.is_empty() {
        return Ok(Vec::new());
    }
    Ok(git
        .text(&[&["merge-base", "--independent"], &landed[..]].concat())?
        .lines()
        .map(str::to_owned)
        .collect())
}

/// What `tip` is without its unlanded commits.
pub fn ground_of(git: &Git, tip: &str, trunk: &str) -> Result<String, Problem> {
    let fork = git.text(&["merge-base", tip, trunk])?;
    let landed = if fork == tip { Vec::new() } else { landed_heads(git, tip, trunk)? };
    let is_newer = |head: &String| git.text(&["merge-base", "--is-ancestor", &fork, head]).is_ok();
    Ok(landed.into_iter().find(is_newer).unwrap_or(fork))
}
