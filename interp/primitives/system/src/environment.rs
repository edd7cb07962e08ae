//! The process's surroundings: its variables, folder, user and host.

use crate::files::name_of;
use crate::time::Time;
use lisp_notation::{external_bytes, external_string};
use lisp_vm::*;
use nix::unistd::{self, Group, User};
use std::os::unix::fs::MetadataExt;

/// Sets the variables that describe this process. A heap image holds none of them.
pub fn adopt_process(vm: &mut Vm) {
    let entries: Vec<LispString> = std::env::vars_os()
        .map(|(name, value)| {
            external_string(vm, &[name.as_encoded_bytes(), b"=", value.as_encoded_bytes()].concat())
        })
        .collect();
    for name in ["process-environment", "initial-environment"] {
        let list = vm.list_of(entries.iter().copied());
        vm.define_variable(name, list);
    }
    // The shell's name for the folder is the user's, if it is still right.
    let identity = |path: &std::path::Path| path.metadata().map(|data| (data.dev(), data.ino())).ok();
    let logical = std::env::var_os("PWD")
        .map(std::path::PathBuf::from)
        .filter(|path| path.is_absolute() && identity(path) == identity(".".as_ref()));
    let (directory, variable) = (
        name_of(vm, logical.or(std::env::current_dir().ok()).unwrap_or("/".into()).join("")),
        sym!(vm, "default-directory"),
    );
    vm.buffers()
        .items()
        .filter_map(Buffer::of)
        .for_each(|buffer| variable.store_in(vm, buffer, directory.into()));
}

fn lookup(vm: &mut Vm, list: Value, name: &[u8]) -> Option<Value> {
    list.items().filter_map(Value::as_string).find_map(|entry| match entry.bytes(vm).strip_prefix(name)? {
        [] => Some(NIL),
        [b'=', value @ ..] => Some(vm.string_of_bytes(value, entry.is_multibyte()).into()),
        _ => None,
    })
}

pub(crate) fn variable(vm: &mut Vm, name: &[u8]) -> Option<Vec<u8>> {
    let list = var!(vm, "process-environment");
    lookup(vm, list, name)?.as_string().map(external_bytes)
}

#[primitive("getenv-internal")]
fn getenv_internal(vm: &mut Vm, name: LispString, environment: OrNil) -> Option<Value> {
    let list = if environment.is_cons() { environment } else { var!(vm, "process-environment") };
    lookup(vm, list, &name.to_bytes()).map(|value| value.or(environment.is_cons()))
}

/// The library replaces this with its own.
#[primitive("getenv")]
fn getenv(vm: &mut Vm, name: LispString, _frame: OrNil) -> Option<Value> {
    getenv_internal(vm, name, NIL)
}

macro_rules! facts {
    ($vm:ident; $($name:literal $function:ident => $body:expr;)*) => {$(
        #[primitive($name)]
        fn $function($vm: &mut Vm) -> Value { value!($vm, $body) }
    )*};
}

facts! {
    vm;
    "emacs-pid" pid => std::process::id();
    "user-uid" uid => unistd::geteuid().as_raw();
    "user-real-uid" real_uid => unistd::getuid().as_raw();
    "group-gid" gid => unistd::getegid().as_raw();
    "group-real-gid" real_gid => unistd::getgid().as_raw();
    "user-real-login-name" real_login_name => var!(vm, "user-real-login-name");
    "system-name" system_name => var!(vm, "system-name");
    "invocation-name" invocation_name => var!(vm, "invocation-name");
    "invocation-directory" invocation_directory => var!(vm, "invocation-directory");
    "system-users" system_users => names_in(vm, "/etc/passwd");
    "system-groups" system_groups => names_in(vm, "/etc/group");
    "get-internal-run-time" run_time => Time::of_parts(0, processor_microseconds() * 1000);
    "current-cpu-time" cpu_time => cons!(vm, processor_microseconds(), 1_000_000u32);
}

fn names_in(vm: &mut Vm, file: &str) -> Value {
    std::fs::read_to_string(file)
        .unwrap_or_default()
        .lines()
        .fold(NIL, |names, line| cons!(vm, line.split(':').next(), names))
}

fn processor_microseconds() -> i64 {
    use nix::sys::{resource, time::TimeValLike};
    resource::getrusage(resource::UsageWho::RUSAGE_SELF)
        .map_or(0, |usage| (usage.user_time() + usage.system_time()).num_microseconds())
}

fn account(vm: &mut Vm, user: Value) -> Result<Option<User>> {
    Ok(match user.as_string() {
        Some(name) => User::from_name(&name.to_text()),
        None => User::from_uid((vm.check::<Natural>(user)?.0 as u32).into()),
    }
    .ok()
    .flatten())
}

#[primitive("user-login-name")]
fn login_name(vm: &mut Vm, uid: OrNil) -> Result<Value> {
    Ok(if uid.is_nil() {
        var!(vm, "user-login-name")
    } else {
        value!(vm, account(vm, uid)?.map(|user| vm.string(&user.name)))
    })
}

#[primitive("user-full-name")]
fn full_name(vm: &mut Vm, uid: OrNil) -> Result<Value> {
    Ok(if uid.is_nil() {
        var!(vm, "user-full-name")
    } else {
        value!(
            vm,
            account(vm, uid)?
                .map(|user| vm.string(user.gecos.to_string_lossy().split(',').next().unwrap_or_default()))
        )
    })
}

#[primitive("group-name")]
fn group_name(vm: &mut Vm, gid: Value) -> Result<Option<LispString>> {
    let Some(gid) = gid.as_natural() else { bail!(vm, "Invalid GID specification") };
    Ok(Group::from_gid((gid as u32).into()).ok().flatten().map(|group| vm.string(&group.name)))
}

/// Defines the variables that name the user and the host.
#[primitive("internal--identify-user")]
fn identify_user(vm: &mut Vm) {
    let (account, host) = (User::from_uid(unistd::getuid()).ok().flatten(), nix::sys::utsname::uname().ok());
    let (real, full) = account.map_or(("unknown".to_owned(), String::new()), |user| {
        (user.name, user.gecos.to_string_lossy().into_owned())
    });
    vm.define_variable("user-real-login-name", &*real);
    vm.define_variable(
        "user-login-name",
        &*std::env::var("LOGNAME").or(std::env::var("USER")).unwrap_or(real),
    );
    vm.define_variable("user-full-name", std::env::var("NAME").unwrap_or(full).split(',').next());
    vm.define_variable("system-name", host.as_ref().and_then(|host| host.nodename().to_str()));
    vm.define_variable("operating-system-release", host.as_ref().and_then(|host| host.release().to_str()));
}

#[primitive("num-processors")]
fn num_processors(_query: OrNil) -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[primitive("load-average")]
fn load_average(vm: &mut Vm, as_floats: bool) -> Value {
    let text = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let loads: Vec<Value> = text
        .split(' ')
        .take(3)
        .filter_map(|load| load.parse::<f64>().ok())
        .map(|load| if as_floats { vm.float(load) } else { Value::fixnum((load * 100.0) as i64) })
        .collect();
    vm.list(&loads)
}

#[primitive("locale-info")]
fn locale_info(vm: &mut Vm, item: Value) -> Value {
    let names = |vm: &mut Vm, names: &[&str]| {
        let names: Vec<Value> = names.iter().map(|name| vm.string(name).into()).collect();
        vm.vector(&names).into()
    };
    match item.symbol_name(vm) {
        "codeset" => {
            let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
                .unwrap_or_default();
            value!(
                vm,
                if locale.to_lowercase().replace('-', "").contains("utf8") {
                    "UTF-8"
                } else {
                    "ANSI_X3.4-1968"
                }
            )
        }
        "days" => names(vm, &crate::calendar::DAYS),
        "months" => names(vm, &crate::calendar::MONTHS),
        _ => NIL,
    }
}

/// Collation is that of the C locale: by code point.
fn collate(vm: &mut Vm, function: Symbol, texts: [Value; 2], ignore_case: bool) -> Result<Value> {
    let mut fold =
        |text: Value| if ignore_case && text.is_string() { call!(vm, "downcase", text) } else { Ok(text) };
    let texts = [fold(texts[0])?, fold(texts[1])?];
    vm.funcall(function, &texts)
}

#[primitive("string-collate-lessp")]
fn collate_lessp(
    vm: &mut Vm,
    a: Value,
    b: Value,
    _locale: Option<LispString>,
    ignore_case: bool,
) -> Result<Value> {
    let function = sym!(vm, "string-lessp");
    collate(vm, function, [a, b], ignore_case)
}

#[primitive("string-collate-equalp")]
fn collate_equalp(
    vm: &mut Vm,
    a: Value,
    b: Value,
    _locale: Option<LispString>,
    ignore_case: bool,
) -> Result<Value> {
    let function = sym!(vm, "string-equal");
    collate(vm, function, [a, b], ignore_case)
}
