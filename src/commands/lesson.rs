use colony::{Lesson, Problem, ProposalId, text};

use super::Named;
use crate::client::Client;
use crate::output::{Output, fields, word};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the lessons, newest first
    List(Named),
    /// Show a lesson to agents, without waiting for its landing to be certified
    Approve(One),
    /// Drop a lesson
    Reject(One),
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    colony: Named,
    /// The id of the proposal that it came with
    id: ProposalId,
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let (One { colony, id }, action, done) = match command {
        Command::Approve(one) => (one, "approve", "Agents are now shown"),
        Command::Reject(one) => (one, "reject", "Dropped"),
        Command::List(colony) => {
            return output.show(&client.get(&colony.path("/lessons")).await?, |lessons: &Vec<Lesson>| {
                let none = "No lessons. An agent leaves one with its change.";
                if lessons.is_empty() { none.into() } else { lessons.iter().map(describe).collect() }
            });
        }
    };
    client.trigger::<()>(&colony.path(&format!("/lessons/{id}/{action}"))).await?;
    output.show(&id, |id| format!("{done} the lesson of {id}."))
}

fn describe(lesson: &Lesson) -> String {
    let model = lesson.model.as_ref().map(|model| format!("{model} ({})", word(&lesson.model_known)));
    let rows = [
        ("status", if lesson.active { "active" } else { "waits for certification, or for a person" }.into()),
        ("by", lesson.agent.to_string()),
        ("model", model.unwrap_or_default()),
        ("files", text::listed(&lesson.files)),
    ];
    format!("{}  {}\n{}", lesson.proposal_id, lesson.text, fields(&rows))
}
