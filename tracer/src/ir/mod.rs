//! The IR: a straight line of operations in SSA form, which guards leave through snapshots.

mod evaluate;
mod ops;
mod text;

pub use evaluate::{Evaluator, Outcome};
pub use ops::{Binary, Checked, Condition, Unary};
use smallvec::SmallVec;
pub use text::{Vocabulary, parse};

/// What a call returns in place of a value when it ends abnormally.
pub const FAILED: u64 = u64::MAX;

/// The result of an instruction: its index in the trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Ref(pub u32);

impl Ref {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which registers a value lives in.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Class {
    Word,
    Float,
}

/// A type, told by the low bits of a word.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Tag {
    pub name: &'static str,
    pub mask: u8,
    pub bits: u8,
    /// Such a word refers to no object, so storing it needs no barrier.
    pub immediate: bool,
    /// A variable of this type tends to keep it, so a loop may assume that it does.
    pub sticky: bool,
}

impl Tag {
    #[inline(always)]
    pub const fn matches(&self, word: u64) -> bool {
        word & self.mask as u64 == self.bits as u64
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Width {
    Byte,
    Word,
    Float,
}

/// A place in memory: `base + offset`, plus `index << scale` where the access has an index.
///
/// An index stays within the object that the base refers to, so one field at two indices is two places, whatever the bases.
#[derive(PartialEq, Eq, Hash, Debug)]
pub struct Field {
    pub name: &'static str,
    pub offset: i32,
    /// At most three.
    pub scale: u8,
    pub width: Width,
    /// A bit that fields share only if they can be the same place. Zero if the field never changes.
    pub region: u32,
    /// Whether the collector must hear of a store.
    pub barrier: bool,
    /// Whether it is a flag that only a call lowers, and that does no harm if it is raised early or for nothing.
    pub is_latch: bool,
    /// If it holds a length: the tag of that number, which is in `0..Field::MAX_LENGTH`.
    pub length: Option<&'static Tag>,
}

impl Field {
    pub const MAX_LENGTH: i64 = 1 << 48;

    /// A word that never changes.
    pub const fn fixed(name: &'static str, offset: i32) -> Field {
        Field {
            name,
            offset,
            scale: 0,
            width: Width::Word,
            region: 0,
            barrier: false,
            is_latch: false,
            length: None,
        }
    }

    #[inline(always)]
    pub fn address(&self, base: u64, index: u64) -> u64 {
        base.wrapping_add(self.offset as u64).wrapping_add(index << self.scale)
    }

    /// # Safety
    /// The field of `base` is readable.
    #[inline(always)]
    pub(crate) unsafe fn read(&self, base: u64, index: u64) -> u64 {
        let address = self.address(base, index);
        // SAFETY: the caller's promise.
        unsafe {
            if self.width == Width::Byte {
                (*(address as *const u8)).into()
            } else {
                *(address as *const u64)
            }
        }
    }

    /// # Safety
    /// The field of `base` is writable.
    #[inline(always)]
    pub(crate) unsafe fn write(&self, base: u64, index: u64, value: u64) {
        let address = self.address(base, index);
        // SAFETY: the caller's promise.
        unsafe {
            if self.width == Width::Byte {
                *(address as *mut u8) = value as u8
            } else {
                *(address as *mut u64) = value
            }
        }
    }
}

/// The float of a box that shares the allocation of an earlier one, which is the base. The index is in bytes.
pub(crate) static JOINED: Field = Field { width: Width::Float, ..Field::fixed("joined", 0) };

/// How to allocate an object: a row of words, referred to by its address plus the bits of its tag.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Layout {
    pub tag: &'static Tag,
    /// Where in the language's state the bump pointer is. The limit is the next word; the two are equal when
    /// the run is used up.
    pub cursor: u32,
    /// The bytes that the pointer advances by.
    pub size: u32,
    /// A bit for each word that never changes.
    pub fixed_words: u32,
}

/// A function outside compiled code. It takes the language's state and a slice of words.
#[derive(PartialEq, Eq, Hash, Debug)]
#[repr(C)]
pub struct Callee {
    pub name: &'static str,
    pub address: *const (),
}

// SAFETY: the pointer is to a function.
unsafe impl Sync for Callee {}

/// Where a `Jump` goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Target {
    /// To `Op::Loop`, with new values for the parameters of the last label.
    Loop,
    /// To one of the labels that the trace was optimized against.
    Label(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    Input(Class),
    Constant(Class, u64),
    /// A place that other traces can jump to. A `Parameter` follows for each argument, and nothing from
    /// before the label may be used after it.
    Label,
    Parameter(Class),
    /// The start of the repeated part. Values from between the label and here stay valid.
    Loop,
    Unary(Unary),
    Binary(Binary),
    /// Its third word if the condition holds of its first two, and else its fourth. The condition is one on words.
    Select(Condition),
    /// Exits on signed overflow.
    Checked(Checked),
    /// Exits unless the condition has the given truth.
    Guard(Condition, bool),
    GuardTag(&'static Tag, bool),
    /// Exits if its argument is `FAILED`, or the unit was invalidated.
    GuardReturned,
    /// Exits after `Jit::interrupt`, and until then costs no instruction. Only a trace's last one works.
    Poll,
    /// Base, and optionally index.
    Load(&'static Field),
    /// Value, base, and optionally index. The flag asks for the write barrier.
    Store(&'static Field, bool),
    /// Allocates an object of these words. It may collect.
    New(Layout),
    /// An object that only snapshots refer to. It is built if one of their exits is taken.
    Virtual(Layout),
    /// Calls a function that writes only the given regions, and runs no code of the language. It may collect.
    Call(&'static Callee, u32),
    /// Calls a function that may do anything. The first argument is the call depth, and is not passed on.
    CallOut(&'static Callee),
    /// Calls a `Code`: its address, the callee's depth, then its parameters.
    CallCode,
    Jump(Target),
    Return,
    Exit,
}

impl Op {
    pub fn result(&self) -> Option<Class> {
        match *self {
            Op::Input(class) | Op::Constant(class, _) | Op::Parameter(class) => Some(class),
            Op::Unary(op) => Some(op.result()),
            Op::Binary(op) => Some(op.class()),
            Op::Load(field) if field.width == Width::Float => Some(Class::Float),
            Op::Select(_) | Op::Checked(_) | Op::Load(_) | Op::New(_) | Op::Virtual(_) => Some(Class::Word),
            Op::Call(..) | Op::CallOut(_) | Op::CallCode => Some(Class::Word),
            _ => None,
        }
    }

    /// Whether it can go if nothing uses its result.
    pub fn is_removable(&self) -> bool {
        matches!(
            self,
            Op::Constant(..)
                | Op::Unary(_)
                | Op::Binary(_)
                | Op::Select(_)
                | Op::Load(_)
                | Op::New(_)
                | Op::Virtual(_)
        )
    }
}

/// The values that an exit hands to the interpreter.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// What the values mean. The IR's user numbers these.
    pub place: u32,
    pub values: SmallVec<[Ref; 12]>,
}

pub type Refs = SmallVec<[Ref; 4]>;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub args: Refs,
    /// An index into `Trace::snapshots`.
    pub snapshot: Option<u32>,
    /// The user's number for what this came from.
    pub origin: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub instructions: Vec<Instruction>,
    pub snapshots: Vec<Snapshot>,
}

impl Trace {
    pub fn with_capacity(instructions: usize, snapshots: usize) -> Trace {
        Trace { instructions: Vec::with_capacity(instructions), snapshots: Vec::with_capacity(snapshots) }
    }

    #[inline]
    pub fn push(&mut self, op: Op, args: &[Ref], snapshot: Option<u32>, origin: u32) -> Ref {
        self.instructions.push(Instruction { op, args: Refs::from_slice(args), snapshot, origin });
        Ref(self.instructions.len() as u32 - 1)
    }

    pub fn add_snapshot(&mut self, place: u32, values: impl IntoIterator<Item = Ref>) -> u32 {
        self.snapshots.push(Snapshot { place, values: values.into_iter().collect() });
        self.snapshots.len() as u32 - 1
    }

    pub fn refs(&self) -> impl DoubleEndedIterator<Item = Ref> + use<> {
        (0..self.instructions.len() as u32).map(Ref)
    }

    #[inline]
    pub fn constant(&self, value: Ref) -> Option<u64> {
        if let Op::Constant(_, bits) = self[value].op { Some(bits) } else { None }
    }

    pub fn class(&self, value: Ref) -> Class {
        self[value].op.result().unwrap_or(Class::Word)
    }

    /// The values of an instruction's snapshot, if it has one.
    pub fn snapshot_values(&self, at: Ref) -> &[Ref] {
        self[at].snapshot.map_or(&[], |snapshot| &self.snapshots[snapshot as usize].values)
    }

    /// Visits the values that must be kept for an exit with these: not constants, nor virtual objects, but
    /// what is in those. A value may come more than once.
    pub fn for_each_leaf(&self, values: &[Ref], visit: &mut impl FnMut(Ref)) {
        let mut objects: Refs = Refs::new();
        let (mut values, mut next) = (values, 0);
        loop {
            for &value in values {
                match self[value].op {
                    Op::Virtual(_) if !objects.contains(&value) => objects.push(value),
                    Op::Virtual(_) | Op::Constant(..) => {}
                    _ => visit(value),
                }
            }
            let Some(&object) = objects.get(next) else { return };
            (values, next) = (&self[object].args, next + 1);
        }
    }

    /// The parameters of the label at `label`.
    pub fn parameters(&self, label: Ref) -> impl Iterator<Item = Ref> + use<> {
        (label.0 + 1..label.0 + 1 + self[label].args.len() as u32).map(Ref)
    }

    pub fn last_label(&self) -> Option<Ref> {
        self.refs().rfind(|&at| self[at].op == Op::Label)
    }
}

impl std::ops::Index<Ref> for Trace {
    type Output = Instruction;

    #[inline(always)]
    fn index(&self, at: Ref) -> &Instruction {
        &self.instructions[at.index()]
    }
}
