use colony::text::counted;
use colony::{Problem, RuleDraft, RuleId};
use service::ops::RuleView;

use super::Named;
use crate::client::Client;
use crate::output::{Output, fields};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a rule, and print its id. Each file that breaks it becomes an intent
    Add(Add),
    /// List the rules, with who approved each
    List(Named),
    /// Retract a rule, and withdraw its intents
    Retract {
        #[command(flatten)]
        colony: Named,
        /// The rule's id
        id: RuleId,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("demand").required(true))]
pub struct Add {
    #[command(flatten)]
    colony: Named,
    /// The files that it holds for
    #[arg(long, value_name = "GLOB", required = true)]
    from: Vec<String>,
    /// Those among them that it does not hold for
    #[arg(long, value_name = "GLOB")]
    except: Vec<String>,
    /// They must not import these files, or outside packages of this name
    #[arg(long, value_name = "GLOB", group = "demand")]
    forbid_import: Vec<String>,
    /// Their relative imports must end in .js, or in .ts
    #[arg(long, value_name = "EXTENSION", group = "demand")]
    require_extension: Option<String>,
    /// Their text must not match this regular expression
    #[arg(long, value_name = "REGEX", group = "demand", allow_hyphen_values = true)]
    forbid_pattern: Option<String>,
    /// They must not be longer than this
    #[arg(long, value_name = "N", group = "demand")]
    max_lines: Option<u32>,
    /// The reason, and what to do instead. Agents see it
    #[arg(long, default_value = "", hide_default_value = true)]
    why: String,
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    match command {
        Command::Add(Add {
            colony,
            from,
            except,
            forbid_import,
            require_extension,
            forbid_pattern,
            max_lines,
            why,
        }) => {
            let draft =
                RuleDraft { from, except, forbid_import, require_extension, forbid_pattern, max_lines, why };
            let added: RuleView = client.post(&colony.path("/rules"), &draft).await?;
            output.say(
                &added
                    .remark
                    .clone()
                    .unwrap_or_else(|| format!("Opened {}.", counted(added.violations, "intent"))),
            );
            output.show(&added, |added| added.rule.id.to_string())
        }
        Command::List(colony) => {
            output.show(&client.get(&colony.path("/rules")).await?, |rules: &Vec<RuleView>| {
                let none = "No rules. Add one with `ft rule add`.";
                if rules.is_empty() { none.into() } else { rules.iter().map(describe).collect() }
            })
        }
        Command::Retract { colony, id } => {
            let retracted: RuleView = client.delete(&colony.path(&format!("/rules/{id}"))).await?;
            output.show(&retracted, |it| {
                format!("Retracted {id}, and withdrew {}.", counted(it.violations, "intent"))
            })
        }
    }
}

fn describe(RuleView { rule, text, violations, .. }: &RuleView) -> String {
    let approved = format!("by {} on {}", rule.approved_by, rule.approved_at.strftime("%F"));
    let rows = [("why", rule.why.clone()), ("approved", approved), ("open", counted(*violations, "intent"))];
    format!("{}  {text}\n{}", rule.id, fields(&rows))
}
