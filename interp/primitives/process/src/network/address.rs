//! Addresses of sockets, as Lisp has them and as text.

use lisp_vm::*;
use socket2::SockAddr;
use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;

/// The bytes or words of the host, and then the port.
fn parts(address: SocketAddr) -> Vec<u16> {
    let host = match address.ip() {
        IpAddr::V4(host) => host.octets().map(u16::from).to_vec(),
        IpAddr::V6(host) => host.segments().to_vec(),
    };
    host.into_iter().chain([address.port()]).collect()
}

pub(super) fn numbers(vm: &mut Leaf, numbers: impl ExactSizeIterator<Item = u16>) -> Value {
    let vector = vm.filled_vector(numbers.len(), NIL);
    numbers
        .enumerate()
        .for_each(|(index, number)| vector.slots().set(vm, index, Value::fixnum(number.into())));
    vector.into()
}

pub(super) fn to_vector(vm: &mut Leaf, address: SocketAddr) -> Value {
    numbers(vm, parts(address).into_iter())
}

/// The address with its port, and the host alone, as Emacs names a client. It leaves the bytes of each word of IPv6 in
/// the network's order.
pub(super) fn to_texts(address: SocketAddr) -> (String, String) {
    let mut parts = parts(address);
    parts.iter_mut().take(if address.is_ipv6() { 8 } else { 0 }).for_each(|word| *word = word.to_be());
    (text_of(&parts).unwrap_or_default(), text_of(&parts[..parts.len() - 1]).unwrap_or_default())
}

pub(super) fn to_lisp(vm: &mut Leaf, address: &SockAddr) -> Value {
    if let Some(address) = address.as_socket() {
        return to_vector(vm, address);
    }
    let hidden = address.as_abstract_namespace().map(|name| [b"\0", name].concat());
    let name = hidden.as_deref().or(address.as_pathname().map(|path| path.as_os_str().as_bytes()));
    vm.string_of_bytes(name.unwrap_or_default(), false).into()
}

/// None unless it is a vector of IPv4 or IPv6, or a name that fits.
pub(super) fn from_lisp(address: Value) -> Option<SockAddr> {
    if let Some(name) = address.as_string() {
        return SockAddr::unix(OsStr::from_bytes(&name.to_bytes())).ok();
    }
    let slots = address.as_vector()?.slots();
    let part = |index: usize| slots.get(index).as_fixnum().unwrap_or(0);
    let host = match slots.len() {
        5 => IpAddr::from(std::array::from_fn::<_, 4, _>(|index| part(index) as u8)),
        9 => IpAddr::from(std::array::from_fn::<_, 8, _>(|index| part(index) as u16)),
        _ => return None,
    };
    Some(SocketAddr::new(host, part(slots.len() - 1) as u16).into())
}

/// A vector has the four bytes of IPv4 or the eight words of IPv6, and then perhaps a port.
fn text_of(parts: &[u16]) -> Option<String> {
    let (host, port) = parts.split_at(parts.len() & !1);
    let host = match *host {
        [_, _, _, _] if host.iter().all(|&byte| byte < 256) => {
            host.iter().map(u16::to_string).collect::<Vec<_>>().join(".")
        }
        [_, _, _, _, _, _, _, _] => host.iter().map(|word| format!("{word:x}")).collect::<Vec<_>>().join(":"),
        _ => return None,
    };
    Some(match port.first() {
        None => host,
        Some(port) if parts.len() == 5 => format!("{host}:{port}"),
        Some(port) => format!("[{host}]:{port}"),
    })
}

#[primitive("format-network-address")]
fn format_address(vm: &mut Vm, address: Value, omit_port: bool) -> Result<Value> {
    Ok(match address.kind() {
        Kind::String(_) => address,
        Kind::Cons(family) => {
            let template = vm.string("<Family %d>");
            lisp_notation::format(vm, template, &[family.car()])?.into()
        }
        Kind::Vector(vector) => {
            let count = vector.slots().len() & !usize::from(omit_port);
            let parts = vector.slots().iter().take(count).map(|part| part.as_fixnum()?.try_into().ok());
            let text = parts.collect::<Option<Vec<u16>>>().and_then(|parts| text_of(&parts));
            text.map_or(NIL, |text| vm.string(&text).into())
        }
        _ => NIL,
    })
}
