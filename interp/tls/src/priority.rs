//! GnuTLS's priority strings, as far as they choose among the versions and ciphers that there are here.

use crate::Error;
use rustls::crypto::ring::ALL_CIPHER_SUITES;
use rustls::{CipherSuite, SupportedCipherSuite};

const LEVELS: [&str; 11] = [
    "NORMAL",
    "PERFORMANCE",
    "LEGACY",
    "PFS",
    "SECURE",
    "SECURE128",
    "SECURE192",
    "SECURE256",
    "SUITEB128",
    "SUITEB192",
    "NONE",
];

/// A suite, by GnuTLS's names for its parts.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    pub protocol: &'static str,
    pub key_exchange: &'static str,
    pub cipher: &'static str,
}

impl Parts {
    pub fn of(suite: CipherSuite) -> Parts {
        let has = |part| suite.as_str().is_some_and(|name| name.contains(part));
        let ciphers = [("AES_128", "AES-128-GCM"), ("AES_256", "AES-256-GCM")];
        Parts {
            protocol: if has("TLS13") { "TLS1.3" } else { "TLS1.2" },
            // GnuTLS says RSA of any exchange on a curve in TLS 1.3.
            key_exchange: if has("ECDSA") { "ECDHE-ECDSA" } else { "ECDHE-RSA" },
            cipher: ciphers
                .into_iter()
                .find(|known| has(known.0))
                .map_or("CHACHA20-POLY1305", |known| known.1),
        }
    }
}

/// The suites that `text` allows, best first.
pub(crate) fn suites(text: &str) -> Result<Vec<SupportedCipherSuite>, Error> {
    let mut words = text.split(':').map(str::to_ascii_uppercase);
    let level = words.next().filter(|level| LEVELS.contains(&&**level) || level.starts_with('@'));
    let (level, words) = (level.ok_or(Error::InvalidRequest)?, words.collect::<Vec<_>>());
    if !words.iter().all(|word| word.starts_with(['+', '-', '!', '%'])) {
        return Err(Error::InvalidRequest);
    }
    // The last word about a part, or about all of its kind, counts.
    let allows = |names: &[&str], by_default: bool| {
        let last = words.iter().rfind(|word| names.contains(&&word[1..]));
        last.map_or(by_default && level != "NONE", |word| word.starts_with('+'))
    };
    let needs_long_keys = level.ends_with("192") || level.ends_with("256");
    let allowed = ALL_CIPHER_SUITES.iter().copied().filter(|suite| {
        let Parts { protocol, key_exchange, cipher } = Parts::of(suite.suite());
        allows(&[&format!("VERS-{protocol}"), "VERS-ALL", "VERS-TLS-ALL"], true)
            && allows(&[cipher, "CIPHER-ALL"], !needs_long_keys || cipher != "AES-128-GCM")
            && (protocol == "TLS1.3" || allows(&[key_exchange, "KX-ALL"], true))
    });
    Some(allowed.collect::<Vec<_>>()).filter(|suites| !suites.is_empty()).ok_or(Error::NoCipherSuites)
}
