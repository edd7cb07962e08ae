//! Digests and HMACs.

use crate::{designates, entry, not_found, wipe};
use hmac::digest::Digest;
use hmac::digest::common::BlockSizeUser;
use hmac::{KeyInit, Mac, SimpleHmac};
use lisp_system::specified_bytes;
use lisp_vm::*;

struct Hash {
    name: &'static str,
    id: i64,
    len: usize,
    /// Takes a key for an HMAC.
    apply: fn(Option<&[u8]>, &[u8]) -> Vec<u8>,
}

fn apply<D: Digest + BlockSizeUser>(key: Option<&[u8]>, input: &[u8]) -> Vec<u8> {
    let Some(key) = key else { return D::digest(input).to_vec() };
    let mac = SimpleHmac::<D>::new_from_slice(key).expect("an HMAC takes a key of any length");
    mac.chain_update(input).finalize().into_bytes().to_vec()
}

const HASHES: [Hash; 6] = [
    Hash { name: "MD5", id: 2, len: 16, apply: apply::<md5::Md5> },
    Hash { name: "SHA224", id: 9, len: 28, apply: apply::<sha2::Sha224> },
    Hash { name: "SHA512", id: 8, len: 64, apply: apply::<sha2::Sha512> },
    Hash { name: "SHA384", id: 7, len: 48, apply: apply::<sha2::Sha384> },
    Hash { name: "SHA256", id: 6, len: 32, apply: apply::<sha2::Sha256> },
    Hash { name: "SHA1", id: 3, len: 20, apply: apply::<sha1::Sha1> },
];

fn find(vm: &Leaf, method: Value, key: &str, kind: &str) -> Result<&'static Hash> {
    HASHES
        .iter()
        .find(|hash| designates(vm, method, key, hash.name, hash.id))
        .ok_or_else(|| not_found(vm, kind, method))
}

#[primitive("gnutls-digests")]
fn digests(vm: &Leaf) -> Value {
    vm.list_of(HASHES.iter().map(|hash| {
        let properties = [
            (":digest-algorithm-id", Value::fixnum(hash.id)),
            (":type", quote!(vm, "gnutls-digest-algorithm")),
            (":digest-algorithm-length", Value::natural(hash.len)),
        ];
        entry(vm, hash.name, properties)
    }))
}

#[primitive("gnutls-macs")]
fn macs(vm: &Leaf) -> Value {
    vm.list_of(HASHES.iter().map(|hash| {
        let properties = [
            (":mac-algorithm-id", Value::fixnum(hash.id)),
            (":type", quote!(vm, "gnutls-mac-algorithm")),
            (":mac-algorithm-length", Value::natural(hash.len)),
            (":mac-algorithm-keysize", Value::natural(hash.len)),
            (":mac-algorithm-noncesize", Value::natural(0)),
        ];
        entry(vm, hash.name, properties)
    }))
}

#[primitive("gnutls-hash-digest")]
fn digest(vm: &mut Vm, method: Value, input: Value) -> Result<LispString> {
    let (hash, input) =
        (find(vm, method, ":digest-algorithm-id", "digest-method")?, specified_bytes(vm, input)?);
    Ok(vm.string_of_bytes(&(hash.apply)(None, &input), false))
}

#[primitive("gnutls-hash-mac")]
fn mac(vm: &mut Vm, method: Value, key: Value, input: Value) -> Result<LispString> {
    let hash = find(vm, method, ":mac-algorithm-id", "MAC-method")?;
    let (secret, input) = (specified_bytes(vm, key)?, specified_bytes(vm, input)?);
    wipe(vm, key);
    Ok(vm.string_of_bytes(&(hash.apply)(Some(&secret), &input), false))
}
