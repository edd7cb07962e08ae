//! The client's side of TLS, with rustls, described in GnuTLS's terms. It knows no VM.
//!
//! As with GnuTLS, a handshake succeeds with any certificate whose key the server holds. The [`Peer`] then says what
//! is wrong with that, and the caller decides.
#![forbid(unsafe_code)]

mod certificate;
mod error;
mod identity;
mod priority;
mod session;
mod trust;

pub use certificate::{Certificate, Details};
pub use error::Error;
pub use identity::Identity;
pub use session::{Peer, Session, Settings};
pub use trust::Faults;
