//! Letter case, as Emacs's standard tables have it.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Lower,
    Upper,
    Title,
}

/// The one character that `code` becomes in the given case.
#[inline(always)]
pub fn simple(code: u32, case: Case) -> u32 {
    match u8::try_from(code) {
        Ok(byte @ ..0x80) if case == Case::Lower => byte.to_ascii_lowercase().into(),
        Ok(byte @ ..0x80) => byte.to_ascii_uppercase().into(),
        _ => simple_beyond_ascii(code, case),
    }
}

fn simple_beyond_ascii(code: u32, case: Case) -> u32 {
    let Some(char) = char::from_u32(code) else { return code };
    let single = |mapped: &mut dyn ExactSizeIterator<Item = char>| {
        if mapped.len() == 1 { mapped.next().map_or(code, u32::from) } else { code }
    };
    match (char, case) {
        // Emacs pairs no other letter with an ASCII one.
        ('\u{212A}', _) | ('ı' | 'ſ', Case::Upper) => code,
        (_, Case::Lower) => single(&mut char.to_lowercase()),
        ('ß', _) => 'ẞ'.into(),
        // Each digraph comes as upper, title and lower case.
        ('Ǆ'..='ǌ', Case::Title) => code - (code - u32::from('Ǆ')) % 3 + 1,
        ('Ǳ'..='ǳ', Case::Title) => 'ǲ'.into(),
        // Georgian words start with no capital.
        ('ა'..='ჺ' | 'ჽ'..='ჿ', Case::Title) => code,
        // In a string these expand, as their iota subscript becomes a letter.
        ('\u{1F80}'..='\u{1FAF}', _) => code | 8,
        ('\u{1FB3}' | '\u{1FC3}' | '\u{1FF3}', _) => code + 9,
        _ => single(&mut char.to_uppercase()),
    }
}

/// The several characters that `code` becomes within a string, as `ß` becomes `SS`.
pub fn expansion(code: u32, case: Case) -> Option<Vec<u32>> {
    const SUBSCRIPT_IOTA: char = '\u{345}';
    let char = char::from_u32(code).filter(|char| !char.is_ascii())?;
    if case == Case::Lower {
        return (char.to_lowercase().len() > 1).then(|| char.to_lowercase().map(u32::from).collect());
    }
    let upper = Some(char.to_uppercase()).filter(|upper| upper.len() > 1)?;
    if case == Case::Upper || char == 'ŉ' {
        return Some(upper.map(u32::from).collect());
    } else if matches!(code, 0x1F80..=0x1FAF | 0x1FB3 | 0x1FBC | 0x1FC3 | 0x1FCC | 0x1FF3 | 0x1FFC) {
        return None;
    }
    let title = upper.enumerate().map(|(index, char)| match (index, char) {
        (0, _) => char.into(),
        (_, 'Ι') => SUBSCRIPT_IOTA.into(),
        _ => simple(char.into(), Case::Lower),
    });
    Some(title.collect())
}

/// Whether a character is part of a word where no syntax table says otherwise.
#[inline]
pub fn is_word_char(code: u32) -> bool {
    char::from_u32(code).is_none_or(|char| char.is_alphanumeric() || matches!(char, '\u{300}'..='\u{36F}'))
}
