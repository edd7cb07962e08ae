//! Looking up addresses and interfaces, and the options of sockets.

use crate::{c_string, copy_of};
use std::io;
use std::net::{SocketAddr, SocketAddrV4, SocketAddrV6};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{null, null_mut};

/// # Safety
/// `address` is null, or points to a whole address of the family that it names.
unsafe fn internet_address(address: *const libc::sockaddr) -> Option<SocketAddr> {
    // SAFETY: the caller's promise.
    unsafe {
        match address.as_ref()?.sa_family.into() {
            libc::AF_INET => {
                let libc::sockaddr_in { sin_addr, sin_port, .. } =
                    address.cast::<libc::sockaddr_in>().read_unaligned();
                Some(SocketAddrV4::new(sin_addr.s_addr.to_ne_bytes().into(), u16::from_be(sin_port)).into())
            }
            libc::AF_INET6 => {
                let whole = address.cast::<libc::sockaddr_in6>().read_unaligned();
                let (host, port) = (whole.sin6_addr.s6_addr.into(), u16::from_be(whole.sin6_port));
                Some(SocketAddrV6::new(host, port, whole.sin6_flowinfo, whole.sin6_scope_id).into())
            }
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Query {
    pub host: Vec<u8>,
    pub service: Option<Vec<u8>>,
    pub family: i32,
    pub socket_type: i32,
    /// Whether the host must be an address, so that no name server is asked.
    pub is_numeric: bool,
}

impl Query {
    /// The addresses, best first, or what the C library says is wrong.
    pub fn resolve(&self) -> Result<Vec<SocketAddr>, Vec<u8>> {
        let (host, service) = (c_string(&self.host), self.service.as_deref().map(c_string));
        // SAFETY: the hints are valid when zeroed, the strings outlive the call, and the list is freed after its use.
        unsafe {
            let (mut hints, mut first): (libc::addrinfo, _) = (std::mem::zeroed(), null_mut());
            (hints.ai_family, hints.ai_socktype) = (self.family, self.socket_type);
            hints.ai_flags = if self.is_numeric { libc::AI_NUMERICHOST } else { 0 };
            let service = service.as_ref().map_or(null(), |name| name.as_ptr());
            match libc::getaddrinfo(host.as_ptr(), service, &hints, &mut first) {
                0 => {}
                code => return Err(copy_of(libc::gai_strerror(code))),
            }
            let entries = std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref());
            let addresses = entries.filter_map(|entry| internet_address(entry.ai_addr)).collect();
            libc::freeaddrinfo(first);
            Ok(addresses)
        }
    }
}

/// Sets an option of the socket level that takes one or two numbers.
pub fn set_option(socket: BorrowedFd, option: i32, numbers: &[i32]) -> io::Result<()> {
    let (value, size) = (numbers.as_ptr().cast(), size_of_val(numbers) as _);
    // SAFETY: the value has the size that is passed.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, option, value, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub struct InterfaceAddress {
    pub name: Vec<u8>,
    pub address: SocketAddr,
    pub mask: SocketAddr,
}

pub fn interface_addresses() -> Vec<InterfaceAddress> {
    let mut first = null_mut();
    // SAFETY: the list is the C library's, and is freed after its use.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return Vec::new();
        }
        let entries = std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref());
        let described = entries.filter_map(|entry| {
            let (address, mask) = (internet_address(entry.ifa_addr)?, internet_address(entry.ifa_netmask)?);
            Some(InterfaceAddress { name: copy_of(entry.ifa_name), address, mask })
        });
        let all = described.collect();
        libc::freeifaddrs(first);
        all
    }
}

/// What the kernel knows of an interface and its IPv4 address.
pub struct Interface {
    pub address: Option<SocketAddr>,
    pub broadcast: Option<SocketAddr>,
    pub mask: Option<SocketAddr>,
    /// The kind of hardware, and its address.
    pub hardware: Option<(u16, [u8; 6])>,
    pub flags: u16,
}

impl Interface {
    pub const LONGEST_NAME: usize = libc::IFNAMSIZ - 1;

    pub fn named(name: &[u8]) -> Option<Interface> {
        let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::DGRAM, None).ok()?;
        // SAFETY: a request is valid when zeroed, and any bits are valid for the fields that are read. The name ends
        // in a NUL, and these questions are answered with IPv4 addresses, which fit.
        unsafe {
            let ask = |question| {
                let mut request: libc::ifreq = std::mem::zeroed();
                let places = request.ifr_name[..Interface::LONGEST_NAME].iter_mut();
                places.zip(name).for_each(|(place, &byte)| *place = byte as _);
                (libc::ioctl(socket.as_raw_fd(), question as _, &mut request) == 0)
                    .then_some(request.ifr_ifru)
            };
            let address = |question| internet_address(&ask(question)?.ifru_addr);
            let hardware = ask(libc::SIOCGIFHWADDR).map(|answer| answer.ifru_hwaddr);
            Some(Interface {
                flags: ask(libc::SIOCGIFFLAGS)?.ifru_flags as u16,
                address: address(libc::SIOCGIFADDR),
                broadcast: address(libc::SIOCGIFBRDADDR),
                mask: address(libc::SIOCGIFNETMASK),
                hardware: hardware
                    .map(|it| (it.sa_family, std::array::from_fn(|at| it.sa_data[at].to_ne_bytes()[0]))),
            })
        }
    }
}
