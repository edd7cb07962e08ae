//! Features: providing them, and loading the files that do.

use super::MOST_NESTED;
use super::history::is_member;
use super::load::{find_library, load};
use lisp_vm::*;

state! {
    FEATURES_IN_PROGRESS: Value;
}

#[primitive("featurep", reads)]
fn featurep(vm: &Leaf, feature: Symbol, subfeature: Option<Value>) -> Result<bool> {
    let provided = vm.search_list_for(var!(vm, "features"), Part::Whole, feature.into()).is_ok();
    let Some(subfeature) = subfeature.filter(|_| provided) else { return Ok(provided) };
    let subfeatures = get!(vm, feature, "subfeatures");
    is_member(vm, subfeature, subfeatures)
}

#[primitive("provide")]
fn provide(vm: &mut Vm, feature: Symbol, subfeatures: Option<Value>) -> Result<Symbol> {
    if let Some(subfeatures) = subfeatures {
        vm.car(subfeatures)?;
        put!(vm, feature, "subfeatures", subfeatures);
    }
    if !featurep(vm, feature, None)? {
        lisp_control::note_features(vm);
        set_var!(vm, "features", cons!(vm, feature, var!(vm, "features")))?;
    }
    let entry = cons!(vm, sym!(vm, "provide"), feature);
    vm.note_definition(entry);
    vm.extension::<crate::LoadHooks>().on_provide.map_or(Ok(()), |hook| hook(vm, feature))?;
    var!(vm, "after-load-alist")
        .assq(feature)
        .map_or(NIL, Cons::cdr)
        .items()
        .try_for_each(|function| vm.funcall(function, &[]).map(drop))?;
    Ok(feature)
}

/// Enters a requirement among the definitions of the file that is being loaded or evaluated.
fn note_requirement(vm: &mut Vm, feature: Symbol) {
    let (defined, require) = (var!(vm, "current-load-list"), sym!(vm, "require"));
    if (var!(vm, "load-in-progress").is_non_nil()
        || defined.cells().last().is_some_and(|last| last.car().is_string()))
        && defined
            .find_cell(|cell| cell.car().car_safe() == require && cell.car().cdr_safe() == feature)
            .is_err()
    {
        let entry = vm.cons(require, feature);
        vm.note_definition(entry);
    }
}

/// Loads for `require` or an autoload. The code that needs the file must not notice that, nor find it half loaded.
#[primitive("internal--load-on-demand")]
fn load_on_demand(vm: &mut Vm, file: LispString, no_error: Value, must_suffix: bool) -> Result<Value> {
    lisp_control::undoing_on_failure(vm, |vm| {
        lisp_search::saving_match_data(vm, |vm| load(vm, file, no_error, T, NIL, must_suffix.into()))
    })
}

#[primitive("require")]
fn require(vm: &mut Vm, feature: Symbol, file: OrNil, no_error: OrNil) -> Result<Option<Symbol>> {
    note_requirement(vm, feature);
    if featurep(vm, feature, None)? {
        return Ok(Some(feature));
    }
    let (name, outer) = (feature.name(vm), FEATURES_IN_PROGRESS.get(vm));
    if outer.items().filter(|&other| other == feature).count() >= MOST_NESTED {
        bail!(vm, "Recursive ‘require’ for feature ‘{}’", name.to_text());
    }
    let (must_suffix, file) = (file.is_nil(), vm.check(file.or(name))?);
    if no_error.is_nil()
        && var!(vm, "internal--library-features").contains(feature)
        && find_library(vm, file, false, must_suffix)?.is_err()
    {
        let reason = "It is part of Emacs's Lisp library, which is not loaded: install Emacs 30, or set SPOOR_LISP_DIR to its lisp folder";
        return Err(signal!(vm, "file-missing", "Cannot open load file", reason, file));
    }
    FEATURES_IN_PROGRESS.set(vm, vm.cons(feature, outer));
    let loaded = load_on_demand(vm, file, no_error, must_suffix);
    FEATURES_IN_PROGRESS.set(vm, outer);
    if loaded?.is_nil() {
        return Ok(None);
    } else if featurep(vm, feature, None)? {
        return Ok(Some(feature));
    }
    match var!(vm, "load-history").car_safe().car_safe().as_string() {
        Some(last) => {
            bail!(vm, "Loading file {} failed to provide feature ‘{}’", last.to_text(), name.to_text())
        }
        None => bail!(vm, "Required feature ‘{}’ was not provided", name.to_text()),
    }
}
