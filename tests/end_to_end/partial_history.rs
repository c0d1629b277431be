//! Shallow and partial clones, beside what stock git's own server sends.

use crate::support::git::Repo;
use crate::support::lines;
use crate::support::server::{Server, TRANSPORTS, Transport};

/// Forty days of commits, with merges, tags, folders and files of many sizes.
fn history() -> (Server, Repo) {
    let server = Server::start();
    let source = Repo::at(server.path("source"));
    std::fs::create_dir(&source.path).unwrap();
    source.git("init --quiet --initial-branch=main");
    let mut stream = String::new();
    for day in 1..=40 {
        let (branch, content) = (if day % 5 == 3 { "side" } else { "main" }, lines(10 * day));
        stream += &format!(
            "commit refs/heads/{branch}\nmark :{day}\ncommitter A <a@example.test> {} +0000\ndata 0\n",
            1_700_000_000 + day * 86_400
        );
        stream += &match day % 5 {
            3 => format!("from :{}\n", day - 2),
            0 => format!("merge :{}\n", day - 2),
            _ => String::new(),
        };
        for path in ["log".to_owned(), format!("a/{}/b/c/{day}", day % 3)] {
            stream += &format!("M 644 inline {path}\ndata {}\n{path}{content}\n", path.len() + content.len());
        }
        if day % 10 == 1 {
            stream +=
                &format!("tag v{day}\nfrom :{day}\ntagger A <a@example.test> 1700000000 +0000\ndata 0\n");
        }
    }
    source.git_with("fast-import --quiet", stream.as_bytes()).ok();
    source.git("config uploadpack.allowFilter true");
    server.ft("import demo source --preset local").ok();
    (server, source)
}

/// Each commit that the refs reach with its parents as the clone sees them, and each object that is missing.
fn view(clone: &Repo) -> (String, std::collections::BTreeSet<String>) {
    clone.git("fsck --strict");
    let objects = clone.git("rev-list --all --objects --missing=print");
    (
        clone.git("log --all --format=%H:%P:%D"),
        objects.lines().filter(|line| line.starts_with('?')).map(String::from).collect(),
    )
}

fn agrees_with_git(steps: &[(&str, &[&str])]) {
    let (server, source) = history();
    for (number, (flags, fetches)) in steps.iter().enumerate() {
        source.git(&format!(
            "clone --quiet --no-checkout {flags} file://{} ../stock{number}",
            source.path.display()
        ));
        let stock = Repo::at(server.path(&format!("stock{number}")));
        let ours = [0, 2].map(|version| {
            let flags = format!("--no-checkout -c protocol.version={version} {flags}");
            server.clone_as("al", "agent", TRANSPORTS[(number + version / 2) % 2], &flags)
        });
        for fetch in ["--dry-run"].iter().chain(*fetches) {
            stock.git(&format!("fetch --quiet {fetch}"));
            for clone in &ours {
                clone.git(&format!("fetch --quiet {fetch}"));
                assert_eq!(view(clone), view(&stock), "{flags}, then {fetch}");
            }
        }
    }
}

#[test]
fn shallow_clones_deepen_and_shorten_as_with_stock_git() {
    agrees_with_git(&[
        ("--depth=1", &["--deepen=3", "--depth=9", "--depth=2", "--unshallow"]),
        ("--depth=4 --no-single-branch", &["--deepen=2", "--shallow-since=1702000000"]),
        ("--shallow-since=1702550000", &["--shallow-exclude=v11"]),
        ("--shallow-exclude=v21", &["--unshallow"]),
        ("--depth=1", &["--unshallow origin side"]),
    ]);
}

#[test]
fn partial_clones_lack_what_they_would_with_stock_git() {
    agrees_with_git(&[
        ("--filter=blob:none", &[]),
        ("--filter=blob:limit=1k", &[]),
        ("--filter=tree:0", &[]),
        ("--filter=tree:3", &[]),
        ("--filter=combine:tree:2+blob:limit=2k --depth=3", &["--deepen=2"]),
    ]);
}

#[test]
fn a_shallow_partial_clone_fetches_on_demand_and_lands() {
    let (server, source) = history();
    let clone = server.clone_as("al", "agent", Transport::Http, "--filter=tree:0 --depth=20");
    server.agent("bo").land(&[("other", "x\n")]);
    clone.land(&[("log", "new\n")]);
    assert_eq!(clone.reset_to_trunk().text("other"), "x\n");
    assert_eq!(clone.git("show v31:log"), source.git("show v31:log"));
}

#[test]
fn a_clone_that_reuses_an_earlier_pack_gets_all_that_is_new_and_nothing_that_has_gone() {
    let (server, _) = history();
    let clone = || server.clone_as("ro", "reader", Transport::Http, "-c transfer.fsckObjects=true");
    let (owner, al) = (server.clone_as("ow", "owner", Transport::Http, ""), server.agent("al"));
    let original = al.text("log");
    for content in ["changed\n", &original] {
        let landed = al.land(&[("log", content)]);
        assert_eq!(clone().git("rev-parse HEAD"), landed);
    }
    let secret = owner.commit(
        &(0..300)
            .map(|n| n.to_string())
            .collect::<Vec<_>>()
            .iter()
            .map(|n| (&n[..], &n[..]))
            .collect::<Vec<_>>(),
        "Oops",
    );
    owner.git("push origin HEAD:refs/heads/oops");
    clone().git(&format!("cat-file -e {secret}"));
    owner.git("push origin :oops");
    clone().try_git(&format!("cat-file -e {secret}")).refused();
}
