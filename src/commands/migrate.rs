use colony::Problem;
use colony::text::counted;
use githost::wire::offload;
use service::migrate::{self, Moved};

use super::backup::fill_new_folder;
use super::serve::Storage;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// cluster: from the data folder, into an empty database. embedded: from the cluster, into an empty data folder
    #[arg(long, value_name = "KIND", hide_possible_values = true)]
    to: Kind,
    #[command(flatten)]
    storage: Storage,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Cluster,
    Embedded,
}

pub async fn run(Arguments { to, storage }: Arguments, output: Output) -> Result<(), Problem> {
    super::serve::start_log(tracing::Level::WARN);
    let (data, settings) = storage.settings()?;
    let migrate = move || {
        let mut moved = Vec::new();
        let tell = |colony: &Moved| {
            let (refs, landings) = (counted(colony.refs, "ref"), counted(colony.verified, "landing"));
            output.say(&format!("{}: copied {refs}, and verified {landings}", colony.colony));
            moved.push(colony.clone());
        };
        let next = match to {
            Kind::Cluster => migrate::into_cluster(&data, &settings, tell).map(|()| {
                format!(
                    "Start each node with a new --data. Keep {} as a backup, and serve it no more.",
                    data.display()
                )
            }),
            Kind::Embedded => {
                fill_new_folder(&data, |partial| migrate::out_of_cluster(partial, &settings, tell)).map(
                    |()| {
                        format!(
                            "Start it with `ft serve --data {}`, and start the cluster's nodes no more.",
                            data.display()
                        )
                    },
                )
            }
        }?;
        output.show(&moved, |_| format!("Migrated. {next}"))
    };
    offload(migrate).await
}
