//! Changing the case of text in a buffer.

use crate::edit::{self, Insertion};
use crate::region::range;
use lisp_data::Conversion;
use lisp_text::encoding::Encoded;
use lisp_vm::*;
use std::ops::Range;

/// Where in `new` a character of `old` has become several, as ß becomes SS, and how many were added there.
fn growths(vm: &mut Leaf, old: &[u32], new: &[u32], conversion: Conversion) -> Vec<(usize, usize)> {
    let (mut found, mut at) = (Vec::new(), 0);
    for &char in old {
        // Within a word, capitalizing makes lower case.
        let ways =
            if char < 0x80 || new.get(at) == Some(&char) { &[][..] } else { &[conversion, Conversion::Down] };
        let len = ways.iter().find_map(|&way| {
            let alone = vm.string_of_bytes(&Encoded::new(char), true);
            let several = lisp_data::convert_case(vm, alone, way);
            let is_there = several.chars(vm).eq(new.iter().skip(at).take(several.len()).copied());
            (several.len() > 1 && is_there).then_some(several.len())
        });
        found.extend(len.map(|len| (at, len - 1)));
        at += len.unwrap_or(1);
    }
    found
}

/// Changes the case of a range, and returns the new end.
pub fn recase(vm: &mut Vm, range: Range<usize>, conversion: Conversion) -> Result<usize> {
    if range.is_empty() {
        return Ok(range.end);
    }
    // The whole range counts as changed, even if it has the wanted case already.
    let range = edit::before_change(vm, range)?;
    let old = vm.buffer().substring(vm, range.clone(), false);
    let new = lisp_data::convert_case_of_region(vm, old, conversion);
    let (before, after): (Vec<u32>, Vec<u32>) = (old.chars(vm).collect(), new.chars(vm).collect());
    if new.len() == old.len() {
        edit::overwrite(vm, range.start, &Insertion::of_string(new), true);
    } else {
        edit::begin_overwrite(vm, &range, new.len());
        for (at, count) in growths(vm, &before, &after, conversion) {
            edit::make_room(vm, range.start + at, count);
        }
        edit::overwrite(vm, range.start, &Insertion::of_string(new), false);
    }
    if before != after {
        let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
        let tail =
            before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
        edit::after_change(
            vm,
            range.start + head..range.start + after.len() - tail,
            before.len() - head - tail,
        )?;
    }
    Ok(range.start + new.len())
}

fn recase_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    scattered: bool,
    conversion: Conversion,
) -> Result<()> {
    let bounds = if scattered {
        call!(vm, var!(vm, "region-extract-function"), sym!(vm, "bounds"))?
    } else {
        list!(vm, vm.cons(start, end))
    };
    vm.list_length(bounds)?;
    bounds.items().try_for_each(|bounds| {
        vm.check::<Cons>(bounds)?;
        range(vm, bounds.car_safe(), bounds.cdr_safe())
            .and_then(|range| recase(vm, range, conversion))
            .map(drop)
    })
}

fn recase_words(vm: &mut Vm, count: i64, conversion: Conversion) -> Result<()> {
    let (buffer, point) = (vm.buffer(), vm.buffer().point());
    vm.with_bindings(|vm| {
        bind!(vm, "inhibit-field-text-motion", T)?;
        crate::upcalls::forward_word(vm, count)
    })?;
    let other = buffer.point();
    buffer.goto(vm, point.clamp(buffer.start(), buffer.end()));
    let end = recase(vm, point.min(other)..point.max(other), conversion)?;
    buffer.goto(vm, end);
    Ok(())
}

macro_rules! case_commands {
    ($($conversion:ident: $name:literal $region:ident $(, $word_name:literal $word:ident)?;)*) => {$(
        #[primitive($name)]
        fn $region(vm: &mut Vm, start: Value, end: Value, scattered: bool) -> Result<()> { recase_region(vm, start, end, scattered, Conversion::$conversion) }
        $(#[primitive($word_name)]
        fn $word(vm: &mut Vm, count: Fixnum) -> Result<()> { recase_words(vm, count.0, Conversion::$conversion) })?
    )*};
}

case_commands! {
    Up: "upcase-region" upcase_region, "upcase-word" upcase_word;
    Down: "downcase-region" downcase_region, "downcase-word" downcase_word;
    Capitalize: "capitalize-region" capitalize_region, "capitalize-word" capitalize_word;
    UpInitials: "upcase-initials-region" upcase_initials_region;
}
