//! Changes that merge as text and break the code.

use colony::{Judgement, Verdict};
use notes::{Known, RevalidationRule};

use crate::support::assert_says;
use crate::support::projects::PROJECTS;
use crate::support::scenario::{File, Scenario};

#[test]
fn removing_what_is_used_goes_back_unless_its_users_change_with_it() {
    for project in PROJECTS {
        let (colony, (math, app)) = (project.colony(), (project.math.0, project.app.0));
        let renamed = project.math_with("add", "plus");
        assert_says(&colony.agent("al").deletes(math).verdict(), &["returned broken_import", math]);
        assert_says(
            &colony.agent("al").writes(math, &renamed).verdict(),
            &["returned broken_import", app, "uses add", math],
        );
        colony.agent("al").writes(math, &renamed).writes(app, &project.app.1.replace("add", "plus")).land();
    }
}

#[test]
fn a_removal_and_a_new_user_never_both_land_in_either_order_or_in_one_cycle() {
    for (project, is_one_cycle, removes_first) in PROJECTS
        .into_iter()
        .flat_map(|it| [(it, false, false), (it, false, true), (it, true, false), (it, true, true)])
    {
        let colony = project.colony();
        let remover = colony.agent("al").writes(project.math.0, &project.math_with("sub", "minus"));
        let user = colony.agent("bo").writes(project.user.0, project.user.1);
        let order = if removes_first { [&remover, &user] } else { [&user, &remover] };
        let outcomes = if is_one_cycle {
            colony.try_together(&order).unwrap()
        } else {
            order.map(|it| it.propose()).into()
        };
        assert_eq!(outcomes[0].verdict.status(), "landed");
        assert_says(
            &outcomes[1].verdict.reason().unwrap().to_string(),
            &["broken_import", project.user.0, "uses sub", "(p1 by "],
        );
    }
}

#[test]
fn a_changed_type_and_a_new_user_never_both_land() {
    for (project, changes_first) in PROJECTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (colony, [old, new]) = (project.colony(), project.parameter);
        let changer = colony
            .agent("al")
            .writes(project.math.0, &project.math_with(&format!("sub({old}"), &format!("sub({new}")));
        let user = colony.agent("bo").writes(project.user.0, project.user.1);
        let (first, second) = if changes_first { (changer, user) } else { (user, changer) };
        first.land();
        assert_says(&second.verdict(), &["returned stale_read", "signature", project.math.0, project.user.0]);
    }
}

#[test]
fn a_changed_method_and_a_new_call_through_a_value_never_both_land() {
    let script = (
        ("k.ts", "class K { f() {} }\nexport const k = new K()\n", "class K {}\nexport const k = new K()\n"),
        ("u.ts", "import { k } from './k'\nk.f()\n"),
    );
    let go = (
        ("a/m.go", "package a\nfunc (T) F() {}\n", "package a\nfunc (T) F(x int) {}\n"),
        ("u.go", "package u\nimport \"m.test/a\"\nfunc u() { a.New().F() }\n"),
    );
    let lazy = (
        ("k.ts", "export const f = 1\n", "export {}\n"),
        ("u.ts", "async function u() { const { f } = await import('./k') }\n"),
    );
    for (((path, old, new), (user, text)), changes_first) in
        [script, go, lazy].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let colony = Scenario::with_files(&[
            (path, old),
            ("go.mod", "module m.test\n"),
            ("a/t.go", "package a\ntype T int\nfunc New() T\n"),
        ]);
        let mut pair = [colony.agent("al").writes(path, new), colony.agent("bo").writes(user, text)];
        pair.rotate_left(changes_first.into());
        assert_eq!(pair[0].verdict(), "landed");
        assert_says(&pair[1].verdict(), &["returned", path, user]);
    }
}

#[test]
fn a_file_that_is_now_generated_and_a_global_that_was_a_parameter_are_no_breaks() {
    let colony = Scenario::with_files(&[
        ("gen.ts", "export const a = 1\n"),
        ("a.ts", "import { a } from './gen'\nconst f = (history) => history\n"),
    ]);
    let text = "import { a } from './gen'\nconst f = (history) => history\nhistory.back()\n";
    colony.agent("al").deletes("gen.ts").writes(".gitignore", "/gen.ts\n").writes("a.ts", text).land();
}

#[test]
fn a_parameter_that_callers_do_not_give_goes_back() {
    for project in PROJECTS {
        let (colony, old) = (project.colony(), project.parameter[0]);
        let wider =
            project.math_with(&format!("add({old}"), &format!("add({old}, {}", old.replacen('a', "b", 1)));
        assert_says(
            &colony.agent("al").writes(project.math.0, &wider).verdict(),
            &["broken_import", "calls add", project.app.0],
        );
    }
}

#[test]
fn calls_that_would_fit_with_their_arguments_in_the_wrong_places_go_back() {
    let colony =
        Scenario::with_files(&[("m.py", "def f(a, b=1): pass\n"), ("t.py", "from m import f\nf(1, 2)\n")]);
    for changed in ["def f(b, a=1): pass\n", "def f(c, a, b=1): pass\n"] {
        assert_says(&colony.agent("al").writes("m.py", changed).verdict(), &["t.py:2 calls f"]);
    }
    colony.agent("al").writes("m.py", "def f(first, b=1, c=2): pass\n").land();
}

#[test]
fn a_dropped_parameter_and_a_new_use_of_it_never_both_land() {
    let before = "function f(a, b) {\n  use(b)\n\n  next()\n\n  done()\n}\n";
    let colony = Scenario::with_files(&[("m.js", before)]);
    let user = colony.agent("bo").writes("m.js", &before.replace("done()", "done(b)"));
    colony.agent("al").writes("m.js", &before.replace(", b", "").replace("(b)", "()")).land();
    assert_says(&user.verdict(), &["m.js:6 uses b, which it would no longer declare or import (p1 by al)"]);
}

#[test]
fn a_rebase_alone_does_not_get_an_import_of_what_is_gone_through() {
    let colony = Scenario::with_files(&[("a.ts", "export const a = 1, b = 2\n"), ("old.ts", "")]);
    colony.agent("al").writes("a.ts", "export const a = 1\n").deletes("old.ts").land();
    assert_says(
        &colony.agent("bo").writes("c.ts", "import { b } from './a'\n").verdict(),
        &["broken_import: c.ts:1 uses b"],
    );
    assert_says(
        &colony.agent("bo").writes("c.ts", "import './old'\n").verdict(),
        &["imports ./old, which has been deleted"],
    );
    colony.agent("bo").writes("c.ts", "import { version } from './generated'\n").land();
}

#[test]
fn a_changed_body_returns_who_read_the_file_and_not_who_only_imports_it() {
    for project in PROJECTS {
        let colony = project.colony();
        let [reader, importer] =
            ["bo", "cy"].map(|name| colony.agent(name).writes(project.user.0, project.user.1));
        colony.agent("al").writes(project.math.0, &project.math_with("a - 1", "a - 2")).land();
        assert_says(&reader.reads(project.math.0).verdict(), &["stale_read"]);
        importer.land();
        let note = colony.note();
        assert!(
            note.reads
                .iter()
                .any(|read| read.known == Known::Inferred && read.path.to_string() == project.math.0)
        );
        assert_eq!(note.revalidated[0].rule, RevalidationRule::Signatures);
    }
}

#[test]
fn a_read_holds_through_comments_and_new_declarations_and_the_note_says_so() {
    for project in PROJECTS {
        let commented = project.math_with("Sums", &format!("Arithmetic\n{} of a kind", project.comment));
        for (text, rule) in [
            (commented, RevalidationRule::Comments),
            (format!("{}{}", project.math.1, project.twice("a * 2")), RevalidationRule::Additions),
        ] {
            let colony = project.colony();
            let late = colony.agent("bo").reads(project.math.0).writes("notes.txt", "x\n");
            colony.agent("al").writes(project.math.0, &text).land();
            late.land();
            assert_eq!(colony.note().revalidated[0].rule, rule, "{text}");
        }
    }
}

#[test]
fn a_read_is_stale_after_whatever_could_change_what_the_file_does() {
    for (path, old, new) in [
        ("a.py", "LIMIT = 1\n", "LIMIT = 1\nLIMIT = 2\n"),
        ("a.py", "if x:\n    a()\n    b()\n", "if x:\n    a()\nb()\n"),
        ("a.ts", "export const a = 1\n", "export const a = 1\nsetUp()\n"),
        ("a.ts", "export const a = 1\n", "import './polyfill'\nexport const a = 1\n"),
        ("a.ts", "export const a = 'x // y'\n", "export const a = 'x // z'\n"),
        ("a.ts", "import { a } from 'x'\n", "import { a } from 'y'\n"),
        ("a.go", "package a\n", "//go:build linux\n\npackage a\n"),
        ("a.go", "package a\n", "package a\n\nfunc init() {}\n"),
        ("a.rs", "fn a() {}\n", "#[cfg(test)]\nfn a() {}\n"),
        ("a.json", "{}\n", "{\"a\": 1}\n"),
        ("a.py", "a = f'{x:>10{w}}'\n", "a = f'{x:<99{w}}'\n"),
        ("a.py", "import a\nimport b\n", "import b\nimport a\n"),
        ("a.py", "a = 1\n", "a = 1\nfrom b import *\n"),
        ("a.py", "a = b = 1\n", "a = b = 1\n__all__ = ['a']\n"),
    ] {
        let colony = Scenario::with_files(&[(path, old)]);
        let late = colony.agent("bo").reads(path).writes("notes.txt", "x\n");
        colony.agent("al").writes(path, new).land();
        assert!(late.verdict().contains("stale_read"), "{new}");
    }
}

#[test]
fn a_name_is_followed_through_re_exports_and_may_move_behind_them() {
    let colony = Scenario::with_files(&[
        ("lib/index.ts", "export * from './a'\nexport * from './b'\n"),
        ("lib/a.ts", "export const one = 1\n"),
        ("lib/b.ts", "export {}\n"),
        ("app.ts", "import { one } from './lib'\n"),
    ]);
    let emptied = colony.agent("al").writes("lib/a.ts", "export {}\n");
    assert_says(&emptied.verdict(), &["app.ts:1 uses one, which lib/a.ts"]);
    emptied.writes("lib/b.ts", "export const one = 1\n").land();
    assert_says(
        &colony.agent("al").writes("lib/b.ts", "const one = 1\n").verdict(),
        &["app.ts:1 uses one, which lib/b.ts"],
    );
}

#[test]
fn a_method_of_module_exports_is_an_export() {
    let colony = Scenario::with_files(&[
        ("lib.js", "module.exports = { one() {}, two() {} }\n"),
        ("app.js", "const { one } = require('./lib')\n"),
    ]);
    let removal = colony.agent("al").writes("lib.js", "module.exports = { two() {} }\n");
    assert_says(&removal.verdict(), &["app.js:1 uses one, which lib.js"]);
}

#[test]
fn what_is_hidden_or_loses_its_alias_counts_as_removed() {
    let (script, rust) = (PROJECTS[0].colony(), PROJECTS[2].colony());
    assert_says(
        &script.agent("al").writes("tsconfig.json", "{}\n").verdict(),
        &["src/app.ts:1 imports @/math.js"],
    );
    assert_says(
        &rust.agent("al").writes("src/math.rs", &PROJECTS[2].math_with("pub fn add", "fn add")).verdict(),
        &["uses add"],
    );
    rust.agent("al")
        .writes("src/math.rs", "macro_rules! make { () => { pub fn add(a: i32) -> i32 { a } } }\nmake!();\n")
        .land();
}

#[test]
fn an_import_dropped_as_unused_and_a_new_use_of_it_never_both_land() {
    let before = "import os\n\n\ndef a(): pass\n\n\ndef b(): pass\n";
    let colony = Scenario::with_files(&[("m.py", before)]);
    let user = colony.agent("bo").writes("m.py", &before.replace("b(): pass", "b(): os.sync()"));
    colony.agent("al").writes("m.py", &before.replace("import os\n", "")).land();
    assert_says(&user.verdict(), &["broken_import: m.py:6 uses os"]);
}

#[test]
fn one_name_added_to_two_files_of_a_go_package_goes_back_unless_they_are_for_different_platforms() {
    let (colony, text) = (PROJECTS[3].colony(), "package math\n\nfunc helper() {}\n");
    let [twin, windows] =
        ["math/b.go", "math/b_windows.go"].map(|path| colony.agent("bo").on_topic(path).writes(path, text));
    colony.agent("al").writes("math/a.go", text).land();
    assert_says(&twin.verdict(), &["broken_merge: math/b.go declares helper, and so does math/a.go"]);
    windows.land();
}

#[test]
fn what_the_code_expects_to_fail_is_no_break() {
    let colony =
        Scenario::with_files(&[("m.py", "def f(a): pass\n"), ("m.ts", "export function f(a: number) {}\n")]);
    let python = "try:\n    from m import fast\nexcept ImportError:\n    fast = None\nfrom m import f\nwith raises(TypeError):\n    f()\n";
    colony
        .agent("al")
        .writes("t.py", python)
        .writes("t.ts", "import { f } from './m'\n// @ts-expect-error\nf()\n")
        .land();
}

#[test]
fn a_file_must_parse_as_well_as_it_did_and_one_that_never_did_stops_nothing() {
    let files = [
        ("a.ts", "let a\n"),
        ("a.py", "a = 1\n"),
        ("a.rs", "fn a() {}\n"),
        ("a.go", "package a"),
        ("a.json", "{}"),
        ("a.toml", ""),
        ("a.yml", "a: 1\n"),
    ];
    let colony = Scenario::with_files(
        &[&files[..], &[("bad.ts", "let = = ("), ("uses.ts", "import { x } from './bad'\n")]].concat(),
    );
    for (path, text) in files {
        assert_says(
            &colony.agent("al").writes(path, &format!("{text}\nb: [ (\n")).verdict(),
            &["broken_syntax", path, "does not parse at line"],
        );
    }
    colony
        .agent("al")
        .writes("bad.ts", "let = = ((")
        .writes("uses.ts", "import { y } from './bad'\n")
        .writes("fixture.json", "{")
        .land();
    let cut_short = [
        ("new.ts", File::Text("export function f() {")),
        ("a.ts", File::Text("import { f } from './new'\n")),
    ];
    assert_says(
        &colony.agent("al").commits(&cut_short).verdict(),
        &["broken_syntax: a.ts:1 imports new.ts, which does not parse"],
    );
}

#[test]
fn valid_code_that_a_grammar_does_not_know_lands() {
    let colony = Scenario::with_files(&[("a.rs", ""), ("a.go", "package a\n"), ("a.py", ""), ("a.yaml", "")]);
    colony
        .agent("al")
        .writes("a.py", "def f[T=int](): pass\n")
        .writes("a.yaml", "a: 1\n{{- if .b }}\nb: 1\n")
        .writes("a.rs", "unsafe extern \"C\" {\n    pub safe fn f();\n}\n")
        .writes("a.go", "package a\n\nvar p = new(1 + 2)\n")
        .land();
}

#[test]
fn an_appeal_goes_to_a_person_whose_ruling_is_in_the_note() {
    let (project, colony) = (PROJECTS[0], PROJECTS[0].colony());
    let outcome = colony.agent("al").deletes(project.math.0).appeals().propose();
    assert_says(
        &outcome.verdict.reason().unwrap().message,
        &["must rule on this: src/app.ts:1 imports @/math.js"],
    );
    assert!(matches!(
        colony.judge("ow", outcome.proposal, Judgement::Approve).unwrap().verdict,
        Verdict::Landed(_)
    ));
    assert_eq!(colony.note().decisions[0].outcome, "accepted");
}
