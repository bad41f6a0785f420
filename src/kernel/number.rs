//! Reading a decimal number from text.

/// The cell as a number. NaN and the infinities count, so that they can be refused by name.
#[inline(always)]
pub(crate) fn number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    // A long number has too many digits for the short way.
    let short = if cell.len() < 17 {
        short_number(cell, if decimal_comma { b',' } else { b'.' })
    } else {
        None
    };
    match short {
        Some((value, length)) if length == cell.len() => Some(value),
        _ => any_number(cell, decimal_comma),
    }
}

/// The plain decimal at the start of `text` and its length, unless it has more than 15 digits.
/// Both sides of the division are exact, so the quotient is correctly rounded.
#[inline(always)]
pub(crate) fn short_number(text: &[u8], mark: u8) -> Option<(f64, usize)> {
    const POWERS: [f64; 16] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
    ];
    let sign = usize::from(text.first() == Some(&b'-'));
    let (whole, point) = digits(text, sign, 0);
    let (all, end, places) = if text.get(point) == Some(&mark) {
        let (all, end) = digits(text, point + 1, whole);
        (all, end, end - point - 1)
    } else {
        (whole, point, 0)
    };
    (1..16).contains(&(point - sign + places)).then(|| {
        let size = all as i64 as f64 / POWERS[places];
        (f64::from_bits(size.to_bits() | (sign as u64) << 63), end)
    })
}

/// Appends the digits from `text[at]` on to `value`, and returns where they end. More than 19 wrap around.
#[inline(always)]
pub(crate) fn digits(text: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    while let Some(digit @ b'0'..=b'9') = text.get(at) {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        at += 1;
    }
    (value, at)
}

fn any_number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    // Nordic locales write a typeset minus.
    if let Some(size @ [b'0'..=b'9', ..]) = cell.strip_prefix("−".as_bytes()) {
        return any_number(size, decimal_comma).map(|size| -size);
    }
    if !decimal_comma {
        return fast_float2::parse(cell).ok();
    }
    // A point may group thousands here, so it has to fail.
    let swap = |byte: u8| {
        if matches!(byte, b',' | b'.') {
            byte ^ b',' ^ b'.'
        } else {
            byte
        }
    };
    let mut swapped = [0; 64];
    let swapped = swapped.get_mut(..cell.len())?;
    for (to, &byte) in swapped.iter_mut().zip(cell) {
        *to = swap(byte);
    }
    fast_float2::parse(swapped).ok()
}
