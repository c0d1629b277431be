//! What a merge of two edits to one source or data file may come to.

use notes::MergeRule;

use crate::support::assert_says;
use crate::support::projects::PROJECTS;
use crate::support::scenario::Scenario;

/// The merged text and the rule that made it, or the verdict.
fn merge(path: &str, [base, trunk, change]: [&str; 3]) -> Result<(String, MergeRule), String> {
    let colony = Scenario::with_files(&[(path, base)]);
    let late = colony.agent("bo").writes(path, change);
    colony.agent("al").writes(path, trunk).land();
    match late.verdict().as_str() {
        "landed" => Ok((colony.text(path).unwrap(), colony.note().merges[0].rule)),
        other => Err(other.into()),
    }
}

#[test]
fn a_clean_merge_that_declares_a_name_twice_goes_back() {
    for project in PROJECTS {
        let (path, base) = project.math;
        let early = base.replace("Sums\n", &format!("Sums\n{}", project.twice("a * 2")));
        let verdict = merge(path, [base, &early, &format!("{base}{}", project.twice("a + a"))]).unwrap_err();
        assert_says(&verdict, &["broken_merge", "twice twice (p1 by al)"]);
    }
}

#[test]
fn a_clean_merge_that_has_a_key_or_a_member_twice_or_does_not_parse_goes_back() {
    for (path, base, first, second, said) in [
        (
            "a.json",
            "{\n\"d\": {\n<\"a\": 1,\n\"b\": 1,\n>\"c\": 1\n}}\n",
            "\"k\": 1,\n",
            "\"k\": 2,\n",
            "the key d.k twice",
        ),
        ("a.yaml", "d:\n<  a: 1\n  b: 1\n>", "  k: 1\n", "  k: 2\n", "the key d.k twice"),
        ("a.toml", "[d]\n<a = 1\nb = 1\n>", "k = 1\n", "k = 2\n", "duplicate key"),
        ("a.ts", "class A {\n<  a() {}\n  b() {}\n>}\n", "  k() {}\n", "  k(x) {}\n", "k in A twice"),
        ("a.js", "const o = {\n<  a: 1,\n  b: 1,\n>}\n", "  k() {},\n", "  k: 2,\n", "k in o twice"),
        (
            "a.ts",
            "<let a\nlet b\n>",
            "import { k } from 'x'\n",
            "import { k } from 'y'\n",
            "the name k twice",
        ),
        ("a.rs", "<fn a() {}\nfn b() {}\n>", "use std::cmp::min;\n", "fn min() {}\n", "the name min twice"),
        ("a.py", "<a = 1\nb = 1\n>", "from x import k\n", "from y import k\n", "the name k twice"),
        (
            "a.py",
            "class A:\n<    a = 1\n    b = 1\n>",
            "    def k(s): pass\n",
            "    def k(s): return\n",
            "k in A twice",
        ),
        (
            "a.rs",
            "impl A {\n<fn a() {}\n}\nimpl A {\n>}\n",
            "fn k() {}\n",
            "fn k(x: u8) {}\n",
            "k in impl A twice",
        ),
        ("a.json", "[\n<>]\n", "1\n", "2\n", "does not parse"),
    ] {
        let version = |at_first: &str, at_second: &str| base.replace('<', at_first).replace('>', at_second);
        assert_says(
            &merge(path, [&version("", ""), &version(first, ""), &version("", second)]).unwrap_err(),
            &["broken_merge", said],
        );
    }
}

#[test]
fn overloads_and_platform_variants_are_no_duplicates() {
    let rust = "<fn a() {}\nfn b() {}\n>";
    let version = |first: &str, second: &str| rust.replace('<', first).replace('>', second);
    merge(
        "a.rs",
        [
            &version("", ""),
            &version("#[cfg(unix)]\nfn k() {}\n", ""),
            &version("", "#[cfg(windows)]\nfn k() {}\n"),
        ],
    )
    .unwrap();
    merge(
        "a.ts",
        [
            "function f(a) {}\n",
            "function f(a: 1): void\nfunction f(a) {}\n",
            "function f(a: 2): void\nfunction f(a) {}\n",
        ],
    )
    .unwrap();
}

#[test]
fn additions_to_one_list_or_table_merge_and_the_note_names_the_rule() {
    for (path, rule, [base, trunk, change, merged]) in [
        (
            "a.ts",
            MergeRule::Imports,
            [
                "import { b } from 'x'\n",
                "import { b, d } from 'x'\n",
                "import { a, b, c } from 'x'\n",
                "import { a, b, c, d } from 'x'\n",
            ],
        ),
        (
            "a.ts",
            MergeRule::Imports,
            [
                "import { b } from 'x'\n",
                "import {\r\n  b,\r\n  a\r\n} from 'x'\n",
                "import { b, c } from 'x'\n",
                "import {\r\n  b,\r\n  a,\r\n  c\r\n} from 'x'\n",
            ],
        ),
        (
            "a.ts",
            MergeRule::Imports,
            [
                "let z\n",
                "import { a } from 'x'\nlet z\n",
                "import { a, b } from 'x'\nlet z\n",
                "import { a, b } from 'x'\nlet z\n",
            ],
        ),
        (
            "a.py",
            MergeRule::Imports,
            ["from x import a\n", "from x import a, b\n", "from x import a, c\n", "from x import a, b, c\n"],
        ),
        (
            "a.py",
            MergeRule::Imports,
            [
                "a = 1\n\nb = 1\n",
                "import os\na = os\n\nb = 1\n",
                "import os\na = 1\n\nb = os\n",
                "import os\na = os\n\nb = os\n",
            ],
        ),
        (
            "a.py",
            MergeRule::Imports,
            [
                "__all__ = ['a']\n",
                "__all__ = ['a', 'b']\n",
                "__all__ = ['a', 'c']\n",
                "__all__ = ['a', 'b', 'c']\n",
            ],
        ),
        (
            "a.rs",
            MergeRule::Imports,
            ["use x::a;\n", "use x::{a, b};\n", "use x::{a, c};\n", "use x::{a, b, c};\n"],
        ),
        (
            "a.go",
            MergeRule::Imports,
            [
                "package a\n\nimport (\n\t\"io\"\n)\n",
                "package a\n\nimport (\n\t\"io\"\n\t\"os\"\n)\n",
                "package a\n\nimport (\n\t\"io\"\n\t\"os\"\n)\n\nvar b = os.Args\n",
                "package a\n\nimport (\n\t\"io\"\n\t\"os\"\n)\n\nvar b = os.Args\n",
            ],
        ),
        (
            "package.json",
            MergeRule::Table,
            [
                "{\"d\": {\n  \"a\": \"1\"\n}}\n",
                "{\"d\": {\n  \"a\": \"1\",\n  \"c\": \"1\"\n}}\n",
                "{\"d\": {\n  \"a\": \"1\",\n  \"b\": \"1\"\n}}\n",
                "{\"d\": {\n  \"a\": \"1\",\n  \"b\": \"1\",\n  \"c\": \"1\"\n}}\n",
            ],
        ),
        (
            "package.json",
            MergeRule::Table,
            [
                "{\"files\": [\"d\"]}\n",
                "{\"files\": [\"d\", \"l\"]}\n",
                "{\"files\": [\"d\", \"!d/t\"]}\n",
                "{\"files\": [\"d\", \"l\", \"!d/t\"]}\n",
            ],
        ),
        (
            "Cargo.toml",
            MergeRule::Table,
            [
                "members = [\"a\"]\n",
                "members = [\"a\", \"b\"]\n",
                "members = [\"a\", \"c\"]\n",
                "members = [\"a\", \"b\", \"c\"]\n",
            ],
        ),
    ] {
        assert_eq!(merge(path, [base, trunk, change]), Ok((merged.into(), rule)));
    }
}

#[test]
fn a_list_merge_loses_no_update() {
    for (path, versions) in [
        ("package.json", ["{\"a\": 1}\n", "{\"a\": 1, \"v\": 1}\n", "{\"a\": 1, \"v\": 2}\n"]),
        ("a.json", ["{\"n\": 1}\n", "{\"n\": 2}\n", "{\"n\": 2, \"b\": 1}\n"]),
        ("a.json", ["{\"a\": \"x y\"}\n", "{\"a\": \"x y\", \"b\": 1}\n", "{\"a\": \"x  y\", \"c\": 1}\n"]),
        ("a.json", ["{\"a\": 1}\n", "{\"a\": 1, \"s\": \"x  y\"}\n", "{\"a\": 1, \"s\": \"x y\"}\n"]),
        ("a.py", ["__all__ = ['a']\n", "__all__ = ['a', 'b']\n", "__all__: list = ['a', 'c']\n"]),
        (
            "a.py",
            [
                "from x import (\n  a\n)\n",
                "from x import (\n  a,\n  b #noqa\n)\n",
                "from x import (\n  a,\n  c\n)\n",
            ],
        ),
        ("a.toml", ["args = [\"a\"]\n", "args = [\"a\", \"b\"]\n", "args = [\"a\", \"c\"]\n"]),
        (
            "a.ts",
            ["import { a, b } from 'x'\n", "import { a, b, c } from 'x'\n", "import { a, d } from 'x'\n"],
        ),
        (
            "a.ts",
            ["import { a } from 'x'\n", "import { a, c } from 'x'\n", "import { a, /* why */ d } from 'x'\n"],
        ),
        (
            "a.py",
            ["a = 1\n\nn = 0\n", "import os\na = 1\n\nn = 1\n", "import os\na = 1\n\nn = 1\n# Counted\n"],
        ),
    ] {
        assert_says(&merge(path, versions).unwrap_err(), &["returned"]);
    }
}
