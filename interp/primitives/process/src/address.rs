//! Network addresses as text. Programs that parse packets need this, though they open no connection.

use lisp_vm::*;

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
