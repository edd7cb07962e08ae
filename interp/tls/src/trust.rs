//! Whether a chain of certificates leads to a trusted root.
//!
//! webpki decides that, but for two kinds that GnuTLS accepts and private servers often have: a certificate that is
//! itself trusted, and one that a root signed directly but that is of version 1 or is marked as an authority.

use crate::{Certificate, Error};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, UnixTime};
use std::ops::BitOr;
use std::path::PathBuf;
use std::sync::OnceLock;
use webpki::{CertRevocationList, EndEntityCert, OwnedCertRevocationList, anchor_from_trusted_cert};

/// GnuTLS's bits for what is wrong with a chain.
#[derive(Clone, Copy, PartialEq)]
pub struct Faults(u32);

impl Faults {
    const NONE: Faults = Faults(0);
    /// It comes with each of the others.
    pub const INVALID: Faults = Faults(1 << 1);
    pub const REVOKED: Faults = Faults(1 << 5);
    pub const UNKNOWN_SIGNER: Faults = Faults(1 << 6);
    pub const SIGNER_IS_NO_AUTHORITY: Faults = Faults(1 << 7);
    pub const INSECURE: Faults = Faults(1 << 8);
    pub const NOT_YET_VALID: Faults = Faults(1 << 9);
    pub const EXPIRED: Faults = Faults(1 << 10);
    pub const BAD_SIGNATURE: Faults = Faults(1 << 11);
    pub const CONSTRAINTS: Faults = Faults(1 << 16);

    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn has(self, fault: Faults) -> bool {
        self.0 & fault.0 != 0
    }

    fn when(self, applies: bool) -> Faults {
        if applies { self } else { Faults::NONE }
    }
}

impl BitOr for Faults {
    type Output = Faults;

    fn bitor(self, other: Faults) -> Faults {
        Faults(self.0 | other.0)
    }
}

/// Emacs does not ask what a certificate is meant for.
struct AnyPurpose;

impl webpki::ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, _: webpki::KeyPurposeIdIter) -> Result<(), webpki::Error> {
        Ok(())
    }
}

pub(crate) struct Trust {
    /// Besides the system's.
    roots: Vec<CertificateDer<'static>>,
    revocations: Vec<CertRevocationList<'static>>,
}

fn read_all<T: PemObject>(files: &[PathBuf]) -> Result<Vec<T>, Error> {
    let texts = files.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>().or(Err(Error::File))?;
    Ok(texts.iter().flat_map(|text| T::pem_slice_iter(text).flatten()).collect())
}

fn lapses(certificate: &Certificate, now: UnixTime) -> Faults {
    let [start, end] = certificate.validity();
    Faults::NOT_YET_VALID.when(now.as_secs() < start) | Faults::EXPIRED.when(now.as_secs() > end)
}

fn faults_of(error: &webpki::Error) -> Faults {
    use webpki::Error::*;
    match error {
        UnknownIssuer => Faults::UNKNOWN_SIGNER,
        EndEntityUsedAsCa | PathLenConstraintViolated => Faults::SIGNER_IS_NO_AUTHORITY,
        InvalidSignatureForPublicKey => Faults::BAD_SIGNATURE,
        NameConstraintViolation => Faults::CONSTRAINTS,
        UnsupportedSignatureAlgorithmContext(_) | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            Faults::INSECURE
        }
        _ => Faults::INVALID,
    }
}

impl Trust {
    pub fn load(trust_files: &[PathBuf], revocation_files: &[PathBuf]) -> Result<Trust, Error> {
        let lists = read_all::<CertificateRevocationListDer>(revocation_files)?;
        let lists =
            lists.iter().map(|list| OwnedCertRevocationList::from_der(list).map(CertRevocationList::from));
        Ok(Trust {
            roots: read_all(trust_files)?,
            revocations: lists.collect::<Result<_, _>>().or(Err(Error::Encoding))?,
        })
    }

    fn all_roots(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        static SYSTEM: OnceLock<Vec<CertificateDer<'static>>> = OnceLock::new();
        self.roots.iter().chain(SYSTEM.get_or_init(|| rustls_native_certs::load_native_certs().certs))
    }

    /// The roots that a certificate of the chain names as its issuer.
    fn roots_of(&self, chain: &[Certificate]) -> Vec<Certificate> {
        let issuers: Vec<_> = chain.iter().map(Certificate::bare_issuer).collect();
        let is_named = |root: &&CertificateDer| {
            anchor_from_trusted_cert(root)
                .is_ok_and(|anchor| issuers.iter().any(|issuer| *issuer == *anchor.subject))
        };
        self.all_roots().filter(is_named).filter_map(|root| Certificate::parse(root.clone()).ok()).collect()
    }

    fn is_revoked(&self, certificate: &Certificate) -> bool {
        let mut lists = self.revocations.iter().filter(|list| list.issuer() == certificate.bare_issuer());
        lists.any(|list| !matches!(list.find_serial(certificate.serial_number()), Ok(None)))
    }

    /// `chain` starts with the server's own certificate.
    pub fn judge(&self, chain: &[Certificate], now: UnixTime) -> Faults {
        let faults = if self.all_roots().any(|root| *root == chain[0].der) {
            lapses(&chain[0], now)
        } else {
            let through = self.roots_of(chain).into_iter().map(|root| judge_path(chain, &root, now));
            let unknown = chain.iter().fold(Faults::UNKNOWN_SIGNER, |all, link| all | lapses(link, now));
            through
                .min_by_key(|faults| (faults.has(Faults::UNKNOWN_SIGNER), faults.0.count_ones()))
                .unwrap_or(unknown)
        };
        let faults = faults | Faults::REVOKED.when(chain.iter().any(|link| self.is_revoked(link)));
        faults | Faults::INVALID.when(faults != Faults::NONE)
    }
}

/// The faults of the best path to one root.
fn judge_path(chain: &[Certificate], root: &Certificate, now: UnixTime) -> Faults {
    let own = &chain[0];
    // webpki applies constraints only to alternative names, and asks nothing of a root.
    let judge_issuer = |issuer: &Certificate| {
        lapses(issuer, now)
            | Faults::SIGNER_IS_NO_AUTHORITY.when(!issuer.is_authority())
            | Faults::CONSTRAINTS.when(issuer.constrains_names() && own.relies_on_common_name())
    };
    let faults = match find_path(chain, root, now) {
        Ok(issuers) => issuers.into_iter().map(judge_issuer).fold(Faults::NONE, BitOr::bitor),
        Err(webpki::Error::UnsupportedCertVersion | webpki::Error::CaUsedAsEndEntity)
            if own.names_as_issuer(root) =>
        {
            let signature = own
                .is_signed_by(root)
                .map_or(Faults::INSECURE, |is_right| Faults::BAD_SIGNATURE.when(!is_right));
            signature
                | lapses(own, now)
                | Faults::CONSTRAINTS.when(root.constrains_names())
                | Faults::INVALID.when(!own.is_understood())
        }
        Err(error) => chain.iter().fold(faults_of(&error), |all, link| all | lapses(link, now)),
    };
    faults | judge_issuer(root)
}

/// The certificates between the server's own and the root.
fn find_path<'a>(
    chain: &'a [Certificate],
    root: &Certificate,
    now: UnixTime,
) -> Result<Vec<&'a Certificate>, webpki::Error> {
    let (own, anchors) = (EndEntityCert::try_from(&chain[0].der)?, [anchor_from_trusted_cert(&root.der)?]);
    let others: Vec<_> = chain[1..].iter().map(|link| link.der.clone()).collect();
    let path =
        own.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, &others, now, AnyPurpose, None, None)?;
    Ok(chain[1..]
        .iter()
        .filter(|link| path.intermediate_certificates().any(|used| used.der() == link.der))
        .collect())
}
