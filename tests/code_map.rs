//! Where imports lead, and that a map which is moved along equals one made afresh.

use codemap::CodeMap;
use githost::{Entry, Kind, ObjectId, Overlay, RepoPath, tree};

use crate::support::assert_says;

fn path(text: &str) -> RepoPath {
    RepoPath::parse(text).unwrap()
}

fn map_of(objects: &Overlay<'_>, tree: ObjectId) -> CodeMap {
    let mut map = CodeMap::empty();
    map.catch_up(objects, tree).unwrap();
    map
}

fn mapped(files: &[(&str, impl AsRef<[u8]>)]) -> CodeMap {
    let mut objects = Overlay::new(&());
    let mut entry = |text: &[u8]| Some(Entry::file(objects.write(Kind::Blob, text.to_vec(), None).unwrap()));
    let edits: Vec<_> = files.iter().map(|(name, text)| (path(name), entry(text.as_ref()))).collect();
    let tree =
        tree::edit(&mut objects, ObjectId::EMPTY_TREE, edits.iter().map(|(path, entry)| (path, *entry)))
            .unwrap();
    map_of(&objects, tree)
}

/// What the first of `files` imports.
#[track_caller]
fn assert_imports(files: &[(&str, &str)], expected: &[&str]) {
    let imports = mapped(files).imports(&path(files[0].0)).unwrap();
    assert_eq!(imports.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
}

#[test]
fn script_imports_resolve_as_typescript_does() {
    let importer = "import './b.js'; import './c'; import './d/'; import('./e.mjs'); require('./f'); import './g.css?inline'; import 'react'";
    let others = ["b.ts", "b.js", "c.tsx", "d/index.ts", "e.mts", "f.json", "g.css"].map(|name| (name, ""));
    assert_imports(
        &[&[("a.ts", importer)], &others[..]].concat(),
        &["b.ts", "c.tsx", "d/index.ts", "e.mts", "f.json", "g.css"],
    );
}

#[test]
fn aliases_come_through_extends_and_references() {
    let files = [
        ("web/src/a.ts", "import '@/b'; import 'shared/c'"),
        (
            "web/tsconfig.json",
            "\u{feff}{ \"files\": [], \"references\": [{ \"path\": \"./tsconfig.node.json\" }, { \"path\": \"./tsconfig.app.json\" }] }",
        ),
        (
            "web/tsconfig.node.json",
            r#"{ "include": ["vite.ts"], "compilerOptions": { "paths": { "@/*": ["./wrong/*"] } } }"#,
        ),
        ("web/tsconfig.app.json", r#"{ "extends": "@our/config/base", "include": ["src/**/*"] }"#),
        ("config/package.json", r#"{ "name": "@our/config" }"#),
        (
            "config/base.json",
            r#"{ "compilerOptions": { "baseUrl": "..", "paths": { "@/*": ["${configDir}/src/*"] } } }"#,
        ),
        ("web/src/b.ts", ""),
        ("web/wrong/b.ts", ""),
        ("shared/c.ts", ""),
    ];
    assert_imports(&files, &["shared/c.ts", "web/src/b.ts"]);
}

#[test]
fn a_sibling_package_leads_to_its_sources_or_else_to_all_of_it() {
    let files = [
        ("app/a.ts", "import 'ui'; import 'ui/icons/x'; import '#own'; import 'odd'"),
        ("app/package.json", r##"{ "imports": { "#own": "./own.js" } }"##),
        ("app/own.ts", ""),
        (
            "ui/package.json",
            r#"{ "name": "ui", "exports": { ".": { "types": "./dist/types/index.d.ts" }, "./icons/*": "./dist/icons/*.mjs" } }"#,
        ),
        ("ui/src/index.ts", ""),
        ("ui/src/icons/x.tsx", ""),
        ("odd/package.json", r#"{ "name": "odd", "main": "bundle/all.js" }"#),
        ("odd/parts/one.ts", ""),
    ];
    assert_imports(&files, &["app/own.ts", "odd", "ui/src/icons/x.tsx", "ui/src/index.ts"]);
    assert!(mapped(&files).importers(&path("odd/parts/one.ts")).unwrap().contains(&path("app/a.ts")));
}

#[test]
fn python_imports_resolve_as_python_does() {
    let files = [
        (
            "one/src/p/q/a.py",
            "import json, os.path\nfrom . import b\nfrom ..c import x\nfrom p import d\nimport two.e\ndef f():\n    from space import g\n",
        ),
        ("one/pyproject.toml", ""),
        ("one/src/p/__init__.py", ""),
        ("one/src/p/q/__init__.py", ""),
        ("one/src/p/q/b.py", ""),
        ("one/src/p/q/json.py", ""),
        ("one/src/p/c.py", "x = 1"),
        ("one/src/p/d/__init__.py", ""),
        ("one/src/space/g.py", ""),
        ("libs/two/setup.py", ""),
        ("libs/two/two/__init__.py", ""),
        ("libs/two/two/e.py", ""),
    ];
    let packages = [
        "one/src/p/__init__.py",
        "one/src/p/c.py",
        "one/src/p/d/__init__.py",
        "one/src/p/q/__init__.py",
        "one/src/p/q/b.py",
    ];
    assert_imports(
        &files,
        &[&["libs/two/two/e.py"], &packages[..], &["one/src/space", "one/src/space/g.py"]].concat(),
    );
}

#[test]
fn rust_paths_cross_modules_and_crates_and_go_imports_cross_modules() {
    let rust = [
        ("a/src/x/y.rs", "use super::{super::z::Z, X};\nmod inner { fn f() { b_lib::deep::g(); } }\n"),
        ("Cargo.toml", "[workspace.dependencies]\nb-lib = { path = \"b\" }\n"),
        ("a/Cargo.toml", "[dependencies]\nb-lib.workspace = true\n"),
        ("a/src/main.rs", "mod x;\n#[path = \"other.rs\"]\nmod z;\n"),
        ("a/src/x/mod.rs", "mod y;\nstruct X;\n"),
        ("a/src/other.rs", "pub struct Z;\n"),
        ("b/Cargo.toml", "[lib]\npath = \"root.rs\"\n"),
        ("b/root.rs", "pub mod deep;\n"),
        ("b/deep.rs", "pub fn g() {}\n"),
    ];
    assert_imports(&rust, &["a/src/other.rs", "a/src/x/mod.rs", "b/deep.rs"]);
    let go = [
        ("a/a.go", "package a\nimport (\n\"fmt\"\n\"example.test/b/v2/c\"\n)\nvar _ = c.C\n"),
        ("a/go.mod", "module example.test/a\n"),
        ("b/go.mod", "module example.test/b/v2\n"),
        ("b/c/c.go", "package c\nvar C int\n"),
        ("b/c/d.go", "package c\n"),
    ];
    assert_imports(&go, &["b/c", "b/c/c.go"]);
    assert!(mapped(&go).importers(&path("b/c/d.go")).unwrap().contains(&path("a/a.go")));
}

#[test]
fn what_cannot_be_read_or_resolved_is_counted_and_shown() {
    let hidden_depth = "(\")\",\n".repeat(20_000);
    let map = mapped(&[
        ("a.ts", b"import './gone'\nimport { none } from './b'\n".to_vec()),
        ("b.ts", b"\xef\xbb\xbfexport const b = 1\r\n".to_vec()),
        ("big.py", "a = 1\n".repeat(200_000).into()),
        ("chain.ts", "!\n".repeat(50_000).into()),
        ("deep.rs", format!("const A: u8 = {}1{};", "(".repeat(5000), ")".repeat(5000)).into()),
        ("deep.ts", "[\n".repeat(100_000).into()),
        ("hidden.ts", hidden_depth.into()),
        ("less.ts", format!("x = {}1", "f<\n".repeat(100_000)).into()),
        ("latin.py", b"a = '\xe9'\n".to_vec()),
        ("min.js", "a();".repeat(1000).into()),
    ]);
    let gaps: String =
        map.gaps().unwrap().iter().map(|gap| format!("{} {}\n", gap.path, gap.cause)).collect();
    assert_says(
        &gaps,
        &[
            "a.ts imports ./gone,",
            "a.ts imports none from b.ts",
            "big.py is over",
            "chain.ts does not parse",
            "deep.rs nests",
            "deep.ts nests",
            "hidden.ts does not parse",
            "latin.py is not UTF-8",
            "min.js is minified",
        ],
    );
    assert_eq!(
        (map.totals().source_files, map.totals().unread_files, map.totals().unresolved_imports),
        (10, 8, 2)
    );
}

#[test]
fn a_map_that_is_moved_along_equals_one_made_afresh() {
    let script: &[&str] = &[
        "export const x = 1",
        "import { x } from '@/b'",
        "export { x } from './c'",
        "import { x } from 'pack'",
        "import { x } from './b.js'",
        "(",
    ];
    let python: &[&str] = &["x = 1", "from . import b", "from p.b import x", "import q", "from .b import x"];
    let rust: &[&str] =
        &["pub fn x() {}", "mod a; pub mod b;", "use crate::b::x;", "pub use super::a::x;", "mod b;"];
    let go: &[&str] = &[
        "package a\nvar X int\n",
        "package a\nvar Y = X\n",
        "package a\nimport \"m.test/h\"\nvar Z = h.X\n",
    ];
    let pools: [(&[&str], &[&str]); 7] = [
        (&["s/a.ts", "s/b.ts", "s/b.js", "s/b/index.ts", "s/c.ts", "s/index.ts"], script),
        (
            &["tsconfig.json", "s/tsconfig.json"],
            &["{}", r#"{"compilerOptions": {"paths": {"@/*": ["s/*", "*"]}}}"#],
        ),
        (&["s/package.json", "s/b/package.json"], &["{}", r#"{"name": "pack"}"#, r#"{"main": "../c"}"#]),
        (&["p/__init__.py", "p/a.py", "p/b.py", "p/b/__init__.py", "p/q.py", "q.py"], python),
        (&["src/lib.rs", "src/a.rs", "src/b.rs", "src/b/mod.rs", "src/a/b.rs"], rust),
        (&["g/a.go", "g/b.go", "h/a.go"], go),
        (&["go.mod", "h/go.mod"], &["module m.test\n", "module m.test/h\n"]),
    ];
    let (mut objects, mut random, mut root) =
        (Overlay::new(&()), fastrand::Rng::with_seed(5), ObjectId::EMPTY_TREE);
    let mut map = map_of(&objects, root);
    for step in 0..1500 {
        let (names, texts) = random.choice(pools).unwrap();
        let (file, text) =
            (path(random.choice(names).unwrap()), random.choice(texts).filter(|_| random.u8(..4) > 0));
        let entry = text.map(|text| Entry::file(objects.write(Kind::Blob, *text, None).unwrap()));
        root = tree::edit(&mut objects, root, [(&file, entry)]).unwrap();
        map.catch_up(&objects, root).unwrap();
        if random.bool() {
            map.store().unwrap();
        }
        let fresh = map_of(&objects, root);
        assert_eq!(
            (map.totals(), map.gaps().unwrap()),
            (fresh.totals(), fresh.gaps().unwrap()),
            "{step}: {file} = {text:?}"
        );
        for name in pools.iter().flat_map(|(names, _)| *names) {
            assert_eq!(
                map.importers(&path(name)).unwrap(),
                fresh.importers(&path(name)).unwrap(),
                "{name} at {step}: {file} = {text:?}"
            );
        }
    }
}
