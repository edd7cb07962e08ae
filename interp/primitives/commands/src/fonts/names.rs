//! The names of fonts, as X, Fontconfig and GTK spell them.

use super::*;

const XLFD_FIELDS: usize = 14;

/// A word of a name as a value: nil for a wildcard, and a number where digits may be one.
fn word(vm: &mut Vm, text: &str, may_be_number: bool) -> Value {
    match text.parse::<u32>() {
        Ok(number) if may_be_number => Value::fixnum(number.into()),
        _ if text == "*" => NIL,
        _ => vm.intern(text).into(),
    }
}

/// Sets a property if the word is valid for it, and says whether it was.
fn set(vm: &mut Vm, spec: FontSpec, key: &str, text: &str) -> bool {
    let value = word(vm, text, matches!(key, ":size" | ":dpi" | ":avgwidth" | ":spacing"));
    normalized(vm, key, value)
        .zip(property(key))
        .map(|(value, property)| (property.set)(spec, vm, value))
        .is_some()
}

/// Fills in a specification from a name, and says whether that was valid.
pub(super) fn parse(vm: &mut Vm, spec: FontSpec, name: &str) -> Result<bool> {
    if name.starts_with('-') || name.contains(['*', '?']) {
        return Ok(parse_xlfd(vm, spec, name));
    }
    let is_size = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && text.matches('.').count() < 2
    };
    let is_plain = |&at: &usize| !name[..at].ends_with('\\');
    let colon = name.match_indices(':').map(|found| found.0).find(is_plain);
    let head = &name[..colon.unwrap_or(name.len())];
    let dash = head.rfind('-').filter(|&at| is_plain(&at) && is_size(&head[at + 1..]));
    if colon.is_none() && dash.is_none() {
        parse_gtk(vm, spec, name);
        return Ok(!name.is_empty());
    }
    if let family @ [_, ..] = &head.as_bytes()[..dash.unwrap_or(head.len())] {
        set(vm, spec, ":family", &String::from_utf8_lossy(family));
    }
    if let Some(dash) = dash {
        spec.set_size(vm, vm.float(head[dash + 1..].parse().unwrap_or(0.0)));
    }
    for part in name[head.len()..].split(':') {
        match part.split_once('=') {
            Some((key, value)) => {
                let key = if key == "pixelsize" { ":size".into() } else { format!(":{key}") };
                if property(&key).is_some() {
                    let (key, value) = (vm.intern(&key), word(vm, value, true));
                    spec.put(vm, key.into(), value)?;
                }
            }
            None if matches!(part, "charcell" | "mono" | "proportional") => {
                set(vm, spec, ":spacing", &part[..1]);
            }
            None if matches!(part, "roman" | "italic" | "oblique") => {
                spec.set_slant(vm, vm.intern(part).into())
            }
            None => {
                set(vm, spec, ":weight", part);
            }
        }
    }
    Ok(true)
}

/// A family, then words for its style, then a size.
fn parse_gtk(vm: &mut Vm, spec: FontSpec, name: &str) {
    let mut words: Vec<&str> = name.split(' ').collect();
    if let Some(size) =
        words.pop_if(|last| !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit()))
    {
        spec.set_size(vm, vm.float(size.parse().unwrap_or(0.0)));
    }
    let mut seen = Vec::new();
    while let Some(&last) = words.last() {
        let key = match last {
            "Ultra-Light" | "Light" | "Book" | "Medium" | "Semi-Bold" | "Bold" => ":weight",
            "Italic" | "Oblique" => ":slant",
            "Semi-Condensed" | "Condensed" => ":width",
            _ => break,
        };
        if !seen.contains(&key) {
            set(vm, spec, key, last);
        }
        seen.push(key);
        words.pop();
    }
    if words.iter().any(|word| !word.is_empty()) || words.len() > 1 {
        set(vm, spec, ":family", &words.join(" "));
    }
}

/// Gives each field of a short name the first place that suits it, where a wildcard may stand for several.
fn expand<'a>(vm: &mut Vm, fields: &[&'a str]) -> Option<Vec<&'a str>> {
    let (mut full, mut next, mut may_skip) = (vec!["*"; XLFD_FIELDS], 0, false);
    let last_wildcard = fields.iter().rposition(|&field| field == "*")?;
    for (index, &field) in fields.iter().enumerate() {
        let (latest, number) = (XLFD_FIELDS - (fields.len() - index), field.parse::<u32>().ok());
        let suits = |&place: &usize| match (place, number) {
            (13, _) => true,
            (6, Some(size)) => size <= 48,
            (7..=9 | 11, Some(_)) => true,
            (_, Some(_)) | (6..=9 | 11, None) => false,
            (2..=4, None) => style(vm, [":weight", ":slant", ":width"][place - 2], field).is_some(),
            (10, None) => field.len() == 1,
            _ => [":weight", ":slant", ":width"].iter().all(|key| style(vm, key, field).is_none()),
        };
        let place = match field {
            "*" => next,
            _ if index > last_wildcard => latest,
            _ if may_skip => (next..=latest).find(suits)?,
            _ => next,
        };
        (full[place], next, may_skip) = (field, place + 1, field == "*");
    }
    Some(full)
}

fn parse_xlfd(vm: &mut Vm, spec: FontSpec, name: &str) -> bool {
    let fields: Vec<&str> = name.split('-').skip(usize::from(name.starts_with('-'))).collect();
    // Dashes beyond the last field belong to the family.
    let extra = fields.len().saturating_sub(XLFD_FIELDS);
    let family = fields.get(1..2 + extra).unwrap_or_default().join("-");
    let fields = if fields.len() < XLFD_FIELDS {
        expand(vm, &fields)
    } else {
        Some([&[fields[0], &family], &fields[2 + extra..]].concat())
    };
    let Some(
        &[
            foundry,
            family,
            weight,
            slant,
            width,
            style,
            pixels,
            points,
            _,
            dpi,
            spacing,
            average,
            registry,
            encoding,
        ],
    ) = fields.as_deref()
    else {
        return false;
    };
    if (registry, encoding) != ("*", "*") {
        spec.set_registry(vm, vm.intern(&format!("{registry}-{encoding}")).into());
    }
    match (pixels.parse::<u32>(), points.parse::<u32>()) {
        (Ok(pixels), _) => spec.set_size(vm, Value::fixnum(pixels.into())),
        (_, Ok(tenths)) => spec.set_size(vm, vm.float(f64::from(tenths) / 10.0)),
        _ => {}
    }
    [
        (":foundry", foundry),
        (":family", family),
        (":weight", weight),
        (":slant", slant),
        (":width", width),
        (":adstyle", style),
        (":dpi", dpi),
        (":spacing", spacing),
        (":avgwidth", average.trim_start_matches('~')),
    ]
    .into_iter()
    .all(|(key, text)| text == "*" || set(vm, spec, key, text))
}

#[primitive("font-xlfd-name")]
fn xlfd_name(vm: &mut Vm, spec: Value, folds: bool, may_be_long: bool) -> Result<Option<LispString>> {
    let spec = font(vm, spec)?;
    let text = |value: Value| match value.as_fixnum() {
        Some(number) => number.to_string(),
        None => value
            .non_nil()
            .filter(|name| name.is_symbol())
            .map_or("*", |name| name.symbol_name(vm))
            .to_owned(),
    };
    let styles =
        [spec.weight(), spec.slant(), spec.width()].map(|style| text(style).replace('-', "")).join("-");
    let size = match spec.size().as_float() {
        Some(points) => format!("*-{:.0}", points * 10.0),
        None => format!("{}-*", text(if spec.size() == Value::fixnum(0) { NIL } else { spec.size() })),
    };
    let spacing = match spec.spacing().as_fixnum() {
        None => "*",
        Some(0) => "p",
        Some(..=90) => "d",
        Some(..=100) => "m",
        Some(_) => "c",
    };
    let registry = match text(spec.registry()) {
        whole if whole.contains('-') => whole,
        start => format!("{}*-*", start.trim_end_matches('*')),
    };
    let fields = [
        text(spec.foundry()),
        text(spec.family()),
        styles,
        text(spec.style()),
        size,
        text(spec.dpi()),
        text(spec.dpi()),
        spacing.into(),
        text(spec.average_width()),
        registry,
    ];
    let mut name = format!("-{}", fields.join("-"));
    let fits = may_be_long || name.len() < 256;
    while folds && name.contains("-*-*") {
        name = name.replace("-*-*", "-*");
    }
    Ok(fits.then(|| vm.string(&name)))
}
