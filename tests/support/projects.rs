//! One small program in each language: `math` has `add` and `sub`, and `app` calls `add`.

use super::scenario::Scenario;

#[derive(Clone, Copy)]
pub struct Project {
    others: &'static [(&'static str, &'static str)],
    pub math: (&'static str, &'static str),
    pub app: (&'static str, &'static str),
    /// A new file that calls `sub`.
    pub user: (&'static str, &'static str),
    /// Declares `twice`, with `BODY` for its value.
    twice: &'static str,
    /// The parameter `a`, and the same with another type.
    pub parameter: [&'static str; 2],
    pub comment: &'static str,
}

pub const PROJECTS: [Project; 4] = [
    Project {
        others: &[(
            "tsconfig.json",
            "{\n  // aliases\n  \"compilerOptions\": {\"paths\": {\"@/*\": [\"./src/*\"]},},\n}\n",
        )],
        math: (
            "src/math.ts",
            "// Sums\n\nexport function add(a: number) { return a + 1 }\n\nexport function sub(a: number) { return a - 1 }\n",
        ),
        app: ("src/app.ts", "import { add } from '@/math.js'\nexport const two = add(1)\n"),
        user: ("src/use.ts", "import * as math from './math'\nexport const zero = math.sub(1)\n"),
        twice: "export function twice(a: number) { return BODY }\n",
        parameter: ["a: number", "a: bigint"],
        comment: "//",
    },
    Project {
        others: &[("src/pkg/__init__.py", "")],
        math: (
            "src/pkg/math.py",
            "# Sums\n\ndef add(a: int): return a + 1\n\ndef sub(a: int): return a - 1\n",
        ),
        app: ("src/pkg/app.py", "from .math import add\ntwo = add(1)\n"),
        user: ("tests/use.py", "import pkg.math\nzero = pkg.math.sub(a=1)\n"),
        twice: "def twice(a: int): return BODY\n",
        parameter: ["a: int", "a: str"],
        comment: "#",
    },
    Project {
        others: &[
            ("Cargo.toml", "[package]\nname = \"my-sums\"\n"),
            ("src/lib.rs", "pub mod app;\npub mod math;\n"),
        ],
        math: (
            "src/math.rs",
            "// Sums\n\npub fn add(a: i32) -> i32 { a + 1 }\n\npub fn sub(a: i32) -> i32 { a - 1 }\n",
        ),
        app: ("src/app.rs", "use crate::math::add;\npub fn two() -> i32 { add(1) }\n"),
        user: ("tests/zero.rs", "use my_sums::math;\n#[test]\nfn zero() { assert_eq!(math::sub(1), 0); }\n"),
        twice: "pub fn twice(a: i32) -> i32 { BODY }\n",
        parameter: ["a: i32", "a: u8"],
        comment: "//",
    },
    Project {
        others: &[("go.mod", "module example.test/sums\n")],
        math: (
            "math/math.go",
            "package math\n\n// Sums\n\nfunc add(a int) int { return a + 1 }\n\nfunc sub(a int) int { return a - 1 }\n",
        ),
        app: ("math/app.go", "package math\n\nvar two = add(1)\n"),
        user: ("math/use.go", "package math\n\nvar zero = sub(1)\n"),
        twice: "func twice(a int) int { return BODY }\n",
        parameter: ["a int", "a int8"],
        comment: "//",
    },
];

impl Project {
    pub fn files(&self) -> Vec<(&'static str, &'static str)> {
        [self.others, &[self.math, self.app]].concat()
    }

    pub fn colony(&self) -> Scenario {
        Scenario::with_files(&self.files())
    }

    pub fn twice(&self, body: &str) -> String {
        self.twice.replace("BODY", body)
    }

    pub fn math_with(&self, old: &str, new: &str) -> String {
        assert!(self.math.1.contains(old));
        self.math.1.replace(old, new)
    }
}
