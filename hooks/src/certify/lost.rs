//! Finds the tests that a green run has left out, where nothing that has landed accounts for that.

use std::collections::BTreeSet;

use colony::Failure;
use githost::tree::{self, Finder};
use githost::{ObjectId, RepoPath, Result};

use super::diagnosis::loaded_by;
use super::junit::Cases;
use super::{Job, Sources};

pub fn find(job: &Job, sources: Sources<'_>, tree: ObjectId, cases: &Cases) -> Result<Vec<Failure>> {
    let roster = cases.roster();
    let shortfall = |suite: &str| {
        Some((*job.roster.get(suite)?, roster.get(suite).copied().unwrap_or(0)))
            .filter(|(had, has)| has < had)
    };
    // One that failed and is gone was renamed, or was added after the last green run, if its suite is no smaller.
    let unrepaired = job.failing.iter().filter(|test| {
        cases.has_skipped(test)
            || (!test.name.is_empty() && !cases.has_passed(test) && shortfall(&test.suite).is_some())
    });
    let mut lost: Vec<_> = unrepaired
        .map(|test| Failure { message: "it failed, and now does not run".into(), ..test.clone() })
        .collect();

    let short: Vec<_> = job.roster.keys().filter_map(|suite| Some((suite, shortfall(suite)?))).collect();
    let Some(green) = job.green.filter(|_| !short.is_empty()) else { return Ok(lost) };
    let green = sources.objects.commit(green.commit)?.tree;
    let changes = tree::changes(sources.objects, green, tree)?;
    let changed: BTreeSet<_> = changes.iter().map(|change| &change.path).collect();
    let mut has_changed_tests = false;
    for change in &changes {
        has_changed_tests |= sources.code.outlines.is_test(sources.objects, &change.path, change.before)?;
    }
    let mut finder = Finder::new(sources.objects);
    for (suite, (had, has)) in short {
        let file = RepoPath::parse(suite)
            .ok()
            .filter(|path| finder.lookup(green, path).ok().flatten().is_some_and(|it| it.is_file()));
        let is_accounted_for = match &file {
            // Tests can be made from a table in the code, but no table makes all of a file's tests go.
            Some(file) => {
                changed.contains(file)
                    || (has > 0 && loaded_by(sources.code, [file])?.iter().any(|it| changed.contains(it)))
            }
            None => has_changed_tests && !roster.is_empty(),
        };
        if !is_accounted_for && lost.iter().all(|known| known.suite != *suite) {
            let message = format!("{has} of its {had} tests ran, and it has not changed");
            lost.push(Failure { suite: suite.clone(), name: String::new(), file, message });
        }
    }
    Ok(lost)
}
