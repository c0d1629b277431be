//! What git would refuse to check out, which is an error, and what `git fsck --strict` would
//! complain of, which is a fault that imported history may have.

use bstr::ByteSlice;
use gix_validate::path::component;

use crate::{Entry, Error, Mode, ObjectId, Objects, Result, Tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// New work, which must have no faults.
    New,
    /// Existing history, which is kept byte for byte.
    Imported,
}

/// Why git would not check out a file or folder of this name, on some system that it runs on.
fn name_fault(name: &[u8], mode: Mode) -> Option<component::Error> {
    let options = component::Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    let mode = (mode == Mode::Link).then_some(component::Mode::Symlink);
    // Windows reads a backslash as a separator, so git looks for `.git` after each one.
    let mut parts = name.split_str("\\").filter(|part| part.len() == name.len() || part.len() > 2);
    if name.contains(&b'/') {
        return Some(component::Error::PathSeparator);
    }
    parts.find_map(|part| gix_validate::path::component(part.as_bstr(), mode, options).err())
}

pub fn tree(tree: &Tree) -> Result<Option<&'static str>> {
    let children = tree.children().collect::<Result<Vec<_>>>()?;
    let is_sorted = children.is_sorted_by(|left, right| left.order(right).is_lt());
    let mut names: Vec<_> = children.iter().map(|child| child.name).collect();
    names.sort_unstable();
    if let Some([name, _]) = names.array_windows().find(|[left, right]| left == right) {
        return Err(Error::invalid(format!("tree {} holds the name {:?} twice", tree.id, name.as_bstr())));
    }
    Ok(if !is_sorted {
        Some("its entries are out of order")
    } else if children.iter().any(|child| !child.is_canonical) {
        Some("an entry has an unusual mode")
    } else {
        None
    })
}

/// The fault of one entry of a tree. A name that git would not check out is an error.
pub fn entry_fault(objects: &dyn Objects, name: &[u8], entry: Entry) -> Result<Option<&'static str>> {
    /// Git ignores an attributes file with a longer line.
    const ATTRIBUTES_LINE_BYTES: usize = 2047;
    if let Some(cause) = name_fault(name, entry.mode) {
        return Err(Error::invalid(format!(
            "git would not check out the name {:?}: {cause}",
            name.as_bstr()
        )));
    }
    let is_modules = name.eq_ignore_ascii_case(b".gitmodules");
    let is_attributes = name.eq_ignore_ascii_case(b".gitattributes");
    Ok(if entry.id == ObjectId::NULL {
        Some("an entry points at the null id")
    } else if !is_modules && !is_attributes {
        None
    } else if !entry.is_file() {
        Some(".gitmodules and .gitattributes must be regular files")
    } else if is_modules {
        let is_unsafe = objects.blob(entry.id)?.lines().any(is_unsafe_submodule_setting);
        is_unsafe.then_some(".gitmodules has a name, path, url or update command that git refuses")
    } else {
        let is_too_long = objects.blob(entry.id)?.lines().any(|line| line.len() > ATTRIBUTES_LINE_BYTES);
        is_too_long.then_some(".gitattributes has a line that is too long")
    })
}

fn is_unsafe_submodule_setting(line: &[u8]) -> bool {
    let line = line.trim_ascii().to_ascii_lowercase();
    if let Some(section) = line.strip_prefix(b"[submodule") {
        return section.split(|byte| b"\"/\\".contains(byte)).any(|part| part == b"..");
    }
    let Some((key, value)) = line.split_once_str("=") else { return false };
    let value = value.trim_ascii().strip_prefix(b"\"").unwrap_or(value.trim_ascii());
    match key.trim_ascii() {
        b"url" => value.starts_with(b"-") || value.contains_str("%0a") || value.contains_str("\\n"),
        b"path" => value.starts_with(b"-"),
        b"update" => value.starts_with(b"!"),
        _ => false,
    }
}
