mod add;
mod view;

use colony::{Amendment, IntentId, IntentStatus, Problem};
use service::ops::{IntentPage, IntentView, Withdrawal};

use super::Named;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Declare work for agents to take, and print its id
    Add(add::Arguments),
    /// List intents, oldest first
    List {
        #[command(flatten)]
        colony: Named,
        /// Only those that are open, blocked, held, proposed, waiting, escalated, done or withdrawn
        #[arg(long, value_parser = status)]
        status: Option<IntentStatus>,
    },
    /// Print one intent
    Show(One),
    /// Replace some of an intent's fields. That stops any change in flight, unless it is only the priority
    Amend {
        #[command(flatten)]
        intent: One,
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Drop an intent, and stop any change in flight
    Withdraw {
        #[command(flatten)]
        intent: One,
        /// The reason, which its agent is told
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        why: String,
    },
    /// Dismiss the report on an escalated intent, and offer it again as it is
    Dismiss(One),
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    colony: Named,
    /// The intent's id
    id: IntentId,
}

#[derive(clap::Args)]
pub struct Fields {
    /// Why it is wanted
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    /// A file, folder or glob that the work will write
    #[arg(long, value_name = "PATH")]
    footprint: Option<Vec<String>>,
    /// Something that must be true of the change
    #[arg(long, value_name = "LINE")]
    accept: Option<Vec<String>>,
    /// From 0 to 10; higher is taken first, and 3 is usual
    #[arg(long)]
    priority: Option<u8>,
    /// Intents that must be done first. With no id, none
    #[arg(long, value_name = "ID", num_args = 0..=1, value_delimiter = ',', action = clap::ArgAction::Append)]
    after: Option<Vec<IntentId>>,
}

fn status(text: &str) -> Result<IntentStatus, serde_json::Error> {
    serde_json::from_value(text.into())
}

impl One {
    fn path(&self, rest: &str) -> String {
        self.colony.path(&format!("/intents/{}{rest}", self.id))
    }
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let intent: IntentView = match command {
        Command::Add(arguments) => return add::run(arguments, &client, output).await,
        Command::List { colony, status } => {
            return output.show(&list(&client, &colony, status).await?, |all| view::table(all));
        }
        Command::Show(intent) => client.get(&intent.path("")).await?,
        Command::Amend { intent, title, fields: Fields { why, footprint, accept, priority, after } } => {
            let amendment = Amendment { title, why, footprint, acceptance: accept, priority, after };
            if amendment == Amendment::default() {
                return Err(
                    Problem::validation("nothing to amend was given").then("see `ft intent amend --help`")
                );
            }
            client.post(&intent.path("/amend"), &amendment).await?
        }
        Command::Withdraw { intent, why } => {
            client.post(&intent.path("/withdraw"), &Withdrawal { why }).await?
        }
        Command::Dismiss(intent) => client.trigger(&intent.path("/dismiss")).await?,
    };
    output.show(&intent, view::card)
}

async fn list(
    client: &Client,
    colony: &Named,
    status: Option<IntentStatus>,
) -> Result<Vec<IntentView>, Problem> {
    let filter = status.map(|status| format!("&status={}", crate::output::word(&status))).unwrap_or_default();
    let (mut all, mut from) = (Vec::new(), Some(IntentId::default()));
    while let Some(first) = from {
        let IntentPage { intents, next } =
            client.get(&colony.path(&format!("/intents?from={first}{filter}"))).await?;
        all.extend(intents);
        from = next;
    }
    Ok(all)
}
