//! Builds the file system that a jail sees.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};

use nix::libc;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{chdir, pivot_root};

use super::{Files, HOME, Order, USER};
use crate::{Error, cannot};

/// The machine's programs and libraries, and the few settings that they need.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc/alternatives /etc/ld.so.cache /etc/localtime \
    /etc/os-release /etc/mime.types /etc/protocols /etc/services /etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/certs \
    /etc/pki/ca-trust /etc/ca-certificates /etc/fonts";
const NETWORK: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];
const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
/// The jail makes these itself.
const OWN: [&str; 4] = ["/ft", "/proc", "/dev", "/sys"];

/// What to show, and where: the same path, as it is spelled.
pub struct Mounts(Vec<(PathBuf, PathBuf)>);

impl Mounts {
    pub fn check(order: &Order) -> Result<Self, Error> {
        let network = NETWORK.into_iter().filter(|_| order.command.has_network);
        let system = SYSTEM.split_whitespace().chain(network).map(PathBuf::from);
        let mut mounts: Vec<_> = system.filter_map(|path| Some((path.canonicalize().ok()?, path))).collect();
        for path in &order.command.mounts {
            let real =
                path.canonicalize().map_err(cannot(format!("mount {} (tests.mounts)", path.display())))?;
            let is_own = |it: &Path| {
                it.parent().is_none() || it == Path::new("/tmp") || OWN.iter().any(|own| it.starts_with(own))
            };
            if real.starts_with(&order.secret) || is_own(&real) || is_own(path) {
                return Err(Error(format!(
                    "{} belongs to the server or the jail, and cannot be among tests.mounts",
                    path.display()
                )));
            }
            mounts.push((real, path.clone()));
        }
        mounts.sort_by(|left, right| left.1.cmp(&right.1));
        mounts.dedup_by(|later, earlier| later.1.starts_with(&earlier.1));
        Ok(Self(mounts))
    }
}

pub fn build(order: &Order, mounts: &Mounts) -> Result<(), Error> {
    umask(Mode::from_bits_truncate(0o022));
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .map_err(cannot("make mounts private"))?;
    let make = || {
        make_fs("tmpfs", &order.mount_point, "mode=755")?;
        chdir(&order.mount_point)?;
        ["ft", "tmp", "proc", "dev/shm", "dev/pts", "etc", "scratch"].iter().try_for_each(fs::create_dir_all)
    };
    make().map_err(cannot("make the jail's root"))?;
    writable(order).map_err(cannot("lay a scratch space over the tree"))?;
    devices().map_err(cannot("make the jail's devices"))?;
    make_fs("proc", "proc".as_ref(), "").map_err(cannot("mount /proc"))?;
    settings().map_err(cannot("write the jail's settings"))?;
    for (real, path) in &mounts.0 {
        show(real, path, &order.secret).map_err(cannot(format!("mount {}", path.display())))?;
    }
    let switch = || {
        pivot_root(".", ".")?;
        umount2(".", MntFlags::MNT_DETACH)?;
        chdir("/")?;
        seal("/".as_ref(), 0)
    };
    switch().map_err(cannot("enter the jail's root"))
}

/// All that can be written shares one file system of bounded size.
fn writable(order: &Order) -> io::Result<()> {
    const BYTES_A_FILE: u64 = 4096;
    let bytes = order.command.bounds.disk_bytes;
    make_fs("tmpfs", "scratch".as_ref(), &format!("size={bytes},nr_inodes={}", bytes / BYTES_A_FILE + 16))?;
    for name in ["upper", "upper/home", "work", "tmp", "shm"] {
        let path = Path::new("scratch").join(name);
        fs::create_dir(&path).and_then(|()| chown(&path, Some(USER), Some(USER)))?;
    }
    match &order.command.files {
        Files::Lasting(folder) => bind(folder, "ft".as_ref())?,
        Files::Layers(layers) => {
            // Under plain names, since the options have no room for a path with a comma or a colon.
            let names: Vec<_> = (0..layers.len()).map(|number| format!("scratch/layer{number}")).collect();
            layers.iter().zip(&names).try_for_each(|(layer, name)| symlink(layer, name))?;
            make_fs(
                "overlay",
                "ft".as_ref(),
                &format!(
                    "lowerdir={},upperdir=scratch/upper,workdir=scratch/work,userxattr",
                    names.join(":")
                ),
            )?;
        }
    }
    bind("scratch/tmp".as_ref(), "tmp".as_ref())?;
    bind("scratch/shm".as_ref(), "dev/shm".as_ref())?;
    umount2("scratch", MntFlags::MNT_DETACH)?;
    fs::remove_dir("scratch")
}

fn devices() -> io::Result<()> {
    for name in DEVICES {
        let inside = Path::new("dev").join(name);
        fs::write(&inside, "").and_then(|()| bind(&Path::new("/").join(&inside), &inside))?;
    }
    mount(
        Some("devpts"),
        "dev/pts",
        Some("devpts"),
        MsFlags::MS_NOSUID,
        Some("newinstance,ptmxmode=0666,max=64"),
    )?;
    let links = [
        ("pts/ptmx", "ptmx"),
        ("/proc/self/fd", "fd"),
        ("fd/0", "stdin"),
        ("fd/1", "stdout"),
        ("fd/2", "stderr"),
    ];
    links.into_iter().try_for_each(|(target, name)| symlink(target, Path::new("dev").join(name)))
}

fn settings() -> io::Result<()> {
    fs::write("etc/passwd", format!("root:x:0:0::/:/bin/sh\ntests:x:{USER}:{USER}::{HOME}:/bin/sh\n"))?;
    fs::write("etc/group", format!("root:x:0:\ntests:x:{USER}:\n"))?;
    fs::write("etc/hosts", "127.0.0.1 localhost jail\n::1 localhost\n")
}

/// Mounts `real` at `path`, read-only, with an empty folder over `secret` if that is in it.
fn show(real: &Path, path: &Path, secret: &Path) -> io::Result<()> {
    let inside = Path::new(".").join(path.strip_prefix("/").unwrap_or(path));
    if real.is_dir() {
        fs::create_dir_all(&inside)?;
    } else {
        inside.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&inside, ""))?;
    }
    bind(real, &inside)?;
    if let Ok(rest) = secret.strip_prefix(real) {
        make_fs("tmpfs", &inside.join(rest), "mode=0")?;
    }
    seal(&inside, libc::AT_RECURSIVE)
}

fn make_fs(kind: &str, path: &Path, options: &str) -> io::Result<()> {
    Ok(mount(Some(kind), path, Some(kind), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(options))?)
}

fn bind(from: &Path, to: &Path) -> io::Result<()> {
    Ok(mount(Some(from), to, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?)
}

/// Makes a mount read-only. Landlock alone would let a file's mode be changed.
#[expect(unsafe_code)]
fn seal(path: &Path, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: both pointers are valid for the call, and the size is that of the structure.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    Ok(nix::errno::Errno::result(result).map(drop)?)
}
