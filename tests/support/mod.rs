pub mod disk;
pub mod git;
pub mod mcp;
pub mod projects;
pub mod scenario;
pub mod server;
pub mod suite;

/// `count` numbered lines.
pub fn lines(count: usize) -> String {
    (0..count).map(|number| format!("line {number}\n")).collect()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
