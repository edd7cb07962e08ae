//! What can go wrong, with GnuTLS's numbers and words for it.

use rustls::AlertDescription;
use std::io;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    /// The peer gave up, for this reason.
    Alert(&'static str),
    UnsupportedVersion,
    InvalidSession,
    UnexpectedPacket,
    Decryption,
    WouldBlock,
    BadCertificate,
    NoCertificate,
    InvalidRequest,
    Push,
    Pull,
    IllegalParameter,
    KeyMismatch,
    File,
    Encoding,
    NoCipherSuites,
    BadSignature,
    Cut,
    NoPemHeader,
    TimedOut,
}

const DESCRIPTIONS: [(i64, &str); 27] = [
    (0, "Success."),
    (-8, "A packet with illegal or unsupported version was received."),
    (-9, "Error decoding the received TLS packet."),
    (-10, "The specified session has been invalidated for some reason."),
    (-12, "A TLS fatal alert has been received."),
    (-15, "An unexpected TLS packet was received."),
    (-16, "A TLS warning alert has been received."),
    (-21, "Could not negotiate a supported cipher suite."),
    (-24, "Decryption has failed."),
    (-28, "Resource temporarily unavailable, try again."),
    (-34, "Base64 decoding error."),
    (-37, "Rehandshake was requested by the peer."),
    (-43, "Error in the certificate."),
    (-49, "No certificate was found."),
    (-50, "The request is invalid."),
    (-52, "Function was interrupted."),
    (-53, "Error in the push function."),
    (-54, "Error in the pull function."),
    (-55, "An illegal parameter has been received."),
    (-60, "The certificate and the given key do not match."),
    (-64, "Error while reading file."),
    (-69, "ASN1 parser: Error in DER parsing."),
    (-87, "No supported cipher suites have been found."),
    (-89, "Public key signature verification has failed."),
    (-110, "The TLS connection was non-properly terminated."),
    (-207, "Base64 unexpected header error."),
    (-319, "The operation timed out"),
];

impl Error {
    pub fn code(self) -> i64 {
        match self {
            Error::UnsupportedVersion => -8,
            Error::InvalidSession => -10,
            Error::Alert(_) => -12,
            Error::UnexpectedPacket => -15,
            Error::Decryption => -24,
            Error::WouldBlock => -28,
            Error::BadCertificate => -43,
            Error::NoCertificate => -49,
            Error::InvalidRequest => -50,
            Error::Push => -53,
            Error::Pull => -54,
            Error::IllegalParameter => -55,
            Error::KeyMismatch => -60,
            Error::File => -64,
            Error::Encoding => -69,
            Error::NoCipherSuites => -87,
            Error::BadSignature => -89,
            Error::Cut => -110,
            Error::NoPemHeader => -207,
            Error::TimedOut => -319,
        }
    }

    pub fn describe(code: i64) -> &'static str {
        DESCRIPTIONS.iter().find(|known| known.0 == code).map_or("(unknown error code)", |known| known.1)
    }

    /// The error of the protocol that a read failed with, if it was one.
    pub fn within(error: &io::Error) -> Option<Error> {
        error.get_ref()?.downcast_ref::<rustls::Error>().cloned().map(Error::from)
    }
}

fn alert_name(alert: AlertDescription) -> &'static str {
    match alert {
        AlertDescription::UnexpectedMessage => "Unexpected message",
        AlertDescription::BadRecordMac => "Bad record MAC",
        AlertDescription::HandshakeFailure => "Handshake failed",
        AlertDescription::BadCertificate => "Certificate is bad",
        AlertDescription::CertificateRevoked => "Certificate was revoked",
        AlertDescription::CertificateExpired => "Certificate is expired",
        AlertDescription::CertificateUnknown => "Unknown certificate",
        AlertDescription::CertificateRequired => "Certificate is required",
        AlertDescription::IllegalParameter => "Illegal parameter",
        AlertDescription::UnknownCA => "CA is unknown",
        AlertDescription::AccessDenied => "Access was denied",
        AlertDescription::DecodeError => "Decode error",
        AlertDescription::DecryptError => "Decrypt error",
        AlertDescription::ProtocolVersion => "Error in protocol version",
        AlertDescription::InsufficientSecurity => "Insufficient security",
        AlertDescription::InternalError => "Internal error",
        AlertDescription::UnrecognisedName => "The server name sent was not recognized",
        other => other.as_str().unwrap_or("unknown"),
    }
}

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Error {
        use rustls::Error::*;
        match error {
            AlertReceived(alert) => Error::Alert(alert_name(alert)),
            InappropriateMessage { .. } | InappropriateHandshakeMessage { .. } | InvalidMessage(_) => {
                Error::UnexpectedPacket
            }
            PeerIncompatible(_) => Error::UnsupportedVersion,
            DecryptError => Error::Decryption,
            NoCertificatesPresented => Error::NoCertificate,
            InvalidCertificate(rustls::CertificateError::BadSignature) => Error::BadSignature,
            InvalidCertificate(_) => Error::BadCertificate,
            _ => Error::IllegalParameter,
        }
    }
}
