//! The options of a socket.

use crate::process::Process;
use lisp_os::network::set_option;
use lisp_vm::*;
use socket2::SockRef;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::Rc;

/// Says whether there is such an option.
fn set(vm: &mut Vm, socket: BorrowedFd, option: Value, value: Value) -> Result<bool> {
    let name = vm.check::<Symbol>(option)?.name(vm).to_text();
    let (is_on, number) =
        (i32::from(value.is_non_nil()), value.as_fixnum().and_then(|it| i32::try_from(it).ok()));
    let result = match (&*name, number) {
        (":broadcast", _) => set_option(socket, libc::SO_BROADCAST, &[is_on]),
        (":dontroute", _) => set_option(socket, libc::SO_DONTROUTE, &[is_on]),
        (":keepalive", _) => set_option(socket, libc::SO_KEEPALIVE, &[is_on]),
        (":oobinline", _) => set_option(socket, libc::SO_OOBINLINE, &[is_on]),
        (":reuseaddr", _) => set_option(socket, libc::SO_REUSEADDR, &[is_on]),
        (":linger", seconds) => set_option(socket, libc::SO_LINGER, &[is_on, seconds.unwrap_or(0)]),
        (":priority", Some(priority)) => set_option(socket, libc::SO_PRIORITY, &[priority]),
        (":bindtodevice", _) if value.is_nil() || value.is_string() => {
            SockRef::from(&socket).bind_device(value.as_string().map(LispString::to_bytes).as_deref())
        }
        (":priority" | ":bindtodevice", _) => bail!(vm, "Bad option value for {name}"),
        _ => return Ok(false),
    };
    result.map(|()| true).map_err(|error| {
        let culprits = list!(vm, option, value);
        lisp_system::failure_about(vm, "Cannot set network option", error, culprits)
    })
}

/// Sets those that are among the arguments of `make-network-process`.
pub(super) fn set_all(vm: &mut Vm, socket: BorrowedFd, arguments: Value) -> Result<()> {
    arguments.pairs().try_for_each(|(option, value)| set(vm, socket, option, value).map(drop))
}

#[primitive("set-network-process-option")]
fn set_process_option(
    vm: &mut Vm,
    process: Process,
    option: Value,
    value: Value,
    forgives: bool,
) -> Result<bool> {
    if !process.is_network() {
        bail!(vm, "Process is not a network process");
    }
    super::await_socket(vm, process)?;
    let socket: Option<Rc<File>> = process.channel(vm).and_then(|channel| channel.reader.clone());
    let Some(socket) = socket else { bail!(vm, "Process is not running") };
    let is_known = set(vm, socket.as_fd(), option, value)?;
    if is_known {
        process.set_contact(vm, vm.plist_with(process.contact(), option, value));
    } else if !forgives {
        bail!(vm, "Unknown or unsupported option");
    }
    Ok(is_known)
}
