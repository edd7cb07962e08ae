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
        // These gained a case after Unicode 15.1, which is Emacs 30's.
        ('ƛ' | 'ɤ' | '\u{1C89}' | '\u{1C8A}' | '\u{A7CB}'..='\u{A7CF}' | '\u{A7D2}'..='\u{A7D5}', _)
        | ('\u{A7DA}'..='\u{A7DC}' | '\u{10D50}'..='\u{10D85}' | '\u{16EA0}'..='\u{16ED3}', _) => code,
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
#[inline]
pub fn expansion(code: u32, case: Case) -> Option<Vec<u32>> {
    const SUBSCRIPT_IOTA: char = '\u{345}';
    let may_expand = matches!(code, 0xDF | 0x130 | 0x149 | 0x1F0 | 0x390 | 0x3B0 | 0x587 | 0x1E96..=0x1FFC | 0xFB00..=0xFB17);
    let char = char::from_u32(code).filter(|_| may_expand)?;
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
    match code {
        ..0x80 => (code as u8).is_ascii_alphanumeric(),
        0xA5 | 0xB2 | 0xB3 | 0xB5 | 0xB9 => true,
        // The main blocks of punctuation and symbols.
        0xA0..0xC0 | 0xD7 | 0xF7 | 0x2000..0x2060 | 0x20AC | 0x2190..0x2450 | 0x2500..0x254C => false,
        0x2A00..0x2C00 | 0x2E00..0x2E80 | 0x3000..0x3004 | 0x3008..0x301D => false,
        0xFF01..0xFF10 | 0xFF1A..0xFF21 | 0xFF3B..0xFF41 | 0xFF5B..0xFF66 => false,
        _ => true,
    }
}
