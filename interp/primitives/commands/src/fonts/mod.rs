//! Font specifications. Batch mode has no fonts, so none is ever found or opened.

pub(crate) mod clusters;
mod glyph_strings;
mod names;

use crate::frame;
use lisp_vm::*;

object_type!(FontSpec, FONT, "font-spec" {
    driver set_driver: Value,
    foundry set_foundry: Value,
    family set_family: Value,
    style set_style: Value,
    registry set_registry: Value,
    weight set_weight: Value,
    slant set_slant: Value,
    width set_width: Value,
    size set_size: Value,
    dpi set_dpi: Value,
    spacing set_spacing: Value,
    average_width set_average_width: Value,
    /// An association list of the other properties, sorted by name.
    others set_others: Value,
});

/// A property that has a field.
struct Property {
    key: &'static str,
    get: fn(FontSpec) -> Value,
    set: fn(FontSpec, &mut Leaf, Value),
}

const PROPERTIES: [Property; 12] = [
    Property { key: ":type", get: FontSpec::driver, set: FontSpec::set_driver },
    Property { key: ":foundry", get: FontSpec::foundry, set: FontSpec::set_foundry },
    Property { key: ":family", get: FontSpec::family, set: FontSpec::set_family },
    Property { key: ":adstyle", get: FontSpec::style, set: FontSpec::set_style },
    Property { key: ":registry", get: FontSpec::registry, set: FontSpec::set_registry },
    Property { key: ":weight", get: FontSpec::weight, set: FontSpec::set_weight },
    Property { key: ":slant", get: FontSpec::slant, set: FontSpec::set_slant },
    Property { key: ":width", get: FontSpec::width, set: FontSpec::set_width },
    Property { key: ":size", get: FontSpec::size, set: FontSpec::set_size },
    Property { key: ":dpi", get: FontSpec::dpi, set: FontSpec::set_dpi },
    Property { key: ":spacing", get: FontSpec::spacing, set: FontSpec::set_spacing },
    Property { key: ":avgwidth", get: FontSpec::average_width, set: FontSpec::set_average_width },
];

fn property(key: &str) -> Option<&'static Property> {
    PROPERTIES.iter().find(|property| property.key == key)
}

/// The number and the proper spelling of a weight, a slant or a width.
fn style(vm: &mut Vm, key: &str, name: &str) -> Option<(Value, Value)> {
    let table = vm.intern(&format!("font-{}-table", &key[1..])).value_or_nil(vm).as_vector()?;
    table.slots().iter().filter_map(Value::as_vector).find_map(|entry| {
        let found =
            entry.slots().iter().skip(1).find(|known| known.symbol_name(vm).eq_ignore_ascii_case(name))?;
        Some((entry.slots().get(0), found))
    })
}

/// The form in which a value is kept, if it is valid.
fn normalized(vm: &mut Vm, key: &str, value: Value) -> Option<Value> {
    let name = value.as_string().map_or_else(|| value.symbol_name(vm).to_owned(), LispString::to_text);
    match key {
        _ if value.is_nil() => Some(value),
        ":type" | ":foundry" | ":family" | ":adstyle" | ":script" | ":lang" if value.is_string() => {
            Some(vm.intern(&name).into())
        }
        ":registry" if value.is_string() || value.is_symbol() => Some(vm.intern(&name.to_lowercase()).into()),
        ":type" | ":foundry" | ":family" | ":adstyle" | ":script" | ":lang" | ":registry" => {
            value.is_symbol().then_some(value)
        }
        ":weight" | ":slant" | ":width" => {
            style(vm, key, &name).filter(|_| value.is_symbol()).map(|found| found.1)
        }
        ":size" | ":dpi" | ":avgwidth" => (value.as_natural().is_some()
            || value.as_float().is_some_and(|size| size >= 0.0))
        .then_some(value),
        ":spacing" => match &*name.to_lowercase() {
            "p" => Some(0),
            "d" => Some(90),
            "m" => Some(100),
            "c" => Some(110),
            _ => value.as_natural().filter(|&spacing| spacing <= 110),
        }
        .map(Value::natural),
        _ => Some(value),
    }
}

impl FontSpec {
    fn put(self, vm: &mut Vm, key: Value, value: Value) -> Result<()> {
        let name = key.symbol_name(vm).to_owned();
        let Some(value) = normalized(vm, &name, value) else {
            return Err(signal!(vm, "error", "invalid font property", vm.cons(key, value)));
        };
        if let Some(property) = property(&name) {
            (property.set)(self, vm, value);
            return Ok(());
        }
        let mut others: Rooted<Value> = vm.alist_with(self.others(), key, value).items().collect();
        others.sort_by_cached_key(|entry| entry.car_safe().symbol_name(vm).to_owned());
        self.set_others(vm, vm.list(&others));
        Ok(())
    }
}

#[primitive("font-spec")]
fn font_spec(vm: &mut Vm, arguments: &[Value]) -> Result<FontSpec> {
    let spec = FontSpec::blank(vm);
    for pair in arguments.chunks(2) {
        let key: Symbol = vm.check(pair[0])?;
        let [_, value] = *pair else { bail!(vm, "No value for key ‘{}’", key.name(vm).to_text()) };
        if key == sym!(vm, ":name") {
            let name = vm.check::<LispString>(value)?.to_text();
            if !names::parse(vm, spec, &name)? {
                bail!(vm, "Invalid font name: {name}");
            }
        }
        spec.put(vm, key.into(), value)?;
    }
    Ok(spec)
}

fn font(vm: &mut Vm, object: Value) -> Result<FontSpec> {
    FontSpec::of(object).ok_or_else(|| vm.wrong_type("font", object))
}

#[primitive("fontp")]
fn fontp(vm: &mut Vm, object: Value, kind: OrNil) -> Result<bool> {
    match kind.symbol_name(vm) {
        "nil" | "font-spec" => Ok(FontSpec::of(object).is_some()),
        "font-entity" | "font-object" => Ok(false),
        _ => Err(vm.wrong_type("font-extra-type", kind)),
    }
}

#[primitive("font-get")]
fn font_get(vm: &mut Vm, spec: Value, key: Value) -> Result<Value> {
    let (spec, _): (_, Symbol) = (font(vm, spec)?, vm.check(key)?);
    Ok(property(key.symbol_name(vm))
        .map_or_else(|| spec.others().assq(key).map_or(NIL, Cons::cdr), |property| (property.get)(spec)))
}

#[primitive("font-put")]
fn font_put(vm: &mut Vm, font: Value, key: Value, value: Value) -> Result<Value> {
    let spec = FontSpec::of(font).ok_or_else(|| vm.wrong_type("font", font))?;
    spec.put(vm, key, value).map(|()| value)
}

#[primitive("font-match-p")]
fn font_match_p(vm: &mut Vm, spec: FontSpec, other: Value) -> Result<bool> {
    let other = font(vm, other)?;
    let agrees = |property: &Property| {
        let [wanted, given] = [spec, other].map(|spec| (property.get)(spec));
        let [first, second] = [wanted, given].map(|name| {
            let text = name.symbol_name(vm).to_owned();
            style(vm, property.key, &text).map_or(name, |found| found.0)
        });
        wanted.is_nil() || first == second || given.is_nil()
    };
    Ok(PROPERTIES[1..9].iter().all(agrees))
}

queries! {
    (vm: &mut Vm, _spec: FontSpec, frame: OrNil), vm, frame;
    "find-font" find: frame::live => NIL;
}

queries! {
    (vm: &mut Vm, _spec: FontSpec, frame: OrNil, _most: Option<Fixnum>, _preferred: Option<FontSpec>), vm, frame;
    "list-fonts" list: frame::live => NIL;
}

queries! {
    (vm: &mut Vm, frame: OrNil), vm, frame;
    "font-family-list" families: frame::live => NIL;
}

/// Only a window system makes the objects that these take.
macro_rules! refusals {
    ($($name:literal $function:ident($($required:ident)*; $($optional:ident)*) $predicate:literal;)*) => {$(
        #[primitive($name)]
        #[allow(unused_variables)]
        fn $function(vm: &mut Vm, font: Value, $($required: Value,)* $($optional: OrNil),*) -> Result<()> { Err(vm.wrong_type($predicate, font)) }
    )*};
}

refusals! {
    "open-font" open(; size frame) "font-entity";
    "close-font" close(; frame) "font-object";
    "query-font" query(;) "font-object";
    "font-get-glyphs" glyphs(from to; object) "font-object";
    "font-variation-glyphs" variations(char;) "font-object";
}

fn check_position(vm: &mut Vm, position: Value) -> Result<()> {
    let (buffer, Position(at)) = (vm.buffer(), vm.check(position)?);
    if (buffer.start() as i64..buffer.end() as i64).contains(&at) {
        Ok(())
    } else {
        Err(signal!(vm, "args-out-of-range", position, buffer.start(), buffer.end()))
    }
}

#[primitive("font-at")]
fn font_at(vm: &mut Vm, position: Value, window: OrNil, string: Option<LispString>) -> Result<()> {
    let window = crate::windows::live(vm, window)?;
    match string {
        Some(string) if (0..string.len() as i64).contains(&vm.check::<Fixnum>(position)?.0) => Ok(()),
        Some(string) => Err(signal!(vm, "args-out-of-range", string, position)),
        None if window.buffer() == Some(vm.buffer()) => check_position(vm, position),
        None => Err(vm.error("Specified window is not displaying the current buffer")),
    }
}

/// Only a font that was found has glyphs.
#[primitive("font-has-char-p")]
fn has_char(vm: &mut Vm, font: Value, char: Value, frame: OrNil) -> Result<()> {
    FontSpec::of(font).ok_or_else(|| vm.wrong_type("font", font))?;
    vm.check::<Char>(char)?;
    frame::any(vm, frame).map(drop)
}

#[primitive("internal-char-font")]
fn char_font(vm: &mut Vm, position: Value, char: OrNil) -> Result<()> {
    if position.is_nil() { vm.check::<Char>(char).map(drop) } else { check_position(vm, position) }
}

#[primitive("internal-set-font-selection-order")]
fn set_selection_order(vm: &mut Vm, order: Value) -> Result<()> {
    let keys = ValueVec::of_list(vm, order)?;
    let is_named = |wanted: &&str| keys.iter().any(|key| key.symbol_name(vm) == *wanted);
    if keys.len() == 4 && [":width", ":height", ":weight", ":slant"].iter().all(is_named) {
        Ok(())
    } else {
        Err(vm.error_about("Invalid font sort order", &keys))
    }
}

/// A copy of a list of lists of names, with each name converted.
fn converted(vm: &mut Vm, groups: Value, convert: fn(&mut Vm, &str) -> Value) -> Result<Value> {
    let mut all = ListBuilder::default();
    for &group in ValueVec::of_list(vm, groups)?.iter() {
        let mut names = ListBuilder::default();
        for &name in ValueVec::of_list(vm, group)?.iter() {
            let name = vm.check::<LispString>(name)?.to_text();
            let name = convert(vm, &name);
            names.push(vm, name);
        }
        all.push(vm, names.finish());
    }
    Ok(all.finish())
}

#[primitive("internal-set-alternative-font-family-alist")]
fn set_families(vm: &mut Vm, groups: Value) -> Result<Value> {
    converted(vm, groups, |vm, name| vm.intern(name).into())
}

#[primitive("internal-set-alternative-font-registry-alist")]
fn set_registries(vm: &mut Vm, groups: Value) -> Result<Value> {
    converted(vm, groups, |vm, name| vm.string(&name.to_lowercase()).into())
}
