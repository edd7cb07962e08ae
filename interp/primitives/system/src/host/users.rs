//! Users and groups.

use super::codings::{from_system, guessed};
use lisp_vm::*;
use nix::unistd::{self, Group, User};

macro_rules! identities {
    ($($name:literal $function:ident => $call:ident;)*) => {$(
        #[primitive($name)]
        fn $function() -> u32 { unistd::$call().as_raw() }
    )*};
}

identities! {
    "user-uid" uid => geteuid;
    "user-real-uid" real_uid => getuid;
    "group-gid" gid => getegid;
    "group-real-gid" real_gid => getgid;
}

/// A user's or a group's number, which may be a whole float, or (HIGH . LOW) in 16-bit halves.
fn identity(vm: &mut Vm, value: Value) -> Result<u32> {
    let whole = value.as_float().filter(|float| float.fract() == 0.0).map(|float| float as i64);
    let low = value.cdr_safe().car_safe().or(value.cdr_safe()).as_natural().filter(|&low| low < 1 << 16);
    let halves = || Some(value.car_safe().as_fixnum()?.checked_mul(1 << 16)? + low? as i64);
    (value.as_fixnum().or(whole).or_else(halves).and_then(|number| u32::try_from(number).ok()))
        .ok_or_else(|| vm.error("Not an in-range integer, integral float, or cons of integers"))
}

fn account(uid: u32) -> Option<User> {
    User::from_uid(uid.into()).ok()?
}

#[primitive("user-login-name")]
pub fn login_name(vm: &mut Vm, uid: OrNil) -> Result<Value> {
    if uid.is_nil() {
        return Ok(var!(vm, "user-login-name"));
    }
    Ok(value!(vm, account(identity(vm, uid)?).map(|user| vm.string(&user.name))))
}

#[primitive("user-real-login-name")]
fn real_login_name(vm: &mut Vm) -> Value {
    var!(vm, "user-real-login-name")
}

/// The first field of an account's comment, in which `&` stands for the login name.
fn full_name_of(vm: &mut Vm, user: User) -> LispString {
    let mut name = user.gecos.as_bytes().split(|&byte| byte == b',').next().unwrap_or_default().to_vec();
    if let Some(at) = name.iter().position(|&byte| byte == b'&') {
        name.splice(at..=at, user.name.bytes());
        name.get_mut(at).map(u8::make_ascii_uppercase);
    }
    guessed(vm, &name)
}

fn is_number(value: Value) -> bool {
    value.is_fixnum() || value.as_float().is_some() || value.as_bignum().is_some()
}

#[primitive("user-full-name")]
fn full_name(vm: &mut Vm, user: OrNil) -> Result<Value> {
    let found = match user.as_string() {
        Some(name) => User::from_name(&name.to_text()).ok().flatten(),
        None if user.is_nil() => return Ok(var!(vm, "user-full-name")),
        None if is_number(user) => account(identity(vm, user)?),
        None => bail!(vm, "Invalid UID specification"),
    };
    Ok(value!(vm, found.map(|user| full_name_of(vm, user))))
}

#[primitive("group-name")]
pub fn group_name(vm: &mut Vm, gid: Value) -> Result<Option<LispString>> {
    if !is_number(gid) && !gid.is_cons() {
        bail!(vm, "Invalid GID specification");
    }
    Ok(Group::from_gid(identity(vm, gid)?.into()).ok().flatten().map(|group| vm.string(&group.name)))
}

fn last_first(vm: &mut Vm, names: Vec<Vec<u8>>) -> Result<Value> {
    names.iter().try_fold(NIL, |list, name| Ok(cons!(vm, from_system(vm, name)?, list)))
}

#[primitive("system-users")]
fn system_users(vm: &mut Vm) -> Result<Value> {
    Ok(last_first(vm, lisp_os::accounts::user_names())?.or(list!(vm, real_login_name(vm))))
}

#[primitive("system-groups")]
fn system_groups(vm: &mut Vm) -> Result<Value> {
    last_first(vm, lisp_os::accounts::group_names())
}

/// Defines the variables that name the user and the host.
pub fn identify_user(vm: &mut Vm) {
    let (real_uid, uid) = (real_uid(), uid());
    let real = account(real_uid);
    let effective = if uid == real_uid { real.clone() } else { account(uid) };
    let name_of = |user: &Option<User>| user.as_ref().map_or("unknown", |user| &user.name).to_owned();
    let login =
        std::env::var_os("LOGNAME").or(std::env::var_os("USER")).unwrap_or(name_of(&effective).into());
    vm.define_variable("user-real-login-name", &*name_of(&real));
    let name = guessed(vm, login.as_encoded_bytes());
    vm.define_variable("user-login-name", name);
    let full = match (std::env::var_os("NAME"), if login == *name_of(&real) { real } else { effective }) {
        (Some(name), _) => guessed(vm, name.as_encoded_bytes()),
        (None, Some(user)) => full_name_of(vm, user),
        (None, None) => vm.string("unknown"),
    };
    vm.define_variable("user-full-name", full);
    let host = nix::sys::utsname::uname().ok();
    let host_name = host.as_ref().map(|host| host.nodename().to_string_lossy().replace([' ', '\t'], "-"));
    vm.define_variable("system-name", host_name.as_deref());
    vm.define_variable("operating-system-release", host.as_ref().and_then(|host| host.release().to_str()));
}
