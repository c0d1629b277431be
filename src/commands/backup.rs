use std::fs::File;
use std::io::{self, BufReader, Write as _};
use std::os::unix::fs::{DirBuilderExt as _, PermissionsExt};
use std::path::{Path, PathBuf};

use colony::Problem;
use serde_json::json;

use crate::cannot;
use crate::client::{Client, default_data_folder};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write. It holds the server's secret keys, and only you can read it
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Restore {
    /// An archive from `ft backup`
    file: PathBuf,
    /// The new data folder, which must be empty or missing [default: FT_DATA, or ~/.local/share/firetrident]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

/// An earlier file of that name is replaced only by a whole backup.
pub async fn backup(Backup { file }: Backup, output: Output) -> Result<(), Problem> {
    let failed = || cannot(format!("write {}", file.display()));
    let folder = parent_of(&file).map_err(failed())?;
    let mut partial = tempfile::NamedTempFile::new_in(&folder).map_err(failed())?;
    let client = Client::connect()?;
    let (mut response, mut bytes) = (client.stream("backup").await?, 0);
    while let Some(chunk) = response.chunk().await.map_err(|error| client.unreachable(&error))? {
        partial.write_all(&chunk).map_err(failed())?;
        bytes += chunk.len();
    }
    let keep = || {
        let left_out = service::backup::check(BufReader::new(partial.reopen()?))?;
        partial.as_file().sync_all()?;
        let kept = if left_out.is_empty() { file.clone() } else { file.with_added_extension("partial") };
        partial.persist(&kept)?;
        File::open(folder)?.sync_all().map(|()| (kept, left_out))
    };
    let (kept, left_out) = keep().map_err(failed())?;
    if !left_out.is_empty() {
        return Err(Problem::server(format!("{} holds all but {}", kept.display(), left_out.trim())));
    }
    output.show(&json!({ "file": file, "bytes": bytes }), |_| {
        format!("Wrote {:.1} MB to {}.", bytes as f64 / 1e6, file.display())
    })
}

pub fn restore(Restore { file, data }: Restore, output: Output) -> Result<(), Problem> {
    let data = data.map_or_else(default_data_folder, Ok)?;
    let left_out = fill_new_folder(&data, |partial| {
        let unpacked =
            File::open(&file).and_then(|archive| service::backup::unpack(BufReader::new(archive), partial));
        unpacked.map_err(cannot(format!("restore {}", file.display())))
    })?;
    left_out.lines().for_each(|line| output.say(&format!("The backup lacks {line}")));
    output.show(&json!({ "data": data }), |_| {
        format!("Restored. Start it with: ft serve --data {}", data.display())
    })
}

/// `data` must be empty or missing, and stays empty unless `fill` succeeds in the folder that it is given.
pub fn fill_new_folder<T>(data: &Path, fill: impl FnOnce(&Path) -> Result<T, Problem>) -> Result<T, Problem> {
    if data.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::conflict(format!("{} is not empty", data.display()))
            .then("give a new folder with --data"));
    }
    let failed = || cannot(format!("write {}", data.display()));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data).map_err(failed())?;
    let partial = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(data)
        .map_err(failed())?;
    let filled = fill(partial.path())?;
    let keep = || {
        for entry in partial.path().read_dir()?.collect::<io::Result<Vec<_>>>()? {
            std::fs::rename(entry.path(), data.join(entry.file_name()))?;
        }
        File::open(data)?.sync_all()
    };
    keep().map(|()| filled).map_err(failed())
}

fn parent_of(path: &Path) -> io::Result<PathBuf> {
    Ok(std::path::absolute(path)?.parent().unwrap_or(path).to_owned())
}
