//! A made-up project of 10,000 TypeScript files, each importing two of 20 libraries.

const FILES: usize = 10_000;
const LIBRARIES: usize = 20;

/// About 2 KB of source.
pub fn module(tag: &str) -> String {
    (0..30)
        .map(|row| format!("export function f{row}(x: number) {{ return x + '{tag}'.length + {row} }}\n"))
        .collect()
}

/// The file that intent number `step` edits.
pub fn path_of(step: usize) -> String {
    let number = step % FILES;
    format!("src/p{}/m{}/f{number}.ts", number % 25, number / 25 % 20)
}

/// The libraries that the file at `path` imports.
pub fn imports_of(path: &str) -> [String; 2] {
    let number =
        path.rsplit_once("/f").and_then(|(_, name)| name.trim_end_matches(".ts").parse().ok()).unwrap_or(0);
    [number, number + 7].map(|library| format!("lib/l{}.ts", library % LIBRARIES))
}

/// Every path and its content.
pub fn files() -> impl Iterator<Item = (String, String)> {
    let libraries = (0..LIBRARIES).map(|number| (format!("lib/l{number}.ts"), module(&format!("l{number}"))));
    libraries.chain((0..FILES).map(path_of).map(|path| {
        let import = |(at, library): (usize, &String)| {
            format!("import {{ f{at} as g{at} }} from '../../../{}'\n", library.trim_end_matches(".ts"))
        };
        let imports: String = imports_of(&path).iter().enumerate().map(import).collect();
        let content = format!("{imports}export const revision = 0\n{}", module(&path));
        (path, content)
    }))
}
