//! The files that make `repo.git` an ordinary bare repository. The server never reads them back.

use std::fmt::Write as _;

use super::{Folder, Refs};
use crate::{RefName, Result};

pub(super) const FOLDER: &str = "repo.git";

/// `preciousObjects` keeps a stray `git gc` from deleting packs that the snapshot names.
const CONFIG: &str =
    "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[extensions]\n\tpreciousObjects = true\n";

#[derive(Clone)]
pub(super) struct Bare {
    pub root: Folder,
    pub packs: Folder,
}

impl Bare {
    pub fn open(parent: &Folder) -> Result<Self> {
        let root = parent.subfolder(FOLDER)?;
        root.subfolder("refs")?;
        root.ensure("config", CONFIG.as_bytes())?;
        root.tidy()?;
        let packs = root.subfolder("objects")?.subfolder("pack")?;
        packs.tidy()?;
        Ok(Self { packs, root })
    }

    pub fn write_refs(&self, refs: &Refs) -> Result<()> {
        let mut packed = "# pack-refs with: sorted \n".to_owned();
        for (name, id) in refs {
            writeln!(packed, "{id} {name}").expect("a string takes any write");
        }
        self.root.ensure("packed-refs", packed.as_bytes())
    }

    pub fn write_head(&self, head: &RefName) -> Result<()> {
        self.root.ensure("HEAD", format!("ref: {head}\n").as_bytes())
    }

    /// Deletes the packs that `is_kept` does not pick by name.
    pub fn retain_packs(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        for file in self.packs.list()? {
            let name = file.strip_suffix(".pack").or_else(|| file.strip_suffix(".idx"));
            if name.is_some_and(|name| !is_kept(name)) {
                self.packs.remove(&file)?;
            }
        }
        Ok(())
    }
}
