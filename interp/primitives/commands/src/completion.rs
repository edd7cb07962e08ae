//! Completing a string from a list, an obarray, a hash table or a function.

use lisp_buffer::tables::Case;
use lisp_vm::*;

/// The length of the start that two strings share.
fn common(vm: &mut Vm, a: LispString, b: LispString, folds: bool) -> usize {
    let case = Case::current(vm);
    a.multibyte_chars(vm)
        .zip(b.multibyte_chars(vm))
        .take_while(|&(a, b)| a == b || folds && case.canonical(a) == case.canonical(b))
        .count()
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

/// The names in a collection that start with `prefix`, or are all of it if `exact`, and pass every filter.
fn candidates(
    vm: &mut Vm,
    prefix: LispString,
    collection: Value,
    predicate: Value,
    exact: bool,
) -> Result<ValueVec> {
    let (mut entries, mut found, folds) = (ValueVec::default(), ValueVec::default(), ignores_case(vm));
    match collection.as_hash_table() {
        Some(table) => entries.extend(vm, table.entries().flat_map(|(key, value)| [key, value])),
        None if collection.is_list() => entries.extend(vm, collection.items().flat_map(|item| [item, NIL])),
        None => {
            // Nearly all symbols fail here. ASCII has the same bytes in every string.
            let obarray = vm.obarray_argument(Some(collection))?;
            let start = Some(prefix.bytes(vm)).filter(|start| !folds && start.is_ascii()).unwrap_or_default();
            let symbols: Vec<Value> = obarray
                .symbols(vm)
                .filter(|symbol| symbol.name(vm).bytes(vm).starts_with(start))
                .flat_map(|symbol| [symbol.into(), NIL])
                .collect();
            entries.extend(vm, symbols);
        }
    }
    'entries: for entry in entries.chunks(2) {
        let key =
            if collection.is_list() { entry[0].as_cons().map_or(entry[0], Cons::car) } else { entry[0] };
        let Some(name) = key.as_string().or(vm.as_symbol(key).map(|symbol| symbol.name(vm))) else {
            continue;
        };
        if exact && name.len() != prefix.len() || common(vm, prefix, name, folds) < prefix.len() {
            continue;
        }
        for pattern in var!(vm, "completion-regexp-list").items() {
            if vm.check(pattern).and_then(|pattern| lisp_search::matches(vm, pattern, name, folds))?.is_none()
            {
                continue 'entries;
            }
        }
        if predicate.is_nil()
            || vm.funcall(predicate, &entry[..1 + usize::from(collection.is_hash_table())])?.is_non_nil()
        {
            found.push(vm, name);
        }
    }
    Ok(found)
}

#[primitive("try-completion")]
fn try_completion(vm: &mut Vm, prefix: LispString, collection: Value, predicate: OrNil) -> Result<Value> {
    if is_function(vm, collection) {
        return call!(vm, collection, prefix, predicate, NIL);
    }
    let (found, folds) = (candidates(vm, prefix, collection, predicate, false)?, ignores_case(vm));
    let names = || found.iter().filter_map(|name| name.as_string());
    let Some(first) = names().next() else { return Ok(NIL) };
    let len = names().map(|name| common(vm, first, name, folds)).min().unwrap_or(0);
    // Where case is ignored, the result takes that of a whole match, and then that of the input.
    let best = names()
        .min_by_key(|&name| (name.len() != len, common(vm, prefix, name, false) < prefix.len()))
        .filter(|_| folds)
        .unwrap_or(first);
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
    let (found, is_spaced) = (candidates(vm, prefix, collection, predicate, false)?, |name: LispString| {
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
        Ok((!candidates(vm, text, collection, predicate, true)?.is_empty()).into())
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
