//! The text form of the IR, which the log prints and tests parse.
//!
//! ```text
//! n = input
//! guard_tag.fixnum n [n]
//! sum = add_checked n, 4 [n]
//! pair = new.cons sum, 2
//! return pair
//! ```
//!
//! Lines end with a newline or `;`. A snapshot is in brackets. Constants stand where they are used, and a float
//! has a point or an exponent. Printing numbers the values, so two traces are alike if their texts are equal.

use super::{Binary, Callee, Checked, Class, Condition, Field, Layout, Op, Ref, Tag, Target, Trace, Unary};
use hashbrown::HashMap;
use std::fmt;

/// The names that a text may use.
#[derive(Default)]
pub struct Vocabulary {
    pub tags: Vec<&'static Tag>,
    pub fields: Vec<&'static Field>,
    /// Named by their tags.
    pub layouts: Vec<Layout>,
    /// Each with the regions that it writes.
    pub callees: Vec<(&'static Callee, u32)>,
}

impl fmt::Display for Op {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let class = |class| if class == Class::Float { ".float" } else { "" };
        let not = |truth| if truth { "" } else { "_not" };
        match *self {
            Op::Input(kind) => write!(out, "input{}", class(kind)),
            Op::Parameter(kind) => write!(out, "parameter{}", class(kind)),
            Op::Constant(Class::Float, bits) => write!(out, "{:?}", f64::from_bits(bits)),
            Op::Constant(Class::Word, bits) if (bits as i64).unsigned_abs() >> 40 == 0 => {
                write!(out, "{}", bits as i64)
            }
            Op::Constant(Class::Word, bits) => write!(out, "{bits:#x}"),
            Op::Label => write!(out, "label"),
            Op::Loop => write!(out, "loop"),
            Op::Unary(op) => write!(out, "{}", op.name()),
            Op::Binary(op) => write!(out, "{}", op.name()),
            Op::Select(condition) => write!(out, "select.{}", condition.name()),
            Op::Checked(op) => write!(out, "{}", op.name()),
            Op::Guard(condition, truth) => write!(out, "guard{}.{}", not(truth), condition.name()),
            Op::GuardTag(tag, truth) => write!(out, "guard{}_tag.{}", not(truth), tag.name),
            Op::GuardReturned => write!(out, "guard_returned"),
            Op::Poll => write!(out, "poll"),
            Op::Load(field) => write!(out, "load.{}", field.name),
            Op::Store(field, barrier) if barrier == field.barrier => write!(out, "store.{}", field.name),
            Op::Store(field, _) => write!(out, "store_unlogged.{}", field.name),
            Op::New(layout) => write!(out, "new.{}", layout.tag.name),
            Op::Virtual(layout) => write!(out, "virtual.{}", layout.tag.name),
            Op::Call(callee, _) => write!(out, "call.{}", callee.name),
            Op::CallOut(callee) => write!(out, "call_out.{}", callee.name),
            Op::CallCode => write!(out, "call_code"),
            Op::Jump(Target::Loop) => write!(out, "repeat"),
            Op::Jump(Target::Label(index)) => write!(out, "jump.{index}"),
            Op::Return => write!(out, "return"),
            Op::Exit => write!(out, "exit"),
        }
    }
}

impl Trace {
    /// The text of each instruction that is not a constant.
    pub fn lines(&self) -> Vec<(Ref, String)> {
        self.lines_with(true)
    }

    pub fn lines_with(&self, snapshots: bool) -> Vec<(Ref, String)> {
        let (mut names, mut lines, mut count) = (Vec::<String>::new(), Vec::new(), 0);
        for at in self.refs() {
            let instruction = &self[at];
            let list = |values: &[Ref]| {
                values.iter().map(|value| names[value.index()].as_str()).collect::<Vec<_>>().join(", ")
            };
            let mut line = instruction.op.to_string();
            if let Op::Constant(..) = instruction.op {
                names.push(line);
                continue;
            }
            if !instruction.args.is_empty() {
                line = format!("{line} {}", list(&instruction.args));
            }
            if snapshots && instruction.snapshot.is_some() {
                line = format!("{line} [{}]", list(self.snapshot_values(at)));
            }
            names.push(format!("v{count}"));
            if instruction.op.result().is_some() {
                line = format!("v{count} = {line}");
                count += 1;
            }
            lines.push((at, line));
        }
        lines
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.lines().iter().try_for_each(|(_, line)| writeln!(out, "{line}"))
    }
}

impl Vocabulary {
    fn ops(&self) -> Vec<Op> {
        let mut ops = vec![
            Op::Label,
            Op::Loop,
            Op::GuardReturned,
            Op::Poll,
            Op::CallCode,
            Op::Jump(Target::Loop),
            Op::Return,
            Op::Exit,
        ];
        ops.extend(
            [Class::Word, Class::Float]
                .into_iter()
                .flat_map(|class| [Op::Input(class), Op::Parameter(class)]),
        );
        ops.extend(Unary::ALL.iter().map(|&op| Op::Unary(op)));
        ops.extend(Binary::ALL.iter().map(|&op| Op::Binary(op)));
        ops.extend(Checked::ALL.iter().map(|&op| Op::Checked(op)));
        ops.extend(Condition::ON_WORDS.map(Op::Select));
        for truth in [false, true] {
            ops.extend(Condition::ALL.iter().map(|&condition| Op::Guard(condition, truth)));
            ops.extend(self.tags.iter().map(|&tag| Op::GuardTag(tag, truth)));
        }
        for field in self.fields.iter().copied().chain([&super::JOINED]) {
            ops.extend([Op::Load(field), Op::Store(field, field.barrier), Op::Store(field, false)]);
        }
        ops.extend(self.layouts.iter().flat_map(|&layout| [Op::New(layout), Op::Virtual(layout)]));
        ops.extend(
            self.callees.iter().flat_map(|&(callee, writes)| [Op::Call(callee, writes), Op::CallOut(callee)]),
        );
        ops
    }
}

/// Reads a trace. Each snapshot gets a place of its own, counted from zero. An operation that can exit and
/// has no brackets gets an empty snapshot.
pub fn parse(text: &str, vocabulary: &Vocabulary) -> Result<Trace, String> {
    let ops: HashMap<String, Op> = vocabulary.ops().into_iter().map(|op| (op.to_string(), op)).collect();
    let (mut trace, mut names) = (Trace::default(), HashMap::new());
    for line in text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()) {
        let (name, rest) =
            line.split_once(" = ").map_or((None, line), |(name, rest)| (Some(name.trim()), rest));
        let (rest, snapshot) =
            rest.split_once('[').map_or((rest, None), |(rest, values)| (rest, Some(values)));
        let (mnemonic, args) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
        let jump = mnemonic.strip_prefix("jump.").and_then(|index| index.parse().ok()).map(Target::Label);
        let op = ops
            .get(mnemonic)
            .copied()
            .or(jump.map(Op::Jump))
            .ok_or(format!("unknown operation in `{line}`"))?;
        let args = parse_values(args, &names, &mut trace)?;
        let can_exit = matches!(
            op,
            Op::Checked(_) | Op::Guard(..) | Op::GuardTag(..) | Op::GuardReturned | Op::Poll | Op::Exit
        );
        let snapshot = match snapshot.or(can_exit.then_some("")) {
            Some(values) => {
                let values = parse_values(values.trim_end_matches(']'), &names, &mut trace)?;
                Some(trace.add_snapshot(trace.snapshots.len() as u32, values))
            }
            None => None,
        };
        let value = trace.push(op, &args, snapshot, 0);
        names.extend(name.map(|name| (name, value)));
    }
    Ok(trace)
}

fn parse_values(text: &str, names: &HashMap<&str, Ref>, trace: &mut Trace) -> Result<Vec<Ref>, String> {
    let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
    words
        .map(|word| {
            if let Some(&value) = names.get(word) {
                return Ok(value);
            }
            let hexadecimal = word.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
            let constant = match hexadecimal.or(word.parse::<i64>().ok().map(|number| number as u64)) {
                Some(bits) => Op::Constant(Class::Word, bits),
                None => Op::Constant(
                    Class::Float,
                    word.parse::<f64>().map_err(|_| format!("unknown value `{word}`"))?.to_bits(),
                ),
            };
            Ok(trace.push(constant, &[], None, 0))
        })
        .collect()
}
