pub mod browser;
pub mod cluster;
pub mod dangers;
pub mod disk;
pub mod git;
pub mod mcp;
pub mod projects;
pub mod provider;
pub mod scenario;
pub mod server;
pub mod suite;

/// `count` numbered lines.
pub fn lines(count: usize) -> String {
    (0..count).map(|number| format!("line {number}\n")).collect()
}

/// Fails after two minutes.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let pause = |_: &_| std::thread::sleep(std::time::Duration::from_millis(20));
    assert!((0..6000).inspect(pause).any(|_| has_happened()), "it never happened");
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
