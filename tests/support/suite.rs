//! A test runner that needs no sandbox.
//!
//! A line `// NAME: PATH has TEXT` in a `.test.ts` file is a test, and so is `// NAME: PATH lacks TEXT`.
//! The files that `ignored.txt` names are passed over without a word.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use githost::{RepoPath, tree};
use hooks::certify::{Obstacle, Request, Tester};
use sandbox::{Ending, Finished};

#[derive(Default)]
pub struct Suite {
    /// In how many more runs the first test fails, whatever the tree.
    pub flakes: AtomicUsize,
    pub cannot_run: AtomicBool,
}

impl Tester for Suite {
    fn test(&self, Request { objects, tree, files, .. }: Request<'_>) -> Result<Finished, Obstacle> {
        if self.cannot_run.load(Ordering::Relaxed) {
            return Err(Obstacle::new("the runner is broken"));
        }
        let text = |path: &str| {
            let entry = tree::lookup(objects, tree, &RepoPath::parse(path).unwrap()).unwrap();
            entry
                .map(|it| String::from_utf8(objects.blob(it.id).unwrap().into()).unwrap())
                .unwrap_or_default()
        };
        let is_run = |path: &RepoPath| {
            let name = path.to_string();
            name.ends_with(".test.ts")
                && !text("ignored.txt").contains(&name)
                && (files.is_empty() || files.contains(path))
        };
        let mut flakes =
            self.flakes.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok();
        let (mut cases, mut has_failed) = (String::new(), false);
        for (file, _) in codemap::files_of(objects, tree, is_run)? {
            for (name, claim) in
                text(&file.to_string()).lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": "))
            {
                let [path, verb, wanted] = claim.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                    panic!("{claim}")
                };
                let fails = std::mem::take(&mut flakes) || text(path).contains(wanted) != (verb == "has");
                let failure =
                    if fails { format!("<failure message='expected: {claim}'/>") } else { String::new() };
                cases += &format!("<testcase classname='{file}' name='{name}'>{failure}</testcase>");
                has_failed |= fails;
            }
        }
        let report = format!("<testsuite>{cases}</testsuite>").into();
        Ok(Finished { ending: Ending::Exited(has_failed.into()), log: Vec::new(), reports: Ok(vec![report]) })
    }
}
