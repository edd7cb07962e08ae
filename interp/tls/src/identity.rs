//! The certificates that a client shows.

use crate::{Certificate, Error};
use pkcs8::der::Decode;
use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;
use std::path::PathBuf;
use std::sync::Arc;

/// Two files of PEM.
pub struct Identity {
    pub key: PathBuf,
    pub chain: PathBuf,
}

fn decrypt(pem: &[u8], password: &[u8]) -> Option<PrivateKeyDer<'static>> {
    const START: &str = "-----BEGIN ENCRYPTED PRIVATE KEY-----";
    let text = std::str::from_utf8(pem).ok()?.split_once(START)?.1.split_once("-----")?.0;
    let der =
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text.replace(['\r', '\n'], "")).ok()?;
    let key = pkcs8::EncryptedPrivateKeyInfoRef::from_der(&der).ok()?.decrypt(password).ok()?;
    Some(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
}

impl Identity {
    fn load(&self, password: Option<&[u8]>) -> Result<(Arc<CertifiedKey>, Vec<Certificate>), Error> {
        let [key, chain] = [&self.key, &self.chain].map(|path| std::fs::read(path).or(Err(Error::File)));
        let (key, chain) = (key?, chain?);
        let key =
            PrivateKeyDer::from_pem_slice(&key).ok().or_else(|| decrypt(&key, password.unwrap_or_default()));
        let key = rustls::crypto::ring::sign::any_supported_type(&key.ok_or(Error::Decryption)?);
        let (key, chain) = (key.or(Err(Error::Encoding))?, CertificateDer::pem_slice_iter(&chain).flatten());
        let chain: Vec<Certificate> = chain.map(Certificate::parse).collect::<Result<_, _>>()?;
        let own = chain.first().ok_or(Error::NoCertificate)?;
        if key.public_key().is_some_and(|public| *public != own.public_key()) {
            return Err(Error::KeyMismatch);
        }
        Ok((Arc::new(CertifiedKey::new(chain.iter().map(|link| link.der.clone()).collect(), key)), chain))
    }
}

#[derive(Debug)]
pub(crate) struct Identities(Vec<(Arc<CertifiedKey>, Vec<Certificate>)>);

impl Identities {
    pub fn load(identities: &[Identity], password: Option<&[u8]>) -> Result<Identities, Error> {
        identities.iter().map(|identity| identity.load(password)).collect::<Result<_, _>>().map(Identities)
    }
}

impl ResolvesClientCert for Identities {
    /// The first that the server can check, and that comes from an authority which it names, if it names any.
    fn resolve(&self, authorities: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let is_named = |link: &Certificate| authorities.is_empty() || authorities.contains(&&*link.issuer());
        let mut usable = self.0.iter().filter(|(own, _)| own.key.choose_scheme(schemes).is_some());
        usable.find(|(_, chain)| chain.iter().any(is_named)).map(|(own, _)| own.clone())
    }

    fn has_certs(&self) -> bool {
        !self.0.is_empty()
    }
}
