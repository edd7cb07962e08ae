//! Finding the addresses of hosts and of this machine's interfaces.

use super::address;
use lisp_os::network::{self, Interface, Query};
use lisp_vm::*;
use std::net::{IpAddr, SocketAddr};

/// By bit.
const INTERFACE_FLAGS: [&str; 16] = [
    "up",
    "broadcast",
    "debug",
    "loopback",
    "pointopoint",
    "notrailers",
    "running",
    "noarp",
    "promisc",
    "allmulti",
    "master",
    "slave",
    "multicast",
    "portsel",
    "automedia",
    "dynamic",
];

pub(super) fn internet_family(vm: &Leaf, name: Value) -> Option<i32> {
    match name.symbol_name(vm) {
        "nil" => Some(libc::AF_UNSPEC),
        "ipv4" => Some(libc::AF_INET),
        "ipv6" => Some(libc::AF_INET6),
        _ => None,
    }
}

pub(super) fn host_name(vm: &mut Vm, host: LispString) -> Result<Vec<u8>> {
    if host.is_multibyte() && !host.bytes(vm).is_ascii() {
        bail!(vm, "Non-ASCII hostname {} detected, please use ‘puny-encode-domain’", host.to_text());
    }
    Ok(host.to_bytes())
}

/// The inner `Err` says why there are none.
pub(super) fn resolve(
    vm: &mut Vm,
    query: &Query,
) -> Result<std::result::Result<Vec<SocketAddr>, LispString>> {
    match query.resolve() {
        Ok(addresses) => Ok(Ok(addresses)),
        Err(reason) => {
            let parts = [&query.host, &b"/"[..], query.service.as_deref().unwrap_or(b"0"), b" ", &reason];
            lisp_system::from_system(vm, &parts.concat()).map(Err)
        }
    }
}

#[primitive("network-lookup-address-info")]
fn look_up(vm: &mut Vm, host: LispString, family: OrNil, hint: OrNil) -> Result<Value> {
    let Some(family) = internet_family(vm, family) else { bail!(vm, "Unsupported family") };
    if hint.is_non_nil() && hint != sym!(vm, "numeric") {
        bail!(vm, "Unsupported hints value");
    }
    let (host, is_numeric) = (host_name(vm, host)?, hint.is_non_nil());
    match resolve(vm, &Query { host, service: None, family, socket_type: libc::SOCK_DGRAM, is_numeric })? {
        Ok(found) => {
            Ok(found.into_iter().rfold(NIL, |rest, one| cons!(vm, address::to_vector(vm, one), rest)))
        }
        Err(reason) => lisp_control::announce(vm, reason).map(|()| NIL),
    }
}

fn broadcast(address: IpAddr, mask: IpAddr) -> SocketAddr {
    let host = match (address, mask) {
        (IpAddr::V4(address), IpAddr::V4(mask)) => (address | !mask).into(),
        (IpAddr::V6(address), IpAddr::V6(mask)) => (address | !mask).into(),
        _ => address,
    };
    SocketAddr::new(host, 0)
}

#[primitive("network-interface-list")]
fn list_interfaces(vm: &mut Vm, is_full: bool, family: OrNil) -> Result<Value> {
    let Some(family) = internet_family(vm, family) else { bail!(vm, "Unsupported address family") };
    let unwanted =
        |address: SocketAddr| family == if address.is_ipv4() { libc::AF_INET6 } else { libc::AF_INET };
    Ok(network::interface_addresses().into_iter().filter(|entry| !unwanted(entry.address)).fold(
        NIL,
        |rest, entry| {
            let [own, all, mask] =
                [entry.address, broadcast(entry.address.ip(), entry.mask.ip()), entry.mask]
                    .map(|address| address::to_vector(vm, address));
            let details = if is_full { list!(vm, own, all, mask) } else { own };
            cons!(vm, cons!(vm, vm.string_of_bytes(&entry.name, false), details), rest)
        },
    ))
}

#[primitive("network-interface-info")]
fn describe_interface(vm: &mut Vm, name: LispString) -> Result<Value> {
    if name.bytes(vm).len() > Interface::LONGEST_NAME {
        bail!(vm, "interface name too long");
    }
    let Some(interface) = Interface::named(name.bytes(vm)) else { return Ok(NIL) };
    let [own, all, mask] = [interface.address, interface.broadcast, interface.mask]
        .map(|address| address.map_or(NIL, |address| address::to_vector(vm, address)));
    let hardware = interface.hardware.map(|(kind, bytes)| {
        cons!(vm, u32::from(kind), address::numbers(vm, bytes.into_iter().map(u16::from)))
    });
    // Emacs lists this one out of its order.
    let bits = (0..5).chain(6..9).chain([5]).chain(9..16).filter(|bit| interface.flags >> bit & 1 != 0);
    let flags = bits.fold(NIL, |rest, bit| cons!(vm, vm.intern(INTERFACE_FLAGS[bit]), rest));
    Ok(list!(vm, own, all, mask, hardware, flags))
}
