//! What Lisp is told of the other end of a session.

use super::session_of;
use crate::process::Process;
use lisp_tls::{Certificate, Details, Error, Faults, Peer};
use lisp_vm::*;

/// In the reverse of the order in which they are listed. The last have no fault of the chain behind them.
const WARNINGS: [(&str, Option<Faults>, &str); 16] = [
    (":invalid", Some(Faults::INVALID), "certificate could not be verified"),
    (":revoked", Some(Faults::REVOKED), "certificate was revoked (CRL)"),
    (
        ":unknown-ca",
        Some(Faults::UNKNOWN_SIGNER),
        "the certificate was signed by an unknown and therefore untrusted authority",
    ),
    (":not-ca", Some(Faults::SIGNER_IS_NO_AUTHORITY), "certificate signer is not a CA"),
    (":insecure", Some(Faults::INSECURE), "certificate was signed with an insecure algorithm"),
    (":not-activated", Some(Faults::NOT_YET_VALID), "certificate is not yet activated"),
    (":expired", Some(Faults::EXPIRED), "certificate has expired"),
    (":signature-failure", Some(Faults::BAD_SIGNATURE), "certificate signature could not be verified"),
    (
        ":signer-constraints-failure",
        Some(Faults::CONSTRAINTS),
        "certificate signer constraints were violated",
    ),
    (":no-host-match", None, "certificate host does not match hostname"),
    (":self-signed", None, "certificate signer was not found (self-signed)"),
    (":revocation-data-superseded", None, "certificate revocation data are old and have been superseded"),
    (":revocation-data-issued-in-future", None, "certificate revocation data have a future issue date"),
    (":purpose-mismatch", None, "certificate does not match the intended purpose"),
    (
        ":missing-ocsp-status",
        None,
        "certificate requires the server to send a OCSP certificate status, but no status was received",
    ),
    (":invalid-ocsp-status", None, "the received OCSP certificate status is invalid"),
];

fn warnings(vm: &Leaf, peer: &Peer) -> Value {
    let applies = |&(name, fault, _): &(&str, Option<Faults>, &str)| match name {
        ":no-host-match" => !peer.has_name,
        ":self-signed" => peer.chain[0].is_self_issued(),
        _ => fault.is_some_and(|fault| peer.faults.has(fault)),
    };
    vm.list_of(WARNINGS.into_iter().rev().filter(applies).map(|warning| vm.intern(warning.0)))
}

fn plist<'a>(vm: &Leaf, properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    vm.list_of(properties.into_iter().flat_map(|(key, value)| [vm.intern(key).into(), value]))
}

fn describe_certificate(vm: &Leaf, details: &Details) -> Value {
    let texts = [
        (":serial-number", &*details.serial_number),
        (":issuer", &details.issuer),
        (":valid-from", &details.valid_from),
        (":valid-to", &details.valid_to),
        (":subject", &details.subject),
        (":public-key-algorithm", details.key_algorithm),
        (":certificate-security-level", details.security_level),
        (":signature-algorithm", details.signature_algorithm),
        (":public-key-id", &details.key_id),
        (":public-key-id-sha256", &details.long_key_id),
        (":certificate-id", &details.fingerprint),
        (":pem", &details.pem),
    ];
    plist(
        vm,
        [(":version", value!(vm, details.version))]
            .into_iter()
            .chain(texts.map(|(key, text)| (key, value!(vm, text)))),
    )
}

#[primitive("gnutls-peer-status")]
fn status(vm: &mut Vm, process: Process) -> Value {
    let Some(peer) = session_of(vm, process).and_then(|tls| tls.peer.clone()) else { return NIL };
    let chain =
        vm.list_of(peer.chain.iter().map(|certificate| describe_certificate(vm, &certificate.details())));
    let known = [
        (":certificates", chain),
        (":certificate", chain.car_safe()),
        (":key-exchange", value!(vm, peer.key_exchange)),
        (":protocol", value!(vm, peer.protocol)),
        (":cipher", value!(vm, peer.cipher)),
        (":mac", value!(vm, "AEAD")),
        (":encrypt-then-mac", NIL),
    ];
    let warnings = warnings(vm, &peer).non_nil().map(|warnings| (":warnings", warnings));
    let renegotiation = peer.has_safe_renegotiation.map(|is_safe| (":safe-renegotiation", is_safe.into()));
    plist(vm, warnings.into_iter().chain(known).chain(renegotiation))
}

#[primitive("gnutls-peer-status-warning-describe")]
fn describe_warning(vm: &Leaf, warning: Symbol) -> Option<&'static str> {
    WARNINGS.into_iter().find(|known| vm.intern(known.0) == warning).map(|known| known.2)
}

#[primitive("gnutls-format-certificate")]
fn format_certificate(vm: &Leaf, pem: LispString) -> Result<LispString> {
    match Certificate::from_pem(pem.bytes(vm)) {
        Ok(certificate) => Ok(vm.string(&certificate.details().to_string())),
        Err(error) => bail!(vm, "gnutls-format-certificate error: {}", Error::describe(error.code())),
    }
}
