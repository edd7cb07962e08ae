//! Completing a string from a list, an obarray, a hash table or a function.

use lisp_buffer::tables::Case;
use lisp_vm::*;

/// The length of the start that two strings share.
fn common(vm: &mut Vm, a: LispString, b: LispString, folds: bool) -> usize {
    let case = Case::current(vm);
    let fold = |char| if folds { case.canonical(char) } else { char };
    lisp_data::mismatch(a.chars(vm), b.chars(vm), fold).map_or(a.len(), |(index, _)| index)
}

fn ignores_case(vm: &mut Vm) -> bool {
    var!(vm, "completion-ignore-case").is_non_nil()
}

fn is_function(vm: &mut Vm, collection: Value) -> bool {
    match collection.is_list() {
        true => collection.is_cons() && lisp_control::functionp(vm, collection),
        false => {
            collection.as_hash_table().is_none()
                && collection.as_obarray().is_none()
                && !collection.is_vector()
        }
    }
}

/// A walk through a collection.
enum Entries {
    List(Tails),
    Table(HashTable, usize),
    Symbols(Rooted<Symbol>, usize),
}

impl Entries {
    fn of(vm: &mut Vm, collection: Value, prefix: LispString, folds: bool, exact: bool) -> Result<Entries> {
        if collection.is_list() {
            return Ok(Entries::List(collection.tails()));
        } else if let Some(table) = collection.as_hash_table() {
            return Ok(Entries::Table(table, 0));
        }
        // Nearly all symbols fail here. ASCII has the same bytes in every string.
        let obarray = vm.obarray_argument(Some(collection))?;
        let symbols = match Some(prefix.bytes(vm)).filter(|start| !folds && start.is_ascii()) {
            Some(name) if exact => obarray.find(vm, name, name.len()).into_iter().collect(),
            start => obarray.symbols_with_prefix(vm, start.unwrap_or_default()),
        };
        Ok(Entries::Symbols(symbols, 0))
    }

    /// The key, and the arguments for a predicate.
    #[inline(always)]
    fn next(&mut self) -> Option<(Value, Value, Option<Value>)> {
        match self {
            Entries::List(tails) => {
                tails.next().map(Cons::car).map(|item| (item.as_cons().map_or(item, Cons::car), item, None))
            }
            Entries::Table(table, next) => {
                let (number, (key, value)) =
                    (*next..table.entry_limit()).find_map(|number| Some((number, table.entry(number)?)))?;
                *next = number + 1;
                Some((key, key, Some(value)))
            }
            Entries::Symbols(symbols, next) => {
                let symbol = Value::from(*symbols.get(*next)?);
                *next += 1;
                Some((symbol, symbol, None))
            }
        }
    }
}

/// The names in a collection that start with `prefix`, or are all of it if `exact`, and pass every filter. The search
/// ends early once `is_enough` says so of a name.
fn candidates(
    vm: &mut Vm,
    prefix: LispString,
    collection: Value,
    predicate: Value,
    exact: bool,
    mut is_enough: impl FnMut(&mut Vm, &[Value]) -> bool,
) -> Result<ValueVec> {
    let (mut found, folds) = (ValueVec::default(), ignores_case(vm));
    let (mut entries, is_plain) =
        (Entries::of(vm, collection, prefix, folds, exact)?, !folds && prefix.is_ascii());
    'entries: while let Some((key, first, second)) = entries.next() {
        let Some(name) = key.as_string().or_else(|| vm.as_symbol(key).map(|symbol| symbol.name(vm))) else {
            continue;
        };
        let fits = name.len() == prefix.len() || name.len() > prefix.len() && !exact;
        if !fits
            || if is_plain {
                !name.bytes(vm).starts_with(prefix.bytes(vm))
            } else {
                common(vm, prefix, name, folds) < prefix.len()
            }
        {
            continue;
        }
        for pattern in var!(vm, "completion-regexp-list").items() {
            if vm.check(pattern).and_then(|pattern| lisp_search::matches(vm, pattern, name, folds))?.is_none()
            {
                continue 'entries;
            }
        }
        let arguments = [first, second.unwrap_or(NIL)];
        if predicate.is_nil()
            || vm.funcall(predicate, &arguments[..1 + usize::from(second.is_some())])?.is_non_nil()
        {
            found.push(vm, name);
            if is_enough(vm, &found) {
                break;
            }
        }
    }
    Ok(found)
}

#[primitive("try-completion")]
fn try_completion(vm: &mut Vm, prefix: LispString, collection: Value, predicate: OrNil) -> Result<Value> {
    if is_function(vm, collection) {
        return call!(vm, collection, prefix, predicate, NIL);
    }
    let folds = ignores_case(vm);
    // Once two names part ways right after the prefix, no other can change the answer.
    let found = candidates(vm, prefix, collection, predicate, false, |vm, found| {
        let ends = found[0].as_string().zip(found[found.len() - 1].as_string());
        !folds
            && ends.is_some_and(|(first, last)| {
                !first.same_text(last) && common(vm, first, last, false) <= prefix.len()
            })
    })?;
    let names = || found.iter().filter_map(|name| name.as_string());
    let Some(first) = names().next() else { return Ok(NIL) };
    let (mut best, mut len) = (first, first.len());
    for name in names() {
        len = len.min(common(vm, first, name, folds));
        // Where case is ignored, the result takes that of a whole match so far, and then that of the input.
        let mut rank = |name: LispString| (name.len() != len, common(vm, prefix, name, false) < prefix.len());
        if folds && rank(name) < rank(best) {
            best = name;
        }
    }
    if names().all(|name| name.same_text(prefix)) {
        Ok(T)
    } else if folds && len == prefix.len() && best.len() > len {
        Ok(prefix.into())
    } else {
        lisp_data::substring(vm, best.into(), None, Some(Value::natural(len)))
    }
}

#[primitive("all-completions")]
fn all_completions(
    vm: &mut Vm,
    prefix: LispString,
    collection: Value,
    predicate: OrNil,
    hide_spaces: bool,
) -> Result<Value> {
    if is_function(vm, collection) {
        return call!(vm, collection, prefix, predicate, T);
    }
    let (found, is_spaced) =
        (candidates(vm, prefix, collection, predicate, false, |_, _| false)?, |name: LispString| {
            name.bytes(vm).starts_with(b" ")
        });
    Ok(vm.list_of(
        found
            .iter()
            .filter_map(|name| name.as_string())
            .filter(|&name| !hide_spaces || is_spaced(prefix) || !is_spaced(name)),
    ))
}

#[primitive("test-completion")]
fn test_completion(vm: &mut Vm, text: LispString, collection: Value, predicate: OrNil) -> Result<Value> {
    if is_function(vm, collection) {
        call!(vm, collection, text, predicate, sym::LAMBDA)
    } else {
        Ok((!candidates(vm, text, collection, predicate, true, |_, _| true)?.is_empty()).into())
    }
}

#[primitive("internal-complete-buffer")]
fn complete_buffer(vm: &mut Vm, prefix: LispString, predicate: Value, action: Value) -> Result<Value> {
    let mut entries = ListBuilder::default();
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        let entry = vm.cons(buffer.name(), buffer);
        entries.push(vm, entry);
    }
    let buffers = entries.finish();
    match action.symbol_name(vm) {
        "nil" => try_completion(vm, prefix, buffers, predicate),
        "t" => all_completions(vm, prefix, buffers, predicate, true),
        "lambda" => test_completion(vm, prefix, buffers, predicate),
        "metadata" => Ok(list!(vm, action, cons!(vm, sym!(vm, "category"), sym!(vm, "buffer")))),
        _ => Ok(NIL),
    }
}
