use std::path::PathBuf;

use colony::{Module, ModuleKind, Problem, text};
use serde_json::json;
use service::ops::NewModule;

use super::Named;
use crate::cannot;
use crate::client::Client;
use crate::output::{Output, word};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install a module, in place of any with its name
    Add {
        #[command(flatten)]
        colony: Named,
        /// check, recipe or test
        #[arg(value_parser = kind)]
        kind: ModuleKind,
        name: String,
        /// A WASI preview 1 command, as .wasm or .wat
        file: PathBuf,
        /// For a check: the files that it is run on [default: all]
        #[arg(long, value_name = "GLOB")]
        scope: Vec<String>,
    },
    /// List the modules
    List(Named),
    /// Remove a module
    Remove {
        #[command(flatten)]
        colony: Named,
        name: String,
    },
}

fn kind(text: &str) -> Result<ModuleKind, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "write check, recipe or test")
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    match command {
        Command::Add { colony, kind, name, file, scope } => {
            let code = wat::parse_file(&file).map_err(cannot(format!("read {}", file.display())))?;
            output.show(
                &client.post(&colony.path("/modules"), &NewModule::new(name, kind, scope, &code)).await?,
                line,
            )
        }
        Command::List(colony) => {
            output.show(&client.get(&colony.path("/modules")).await?, |modules: &Vec<Module>| {
                if modules.is_empty() {
                    "No modules. Install one with `ft module add`.".into()
                } else {
                    modules.iter().map(line).collect()
                }
            })
        }
        Command::Remove { colony, name } => {
            let name: colony::AgentName =
                name.parse().map_err(|_| Problem::validation("that is not the name of a module"))?;
            client.delete::<()>(&colony.path(&format!("/modules/{name}"))).await?;
            output.show(&json!({ "removed": name }), |_| format!("Removed {name}."))
        }
    }
}

fn line(Module { name, kind, scope, blob, installed_by, .. }: &Module) -> String {
    let scope = if scope.is_empty() { String::new() } else { format!(" of {}", text::listed(scope)) };
    format!("{name}: a {}{scope}, {blob:.12}, installed by {installed_by}\n", word(kind))
}
