//! Gives up, for this process and all that it starts, what the namespaces still allow.

use std::collections::BTreeMap;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::{setgroups, sethostname, setresgid, setresuid, setsid};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Order, USER};
use crate::{Error, cannot};

/// Calls that reach other processes, the mounts, or large and little-needed parts of the kernel, and
/// those that hold memory where it cannot be counted. They answer as if the kernel lacked them.
const REFUSED: [libc::c_long; 33] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_chroot,
    libc::SYS_clone3,
    libc::SYS_delete_module,
    libc::SYS_fanotify_init,
    libc::SYS_finit_module,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_init_module,
    libc::SYS_io_uring_setup,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_pidfd_getfd,
    libc::SYS_pivot_root,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_ptrace,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
];

pub fn confine(order: &Order) -> Result<(), Error> {
    sethostname("jail").and_then(|()| setsid()).map_err(cannot("name the jail"))?;
    if !order.command.has_network {
        raise_loopback().map_err(cannot("start the jail's loopback"))?;
    }
    yield_to_others().map_err(cannot("lower the jail's priority"))?;
    if order.is_root {
        let (user, group) = (USER.into(), USER.into());
        setgroups(&[])
            .and_then(|()| setresgid(group, group, group))
            .and_then(|()| setresuid(user, user, user))
            .map_err(cannot("give up root"))?;
    }
    limit(order).map_err(cannot("set the jail's limits"))?;
    restrict_files().map_err(cannot("apply Landlock"))?;
    restrict_calls().map_err(cannot("apply seccomp"))
}

fn limit(order: &Order) -> nix::Result<()> {
    /// Room to go over the bound, so that the watch can see that and name it.
    const SPARE_PROCESSES: u64 = 32;
    const OPEN_FILES: u64 = 8192;
    let bounds = &order.command.bounds;
    let files = nix::sys::resource::getrlimit(Resource::RLIMIT_NOFILE)?.1.min(OPEN_FILES);
    let limits = [
        (Resource::RLIMIT_NPROC, u64::from(bounds.processes) + SPARE_PROCESSES),
        (Resource::RLIMIT_FSIZE, bounds.disk_bytes + 1),
        (Resource::RLIMIT_NOFILE, files),
        (Resource::RLIMIT_CORE, 0),
    ];
    for (resource, most) in limits {
        let most = most.min(nix::sys::resource::getrlimit(resource)?.1);
        setrlimit(resource, most, most)?;
    }
    // The command has the same user, and must not get at this process's pipe to the server.
    prctl::set_dumpable(false)
}

/// Under pressure, the machine gives the server the processor, and takes memory from the jail.
#[expect(unsafe_code)]
fn yield_to_others() -> std::io::Result<()> {
    const NICENESS: libc::c_int = 10;
    // SAFETY: it takes no pointer. A process that is already nicer stays so.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, NICENESS) };
    std::fs::write("/proc/self/oom_score_adj", "1000")
}

#[expect(unsafe_code)]
fn raise_loopback() -> std::io::Result<()> {
    let socket = UdpSocket::bind(("0.0.0.0", 0))?;
    // SAFETY: all zeros is a valid request, and the kernel only reads it during the call.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    Ok(Errno::result(result).map(drop)?)
}

fn restrict_files() -> Result<(), Box<dyn std::error::Error>> {
    const KNOWN: ABI = ABI::V6;
    let rules = Ruleset::default()
        .handle_access(AccessFs::from_all(KNOWN))?
        .scope(Scope::from_all(KNOWN))?
        .create()?;
    let rules = rules.add_rules(path_beneath_rules(["/"], AccessFs::from_read(KNOWN)))?;
    let status = rules
        .add_rules(path_beneath_rules(["/ft", "/tmp", "/dev"], AccessFs::from_all(KNOWN)))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced { Err("this kernel has it off".into()) } else { Ok(()) }
}

fn restrict_calls() -> Result<(), Box<dyn std::error::Error>> {
    /// Each call of x86-64 has a second number, for its 32-bit pointers.
    const X32: libc::c_long = 0x4000_0000;
    let first_is = |test, value: libc::c_int| {
        SeccompRule::new(vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value as u64)?])
    };
    // Other families of socket are outside the network namespace, or need not be trusted.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let is_other = families
        .map(|family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64));
    let mut rules: BTreeMap<_, _> = REFUSED.into_iter().map(|call| (call, Vec::new())).collect();
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(is_other.into_iter().collect::<Result<_, _>>()?)?]);
    rules.insert(
        libc::SYS_clone,
        vec![first_is(SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?],
    );
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.keys().map(|call| (call | X32, Vec::new())).collect::<Vec<_>>());
    }
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
