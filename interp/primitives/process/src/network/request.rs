//! The arguments of `make-network-process`.

use super::{address, connect, lookup, server};
use crate::channel::Channel;
use crate::codings;
use crate::process::Process;
use crate::start::{Options, describe, publish};
use lisp_os::network::Query;
use lisp_vm::*;
use socket2::{SockAddr, Type};

pub(super) enum Destination {
    Known(SockAddr),
    Named(Query),
}

impl Destination {
    pub fn resolve(self, vm: &mut Vm) -> Result<Vec<SockAddr>> {
        match self {
            Destination::Known(address) => Ok(vec![address]),
            Destination::Named(query) => match lookup::resolve(vm, &query)? {
                Ok(addresses) => Ok(addresses.into_iter().map(SockAddr::from).collect()),
                Err(reason) => Err(signal!(vm, "error", reason)),
            },
        }
    }
}

fn socket_type(vm: &mut Vm, options: Options) -> Result<Type> {
    match options.get(vm, ":type").symbol_name(vm) {
        "nil" => Ok(Type::STREAM),
        "datagram" => Ok(Type::DGRAM),
        "seqpacket" => Ok(Type::SEQPACKET),
        _ => Err(vm.error("Unsupported connection type")),
    }
}

/// Where to connect or listen, and the host if there is one.
fn destination(
    vm: &mut Vm,
    options: &mut Options,
    kind: Type,
    is_server: bool,
) -> Result<(Destination, Value)> {
    if let Some(given) = options.get(vm, if is_server { ":local" } else { ":remote" }).non_nil() {
        let address = address::from_lisp(given).ok_or_else(|| vm.error("Malformed :address"))?;
        return Ok((Destination::Known(address), NIL));
    }
    let [family, mut host, service] = [":family", ":host", ":service"].map(|key| options.get(vm, key));
    let number = family.as_fixnum().and_then(|number| i32::try_from(number).ok());
    let local = (family == sym!(vm, "local")).then_some(libc::AF_UNIX);
    let Some(family) = lookup::internet_family(vm, family).or(local).or(number) else {
        bail!(vm, "Unknown address family")
    };
    if host == sym!(vm, "local") || host.is_nil() && family != libc::AF_UNIX {
        host = value!(vm, if family == libc::AF_INET6 { "::1" } else { "127.0.0.1" });
    }
    let Some(name) =
        host.non_nil().map(|host| vm.check(host)).transpose()?.filter(|_| family != libc::AF_UNIX)
    else {
        if host.is_non_nil() {
            let warning = vm.string(":family local ignores the :host property");
            lisp_control::announce(vm, warning)?;
            options.0 = vm.plist_with(options.0, quote!(vm, ":host"), NIL);
        }
        vm.check::<LispString>(service)?;
        let address = address::from_lisp(service).ok_or_else(|| vm.error("Service name too long"))?;
        return Ok((Destination::Known(address), NIL));
    };
    let service = match service.as_fixnum().or((service == T).then_some(0)) {
        Some(port) => port.to_string().into_bytes(),
        None => vm.check::<LispString>(service)?.to_bytes(),
    };
    let (name, service) = (lookup::host_name(vm, name)?, Some(service));
    Ok((
        Destination::Named(Query {
            host: name,
            service,
            family,
            socket_type: kind.into(),
            is_numeric: false,
        }),
        host,
    ))
}

fn choose_codings(
    vm: &mut Vm,
    options: Options,
    buffer: Option<Buffer>,
    host: Value,
) -> Result<(Value, Value)> {
    let (mut decoding, mut encoding) = options.codings(vm);
    let needs_decoding = decoding.is_nil() && buffer.is_none_or(Buffer::is_multibyte);
    let needs_encoding = encoding.is_nil() && vm.buffer().is_multibyte();
    if options.get(vm, ":coding").is_nil() && (needs_decoding || needs_encoding) {
        let call = list!(vm, options.name(vm)?, buffer, host, options.get(vm, ":service"));
        let operation = quote!(vm, "open-network-stream");
        let usual = if host.is_nil() { NIL } else { codings::by_rules(vm, operation, call)? };
        let usual = codings::or_default(vm, usual);
        decoding = if needs_decoding { usual.car_safe() } else { decoding };
        encoding = if needs_encoding { usual.cdr_safe() } else { encoding };
    }
    Ok((codings::check(vm, decoding)?, codings::check(vm, encoding)?))
}

/// A process that is not listed yet.
fn describe_socket(vm: &mut Vm, options: Options, host: Value) -> Result<Process> {
    let [buffer, plist, stop, tls] =
        [":buffer", ":plist", ":stop", ":tls-parameters"].map(|key| options.get(vm, key));
    let buffer = buffer.non_nil().map(|name| lisp_buffer::create_buffer(vm, name, false)).transpose()?;
    let process = choose_codings(vm, options, buffer, host)
        .and_then(|codings| describe(vm, options, buffer, codings))?;
    let inherits =
        var!(vm, "inherit-process-coding-system").is_non_nil() && options.get(vm, ":coding").is_nil();
    let plist = lisp_data::copy_sequence(vm, plist)?;
    vm.car(tls)?;
    process.set_network(vm, true);
    process.set_contact(vm, options.0);
    process.set_plist(vm, plist);
    process.set_paused(vm, stop.is_non_nil());
    process.set_tls_parameters(vm, tls);
    process.set_inherits_coding(vm, inherits && buffer.is_some());
    Ok(process)
}

#[primitive("make-network-process")]
fn make_network_process(vm: &mut Vm, args: &[Value]) -> Result<Value> {
    if args.is_empty() {
        return Ok(NIL);
    }
    let mut options = Options(vm.list(args));
    let (kind, name) = (socket_type(vm, options)?, options.name(vm)?);
    let [is_server, is_background] = [":server", ":nowait"].map(|key| options.get(vm, key).is_non_nil());
    if is_server && is_background {
        bail!(vm, "‘:server’ is incompatible with ‘:nowait’");
    }
    let (destination, host) = destination(vm, &mut options, kind, is_server)?;
    if is_background && kind != Type::DGRAM {
        let process = describe_socket(vm, options, host)?;
        publish(vm, process, name, Channel::default())?;
        let started = connect::in_background(vm, process, destination, kind);
        return started.map(|()| process.into()).inspect_err(|_| process.unlist(vm));
    }
    let (addresses, process) = (destination.resolve(vm)?, describe_socket(vm, options, host)?);
    let open = if is_server { server::listen } else { connect::at_once };
    let channel = open(vm, process, &addresses, kind)?;
    publish(vm, process, name, channel)?;
    if process.tls_parameters().is_non_nil() && !is_server {
        crate::tls::start(vm, process, true).inspect_err(|_| process.unlist(vm))?;
    }
    Ok(process.into())
}
