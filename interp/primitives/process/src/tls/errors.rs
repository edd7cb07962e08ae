//! GnuTLS's numbers for errors, which Lisp sees.

use lisp_tls::Error;
use lisp_vm::*;

const NAMED: [(&str, i64); 4] = [
    ("gnutls-e-again", -28),
    ("gnutls-e-interrupted", -52),
    ("gnutls-e-invalid-session", -10),
    ("gnutls-e-not-ready-for-handshake", -65500),
];
const NOT_FATAL: [i64; 9] = [0, -7, -16, -28, -37, -52, -292, -293, -424];

pub(crate) fn define(vm: &mut Vm) {
    NAMED.into_iter().for_each(|(name, code)| put!(vm, vm.intern(name), "gnutls-code", code));
}

pub(super) fn to_lisp(vm: &Leaf, error: Error) -> Value {
    let name = NAMED.into_iter().find(|named| named.1 == error.code());
    name.map_or(Value::fixnum(error.code()), |named| vm.intern(named.0).into())
}

/// Emacs says why a peer ended the session, whatever the level of its log.
pub(crate) fn report_alert(vm: &mut Vm, error: Option<Error>) -> Result<()> {
    let Some(Error::Alert(name)) = error else { return Ok(()) };
    let text = vm.string(&format!("gnutls.c: [0] (Emacs) Received alert:  {name}"));
    lisp_control::announce(vm, text)
}

fn code_of(vm: &Leaf, error: Value) -> std::result::Result<i64, &'static str> {
    if error.is_symbol() {
        return get!(vm, error, "gnutls-code")
            .as_fixnum()
            .ok_or("Symbol has no numeric gnutls-code property");
    }
    error.as_fixnum().filter(|&code| i32::try_from(code).is_ok()).ok_or("Not an error symbol or code")
}

#[primitive("gnutls-errorp")]
fn is_error(vm: &Leaf, error: Value) -> bool {
    error != T && error != sym!(vm, "gnutls-e-again")
}

#[primitive("gnutls-error-fatalp")]
fn is_fatal(vm: &Leaf, error: Value) -> Result<bool> {
    let code = if error == T { 0 } else { code_of(vm, error).map_err(|problem| vm.error(problem))? };
    Ok(code < 0 && !NOT_FATAL.contains(&code))
}

#[primitive("gnutls-error-string")]
fn describe(vm: &Leaf, error: Value) -> &'static str {
    if error == T {
        "Not an error"
    } else {
        code_of(vm, error).map_or_else(|problem| problem, Error::describe)
    }
}
