//! Sockets: clients, servers and datagrams.

mod address;
mod connect;
mod lookup;
mod options;
mod request;
mod server;

pub(crate) use connect::{Attempts, advance, await_socket, block_until};
pub(crate) use server::accept;

use crate::process::Process;
use lisp_vm::*;

#[primitive("process-datagram-address")]
pub(crate) fn datagram_address(vm: &mut Vm, process: Process) -> Result<Value> {
    await_socket(vm, process)?;
    let peer = process.channel(vm).and_then(|channel| channel.datagram_peer.clone());
    Ok(peer.map_or(NIL, |peer| address::to_lisp(vm, &peer)))
}

#[primitive("set-process-datagram-address")]
fn set_datagram_address(vm: &mut Vm, process: Process, address: Value) -> Result<Value> {
    await_socket(vm, process)?;
    let peer = process.channel(vm).and_then(|channel| channel.datagram_peer.as_deref_mut());
    let Some((peer, new)) =
        peer.zip(address::from_lisp(address)).filter(|(peer, new)| peer.family() == new.family())
    else {
        return Ok(NIL);
    };
    *peer = new;
    Ok(address)
}
