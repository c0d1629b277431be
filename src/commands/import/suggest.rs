//! Suggests test settings for a project, from its files and from the toolchains on this machine.

use std::path::Path;
use std::process::Command;

use colony::ColonyName;

use agents::git::Git;

struct Settings {
    project: &'static str,
    setup: String,
    command: String,
    file_command: Option<String>,
    /// A command that prints where the toolchain is.
    locator: &'static [&'static str],
}

/// A command to copy, for the first kind of project that the tree's root shows.
pub fn suggestion(git: &Git, colony: &ColonyName) -> Option<String> {
    let file = |name: &str| git.query(&["cat-file", "blob", &format!("HEAD:{name}")]);
    let Settings { project, setup, command, file_command, locator } =
        [cargo, go, pytest, npm].into_iter().find_map(|kind| kind(&file))?;
    let found = Command::new(locator[0])
        .args(&locator[1..])
        .current_dir("/")
        .output()
        .ok()
        .filter(|ran| ran.status.success());
    let home = found
        .map(|ran| String::from_utf8_lossy(&ran.stdout).trim().to_owned())
        .filter(|home| home.starts_with('/') && Path::new(home) != "/usr");
    let caveat = if command.contains("$FT_REPORT") {
        ""
    } else {
        "\nThat gives one result for the whole run. To have lost tests found too, write JUnit XML to $FT_REPORT."
    };
    let keys = [
        ("setup", Some(setup)),
        ("command", Some(command)),
        ("file_command", file_command),
        ("mounts", home.map(|home| format!("[{home:?}]"))),
    ];
    let options = keys.into_iter().filter_map(|(key, value)| {
        Some(format!(" \\\n    --set 'tests.{key}={}'", value?.replace('\'', "'\\''")))
    });
    Some(format!(
        "This looks like {project} project. To have trunk tested:\n  ft policy {colony}{}{caveat}",
        options.collect::<String>()
    ))
}

type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

fn npm(file: Files<'_>) -> Option<Settings> {
    let package = file("package.json")?;
    let setup = match () {
        () if file("package-lock.json").is_some() => "npm ci",
        () if file("pnpm-lock.yaml").is_some() => "npx --yes pnpm install --frozen-lockfile",
        () if file("yarn.lock").is_some() => "npx --yes yarn install --frozen-lockfile",
        () => "npm install --force",
    };
    let runner = match () {
        () if package.contains("\"vitest\"") => {
            Some("npx vitest run --reporter=default --reporter=junit --outputFile.junit=$FT_REPORT")
        }
        () if package.contains("\"jest\"") => Some("npx jest"),
        () => None,
    };
    let (command, file_command) = (runner.unwrap_or("npm test").into(), runner.map(String::from));
    Some(Settings {
        project: "an npm",
        setup: setup.into(),
        command,
        file_command,
        locator: &["node", "-p", "path.resolve(process.execPath, '../..')"],
    })
}

fn pytest(file: Files<'_>) -> Option<Settings> {
    let project = file("pyproject.toml").or_else(|| file("setup.py"));
    let requirements =
        ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|name| file(name).is_some());
    let wanted: String = project
        .iter()
        .map(|_| " -e .".into())
        .chain(requirements.map(|name| format!(" -r {name}")))
        .collect();
    let command = "~/venv/bin/pytest --junitxml=$FT_REPORT";
    (!wanted.is_empty()).then(|| Settings {
        project: "a Python",
        setup: format!("python3 -m venv ~/venv && ~/venv/bin/pip install pytest{wanted}"),
        command: format!("PATH=~/venv/bin:$PATH {command}"),
        file_command: Some(format!("PATH=~/venv/bin:$PATH {command}")),
        locator: &["python3", "-c", "import sys; print(sys.base_prefix)"],
    })
}

fn cargo(file: Files<'_>) -> Option<Settings> {
    file("Cargo.toml").map(|_| Settings {
        project: "a Cargo",
        setup: "cargo test --workspace --no-run".into(),
        command: "cargo test --workspace --offline".into(),
        file_command: None,
        locator: &["rustc", "--print", "sysroot"],
    })
}

fn go(file: Files<'_>) -> Option<Settings> {
    file("go.mod").map(|_| Settings {
        project: "a Go",
        setup: "go mod download && go test -run=NONE ./...".into(),
        command: "go test ./...".into(),
        file_command: Some(
            "go test $(for file in \"$@\"; do echo \"./$(dirname \"$file\")\"; done | sort -u)".into(),
        ),
        locator: &["go", "env", "GOROOT"],
    })
}
