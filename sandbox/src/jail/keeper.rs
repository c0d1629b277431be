//! The process that enters the namespaces, and the first process inside them.

use std::io::{self, Read, Write};
use std::process::exit;

use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork};

use super::{ADVICE, KEEPER, Order, confine, root, watch};
use crate::{Error, Finished, cannot};

/// What the keeper says once it has a user namespace. Otherwise it says the error's number.
pub const ENTERED: u8 = 0;

/// Does not return if this process was started as a jail's keeper. No thread may have been started yet.
pub fn take_over_if_asked() {
    if std::env::args_os().next().is_none_or(|name| name != KEEPER) {
        return;
    }
    let entered = unshare(CloneFlags::CLONE_NEWUSER).and_then(|()| set_pdeathsig(Signal::SIGKILL));
    answer(&[entered.map_or_else(|error| error as u8, |()| ENTERED)]);
    let mut order = Vec::new();
    if let Some(order) =
        io::stdin().read_to_end(&mut order).ok().and_then(|_| postcard::from_bytes(&order).ok())
        && let Some(outcome) = enter(order).transpose()
    {
        answer(&postcard::to_vec(&outcome).unwrap_or_default());
    }
    exit(0)
}

fn answer(bytes: &[u8]) {
    let _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
}

/// Returns the outcome in the jail's first process, and nothing in the keeper, once that has ended.
#[expect(unsafe_code)]
fn enter(order: Order) -> Result<Option<Finished>, Error> {
    let advise = |Error(cause)| Error(format!("{cause}; {ADVICE}"));
    let mut spaces = CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWCGROUP;
    spaces.set(CloneFlags::CLONE_NEWNET, !order.command.has_network);
    unshare(spaces).map_err(cannot("make the jail's namespaces")).map_err(advise)?;
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } =
        unsafe { fork() }.map_err(cannot("start the jail's first process"))?
    {
        return waitpid(child, None).map(|_| None).map_err(cannot("wait for the jail"));
    }
    let die_with_keeper = || set_pdeathsig(Signal::SIGKILL).map_err(cannot("tie the jail to its keeper"));
    die_with_keeper()?;
    let mounts = root::Mounts::check(&order)?;
    root::build(&order, &mounts).and_then(|()| confine::confine(&order)).map_err(advise)?;
    // A change of user has undone it.
    die_with_keeper()?;
    watch::run(order.command).map(Some)
}
