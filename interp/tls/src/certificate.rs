//! What a certificate says.

use crate::Error;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, digest};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm};
use std::fmt;
use std::net::IpAddr;
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificateInner};
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier, UintRef};
use x509_cert::der::{Decode, Encode, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, SubjectAltName};
use x509_cert::name::Name;

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
const NAME_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.30");
/// The extensions whose meaning is heeded here, or that need no heed.
const UNDERSTOOD: [&str; 4] = ["2.5.29.15", "2.5.29.17", "2.5.29.19", "2.5.29.37"];

const SIGNATURE_ALGORITHMS: [(&str, &str); 14] = [
    ("1.2.840.113549.1.1.4", "RSA-MD5"),
    ("1.2.840.113549.1.1.5", "RSA-SHA1"),
    ("1.2.840.113549.1.1.10", "RSA-PSS"),
    ("1.2.840.113549.1.1.11", "RSA-SHA256"),
    ("1.2.840.113549.1.1.12", "RSA-SHA384"),
    ("1.2.840.113549.1.1.13", "RSA-SHA512"),
    ("1.2.840.113549.1.1.14", "RSA-SHA224"),
    ("1.2.840.10045.4.1", "ECDSA-SHA1"),
    ("1.2.840.10045.4.3.1", "ECDSA-SHA224"),
    ("1.2.840.10045.4.3.2", "ECDSA-SHA256"),
    ("1.2.840.10045.4.3.3", "ECDSA-SHA384"),
    ("1.2.840.10045.4.3.4", "ECDSA-SHA512"),
    ("1.3.101.112", "EdDSA-Ed25519"),
    ("1.3.101.113", "EdDSA-Ed448"),
];

#[derive(Clone, Debug)]
pub struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    parsed: CertificateInner<Raw>,
}

/// In GnuTLS's notation.
pub struct Details {
    pub version: u32,
    pub serial_number: String,
    pub issuer: String,
    pub subject: String,
    pub valid_from: String,
    pub valid_to: String,
    pub key_algorithm: &'static str,
    pub security_level: &'static str,
    pub signature_algorithm: &'static str,
    pub key_id: String,
    pub long_key_id: String,
    pub fingerprint: String,
    pub pem: String,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

fn id(label: &str, algorithm: &'static Algorithm, bytes: &[u8]) -> String {
    format!("{label}:{}", hex(digest(algorithm, bytes).as_ref()))
}

/// Its parts in the order in which they are stored.
fn spell(name: &Name) -> String {
    let parts = name.iter_rdn().map(|part| {
        let text = part.to_string();
        let renamed =
            [("EMAILADDRESS=", "EMAIL="), ("SERIALNUMBER=", "serialNumber="), ("STREET=", "street=")];
        renamed
            .iter()
            .find_map(|(old, new)| Some(format!("{new}{}", text.strip_prefix(old)?)))
            .unwrap_or(text)
    });
    parts.collect::<Vec<_>>().join(",")
}

/// A star stands for one whole label, the first of at least three.
fn covers(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.").filter(|domain| domain.contains('.')).zip(host.split_once('.')) {
        Some((domain, (label, rest))) => !label.is_empty() && rest.eq_ignore_ascii_case(domain),
        None => !host.is_empty() && pattern.eq_ignore_ascii_case(host),
    }
}

/// The encoding without its tag and length.
fn contents(value: &impl Encode) -> Option<Vec<u8>> {
    Some(AnyRef::from_der(&value.to_der().ok()?).ok()?.value().to_vec())
}

impl Certificate {
    pub(crate) fn parse(der: CertificateDer<'static>) -> Result<Certificate, Error> {
        Ok(Certificate { parsed: CertificateInner::from_der(&der).or(Err(Error::Encoding))?, der })
    }

    pub fn from_pem(text: &[u8]) -> Result<Certificate, Error> {
        Certificate::parse(CertificateDer::from_pem_slice(text).or(Err(Error::NoPemHeader))?)
    }

    fn body(&self) -> &TbsCertificateInner<Raw> {
        self.parsed.tbs_certificate()
    }

    pub(crate) fn public_key(&self) -> Vec<u8> {
        self.body().subject_public_key_info().to_der().unwrap_or_default()
    }

    pub(crate) fn issuer(&self) -> Vec<u8> {
        self.body().issuer().to_der().unwrap_or_default()
    }

    /// As a trust anchor has its subject.
    pub(crate) fn bare_issuer(&self) -> Vec<u8> {
        contents(self.body().issuer()).unwrap_or_default()
    }

    pub(crate) fn serial_number(&self) -> &[u8] {
        self.body().serial_number().as_bytes()
    }

    pub(crate) fn names_as_issuer(&self, other: &Certificate) -> bool {
        self.body().issuer() == other.body().subject()
    }

    pub fn is_self_issued(&self) -> bool {
        self.names_as_issuer(self)
    }

    /// In seconds since 1970.
    pub(crate) fn validity(&self) -> [u64; 2] {
        let validity = self.body().validity();
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs())
    }

    /// The first version had no way to say so, and old roots are of that.
    pub(crate) fn is_authority(&self) -> bool {
        let may_sign =
            self.body().get_extension::<KeyUsage>().is_ok_and(|it| it.is_none_or(|it| it.1.key_cert_sign()));
        match self.body().get_extension::<BasicConstraints>() {
            Ok(Some((_, constraints))) => constraints.ca && may_sign,
            _ => self.body().version() == Version::V1 && self.is_self_issued(),
        }
    }

    fn extensions(&self) -> impl Iterator<Item = &x509_cert::ext::Extension> {
        self.body().extensions().into_iter().flatten()
    }

    pub(crate) fn constrains_names(&self) -> bool {
        self.extensions().any(|extension| extension.extn_id == NAME_CONSTRAINTS)
    }

    pub(crate) fn is_understood(&self) -> bool {
        self.extensions()
            .all(|extension| !extension.critical || UNDERSTOOD.contains(&&*extension.extn_id.to_string()))
    }

    fn alternative_names(&self) -> Option<Vec<GeneralName>> {
        Some(
            self.body().get_extension::<SubjectAltName>().ok()?.map(|(_, names)| names.0).unwrap_or_default(),
        )
    }

    /// Whether its host is named only in its subject, which is the old way.
    pub(crate) fn relies_on_common_name(&self) -> bool {
        let is_host =
            |name: &GeneralName| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
        self.alternative_names().is_some_and(|names| !names.iter().any(is_host))
    }

    pub(crate) fn is_for(&self, host: &str) -> bool {
        let names = self.alternative_names().unwrap_or_default();
        if let Ok(address) = host.parse::<IpAddr>() {
            let bytes = match address {
                IpAddr::V4(address) => address.octets().to_vec(),
                IpAddr::V6(address) => address.octets().to_vec(),
            };
            return names
                .iter()
                .any(|name| matches!(name, GeneralName::IpAddress(own) if own.as_bytes() == bytes));
        } else if !self.relies_on_common_name() {
            return names
                .iter()
                .any(|name| matches!(name, GeneralName::DnsName(own) if covers(own.as_str(), host)));
        }
        let common: Vec<_> = self.body().subject().iter().filter(|part| part.oid == COMMON_NAME).collect();
        matches!(common[..], [only] if std::str::from_utf8(only.value.value()).is_ok_and(|own| covers(own, host)))
    }

    /// Whether the holder of this certificate's key signed `message`.
    pub(crate) fn vouches_for(
        &self,
        algorithm: &dyn SignatureVerificationAlgorithm,
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        let key = self.public_key().into();
        let key = webpki::RawPublicKeyEntity::try_from(&key);
        key.is_ok_and(|key| key.verify_signature(algorithm, message, signature).is_ok())
    }

    /// None if its algorithm is not a trusted one.
    pub(crate) fn is_signed_by(&self, issuer: &Certificate) -> Option<bool> {
        let used = contents(self.parsed.signature_algorithm())?;
        let algorithms =
            webpki::ALL_VERIFICATION_ALGS.iter().filter(|known| *known.signature_alg_id() == used);
        let signed = SliceReader::new(AnyRef::from_der(&self.der).ok()?.value()).ok()?.tlv_bytes().ok()?;
        let signature = self.parsed.signature().as_bytes()?;
        algorithms
            .map(|&algorithm| issuer.vouches_for(algorithm, signed, signature))
            .reduce(|one, other| one || other)
    }

    /// The name of the key's algorithm, and about how many bits of security it gives.
    fn key_strength(&self) -> (&'static str, usize) {
        let info = self.body().subject_public_key_info();
        let key = info.subject_public_key.raw_bytes();
        let of_modulus = || {
            let modulus =
                UintRef::decode(&mut SliceReader::new(AnyRef::from_der(key).ok()?.value()).ok()?).ok()?;
            let steps =
                [(15360, 256), (8192, 192), (3072, 128), (2048, 112), (1776, 96), (1024, 80), (1008, 72)];
            steps.into_iter().find(|step| modulus.as_bytes().len() * 8 >= step.0).map(|step| step.1)
        };
        match &*info.algorithm.oid.to_string() {
            "1.2.840.113549.1.1.1" => ("RSA", of_modulus().unwrap_or(0)),
            "1.2.840.113549.1.1.10" => ("RSA-PSS", of_modulus().unwrap_or(0)),
            "1.2.840.10045.2.1" => ("EC/ECDSA", key.len() / 2 * 4),
            "1.3.101.112" => ("EdDSA (Ed25519)", 128),
            "1.3.101.113" => ("EdDSA (Ed448)", 224),
            _ => ("Unknown", 0),
        }
    }

    pub fn details(&self) -> Details {
        let (body, (key_algorithm, strength), key) = (self.body(), self.key_strength(), self.public_key());
        let levels = [
            (256, "Future"),
            (192, "Ultra"),
            (128, "High"),
            (112, "Medium"),
            (96, "Legacy"),
            (80, "Low"),
            (72, "Weak"),
        ];
        let [valid_from, valid_to] = [body.validity().not_before, body.validity().not_after].map(|time| {
            let date = time.to_date_time();
            format!("{}-{:02}-{:02}", date.year(), date.month(), date.day())
        });
        let signature = self.parsed.signature_algorithm().oid.to_string();
        let lines: String = self.der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        Details {
            version: body.version() as u32 + 1,
            serial_number: hex(self.serial_number()),
            issuer: spell(body.issuer()),
            subject: spell(body.subject()),
            valid_from,
            valid_to,
            key_algorithm,
            security_level: levels
                .into_iter()
                .find(|level| strength >= level.0)
                .map_or("Insecure", |level| level.1),
            signature_algorithm: SIGNATURE_ALGORITHMS
                .iter()
                .find(|it| it.0 == signature)
                .map_or("UNKNOWN", |it| it.1),
            key_id: id("sha1", &SHA1, &key),
            long_key_id: id("sha256", &SHA256, &key),
            fingerprint: id("sha1", &SHA1, &self.der),
            pem: format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n"),
        }
    }
}

impl fmt::Display for Details {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let joined =
            |id: &str| id.split_once(':').map(|(label, rest)| format!("{label}:{}", rest.replace(':', "")));
        writeln!(out, "X.509 Certificate Information:\n\tVersion: {}", self.version)?;
        writeln!(
            out,
            "\tSerial Number (hex): {}\n\tIssuer: {}",
            self.serial_number.replace(':', ""),
            self.issuer
        )?;
        writeln!(out, "\tValidity:\n\t\tNot Before: {}\n\t\tNot After: {}", self.valid_from, self.valid_to)?;
        writeln!(out, "\tSubject: {}\n\tSubject Public Key Algorithm: {}", self.subject, self.key_algorithm)?;
        writeln!(out, "\tAlgorithm Security Level: {}", self.security_level)?;
        writeln!(out, "\tSignature Algorithm: {}\nOther Information:", self.signature_algorithm)?;
        let [whole, key, long_key] =
            [&self.fingerprint, &self.key_id, &self.long_key_id].map(|id| joined(id).unwrap_or_default());
        writeln!(out, "\tFingerprint:\n\t\t{whole}\n\tPublic Key ID:\n\t\t{key}\n\t\t{long_key}")
    }
}
