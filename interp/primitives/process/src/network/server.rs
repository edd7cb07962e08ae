//! Listening, and accepting connections.

use super::{address, connect, options};
use crate::channel::Channel;
use crate::process::Process;
use crate::start::{Options, describe, publish};
use crate::status::State;
use lisp_system::{failure, failure_about};
use lisp_vm::*;
use socket2::{SockAddr, Socket, Type};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;

/// How many connections all servers have accepted. It names those that have no address.
#[derive(Default)]
struct Accepted(usize);

/// Where a server's datagrams go until it has received one.
fn first_peer(vm: &mut Vm, process: Process, own: &SockAddr) -> io::Result<SockAddr> {
    let given =
        address::from_lisp(process.contact_of(vm, ":remote")).filter(|peer| peer.family() == own.family());
    match (given, own.as_socket()) {
        (Some(peer), _) => Ok(peer),
        (_, Some(SocketAddr::V4(_))) => Ok(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)).into()),
        (_, Some(SocketAddr::V6(_))) => Ok(SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)).into()),
        _ => SockAddr::unix(""),
    }
}

pub(super) fn listen(vm: &mut Vm, process: Process, addresses: &[SockAddr], kind: Type) -> Result<Channel> {
    let opened = addresses.iter().map(|address| Ok((connect::new_socket(address, kind)?, address)));
    let none = Err(io::Error::from_raw_os_error(libc::EADDRNOTAVAIL));
    let (socket, address) = opened
        .fold(none, |first, next| first.or(next))
        .map_err(|error| failure_about(vm, "make server process failed", error, process.contact()))?;
    if !address.is_unix() {
        let reuse = socket.set_reuse_address(true);
        reuse.map_err(|error| failure(vm, "Cannot set reuse option on server socket", error, &[]))?;
    }
    options::set_all(vm, socket.as_fd(), process.contact())?;
    let bound = socket.bind(address).and_then(|()| socket.local_addr());
    let own = bound.map_err(|error| failure(vm, "Cannot bind server socket", error, &[]))?;
    if let Some(own) = own.as_socket() {
        process.note_contact(vm, ":service", Value::fixnum(own.port().into()));
    }
    let (local, mut channel) = (address::to_lisp(vm, &own), Channel::default());
    process.note_contact(vm, ":local", local);
    let listening = if kind == Type::DGRAM {
        first_peer(vm, process, &own).map(|peer| channel.datagram_peer = Some(Box::new(peer)))
    } else {
        // Emacs's default of five only makes the sixth client wait a second.
        let backlog = process.contact_of(vm, ":server").as_fixnum().and_then(|length| length.try_into().ok());
        process.set_state(vm, State::Listening);
        socket.listen(backlog.unwrap_or(libc::SOMAXCONN))
    };
    listening.map_err(|error| failure(vm, "Cannot listen on server socket", error, &[]))?;
    channel.set_socket(socket);
    Ok(channel)
}

fn log(vm: &mut Vm, server: Process, client: Option<Process>, text: &str) -> Result<()> {
    match server.contact_of(vm, ":log") {
        NIL => Ok(()),
        function => call!(vm, function, server, client, text).map(drop),
    }
}

/// The process of a new connection, which takes after its server. `suffix` tells its name and its buffer's from theirs.
fn adopt(vm: &mut Vm, server: Process, socket: Socket, suffix: &str) -> Result<Process> {
    let suffix = value!(vm, suffix);
    let has_buffer = server.filter() == T || server.filter() == sym!(vm, "internal-default-process-filter");
    let stem = server.buffer().map_or(server.name(), Buffer::name).non_nil().filter(|_| has_buffer);
    let buffer = stem.map(|stem| {
        lisp_data::concat(vm, &[stem, suffix])
            .and_then(|name| lisp_buffer::create_buffer(vm, name.into(), false))
    });
    let (buffer, name) = (buffer.transpose()?, lisp_data::concat(vm, &[server.name(), suffix])?);
    let process = describe(vm, Options(NIL), buffer, (server.decoding(), server.encoding()))?;
    let plist = lisp_data::copy_sequence(vm, server.plist())?;
    process.set_network(vm, true);
    process.set_contact(vm, server.contact());
    process.set_plist(vm, plist);
    process.set_filter(vm, server.filter());
    process.set_sentinel(vm, server.sentinel());
    process.set_inherits_coding(vm, buffer.is_some() && server.inherits_coding());
    let local = socket.local_addr().map_or(NIL, |address| address::to_lisp(vm, &address));
    process.note_contact(vm, ":server", NIL);
    process.note_contact(vm, ":local", local);
    let mut channel = Channel::default();
    channel.set_socket(socket);
    publish(vm, process, name, channel).map(|_| process)
}

pub(crate) fn accept(vm: &mut Vm, server: Process) -> Result<()> {
    let listener = server.channel(vm).and_then(|channel| channel.socket());
    let (socket, peer) = match listener.map(|socket| socket.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK))
    {
        Some(Ok(accepted)) => accepted,
        Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => {
            let text = format!("accept failed with code{}\n", error.raw_os_error().unwrap_or(0));
            return log(vm, server, None, &text);
        }
        _ => return Ok(()),
    };
    let Accepted(count) = vm.extension();
    *count += 1;
    let (label, host) = peer.as_socket().map_or((count.to_string(), "-".to_owned()), address::to_texts);
    let process = adopt(vm, server, socket, &format!(" <{label}>"))?;
    let (remote, host_value) =
        (address::to_lisp(vm, &peer), if peer.is_unix() { T } else { value!(vm, &*host) });
    process.note_contact(vm, ":host", host_value);
    if let Some(peer) = peer.as_socket() {
        process.note_contact(vm, ":service", Value::fixnum(peer.port().into()));
    }
    process.note_contact(vm, ":remote", remote);
    log(vm, server, Some(process), &format!("accept from {host}\n"))?;
    let event = vm.string(&format!("open from {host}\n"));
    process.tell_sentinel(vm, event)
}
