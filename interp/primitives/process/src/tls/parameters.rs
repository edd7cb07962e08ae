//! The property list of `gnutls-boot`.

use super::{Outcome, Refusal, session_of};
use crate::process::Process;
use crate::start::Options;
use lisp_tls::{Identity, Settings};
use lisp_vm::*;
use std::path::PathBuf;

fn refuse<T>(problem: &str) -> Outcome<T> {
    Err(Refusal::Policy(problem.to_owned()))
}

/// None unless all are strings.
fn paths(vm: &mut Vm, names: Value) -> Result<Option<Vec<PathBuf>>> {
    names.items().map(|name| name.as_string().map(|name| lisp_system::path(vm, name)).transpose()).collect()
}

pub(super) fn settings(vm: &mut Vm, kind: Value, plist: Value) -> Result<Outcome<Settings>> {
    let [host, priority, trusted, revoked, keys, password] =
        [":hostname", ":priority", ":trustfiles", ":crlfiles", ":keylist", ":pass"]
            .map(|key| Options(plist).get(vm, key));
    match kind.symbol_name(vm) {
        "gnutls-x509pki" => {}
        "gnutls-anon" => return Ok(Err(lisp_tls::Error::NoCipherSuites.into())),
        _ => return Ok(refuse("Invalid GnuTLS credential type")),
    }
    let Some(host) = host.as_string().map(LispString::to_text) else {
        return Ok(refuse("gnutls-boot: invalid :hostname parameter (not a string)"));
    };
    let Some(trust_files) = paths(vm, trusted)? else { return Ok(refuse("Invalid trustfile")) };
    let Some(revocation_files) = paths(vm, revoked)? else { return Ok(refuse("Invalid CRL file")) };
    let mut identities = Vec::new();
    for pair in keys.items() {
        let Some(key) = vm.car(pair)?.as_string() else { return Ok(refuse("Invalid client key file")) };
        let Some(chain) = pair.nth(1).as_string() else { return Ok(refuse("Invalid client cert file")) };
        identities.push(Identity { key: lisp_system::path(vm, key)?, chain: lisp_system::path(vm, chain)? });
    }
    let (priority, password) =
        (priority.as_string().map(LispString::to_text), password.as_string().map(LispString::to_bytes));
    Ok(Ok(Settings { host, priority, trust_files, revocation_files, identities, password }))
}

/// Refuses a peer with a fault that `:verify-error` names. Any other is left to the network security manager.
pub(super) fn enforce(vm: &mut Vm, process: Process, plist: Value) -> Outcome<()> {
    let fatal = Options(plist).get(vm, ":verify-error");
    if fatal != T && !fatal.is_list() {
        return refuse("gnutls-boot: invalid :verify_error parameter (not a list)");
    }
    let [needs_trust, needs_name] =
        [":trustfiles", ":hostname"].map(|key| fatal == T || fatal.contains(vm.intern(key)));
    match session_of(vm, process).and_then(|tls| tls.peer.as_ref()) {
        Some(peer) if needs_trust && peer.faults.bits() != 0 => refuse(&format!(
            "Certificate validation failed {}, verification code {:x}",
            peer.host,
            peer.faults.bits()
        )),
        Some(peer) if needs_name && !peer.has_name => {
            refuse(&format!("The x509 certificate does not match \"{}\"", peer.host))
        }
        _ => Ok(()),
    }
}
