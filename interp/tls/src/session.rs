//! A session over descriptors that never block.

use crate::identity::Identities;
use crate::priority::{self, Parts};
use crate::trust::Trust;
use crate::{Certificate, Error, Faults, Identity};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

pub struct Settings {
    pub host: String,
    pub priority: Option<String>,
    pub trust_files: Vec<PathBuf>,
    pub revocation_files: Vec<PathBuf>,
    pub identities: Vec<Identity>,
    /// For the keys of those.
    pub password: Option<Vec<u8>>,
}

/// The outcome of a handshake.
#[derive(Clone)]
pub struct Peer {
    pub host: String,
    /// The server's own certificate comes first.
    pub chain: Vec<Certificate>,
    pub faults: Faults,
    /// Whether that certificate is for the host.
    pub has_name: bool,
    pub protocol: &'static str,
    pub key_exchange: &'static str,
    pub cipher: &'static str,
    /// TLS 1.3 has no renegotiation. rustls refuses it in 1.2.
    pub has_safe_renegotiation: Option<bool>,
}

/// Checks that the server has the key of its certificate. `Trust` judges that certificate after the handshake.
#[derive(Debug)]
struct ProofOfKey(WebPkiSupportedAlgorithms);

fn parse(der: &CertificateDer) -> Result<Certificate, rustls::Error> {
    Certificate::parse(der.clone().into_owned()).or(Err(CertificateError::BadEncoding.into()))
}

impl ServerCertVerifier for ProofOfKey {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    /// rustls's own function for this refuses certificates of version 1.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        proof: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = parse(certificate)?;
        let mut algorithms =
            self.0.mapping.iter().filter(|known| known.0 == proof.scheme).flat_map(|known| known.1);
        let is_valid =
            algorithms.any(|&algorithm| certificate.vouches_for(algorithm, message, proof.signature()));
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        proof: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = parse(certificate)?.public_key().into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, proof, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

pub struct Session {
    connection: ClientConnection,
    host: String,
    trust: Trust,
    may_hold_input: bool,
    /// What ends the input, after the text that came before it.
    failure: Option<io::Error>,
}

fn would_block(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Session {
    pub fn new(settings: Settings) -> Result<Session, Error> {
        let trust = Trust::load(&settings.trust_files, &settings.revocation_files)?;
        let identities = Identities::load(&settings.identities, settings.password.as_deref())?;
        let cipher_suites = priority::suites(settings.priority.as_deref().unwrap_or("NORMAL"))?;
        let is_used = |version: &&_| cipher_suites.iter().any(|suite| suite.version() == *version);
        let versions: Vec<_> = rustls::ALL_VERSIONS.iter().copied().filter(is_used).collect();
        #[allow(deprecated, reason = "ring has no post-quantum exchange, and Emacs asks for none")]
        let provider = CryptoProvider { cipher_suites, ..rustls::crypto::ring::default_provider() };
        let verifier = Arc::new(ProofOfKey(provider.signature_verification_algorithms));
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&versions)?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_client_cert_resolver(Arc::new(identities));
        config.resumption = rustls::client::Resumption::disabled();
        // An address is not sent to the server, and so stands in for a name that cannot be.
        let name =
            ServerName::try_from(settings.host.clone()).unwrap_or(IpAddr::from(Ipv4Addr::UNSPECIFIED).into());
        let connection = ClientConnection::new(config.into(), name)?;
        Ok(Session { connection, host: settings.host, trust, may_hold_input: true, failure: None })
    }

    /// Returns nothing yet if it has to wait.
    pub fn shake_hands(&mut self, reader: &File, writer: &File) -> Result<Option<Peer>, Error> {
        loop {
            match self.flush(writer) {
                Err(error) => return if would_block(&error) { Ok(None) } else { Err(Error::Push) },
                Ok(()) if !self.connection.is_handshaking() => return self.peer().map(Some),
                Ok(()) => {}
            }
            match self.receive(reader, Some(writer)) {
                Ok(0) => return Err(Error::Cut),
                Ok(_) => {}
                Err(error) if would_block(&error) => return Ok(None),
                Err(error) => return Err(Error::within(&error).unwrap_or(Error::Pull)),
            }
        }
    }

    fn peer(&self) -> Result<Peer, Error> {
        let chain = self.connection.peer_certificates().unwrap_or_default();
        let chain = chain.iter().cloned().map(Certificate::parse).collect::<Result<Vec<_>, _>>()?;
        let has_name = chain.first().ok_or(Error::NoCertificate)?.is_for(&self.host);
        let suite = self.connection.negotiated_cipher_suite().ok_or(Error::NoCipherSuites)?;
        let Parts { protocol, key_exchange, cipher } = Parts::of(suite.suite());
        let (faults, host) = (self.trust.judge(&chain, UnixTime::now()), self.host.clone());
        let has_safe_renegotiation = suite.tls13().is_none().then_some(true);
        Ok(Peer { host, chain, faults, has_name, protocol, key_exchange, cipher, has_safe_renegotiation })
    }

    /// Takes in some records, and tries to send what they call for.
    fn receive(&mut self, mut reader: &File, writer: Option<&File>) -> io::Result<usize> {
        let count = self.connection.read_tls(&mut reader)?;
        let processed = self.connection.process_new_packets();
        let _ = writer.map(|writer| self.flush(writer));
        processed.map(|_| count).map_err(io::Error::other)
    }

    /// Whether a read may succeed although the descriptor has nothing.
    pub fn may_hold_input(&self) -> bool {
        self.may_hold_input
    }

    /// Reads as much as there is, and fits. Zero bytes mean the end.
    pub fn read(&mut self, reader: &File, writer: Option<&File>, into: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        let stop = loop {
            match self.connection.reader().read(&mut into[filled..]) {
                Ok(0) => break Ok(0),
                Ok(count) => filled += count,
                Err(error) if !would_block(&error) => break Err(error),
                Err(_) if self.failure.is_some() && filled > 0 => break Ok(0),
                Err(_) => match self.failure.take() {
                    Some(failure) => break Err(failure),
                    None => match self.receive(reader, writer) {
                        Err(error) if would_block(&error) => break Err(error),
                        received => self.failure = received.err(),
                    },
                },
            }
            if filled == into.len() {
                break Ok(0);
            }
        };
        self.may_hold_input = !stop.as_ref().is_err_and(would_block);
        if filled > 0 { Ok(filled) } else { stop }
    }

    /// Takes some of `bytes`, once all that it took before is sent.
    pub fn write(&mut self, writer: &File, bytes: &[u8]) -> io::Result<usize> {
        self.flush(writer)?;
        match self.connection.writer().write(bytes)? {
            0 => Err(ErrorKind::WriteZero.into()),
            count => Ok(count),
        }
    }

    pub fn has_unsent(&self) -> bool {
        self.connection.wants_write()
    }

    pub fn flush(&mut self, mut writer: &File) -> io::Result<()> {
        while self.has_unsent() {
            self.connection.write_tls(&mut writer)?;
        }
        Ok(())
    }

    /// Says that nothing more will be sent. With a `reader`, it succeeds only once the peer has said the same.
    pub fn close(&mut self, writer: &File, reader: Option<&File>) -> Result<(), Error> {
        self.connection.send_close_notify();
        self.flush(writer)
            .map_err(|error| if would_block(&error) { Error::WouldBlock } else { Error::Push })?;
        let Some(reader) = reader else { return Ok(()) };
        self.may_hold_input = true;
        while self.receive(reader, None).is_ok_and(|count| count > 0) {}
        if self.connection.process_new_packets()?.peer_has_closed() { Ok(()) } else { Err(Error::WouldBlock) }
    }
}
