//! Faces as Lisp sees them: a vector of attributes for new frames, and another for the one frame.

use lisp_vm::*;

const ATTRIBUTES: [&str; 20] = [
    "",
    ":family",
    ":foundry",
    ":width",
    ":height",
    ":weight",
    ":slant",
    ":underline",
    ":inverse-video",
    ":foreground",
    ":background",
    ":stipple",
    ":overline",
    ":strike-through",
    ":box",
    ":font",
    ":inherit",
    ":fontset",
    ":distant-foreground",
    ":extend",
];

fn table(vm: &mut Vm, for_new_frames: bool) -> Result<HashTable> {
    let table = if for_new_frames {
        var!(vm, "face--new-frame-defaults")
    } else {
        crate::frame::selected(vm)?.faces()
    };
    vm.check(table)
}

#[primitive("frame--face-hash-table")]
fn frame_table(vm: &mut Vm, frame: OrNil) -> Result<HashTable> {
    crate::frame::live(vm, frame)?;
    table(vm, false)
}

fn find(vm: &mut Vm, face: Value, for_new_frames: bool) -> Result<Option<Vector>> {
    const LONGEST_CHAIN: usize = 10;
    let name = face.as_string().map_or(face, |name| vm.initial_obarray().intern(vm, name).into());
    let aliases = std::iter::successors(Some(name), |&name| get!(vm, name, "face-alias").non_nil());
    let name = aliases.take(LONGEST_CHAIN + 1).last().unwrap_or(name);
    Ok(table(vm, for_new_frames)?
        .get(vm, name)?
        .and_then(|entry| entry.cdr_safe().or(entry).as_vector())
        .filter(|face| face.slots().len() == ATTRIBUTES.len()))
}

fn existing(vm: &mut Vm, face: Value, frame: Value) -> Result<Slots> {
    if frame != T {
        crate::frame::live(vm, frame)?;
    }
    if let Some(found) = find(vm, face, frame == T)? {
        return Ok(found.slots());
    }
    let name = face.as_string().map_or(face, |name| vm.initial_obarray().intern(vm, name).into());
    Err(vm.error_about_culprit("Invalid face", name))
}

fn index_of(vm: &mut Vm, attribute: Symbol) -> Result<usize> {
    let name = match Value::from(attribute).symbol_name(vm) {
        ":reverse-video" => ":inverse-video",
        ":bold" => ":weight",
        ":italic" => ":slant",
        name => name,
    };
    ATTRIBUTES
        .iter()
        .position(|&other| other == name)
        .filter(|&index| index > 0)
        .ok_or_else(|| vm.error_about_culprit("Invalid face attribute name", attribute.into()))
}

#[primitive("internal-lisp-face-p")]
fn lisp_face_p(vm: &mut Vm, face: Value, frame: OrNil) -> Result<Option<Vector>> {
    crate::frame::live(vm, frame)?;
    find(vm, face, frame.is_nil())
}

#[primitive("internal-make-lisp-face")]
fn make_lisp_face(vm: &mut Vm, face: Symbol, frame: OrNil) -> Result<Vector> {
    crate::frame::live(vm, frame).and_then(|_| make_face(vm, face, frame))
}

fn make_face(vm: &mut Vm, face: Symbol, frame: OrNil) -> Result<Vector> {
    let (unspecified, tag, defaults) = (quote!(vm, "unspecified"), quote!(vm, "face"), table(vm, true)?);
    let (blank, old) = (
        vm.vector_with(ATTRIBUTES.len(), unspecified, |slots| slots[0] = tag),
        defaults.get(vm, face.into())?,
    );
    if old.is_none() || frame.is_nil() {
        let id = old.map_or(Value::natural(defaults.count()), Value::car_safe);
        let entry = cons!(vm, id, vm.vector(blank.as_slice(vm)));
        put!(vm, face, "face", id);
        defaults.put(vm, face.into(), entry)?;
    }
    if frame.is_non_nil() {
        table(vm, false)?.put(vm, face.into(), blank.into())?;
    }
    Ok(blank)
}

#[primitive("internal-copy-lisp-face")]
fn copy_face(vm: &mut Vm, from: Symbol, to: Symbol, frame: Value, _new_frame: Value) -> Result<Symbol> {
    let source = existing(vm, from.into(), frame)?;
    make_face(vm, to, if frame == T { NIL } else { frame })?;
    let target = existing(vm, to.into(), frame)?;
    source.iter().enumerate().for_each(|(index, value)| target.set(vm, index, value));
    Ok(to)
}

#[primitive("internal-set-lisp-face-attribute")]
fn set_attribute(vm: &mut Vm, face: Symbol, attribute: Symbol, value: Value, frame: OrNil) -> Result<Symbol> {
    if frame == Value::fixnum(0) {
        return set_attribute(vm, face, attribute, value, T)
            .and_then(|_| set_attribute(vm, face, attribute, value, NIL));
    } else if frame != T && find(vm, face.into(), false)?.is_none() {
        make_face(vm, face, T)?;
    }
    let value = match (Value::from(attribute).symbol_name(vm), value) {
        (":bold" | ":italic", NIL) => quote!(vm, "normal"),
        (":bold", _) => quote!(vm, "bold"),
        (":italic", _) => quote!(vm, "italic"),
        (":foreground" | ":background", NIL) => quote!(vm, "unspecified"),
        _ if frame == T && value == sym!(vm, "unspecified") => quote!(vm, ":ignore-defface"),
        _ => value,
    };
    let index = index_of(vm, attribute)?;
    existing(vm, face.into(), frame).map(|slots| slots.set(vm, index, value)).map(|()| face)
}

#[primitive("internal-get-lisp-face-attribute")]
fn get_attribute(vm: &mut Vm, face: Value, attribute: Symbol, frame: OrNil) -> Result<Value> {
    let value = existing(vm, face, frame)?.get(index_of(vm, attribute)?);
    Ok(if value == sym!(vm, ":ignore-defface") { quote!(vm, "unspecified") } else { value })
}

#[primitive("internal-merge-in-global-face")]
fn merge_in_global(vm: &mut Vm, face: Symbol, frame: Value) -> Result<()> {
    vm.check::<crate::frame::Frame>(frame)?;
    for (index, value) in existing(vm, face.into(), T)?.iter().enumerate().skip(1) {
        if value != sym!(vm, "unspecified") {
            let (attribute, value) = (
                vm.intern(ATTRIBUTES[index]),
                if value == sym!(vm, ":ignore-defface") { quote!(vm, "unspecified") } else { value },
            );
            set_attribute(vm, face, attribute, value, frame)?;
        }
    }
    Ok(())
}

#[primitive("internal-lisp-face-empty-p")]
fn is_empty(vm: &mut Vm, face: Value, frame: OrNil) -> Result<bool> {
    Ok(existing(vm, face, frame)?.iter().skip(1).all(|value| value == sym!(vm, "unspecified")))
}

#[primitive("internal-lisp-face-equal-p")]
fn are_equal(vm: &mut Vm, a: Value, b: Value, frame: OrNil) -> Result<bool> {
    existing(vm, a, frame)?
        .iter()
        .zip(existing(vm, b, frame)?.iter())
        .try_fold(true, |same, (a, b)| Ok(same && vm.equal(a, b)?))
}

#[primitive("face-attribute-relative-p")]
fn is_relative(vm: &mut Vm, attribute: Value, value: Value) -> bool {
    matches!(value.symbol_name(vm), "unspecified" | ":ignore-defface")
        || attribute == sym!(vm, ":height") && !value.is_fixnum()
}

#[primitive("merge-face-attribute")]
fn merge_attribute(vm: &mut Vm, attribute: Value, value: Value, base: Value) -> Value {
    match (value.as_float().filter(|_| attribute == sym!(vm, ":height")), base.kind()) {
        _ if matches!(value.symbol_name(vm), "unspecified" | ":ignore-defface") => base,
        (Some(scale), Kind::Fixnum(height)) => Value::fixnum((scale * height as f64) as i64),
        (Some(scale), Kind::Float(other)) => vm.float(scale * other),
        _ => value,
    }
}

#[primitive("internal-lisp-face-attribute-values")]
fn attribute_values(vm: &mut Vm, attribute: Symbol) -> Value {
    match Value::from(attribute).symbol_name(vm) {
        ":underline" | ":overline" | ":strike-through" | ":inverse-video" | ":reverse-video" | ":extend" => {
            list!(vm, T, NIL)
        }
        _ => NIL,
    }
}

/// A terminal has no fonts. Of the face for new frames, this says whether it is bold or italic.
#[primitive("face-font")]
fn face_font(vm: &mut Vm, face: Value, frame: OrNil, _char: OrNil) -> Result<Value> {
    if frame != T {
        crate::frame::live(vm, frame)?;
    }
    let (attributes, mut styles) = (existing(vm, face, frame)?, NIL);
    for (attribute, style) in [(":weight", "bold"), (":slant", "italic")] {
        let attribute = vm.intern(attribute);
        let value = attributes.get(index_of(vm, attribute)?);
        if frame == T && !matches!(value.symbol_name(vm), "normal" | "unspecified" | ":ignore-defface") {
            styles = cons!(vm, vm.intern(style), styles);
        }
    }
    Ok(styles)
}

#[primitive("face-attributes-as-vector")]
fn attributes_as_vector(vm: &mut Vm, plist: Value) -> Vector {
    let attributes =
        ATTRIBUTES.map(|name| plist.plist_get(vm.intern(name)).unwrap_or(quote!(vm, "unspecified")));
    vm.vector(&attributes)
}
