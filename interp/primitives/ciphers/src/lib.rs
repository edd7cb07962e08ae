//! Digests, MACs and symmetric ciphers, under GnuTLS's names and numbers.
#![forbid(unsafe_code)]

mod hashes;
mod symmetric;

use lisp_vm::*;

/// The release of GnuTLS whose behaviour the `gnutls-` primitives follow.
const GNUTLS_VERSION: i64 = 30800;

/// Defines the variable of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    vm.define_variable("libgnutls-version", GNUTLS_VERSION);
}

/// Whether Lisp means this algorithm by a name, a number, or a property list that has the number under `key`.
fn designates(vm: &Leaf, designator: Value, key: &str, name: &str, id: i64) -> bool {
    let number = designator.plist_get(vm.intern(key)).filter(|_| designator.is_cons()).unwrap_or(designator);
    number.as_fixnum() == Some(id)
        || designator.symbol_name(vm) == name
        || designator.as_string().is_some_and(|text| text.bytes(vm) == name.as_bytes())
}

fn not_found(vm: &Leaf, kind: &str, designator: Value) -> Signal {
    let culprit = designator.as_string().map_or(designator, |name| vm.intern(&name.to_text()).into());
    vm.error_about(&format!("GnuTLS {kind} is invalid or not found"), &[culprit])
}

fn entry<const N: usize>(vm: &Leaf, name: &str, properties: [(&str, Value); N]) -> Value {
    let properties = properties.into_iter().flat_map(|(key, value)| [vm.intern(key).into(), value]);
    cons!(vm, vm.intern(name), vm.list_of(properties))
}

/// A key that is a string is used once.
fn wipe(vm: &mut Vm, key: Value) {
    if let Some(key) = key.car_safe().or(key).as_string() {
        lisp_data::clear_string(vm, key);
    }
}
