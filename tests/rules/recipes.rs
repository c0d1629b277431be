use notes::MergeRule;

use crate::support::assert_says;
use crate::support::projects::PROJECTS;
use crate::support::scenario::Scenario;

fn rename(colony: &Scenario, old: &str, new: &str) {
    assert_eq!(colony.push(colony.renamer(old, new).unwrap()).verdict.status(), "landed");
}

#[test]
fn a_rename_reaches_the_changes_in_flight_and_returns_none() {
    for project in PROJECTS {
        let (colony, (math, text)) = (project.colony(), project.math);
        let user = colony.agent("bo").reads(math).writes(project.user.0, project.user.1);
        let editor = colony.agent("cy").writes(math, &project.math_with("a - 1", "a - 2"));
        rename(&colony, "sub", "less");
        rename(&colony, "less", "minus");
        user.land();
        assert_eq!(colony.text(project.user.0).unwrap(), project.user.1.replace("sub", "minus"));
        assert_eq!(colony.note().merges[0].rule, MergeRule::Recipe);
        let editor = editor.land();
        editor.writes(math, &project.math_with("a - 1", "a - 3")).land();
        assert_eq!(colony.text(math).unwrap(), text.replace("sub", "minus").replace("a - 1", "a - 3"));
    }
}

#[test]
fn a_rename_takes_in_what_lands_while_it_is_prepared() {
    let (project, colony) = (PROJECTS[0], PROJECTS[0].colony());
    let prepared = colony.renamer("sub", "minus").unwrap();
    colony
        .agent("bo")
        .writes(project.user.0, project.user.1)
        .writes(project.math.0, &project.math_with("a - 1", "a - 2"))
        .land();
    assert_eq!(colony.push(prepared).verdict.status(), "landed");
    assert_says(&colony.text(project.user.0).unwrap(), &["math.minus(1)"]);
    assert_says(&colony.text(project.math.0).unwrap(), &["minus(a: number) { return a - 2 }"]);
}

#[test]
fn a_rename_leaves_strings_comments_longer_names_and_other_peoples_names() {
    // `@` is renamed.
    for (path, text) in [
        (
            "a.ts",
            "import * as x from 'sub'\nexport const @ = 1 // sub\nlet subtle = `sub ${@}` + 'sub'.sub() + x.sub + Math.sub + subtle.sub\n",
        ),
        ("a.ts", "class A { @() { return this.@ + other().@ + Math.sub } }\n"),
        (
            "a.ts",
            "import { sub as s } from 'x'\nexport function @() {}\nclass K { sub() { get({ sub: @ }).sub() } }\n",
        ),
        ("a.py", "from x import sub as s\ndef @() -> '@': get(sub=1)\ndef f(sub): return sub\n"),
        ("a.js", "function @() {}\nmodule.exports = { @ }\nexports.@ = @\n"),
        (
            "a.rs",
            "fn @() { vec![\"{sub}\"]; }\nimpl Sub for A { fn sub() { Self::sub(); A::sub() } }\nstruct A;\n",
        ),
        ("a.tsx", "const @ = 1, b = <sub a={@}>sub</sub>\n"),
        ("a.py", "import re\n__all__ = ['@']\ndef @(a): return re.sub('sub', f'{@}', a.sub)\n"),
        (
            "a.rs",
            "use other::x;\nfn @() { println!(\"sub {@:?}\"); self::@(); x::sub(); y.sub(); std::ops::sub(); }\n",
        ),
        ("a.go", "package a\n\nimport \"x\"\n\nfunc @() { @(); x.sub(\"sub\") }\n"),
    ] {
        let colony = Scenario::with_files(&[
            (path, &text.replace('@', "sub")),
            ("own.py", "from re import sub\nsub()\n"),
            ("a.md", "sub\n"),
            ("local.py", "def f():\n    sub = 1\n"),
        ]);
        rename(&colony, "sub", "minus");
        assert_eq!(colony.text(path).unwrap(), text.replace('@', "minus"));
        assert_eq!(colony.note().writes.len(), 1);
    }
}

#[test]
fn a_rename_keeps_the_key_of_a_shorthand_and_a_go_package_sound() {
    let colony = Scenario::with_files(&[("a.ts", "const method = 1\nfetch(url, { method })\n")]);
    rename(&colony, "method", "verb");
    assert_eq!(colony.text("a.ts").unwrap(), "const verb = 1\nfetch(url, { method: verb })\n");

    let user = ("b.go", "package b\nimport \"m.test/a\"\nvar _ = a.Foo\n");
    let colony = Scenario::with_files(&[
        ("go.mod", "module m.test\n"),
        ("a/a.go", "package a\nvar Foo int\n"),
        ("a/b.go", "package a\nvar Bar int\n"),
        user,
    ]);
    for (new, said) in [("Bar", "and so does a/b.go"), ("foo", "b.go:3 uses foo")] {
        assert_says(
            &colony.push(colony.renamer("Foo", new).unwrap()).verdict.reason().unwrap().message,
            &[said],
        );
    }
}

#[test]
fn a_collision_is_refused_on_trunk_and_returns_a_change_that_brings_one() {
    let (project, colony) = (PROJECTS[0], PROJECTS[0].colony());
    assert_says(
        &colony.renamer("sub", "add").err().unwrap().to_string(),
        &["add is already a name at src/math.ts:3"],
    );
    assert_says(
        &colony.push(colony.renamer("sub", "class").unwrap()).verdict.reason().unwrap().to_string(),
        &["broken_syntax"],
    );
    let late =
        colony.agent("bo").writes(project.user.0, "import { sub } from './math'\nconst minus = sub(1)\n");
    rename(&colony, "sub", "minus");
    assert_says(&late.verdict(), &["conflict", "minus is already a name at src/use.ts:2"]);
}
