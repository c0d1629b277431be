//! Finds the kinds of change that only a person, or a person's setting, may let through.

mod lines;
mod paths;

use bstr::ByteSlice;
use codemap::Dialect;
use colony::{Concern, ConcernKind};
use config::Danger;
use githost::tree::Change;
use githost::{Entry, IdMap, RepoPath, Result};
use lines::Tally;

use super::secrets::{self, Setting};
use crate::lanes::Context;

/// A danger, a clause that says what was seen, and where.
type Sign<'a> = (Danger, &'static str, &'a RepoPath);

pub fn find(Context { objects, colony, .. }: Context<'_>, writes: &[Change]) -> Result<Vec<Concern>> {
    let content =
        |side: Option<Entry>| side.filter(|it| it.is_file()).map(|it| objects.blob(it.id)).transpose();
    let gone: IdMap<Setting> = writes
        .iter()
        .filter(|write| write.after.is_none())
        .filter_map(|write| Some((write.before?.id, setting_of(&write.path))))
        .collect();
    let (mut signs, mut tally) = (Vec::<Sign<'_>>::new(), Tally::default());
    for write @ Change { path, before, after } in writes {
        let (old, new) = (content(*before)?.unwrap_or_default(), content(*after)?.unwrap_or_default());
        let (is_test, is_code) = (paths::is_test(path), paths::is_code(path));
        signs.extend(paths::danger_of(path).map(|(danger, what)| (danger, what, path)));
        if is_code
            && !is_test
            && paths::is_about_authentication(path)
            && !codemap::has_same_code(objects, write)?
        {
            signs.push((Danger::Authentication, "it changes authentication or authorization", path));
        }
        if Dialect::of(path) == Some(Dialect::PackageJson)
            && after.is_some()
            && install_scripts(&old) != install_scripts(&new)
        {
            signs.push((Danger::InstallScripts, paths::INSTALL_SCRIPT, path));
        }
        let setting = setting_of(path);
        // What passed for made up in a test is believed once it stands elsewhere.
        let is_moved = after.is_some_and(|after| gone.get(&after.id) == Some(&setting));
        if !is_moved
            && secrets::find(&new, setting)
                .take(MOST_SECRETS)
                .enumerate()
                .any(|(at, it)| at + 1 == MOST_SECRETS || !old.contains_str(&new[it]))
        {
            signs.push((Danger::Secrets, "it adds what looks like a credential", path));
        }
        if is_code {
            tally.compare(path, is_test, &old, &new);
        }
    }
    let concern = |(danger, what, path): Sign<'_>| {
        let is_allowed = colony.policy.review.allows(danger, path.as_bytes());
        Concern::new(if is_allowed { ConcernKind::Signal } else { ConcernKind::Danger(danger) }, what)
            .at(path)
    };
    Ok(signs.into_iter().chain(tally.signs()).map(concern).collect())
}

fn setting_of(path: &RepoPath) -> Setting {
    match (paths::is_test(path), paths::is_code(path)) {
        (true, _) => Setting::Test,
        (false, true) => Setting::Code,
        (false, false) => Setting::Other,
    }
}

/// In a file with so many, no more are looked for in its old version.
const MOST_SECRETS: usize = 100;

/// What a package manager runs unasked.
fn install_scripts(package: &[u8]) -> [serde_json::Value; 7] {
    let package: serde_json::Value =
        serde_json::from_str(package.to_str_lossy().trim_start_matches('\u{feff}')).unwrap_or_default();
    ["preinstall", "install", "postinstall", "preprepare", "prepare", "postprepare", "prepublish"]
        .map(|name| package["scripts"][name].clone())
}
