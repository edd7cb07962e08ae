//! TLS on a process, behind the `gnutls-` primitives.

pub(crate) mod errors;
mod parameters;
mod peer;

use crate::network::block_until;
use crate::process::Process;
use crate::status::State;
use crate::wait::Wait;
use lisp_os::readiness::Watch;
use lisp_tls::{Error, Peer, Session};
use lisp_vm::*;
use std::fs::File;
use std::time::{Duration, Instant};

/// GnuTLS's limit.
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(40);

/// The answers of `gnutls-get-initstage`.
const STAGE_CLOSED: usize = 3;
const STAGE_HANDSHAKE: usize = 8;
const STAGE_READY: usize = 9;

pub(crate) struct Tls {
    pub session: Session,
    /// Known once the handshake is over.
    peer: Option<Peer>,
    deadline: Instant,
}

impl Tls {
    pub fn interest(&self, reader: &File, writer: Option<&File>) -> (Watch, Option<Instant>) {
        if self.peer.is_some() {
            return (Watch::reading(reader), self.session.may_hold_input().then(Instant::now));
        }
        let writing = writer.filter(|_| self.session.has_unsent()).map(Watch::writing);
        (writing.unwrap_or(Watch::reading(reader)), Some(self.deadline))
    }
}

/// Why there is no session.
enum Refusal {
    /// `gnutls-boot` returns this.
    Protocol(Error),
    /// `gnutls-boot` signals this.
    Policy(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        Refusal::Protocol(error)
    }
}

type Outcome<T> = std::result::Result<T, Refusal>;

fn session_of(vm: &mut Vm, process: Process) -> Option<&mut Tls> {
    process.channel(vm)?.tls.as_deref_mut()
}

fn begin(vm: &mut Vm, process: Process, kind: Value, plist: Value) -> Result<Outcome<()>> {
    let session = parameters::settings(vm, kind, plist)?.and_then(|settings| Ok(Session::new(settings)?));
    process.set_tls_stage(vm, STAGE_CLOSED);
    Ok(session.and_then(|session| {
        let tls = Tls { session, peer: None, deadline: Instant::now() + LONGEST_HANDSHAKE };
        process.channel(vm).ok_or(Error::Push)?.tls = Some(Box::new(tls));
        Ok(())
    }))
}

/// Goes as far with the handshake as it can without waiting. Says whether it is over.
fn step(vm: &mut Vm, process: Process) -> Outcome<bool> {
    let channel = process.channel(vm).ok_or(Error::Push)?;
    let (Some(tls), Some(reader), Some(writer)) = (&mut channel.tls, &channel.reader, &channel.writer) else {
        return Err(Error::Push.into());
    };
    tls.peer = tls.session.shake_hands(reader, writer)?;
    if tls.peer.is_none() && Instant::now() >= tls.deadline {
        return Err(Error::TimedOut.into());
    }
    Ok(tls.peer.is_some())
}

/// Says whether the session is ready. Unless it is, or still can be, the process is left without one.
fn negotiate(vm: &mut Vm, process: Process, plist: Value, waits: bool) -> Result<Outcome<bool>> {
    let outcome = loop {
        match step(vm, process) {
            Ok(false) if waits => {
                let (watch, deadline) = process.channel(vm).and_then(|channel| channel.interest()).unzip();
                block_until(vm, watch, deadline.flatten()).inspect_err(|_| _ = end_session(vm, process))?;
            }
            Ok(true) => break parameters::enforce(vm, process, plist).map(|()| true),
            other => break other,
        }
    };
    if let Err(refusal) = &outcome {
        end_session(vm, process);
        errors::report_alert(vm, if let &Refusal::Protocol(error) = refusal { Some(error) } else { None })?;
    }
    Ok(outcome)
}

/// Starts the session that a new connection's parameters ask for.
pub(crate) fn start(vm: &mut Vm, process: Process, waits: bool) -> Result<()> {
    let parameters = process.tls_parameters();
    process.set_state(vm, State::Connecting);
    let begun = begin(vm, process, parameters.car_safe(), parameters.cdr_safe());
    match begun.inspect_err(|_| process.fail(vm, vm.pending_payload()))? {
        Ok(()) => go_on(vm, process, waits),
        Err(refusal) => give_up(vm, process, refusal, waits),
    }
}

/// Takes the next step of a handshake in the background.
pub(crate) fn advance(vm: &mut Vm, process: Process) -> Result<()> {
    if session_of(vm, process).is_some_and(|tls| tls.peer.is_some()) {
        Ok(())
    } else {
        go_on(vm, process, false)
    }
}

fn go_on(vm: &mut Vm, process: Process, waits: bool) -> Result<()> {
    match negotiate(vm, process, process.tls_parameters().cdr_safe(), waits)? {
        Ok(false) => Ok(()),
        Ok(true) => consult_security_manager(vm, process),
        Err(refusal) => give_up(vm, process, refusal, waits),
    }
}

/// Nothing is ever sent in the clear over a connection that asked for TLS.
fn give_up(vm: &mut Vm, process: Process, refusal: Refusal, waits: bool) -> Result<()> {
    let reason = match &refusal {
        Refusal::Protocol(_) => "TLS negotiation failed",
        Refusal::Policy(problem) => problem,
    };
    process.fail(vm, value!(vm, reason));
    process.set_has_news(vm, !waits);
    if waits && matches!(refusal, Refusal::Policy(_)) { Err(vm.error(reason)) } else { Ok(()) }
}

fn consult_security_manager(vm: &mut Vm, process: Process) -> Result<()> {
    process.set_tls_parameters(vm, NIL);
    let mut verdict = Ok(T);
    if vm.indirect_function(quote!(vm, "nsm-verify-connection")).is_non_nil() {
        let (host, service) = (process.contact_of(vm, ":host"), process.contact_of(vm, ":service"));
        verdict = call!(vm, "nsm-verify-connection", process, host, service);
    }
    if verdict.as_ref().is_ok_and(|verdict| verdict.is_non_nil()) && session_of(vm, process).is_some() {
        return process.open(vm);
    }
    process.fail(vm, value!(vm, "The Network Security Manager stopped the connections"));
    verdict.map(drop)
}

#[primitive("gnutls-boot")]
fn boot(vm: &mut Vm, process: Process, kind: Symbol, plist: Value) -> Result<Value> {
    vm.car(plist)?;
    Wait::while_connecting(vm, process, |_| true)?;
    let outcome = match begin(vm, process, kind.into(), plist)? {
        Ok(()) => negotiate(vm, process, plist, true)?,
        Err(refusal) => Err(refusal),
    };
    match outcome {
        Ok(_) => Ok(T),
        Err(Refusal::Protocol(error)) => Ok(errors::to_lisp(vm, error)),
        Err(Refusal::Policy(problem))
            if process.is_network() && process.contact_of(vm, ":nowait").is_non_nil() =>
        {
            process.fail(vm, value!(vm, &*problem));
            Ok(NIL)
        }
        Err(Refusal::Policy(problem)) => Err(vm.error(problem)),
    }
}

#[primitive("gnutls-asynchronous-parameters")]
fn set_parameters(vm: &mut Vm, process: Process, parameters: Value) {
    process.set_tls_parameters(vm, parameters);
}

#[primitive("gnutls-get-initstage")]
fn stage(vm: &mut Vm, process: Process) -> usize {
    let tls = session_of(vm, process);
    tls.map_or(process.tls_stage(), |tls| if tls.peer.is_some() { STAGE_READY } else { STAGE_HANDSHAKE })
}

#[primitive("gnutls-deinit")]
fn end_session(vm: &mut Vm, process: Process) -> bool {
    process.channel(vm).and_then(|channel| channel.tls.take()).is_some()
}

#[primitive("gnutls-bye")]
fn say_goodbye(vm: &mut Vm, process: Process, still_reads: Value) -> Value {
    let said = process.channel(vm).and_then(|channel| {
        let reader = channel.reader.as_deref().filter(|_| still_reads.is_nil());
        Some(channel.tls.as_mut()?.session.close(channel.writer.as_ref()?, reader))
    });
    said.unwrap_or(Err(Error::InvalidSession)).map_or_else(|error| errors::to_lisp(vm, error), |()| T)
}

#[primitive("gnutls-available-p")]
fn capabilities(vm: &Leaf) -> Value {
    let names = [
        "Key Share",
        "Supported Versions",
        "Extended Master Secret",
        "Signature Algorithms",
        "Supported Groups",
        "Server Name Indication",
        "macs",
        "AEAD-ciphers",
        "ciphers",
        "digests",
        "gnutls3",
        "gnutls",
    ];
    vm.list_of(names.map(|name| vm.intern(name)))
}
