//! The text merge, judged by `git merge-file`.

use hooks::text::{OnClash, merge};

use crate::support::git::{program, run};

/// Like source code: many lines are unique, and many are one of a few.
fn line(random: &mut fastrand::Rng) -> String {
    match random.u8(..10) {
        0 => "\n".into(),
        1 => "}\n".into(),
        2 => format!("    return {}\n", random.u8(..3)),
        _ => format!("    statement({})\n", random.u16(..)),
    }
}

fn edited(random: &mut fastrand::Rng, base: &[String]) -> String {
    let mut lines = base.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=lines.len());
        let end = (start + random.usize(..3)).min(lines.len());
        let new: Vec<_> = (0..random.usize(..4)).map(|_| line(random)).collect();
        lines.splice(start..end, new);
    }
    let text = lines.concat();
    if random.u8(..20) == 0 { text.trim_end().to_owned() } else { text }
}

#[test]
fn it_agrees_with_git_wherever_both_merge_and_merges_nearly_all_that_git_does() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(2027);
    let (mut git_merged, mut both_merged) = (0, 0);
    for case in 0..3000 {
        let lines: Vec<_> = (0..random.usize(5..80)).map(|_| line(&mut random)).collect();
        let (base, trunk, change) =
            (lines.concat(), edited(&mut random, &lines), edited(&mut random, &lines));
        for (name, text) in [("base", &base), ("trunk", &trunk), ("change", &change)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let by_git =
            run(program("git", folder.path()).args(["merge-file", "-p", "trunk", "base", "change"]), b"");
        let ours = merge(base.as_bytes(), trunk.as_bytes(), change.as_bytes(), OnClash::JoinInsertions);
        if by_git.code != 0 || ours.as_ref().is_err_and(|clash| clash.is_repeat) {
            continue;
        }
        git_merged += 1;
        if let Ok(ours) = ours {
            both_merged += 1;
            assert_eq!(
                String::from_utf8(ours.text).unwrap(),
                by_git.out,
                "case {case}:\n{base}--\n{trunk}--\n{change}"
            );
        }
    }
    println!("merged {both_merged} of the {git_merged} that git merges");
    assert!(git_merged > 1500 && both_merged * 100 >= git_merged * 99);
}
