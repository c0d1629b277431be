//! What a push to each ref means.

use colony::{CERTIFIED, Caller, Problem, Right};
use githost::RefName;

pub const WORKSPACES: &str = "refs/workspaces/";

#[derive(Debug, PartialEq)]
pub enum Route {
    /// To be proposed, from this workspace ref.
    Trunk(RefName),
    /// To be kept at this workspace ref.
    Draft(RefName),
    /// To be moved as on any git host.
    Ordinary,
}

pub fn route(caller: &Caller, trunk: &RefName, name: &RefName, is_deletion: bool) -> Result<Route, Problem> {
    let trunk_branch = trunk.branch_name().unwrap_or_default();
    let is_owner = caller.role.has(Right::Manage);
    if name == trunk {
        if is_deletion {
            let message = format!("to withdraw a proposal, delete refs/for/{trunk_branch}");
            return Err(Problem::forbidden("trunk cannot be deleted").then(message));
        }
        Ok(Route::Trunk(caller.name.workspace(trunk_branch)?))
    } else if let Some(target) = name.as_str().strip_prefix("refs/for/") {
        let topic = if target == trunk_branch { Some(target) } else { below(target, trunk_branch) };
        let topic = topic.ok_or_else(|| {
            Problem::validation("changes land only on trunk").then(format!("push to refs/for/{trunk_branch}"))
        })?;
        Ok(Route::Trunk(caller.name.workspace(topic)?))
    } else if name.as_str().starts_with(WORKSPACES) {
        let own = caller.name.workspace_prefix();
        let is_allowed = name.as_str().starts_with(&own) || (is_owner && is_deletion);
        if !is_allowed {
            return Err(Problem::forbidden("that is not a topic in your workspace")
                .then(format!("push to {own}<topic>")));
        }
        Ok(Route::Trunk(name.clone()))
    } else if !is_ordinary(name, trunk) {
        Err(Problem::forbidden("that ref cannot be pushed to")
            .then(format!("push to {trunk_branch}, another branch or a tag")))
    } else if is_owner {
        Ok(Route::Ordinary)
    } else if let Some(branch) = name.branch_name() {
        Ok(Route::Draft(caller.name.workspace(branch)?))
    } else {
        Err(Problem::forbidden("only an owner pushes tags and notes"))
    }
}

/// Whether `name` is a branch, tag or notes ref that neither is one of the host's nor stands in its way.
pub fn is_ordinary(name: &RefName, trunk: &RefName) -> bool {
    let name = name.as_str();
    super::SHARED_REFS.iter().any(|prefix| name.starts_with(prefix))
        && ![trunk.as_str(), CERTIFIED, notes::NOTES_REF].iter().any(|reserved| overlaps(name, reserved))
}

pub fn check_trunk_name(trunk: &RefName) -> Result<(), Problem> {
    if overlaps(trunk.as_str(), CERTIFIED) || trunk.branch_name() == Some("HEAD") {
        return Err(Problem::validation(format!("{trunk} is reserved")).then("give trunk another name"));
    }
    Ok(())
}

fn overlaps(left: &str, right: &str) -> bool {
    left == right || below(left, right).or(below(right, left)).is_some()
}

fn below<'a>(name: &'a str, folder: &str) -> Option<&'a str> {
    name.strip_prefix(folder)?.strip_prefix('/')
}
