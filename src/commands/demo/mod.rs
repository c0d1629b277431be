//! Scripted agents push to a small project, with stock git, through a real server.

mod crowd;
mod stage;

use colony::{Judgement, Problem};
use config::PolicyChange;
use service::ops::{Decision, PolicyView, ReviewItem, Standing, Status};
use stage::Stage;

use super::status::verdict_line;
use crate::cannot;
use crate::output::Output;
use crate::server::Server;

const PROJECT: [(&str, &str); 4] = [
    ("README.md", "# Shortlinks\n\nMakes long links short.\n"),
    ("deploy/production.toml", "replicas = 2\n"),
    ("src/limits.py", "MAX_LENGTH = 2000\n"),
    (
        "src/links.py",
        "def shorten(url):\n    return hex(hash(url))[-6:]\n\n\ndef resolve(table, code):\n    return table[code]\n",
    ),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Whether agents then keep working, for the dashboard, until Ctrl-C [default: on a terminal]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    stay: Option<bool>,
}

pub async fn run(Arguments { stay }: Arguments, output: Output) -> Result<(), Problem> {
    let scratch = tempfile::tempdir().map_err(cannot("make a temporary folder"))?;
    let (server, client) = Server::start_private(&scratch.path().join("data")).await?;
    let played = async {
        let stage = Stage::new(client, scratch.path(), output, &PROJECT).await?;
        let status = play(&stage).await?;
        if stay.unwrap_or(!output.is_json && std::io::IsTerminal::is_terminal(&std::io::stdout())) {
            crowd::work(&stage).await?;
        }
        Ok::<_, Problem>(status)
    }
    .await;
    server.stop().await?;
    let status = played?;
    if output.is_json { output.show(&status, |_| String::new()) } else { Ok(()) }
}

async fn play(stage: &Stage) -> Result<Status, Problem> {
    let protect = PolicyChange { protect: vec!["deploy/**".into()], ..PolicyChange::default() };
    let policy: PolicyView = stage.client.post(&stage.path("/decide/policy"), &protect).await?;
    stage.tell(&format!(
        "A server runs at {}, with one colony and four agents.\n{}",
        stage.client.login.url, policy.sentence
    ))?;
    let (al, bo, cy, di) = (
        stage.agent("al").await?,
        stage.agent("bo").await?,
        stage.agent("cy").await?,
        stage.agent("di").await?,
    );

    stage.tell("\n1. Two agents edit one file from the same commit. Neither rebases, and both land.")?;
    al.edit("src/links.py", "[-6:]", "[-8:]", "Make codes longer")?;
    al.push(&[], "landed")?;
    bo.edit("src/links.py", "table[code]", "table.get(code)", "Answer None for an unknown code")?;
    bo.push(&[], "landed")?;

    stage.tell("\n2. cy documents a limit while al changes it. Git would merge the two, and the README would be wrong.")?;
    cy.edit("README.md", "short.", "short, up to 2000 characters.", "Document the length limit")?;
    al.edit("src/limits.py", "2000", "8000", "Allow longer links")?;
    al.push(&[], "landed")?;
    cy.push(&["-o", "read=src/limits.py"], "returned")?;

    stage.tell("\n3. cy catches up, mends the change, and pushes again.")?;
    cy.git(&["pull", "--quiet", "--rebase"])?;
    cy.edit("README.md", "2000", "8000", "Use the new limit")?;
    cy.push(&["-o", "read=src/limits.py"], "landed")?;

    stage.tell("\n4. deploy/** is protected, so di's change waits for a person.")?;
    di.edit("deploy/production.toml", "2", "3", "Run three replicas")?;
    di.push(&["-o", "not-verified=Not tried under load"], "waiting")?;
    for ReviewItem { proposal_id, .. } in stage.client.get::<Vec<_>>(&stage.path("/review")).await? {
        let decision = Decision {
            decision: Judgement::Approve,
            why: String::new(),
            comments: Vec::new(),
            version: None,
        };
        let standing: Standing =
            stage.client.post(&stage.path(&format!("/review/{proposal_id}")), &decision).await?;
        stage.tell(&format!(
            "  you$ ft review {} --approve {proposal_id}\n    {}",
            stage::COLONY,
            verdict_line(&standing)
        ))?;
    }

    stage.tell(
        "\n5. Each landing is signed, and seals a note that says why it is there. Stock git checks both:",
    )?;
    stage.verify_last_landing().await?;
    stage.client.get(&stage.path("")).await
}
