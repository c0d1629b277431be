//! Architecture rules, their intents, and the proof that a change does only what one asks.

use colony::{Caller, RuleDraft};
use config::Preset;

use crate::support::assert_says;
use crate::support::projects::PROJECTS;
use crate::support::scenario::Scenario;

fn everywhere() -> RuleDraft {
    RuleDraft { from: vec!["**".into()], ..RuleDraft::default() }
}

#[test]
fn a_violation_is_an_intent_until_it_is_gone_and_a_new_one_goes_back() {
    // In the Go project all files share one package, and so import nothing.
    for project in &PROJECTS[..3] {
        let colony = project.colony();
        colony.add_rule(RuleDraft {
            forbid_import: vec![project.math.0.into()],
            why: "Layers".into(),
            ..everywhere()
        });
        assert_eq!(colony.intents(), [format!("Stop {} importing {}", project.app.0, project.math.0)]);
        assert_says(
            &colony.agent("bo").writes(project.user.0, project.user.1).verdict(),
            &["broken_rule", project.user.0, "r1", "Layers"],
        );
        colony
            .agent("al")
            .writes(project.app.0, &format!("{}{} Kept\n", project.app.1, project.comment))
            .land();
        assert_eq!(colony.intents().len(), 1);
        colony.agent("al").writes(project.app.0, "").land();
        assert_eq!(colony.intents(), [""; 0]);
    }
}

#[test]
fn a_go_package_is_forbidden_by_a_glob_for_its_files() {
    let colony = PROJECTS[3].colony();
    colony.add_rule(RuleDraft { forbid_import: vec!["math/*.go".into()], ..everywhere() });
    assert_says(
        &colony.agent("al").writes("a.go", "package a\nimport \"example.test/sums/math\"\n").verdict(),
        &["a.go imports math at line 2"],
    );
}

#[test]
fn outside_packages_are_forbidden_by_name() {
    let colony = Scenario::with_files(&[("a.txt", "")]);
    colony.add_rule(RuleDraft {
        forbid_import: vec!["{lodash,requests,regex,example.test/x}".into()],
        ..everywhere()
    });
    for (path, text) in [
        ("a.ts", "import 'lodash/fp'\n"),
        ("a.py", "import requests.auth\n"),
        ("a.rs", "use regex::Regex;\n"),
        ("a.go", "package a\nimport \"example.test/x/y\"\n"),
    ] {
        assert_says(&colony.agent("al").writes(path, text).verdict(), &["broken_rule"]);
    }
    colony.agent("al").writes("a.ts", "import 'lodash-es'\n").land();
}

#[test]
fn patterns_and_lengths_may_get_better_or_move_but_not_get_worse() {
    let colony = Scenario::with_files(&[("a.txt", "TODO\n1\n2\n3\n"), ("free/b.txt", "TODO\n")]);
    let rule = colony.add_rule(RuleDraft {
        forbid_pattern: Some("^TODO$".into()),
        except: vec!["free".into()],
        ..everywhere()
    });
    colony.add_rule(RuleDraft { max_lines: Some(2), ..everywhere() });
    assert_says(
        &colony.agent("al").writes("a.txt", "TODO\nTODO\r\n").verdict(),
        &["broken_rule: a.txt has `TODO`"],
    );
    assert_says(&colony.agent("al").writes("a.txt", "1\n2\n3\n4\n5\n").verdict(), &["a.txt has 5 lines"]);
    assert_says(&colony.agent("al").moves("free/b.txt", "b.txt", "TODO\n").verdict(), &["broken_rule"]);
    colony.agent("al").moves("a.txt", "c.txt", "TODO\n1\n2\n").land();
    assert_eq!(colony.intents(), ["Take what matches `^TODO$` out of c.txt", "Cut c.txt to 2 lines"]);

    colony
        .cycle(|cycle| {
            Ok(cycle.record_all(cycle.colony().retract_rule(&Caller::admin(), rule, cycle.now())?)?)
        })
        .unwrap();
    assert_eq!(colony.intents(), ["Cut c.txt to 2 lines"]);
}

#[test]
fn only_a_change_that_provably_does_what_its_rule_asks_lands_without_a_person() {
    let app = "import { a } from './lib'\nimport { b } from './b'\nexport const c = a + b\n";
    let colony = Scenario::with_files(&[
        ("lib/index.ts", "export { a } from '../a.js'\n"),
        ("a.ts", "export const a = 1, b = 3\n"),
        ("b.ts", "export const b = 2\n"),
        ("loud.ts", "export { b } from './b.js'\nrun()\n"),
        ("bad.ts", "export const b = ("),
        ("app.ts", app),
    ]);
    colony.use_preset(Preset::Central);
    colony.add_rule(RuleDraft { require_extension: Some("js".into()), ..everywhere() });
    colony.add_rule(RuleDraft { forbid_import: vec!["lib".into()], ..everywhere() });
    let fixed = app.replace("./lib", "./a.js").replace("./b", "./b.js");
    for more in [
        fixed.replace("a + b", "a - b"),
        fixed.replace("./b.js", "./a.js"),
        fixed.replace("./b.js", "./loud.js"),
        fixed.replace("./b.js", "./b.js?raw"),
        fixed.replace("'./b.js'", "'./b.js' with { type: 'macro' }"),
        fixed.replace("import { b }", "import type { b }"),
        fixed.replace("import { b } from './b.js'\n", "") + "import { b } from './b.js'\n",
        fixed.replace("./b.js", "./bad.js"),
        fixed.replace("./b.js", "./none.js"),
        format!("import './bad.js'\n{fixed}"),
        format!("// Why\n{fixed}"),
    ] {
        assert!(colony.agent("al").writes("app.ts", &more).verdict().starts_with("waiting"), "{more}");
    }
    colony.agent("al").writes("app.ts", &fixed).land();
    let note = colony.note();
    assert_eq!((note.confirmed_by.as_str(), note.rule.unwrap().approved_by.as_str()), ("proof", "admin"));
    assert_eq!(colony.intents(), [""; 0]);
}

#[test]
fn the_proof_holds_for_re_exports_and_in_authentication_code() {
    let index = "import { a } from './a'\nexport { a }\nexport * from './b'\n";
    let colony = Scenario::with_files(&[
        ("auth/a.ts", "export const a = 1\n"),
        ("auth/b.ts", "export const b = 1\n"),
        ("auth/index.ts", index),
    ]);
    colony.use_preset(Preset::Central);
    colony.add_rule(RuleDraft { require_extension: Some("js".into()), ..everywhere() });
    colony
        .agent("al")
        .writes("auth/index.ts", &index.replace("./a", "./a.js").replace("./b", "./b.js"))
        .land();
}
