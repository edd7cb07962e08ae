//! Symmetric ciphers.

use crate::{designates, entry, not_found, wipe};
use aes::cipher::{
    Block, BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit,
    StreamCipher, StreamCipherSeek,
};
use aes::{Aes128, Aes192, Aes256};
use camellia::{Camellia128, Camellia192, Camellia256};
use lisp_system::specified_bytes;
use lisp_vm::*;
use ring::aead;

/// The lengths are those that the cipher takes.
struct Job {
    encrypts: bool,
    key: Vec<u8>,
    iv: Vec<u8>,
    authenticated: Vec<u8>,
    text: Vec<u8>,
}

/// It changes the text in place, or fails.
type Method = fn(&mut Job) -> Option<()>;

fn in_mode<E: KeyIvInit + BlockModeEncrypt, D: KeyIvInit + BlockModeDecrypt>(job: &mut Job) -> Option<()> {
    if job.encrypts {
        E::new_from_slices(&job.key, &job.iv)
            .ok()?
            .encrypt_blocks(Block::<E>::slice_as_chunks_mut(&mut job.text).0);
    } else {
        D::new_from_slices(&job.key, &job.iv)
            .ok()?
            .decrypt_blocks(Block::<D>::slice_as_chunks_mut(&mut job.text).0);
    }
    Some(())
}

const fn cbc<C: KeyInit + BlockCipherEncrypt + BlockCipherDecrypt>() -> Method {
    in_mode::<cbc::Encryptor<C>, cbc::Decryptor<C>>
}

const fn cfb<C: KeyInit + BlockCipherEncrypt>() -> Method {
    in_mode::<cfb_mode::Encryptor<C>, cfb_mode::Decryptor<C>>
}

const fn cfb8<C: KeyInit + BlockCipherEncrypt>() -> Method {
    in_mode::<cfb8::Encryptor<C>, cfb8::Decryptor<C>>
}

/// The IV starts with the number of the first block, in `COUNTER` bytes.
fn chacha<C: KeyIvInit + StreamCipher + StreamCipherSeek, const COUNTER: usize>(job: &mut Job) -> Option<()> {
    let (counter, nonce) = job.iv.split_at(COUNTER);
    let mut stream = C::new_from_slices(&job.key, nonce).ok()?;
    stream.try_seek(counter.iter().rfold(0u128, |number, &byte| number << 8 | u128::from(byte)) * 64).ok()?;
    stream.try_apply_keystream(&mut job.text).ok()
}

fn sealed(algorithm: &'static aead::Algorithm, job: &mut Job) -> Option<()> {
    let key = aead::LessSafeKey::new(aead::UnboundKey::new(algorithm, &job.key).ok()?);
    let (nonce, extra) =
        (aead::Nonce::try_assume_unique_for_key(&job.iv).ok()?, aead::Aad::from(&job.authenticated));
    if job.encrypts {
        return key.seal_in_place_append_tag(nonce, extra, &mut job.text).ok();
    }
    let len = key.open_in_place(nonce, extra, &mut job.text).ok()?.len();
    job.text.truncate(len);
    Some(())
}

/// The name, the number, the sizes of tag, block, key and IV, and the method.
type Cipher = (&'static str, i64, [usize; 4], Method);

const CIPHERS: [Cipher; 19] = [
    ("DES-CBC", 18, [0, 8, 8, 8], cbc::<des::Des>()),
    ("3DES-CBC", 3, [0, 8, 24, 8], cbc::<des::TdesEde3>()),
    ("AES-256-CFB", 46, [0, 16, 32, 16], cfb::<Aes256>()),
    ("AES-192-CFB", 45, [0, 16, 24, 16], cfb::<Aes192>()),
    ("AES-128-CFB", 44, [0, 16, 16, 16], cfb::<Aes128>()),
    ("AES-256-CFB8", 31, [0, 16, 32, 16], cfb8::<Aes256>()),
    ("AES-192-CFB8", 30, [0, 16, 24, 16], cfb8::<Aes192>()),
    ("AES-128-CFB8", 29, [0, 16, 16, 16], cfb8::<Aes128>()),
    ("CHACHA20-POLY1305", 23, [16, 64, 32, 12], |job| sealed(&aead::CHACHA20_POLY1305, job)),
    ("CAMELLIA-128-CBC", 7, [0, 16, 16, 16], cbc::<Camellia128>()),
    ("CAMELLIA-192-CBC", 12, [0, 16, 24, 16], cbc::<Camellia192>()),
    ("CAMELLIA-256-CBC", 8, [0, 16, 32, 16], cbc::<Camellia256>()),
    ("CHACHA20-64", 35, [0, 64, 32, 16], chacha::<chacha20::ChaCha20Legacy, 8>),
    ("CHACHA20-32", 36, [0, 64, 32, 16], chacha::<chacha20::ChaCha20, 4>),
    ("AES-256-GCM", 11, [16, 16, 32, 12], |job| sealed(&aead::AES_256_GCM, job)),
    ("AES-128-GCM", 10, [16, 16, 16, 12], |job| sealed(&aead::AES_128_GCM, job)),
    ("AES-128-CBC", 4, [0, 16, 16, 16], cbc::<Aes128>()),
    ("AES-192-CBC", 9, [0, 16, 24, 16], cbc::<Aes192>()),
    ("AES-256-CBC", 5, [0, 16, 32, 16], cbc::<Aes256>()),
];

#[primitive("gnutls-ciphers")]
fn ciphers(vm: &Leaf) -> Value {
    vm.list_of(CIPHERS.into_iter().map(|(name, id, [tag, block, key, iv], _)| {
        let properties = [
            (":cipher-id", Value::fixnum(id)),
            (":type", quote!(vm, "gnutls-symmetric-cipher")),
            (":cipher-aead-capable", (tag > 0).into()),
            (":cipher-tagsize", Value::natural(tag)),
            (":cipher-blocksize", Value::natural(block)),
            (":cipher-keysize", Value::natural(key)),
            (":cipher-ivsize", Value::natural(iv)),
        ];
        entry(vm, name, properties)
    }))
}

/// Returns the output and the IV.
fn run(vm: &mut Vm, encrypts: bool, [cipher, key, iv, input, authenticated]: [Value; 5]) -> Result<Value> {
    let found = CIPHERS.into_iter().find(|known| designates(vm, cipher, ":cipher-id", known.0, known.1));
    let (name, _, [tag_len, block_len, key_len, iv_len], method) =
        found.ok_or_else(|| not_found(vm, "cipher", cipher))?;
    let verb = if encrypts { "encrypt" } else { "decrypt" };
    let mut sized = |given: Value, what: &str, wanted: usize| match specified_bytes(vm, given)? {
        bytes if bytes.len() == wanted => Ok(bytes),
        bytes => bail!(
            vm,
            "GnuTLS cipher {name}/{verb} {what} length {} is not equal to the required {wanted}",
            bytes.len()
        ),
    };
    let (secret, iv, text) =
        (sized(key, "key", key_len)?, sized(iv, "IV", iv_len)?, specified_bytes(vm, input)?);
    if tag_len == 0 && text.len() % block_len != 0 {
        let len = text.len();
        bail!(
            vm,
            "GnuTLS cipher {name}/{verb} input block length {len} is not a multiple of the required {block_len}"
        );
    }
    let authenticated =
        authenticated.non_nil().filter(|_| tag_len > 0).map(|given| specified_bytes(vm, given));
    let mut job = Job {
        encrypts,
        key: secret,
        iv,
        authenticated: authenticated.transpose()?.unwrap_or_default(),
        text,
    };
    if method(&mut job).is_none() {
        let (kind, reason) =
            if tag_len > 0 { ("AEAD ", "Decryption has failed.") } else { ("", "The request is invalid.") };
        bail!(vm, "GnuTLS {kind}cipher {name} {verb}ion failed: {reason}");
    }
    wipe(vm, key);
    Ok(list!(vm, vm.string_of_bytes(&job.text, false), vm.string_of_bytes(&job.iv, false)))
}

#[primitive("gnutls-symmetric-encrypt")]
fn encrypt(
    vm: &mut Vm,
    cipher: Value,
    key: Value,
    iv: Value,
    input: Value,
    authenticated: OrNil,
) -> Result<Value> {
    run(vm, true, [cipher, key, iv, input, authenticated])
}

#[primitive("gnutls-symmetric-decrypt")]
fn decrypt(
    vm: &mut Vm,
    cipher: Value,
    key: Value,
    iv: Value,
    input: Value,
    authenticated: OrNil,
) -> Result<Value> {
    run(vm, false, [cipher, key, iv, input, authenticated])
}
