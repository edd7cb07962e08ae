//! What /proc says about the processes of the system.

use lisp_vm::*;
use std::fs;
use std::os::unix::fs::MetadataExt;

/// The answer of the handler for the current folder, which may be on another machine.
fn ask_handler(vm: &mut Vm, operation: &str, args: &[Value]) -> Result<Option<Value>> {
    let (operation, folder) = (vm.intern(operation), var!(vm, "default-directory"));
    let folder = vm.check(folder)?;
    let handler = lisp_system::find_handler(vm, folder, operation.into())?;
    let args = cons!(vm, operation, vm.list(args));
    handler.map(|handler| vm.apply_to_list(handler, args)).transpose()
}

#[primitive("list-system-processes")]
fn list_processes(vm: &mut Vm) -> Result<Value> {
    if let Some(answer) = ask_handler(vm, "list-system-processes", &[])? {
        return Ok(answer);
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    Ok(vm.list_of(
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok())
            .map(|pid| Value::fixnum(pid.into())),
    ))
}

/// The number that follows `label` at the start of a line.
fn labelled_number(file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}

fn command_line(bytes: &[u8], name: &str) -> Vec<u8> {
    let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return format!("[{name}]").into() };
    let escaped = |&byte: &u8| match byte {
        0 => vec![b' '],
        _ if byte == b'\\' || byte.is_ascii_whitespace() => vec![b'\\', byte],
        _ => vec![byte],
    };
    bytes[..=last].iter().flat_map(escaped).collect()
}

#[primitive("process-attributes")]
fn attributes(vm: &mut Vm, pid: Value) -> Result<Value> {
    if let Some(answer) = ask_handler(vm, "process-attributes", &[pid])? {
        return Ok(answer);
    }
    let folder = format!("/proc/{}", lisp_data::float(vm, pid)?.as_float().unwrap_or(0.0));
    let (Ok(owner), Ok(record)) = (fs::metadata(&folder), fs::read(format!("{folder}/stat"))) else {
        return Ok(NIL);
    };
    let record = String::from_utf8_lossy(&record);
    let Some((name, rest)) = record.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')) else {
        return Ok(NIL);
    };
    let fields: Vec<&str> = rest.split_whitespace().collect();
    // Fields are numbered as in proc(5).
    let field = |number: usize| fields.get(number - 3).and_then(|text| text.parse::<i64>().ok()).unwrap_or(0);
    let (hertz, mut list) = (rustix::param::clock_ticks_per_second() as i64, NIL);
    macro_rules! add {
        ($name:expr, $value:expr) => {
            list = cons!(vm, cons!(vm, vm.intern($name), $value), list)
        };
    }
    add!("euid", owner.uid());
    add!("user", lisp_system::login_name(vm, Value::fixnum(owner.uid().into()))?);
    add!("egid", owner.gid());
    add!("group", lisp_system::group_name(vm, Value::fixnum(owner.gid().into()))?);
    add!("comm", name);
    add!("state", fields.first().copied());
    for (name, number) in [("ppid", 4), ("pgrp", 5), ("sess", 6)] {
        add!(name, field(number));
    }
    let terminal = fs::read_link(format!("{folder}/fd/0")).ok().filter(|device| {
        field(7) != 0 && device.metadata().is_ok_and(|device| device.rdev() == field(7) as u64)
    });
    add!("ttname", terminal.as_ref().and_then(|device| device.to_str()).unwrap_or(""));
    for (name, number) in [("tpgid", 8), ("minflt", 10), ("majflt", 12), ("cminflt", 11), ("cmajflt", 13)] {
        add!(name, field(number));
    }
    let (used, elapsed) = (
        field(14) + field(15),
        (labelled_number("/proc/uptime", "").unwrap_or(0.0) * hertz as f64) as i64 - field(22),
    );
    let boot = labelled_number("/proc/stat", "btime").unwrap_or(0.0) as i64 * hertz;
    for (name, ticks) in [
        ("utime", field(14)),
        ("stime", field(15)),
        ("time", used),
        ("cutime", field(16)),
        ("cstime", field(17)),
        ("ctime", field(16) + field(17)),
        ("start", boot + field(22)),
        ("etime", elapsed.max(0)),
    ] {
        add!(name, lisp_system::time_of_ticks(vm, ticks, hertz));
    }
    add!("pcpu", 100.0 * used as f64 / elapsed.max(1) as f64);
    let resident = field(24) * rustix::param::page_size() as i64 / 1024;
    for (name, number) in [
        ("pri", field(18)),
        ("nice", field(19)),
        ("thcount", field(20)),
        ("vsize", field(23) / 1024),
        ("rss", resident),
    ] {
        add!(name, number);
    }
    add!("pmem", labelled_number("/proc/meminfo", "MemTotal:").map(|total| 100.0 * resident as f64 / total));
    let words = command_line(&fs::read(format!("{folder}/cmdline")).unwrap_or_default(), name);
    add!("args", lisp_system::from_system(vm, &words)?);
    Ok(list)
}
