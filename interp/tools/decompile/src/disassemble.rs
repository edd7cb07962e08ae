//! Bytecode as LAP, with offsets and stack depths.

use crate::constants::{printed, with_printer};
use crate::file::{CompiledFile, as_byte_code, byte_code_call, caught, name_of, parts_of};
use crate::{Failure, Report};
use hashbrown::HashMap;
use lisp_vm::bytecode::Listing;
use lisp_vm::bytecode::lap::{Op, Saved};
use lisp_vm::{Closure, PrimitiveTable, Result, Value, Vm};

/// Lists every function of a compiled file, and reports those that are malformed.
pub fn disassemble_file(vm: &mut Vm, bytes: &[u8]) -> Report {
    let mut report = Report::default();
    let (_, forms) = CompiledFile::read(vm, bytes, &mut report);
    for (index, &form) in forms.iter().enumerate() {
        let holds_code = |part: &Value| as_byte_code(*part).or_else(|| byte_code_call(vm, *part)).is_some();
        let objects: lisp_vm::Rooted<Value> = parts_of(form).filter(holds_code).collect();
        let own = name_of(vm, form, index);
        let name = |number: usize| if number == 0 { own.clone() } else { format!("{own}, lambda {number}") };
        let names: HashMap<Value, String> = objects.iter().copied().zip((0..).map(name)).collect();
        for object in objects {
            let Some(closure) = as_byte_code(object).or_else(|| byte_code_call(vm, object)) else { continue };
            let name = &names[&object];
            report.text += &format!("{name}:\n");
            let write =
                |vm: &mut Vm| with_printer(vm, false, |vm| list(vm, closure, &names, &mut report.text));
            let listed = vm.with_collector_paused(|vm| caught(vm, write));
            report.functions += usize::from(object.is_closure());
            if let Err(reason) = listed {
                report.text += &format!("  malformed: {reason}\n");
                report.failed_functions += usize::from(object.is_closure());
                report.failures.push(Failure { name: name.clone(), reason });
            }
            report.text += "\n";
        }
    }
    report
}

fn list(vm: &mut Vm, closure: Closure, names: &HashMap<Value, String>, text: &mut String) -> Result<()> {
    let listing = vm.listing(closure, 0).map_err(|reason| vm.error(reason))?;
    let (arity, parameters) = (listing.function.arity, closure.slots().get(Closure::ARGUMENTS));
    let rest = if arity.rest { ", and the rest" } else { "" };
    *text += &match parameters.is_cons() {
        true => format!("  arguments: {}, bound dynamically\n", printed(vm, parameters)?),
        false => format!("  arguments: {} required, {} optional{rest}\n", arity.required, arity.optional),
    };
    *text += "  offset  depth\n";
    for (index, offset) in listing.offsets.iter().enumerate() {
        let Some(offset) = offset else { continue };
        let depth = listing.depths.as_ref().ok().and_then(|depths| depths[index]);
        let depth = depth.map_or("-".into(), |depth| depth.to_string());
        *text += &format!("{offset:8} {depth:>6}  {}\n", instruction(vm, &listing, index, names)?);
    }
    listing.depths.map(drop).map_err(|reason| vm.error(reason))
}

fn instruction(
    vm: &mut Vm,
    listing: &Listing,
    index: usize,
    names: &HashMap<Value, String>,
) -> Result<String> {
    let ops = &listing.function.ops;
    let offset = |target: u32| listing.offsets[target as usize].unwrap_or_default();
    let primitive = |name: &str, count: u32| match name {
        "list" | "concat" | "insert" | "-" => format!("{name} {count}"),
        _ => name.to_string(),
    };
    Ok(match ops[index] {
        // The decoder moves a jump table into the switch that follows it.
        Op::Discard(0) if matches!(ops.get(index + 1), Some(Op::Switch(_))) => "constant <jump table>".into(),
        Op::Constant(value) => match names.get(&value) {
            Some(name) => format!("constant <{name}>"),
            None => format!("constant {}", printed(vm, value)?),
        },
        Op::StackRef(0) => "dup".into(),
        Op::StackRef(slot) => format!("stack-ref {slot}"),
        Op::StackSet(slot) => format!("stack-set {slot}"),
        Op::Discard(1) => "discard".into(),
        Op::Discard(count) => format!("discardN {count}"),
        Op::DiscardUnder(count) => format!("discardN-preserve-tos {count}"),
        Op::VarRef(name) => format!("varref {}", printed(vm, name.into())?),
        Op::VarSet(name) => format!("varset {}", printed(vm, name.into())?),
        Op::VarBind(name) => format!("varbind {}", printed(vm, name.into())?),
        Op::Unbind(count) => format!("unbind {count}"),
        Op::Call(count) => format!("call {count}"),
        Op::Primitive(subr, count) => primitive(subr.primitive().name, count),
        Op::Missing(name, count) => primitive(name, count),
        Op::Goto(target) => format!("goto {}", offset(target)),
        Op::GotoIfNil(target) => format!("goto-if-nil {}", offset(target)),
        Op::GotoIfNotNil(target) => format!("goto-if-not-nil {}", offset(target)),
        Op::GotoIfNilElsePop(target) => format!("goto-if-nil-else-pop {}", offset(target)),
        Op::GotoIfNotNilElsePop(target) => format!("goto-if-not-nil-else-pop {}", offset(target)),
        Op::Switch(table) => {
            let table = listing.function.switches[table as usize].table.as_hash_table();
            let mut text = String::from("switch");
            for (key, target) in table.into_iter().flat_map(|table| table.entries()) {
                text += &format!(" ({} {})", printed(vm, key)?, printed(vm, target)?);
            }
            text
        }
        Op::Return => "return".into(),
        Op::PushCatch(target) => format!("pushcatch {}", offset(target)),
        Op::PushConditionCase(target) => format!("pushconditioncase {}", offset(target)),
        Op::PopHandler => "pophandler".into(),
        Op::UnwindProtect => "unwind-protect".into(),
        Op::Save(Saved::Excursion) => "save-excursion".into(),
        Op::Save(Saved::Restriction) => "save-restriction".into(),
        Op::Save(Saved::CurrentBuffer) => "save-current-buffer".into(),
        other => format!("{other:?}"),
    })
}
