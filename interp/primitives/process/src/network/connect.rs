//! Making a client's connection, at once or in the background.

use super::request::Destination;
use super::{address, options};
use crate::channel::Channel;
use crate::process::Process;
use crate::status::State;
use crate::wait::Wait;
use lisp_os::network::Query;
use lisp_os::readiness::{self, Watch};
use lisp_vm::*;
use socket2::{SockAddr, Socket, Type};
use std::fs::File;
use std::io::{self, PipeReader};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A question to the name server, on a thread that does nothing else.
struct Lookup {
    host: String,
    answer: JoinHandle<Option<Vec<SocketAddr>>>,
    /// It is closed as the thread ends.
    end: PipeReader,
}

impl Lookup {
    fn start(query: Query) -> io::Result<Lookup> {
        let ((end, running), host) = (io::pipe()?, String::from_utf8_lossy(&query.host).into_owned());
        // The thread inherits this, and so is sent no signal.
        let _mask = lisp_os::signals::Mask::block_all();
        let answer = std::thread::Builder::new().spawn(move || {
            let _running = running;
            query.resolve().ok()
        })?;
        Ok(Lookup { host, answer, end })
    }
}

pub(crate) struct Attempts {
    kind: Type,
    lookup: Option<Lookup>,
    addresses: std::vec::IntoIter<SockAddr>,
}

impl Attempts {
    pub fn watch(&self, socket: Option<&File>) -> Option<Watch> {
        self.lookup.as_ref().map(|lookup| Watch::reading(&lookup.end)).or(socket.map(Watch::writing))
    }
}

pub(super) fn new_socket(address: &SockAddr, kind: Type) -> io::Result<Socket> {
    Socket::new(address.domain(), kind.nonblocking(), None)
}

/// Waits for one descriptor, as a blocking call would: no Lisp runs but for a signal.
pub(crate) fn block_until(vm: &mut Vm, watch: Option<Watch>, deadline: Option<Instant>) -> Result<()> {
    vm.extension::<lisp_notation::Streams>().flush();
    let (mut watch, left) =
        (watch, || deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now())));
    while !watch.is_some_and(Watch::is_ready) && !left().is_zero() {
        readiness::wait(watch.as_mut_slice(), left());
        vm.poll()?;
    }
    Ok(())
}

/// Starts to connect to one address. The inner `Err` is a reason to try the next.
fn begin(
    vm: &mut Vm,
    process: Process,
    address: &SockAddr,
    kind: Type,
    waits: bool,
) -> Result<io::Result<Socket>> {
    let socket = match new_socket(address, kind) {
        Ok(socket) if kind != Type::DGRAM => socket,
        other => return Ok(other),
    };
    options::set_all(vm, socket.as_fd(), process.contact())?;
    loop {
        match socket.connect(address) {
            // A local server's queue is full, and there is nothing to watch.
            Err(error) if waits && address.is_unix() && error.kind() == io::ErrorKind::WouldBlock => {
                block_until(vm, None, Some(Instant::now() + Duration::from_millis(10)))?
            }
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Ok(Err(error)),
            _ => return Ok(Ok(socket)),
        }
    }
}

fn outcome(socket: &Socket) -> io::Result<()> {
    socket.take_error()?.map_or(Ok(()), Err)
}

fn note_addresses(vm: &mut Vm, process: Process, socket: &Socket, remote: &SockAddr) {
    for (key, address) in [(":remote", Some(remote)), (":local", socket.local_addr().ok().as_ref())] {
        let address = address.map_or(NIL, |address| address::to_lisp(vm, address));
        process.note_contact(vm, key, address);
    }
}

fn failure(vm: &mut Vm, process: Process, error: io::Error) -> Signal {
    lisp_system::failure_about(vm, "make client process failed", error, process.contact())
}

pub(super) fn at_once(vm: &mut Vm, process: Process, addresses: &[SockAddr], kind: Type) -> Result<Channel> {
    let mut last_error = io::Error::from_raw_os_error(libc::EADDRNOTAVAIL);
    for address in addresses {
        let started = begin(vm, process, address, kind, true)?;
        if let Ok(socket) = &started {
            block_until(vm, Some(Watch::writing(socket)), None)?;
        }
        match started.and_then(|socket| outcome(&socket).map(|()| socket)) {
            Ok(socket) => {
                note_addresses(vm, process, &socket, address);
                let datagram_peer = (kind == Type::DGRAM).then(|| Box::new(address.clone()));
                let mut channel = Channel { datagram_peer, ..Channel::default() };
                channel.set_socket(socket);
                return Ok(channel);
            }
            Err(error) => last_error = error,
        }
    }
    Err(failure(vm, process, last_error))
}

pub(super) fn in_background(
    vm: &mut Vm,
    process: Process,
    destination: Destination,
    kind: Type,
) -> Result<()> {
    let (addresses, lookup) = match destination {
        Destination::Known(address) => (vec![address], None),
        Destination::Named(query) => match (Query { is_numeric: true, ..query.clone() }).resolve() {
            Ok(addresses) => (addresses.into_iter().map(SockAddr::from).collect(), None),
            Err(_) => (Vec::new(), Some(Lookup::start(query).map_err(|error| failure(vm, process, error))?)),
        },
    };
    process.set_state(vm, State::Connecting);
    let (is_known, addresses) = (lookup.is_none(), addresses.into_iter());
    process.channel(vm).into_iter().zip([Attempts { kind, lookup, addresses }]).for_each(
        |(channel, attempts)| {
            channel.attempts = Some(Box::new(attempts));
        },
    );
    if is_known { try_next(vm, process, None) } else { Ok(()) }
}

fn attempts(vm: &mut Vm, process: Process) -> Option<&mut Attempts> {
    process.channel(vm)?.attempts.as_deref_mut()
}

/// `refusal` is how the last attempt ended. Only of such a failure does Emacs tell the sentinel.
fn try_next(vm: &mut Vm, process: Process, refusal: Option<io::Error>) -> Result<()> {
    let mut last_error = io::Error::from_raw_os_error(libc::EADDRNOTAVAIL);
    while let Some((address, kind)) =
        attempts(vm, process).and_then(|left| Some((left.addresses.next()?, left.kind)))
    {
        match begin(vm, process, &address, kind, false)? {
            Ok(socket) => {
                note_addresses(vm, process, &socket, &address);
                if let Some(channel) = process.channel(vm) {
                    channel.set_socket(socket);
                }
                lisp_threads::rouse_sleepers(vm);
                return Ok(());
            }
            Err(error) => last_error = error,
        }
    }
    let reason = match refusal.as_ref().and_then(io::Error::raw_os_error) {
        Some(number) => Value::fixnum(number.into()),
        None => {
            let _ = failure(vm, process, last_error);
            vm.pending_payload()
        }
    };
    process.fail(vm, reason);
    process.set_has_news(vm, refusal.is_some());
    Ok(())
}

/// Takes the next step of a connection that was ready for it.
pub(crate) fn advance(vm: &mut Vm, process: Process) -> Result<()> {
    let Some(channel) = process.channel(vm) else { return Ok(()) };
    let Some(attempts) = &mut channel.attempts else { return crate::tls::advance(vm, process) };
    // A filter that ran since may have waited, and so have taken this step.
    let mut watch = attempts.watch(channel.reader.as_deref());
    readiness::wait(watch.as_mut_slice(), Duration::ZERO);
    if !watch.is_some_and(Watch::is_ready) {
        return Ok(());
    }
    let next = if let Some(Lookup { host, answer, .. }) = attempts.lookup.take() {
        let Some(addresses) = answer.join().ok().flatten() else {
            let reason = value!(vm, &*format!("Name lookup of {host} failed"));
            process.fail(vm, reason);
            return Ok(());
        };
        attempts.addresses = addresses.into_iter().map(SockAddr::from).collect::<Vec<_>>().into_iter();
        try_next(vm, process, None)
    } else if let Some(Err(error)) = channel.socket().map(|socket| outcome(&socket)) {
        try_next(vm, process, Some(error))
    } else {
        channel.attempts = None;
        lisp_threads::rouse_sleepers(vm);
        return if process.tls_parameters().is_nil() {
            process.open(vm)
        } else {
            crate::tls::start(vm, process, false)
        };
    };
    next.inspect_err(|_| process.fail(vm, vm.pending_payload()))
}

impl Process {
    /// Ends the making of a connection.
    pub(crate) fn open(self, vm: &mut Vm) -> Result<()> {
        self.set_state(vm, State::Running);
        lisp_threads::rouse_sleepers(vm);
        let event = vm.string("open\n");
        self.tell_sentinel(vm, event)
    }
}

/// Waits for the look-up of a host's name.
pub(crate) fn await_socket(vm: &mut Vm, process: Process) -> Result<()> {
    Wait::while_connecting(vm, process, |channel| channel.reader.is_none())
}
