//! The zeros that a number was written with, beyond those of its value. They tell codes apart, such as `01` and `1`, or `1.1`
//! and `1.10`, and a column of numbers keeps them in a byte for each cell.

/// The count of leading zeros is in the high half of the byte, and that of final ones in the low half.
const MOST: u8 = 15;

#[inline(always)]
pub(super) fn padding_of(cell: &[u8]) -> u8 {
    let &[first, second, ..] = cell else { return 0 };
    // One branch on the whole: a first digit of 0 is too common to predict.
    let may_have_any = (first == b'0') & second.is_ascii_digit() | (cell[cell.len() - 1] == b'0');
    if may_have_any { count_zeros(cell) } else { 0 }
}

#[inline(never)]
fn count_zeros(cell: &[u8]) -> u8 {
    let is_spare = |pair: &&[u8]| pair[0] == b'0' && pair[1].is_ascii_digit();
    let leading = cell.windows(2).take_while(is_spare).count();
    let trailing = cell.iter().rev().take_while(|&&byte| byte == b'0').count();
    let has_decimals = matches!(
        cell.iter().rfind(|byte| !byte.is_ascii_digit()),
        Some(b'.' | b',')
    );
    let trailing = if has_decimals { trailing } else { 0 };
    let [leading, trailing] = [leading, trailing].map(|count| count.min(MOST.into()) as u8);
    leading << 4 | trailing
}

/// The number as it was written.
pub(super) fn spelled(value: f64, padding: u8, has_comma: bool) -> String {
    let mut text = "0".repeat((padding >> 4).into()) + &(value + 0.0).to_string();
    if padding & MOST > 0 && !text.contains('.') {
        text.push('.');
    }
    text.push_str(&"0".repeat((padding & MOST).into()));
    if has_comma {
        text.replace('.', ",")
    } else {
        text
    }
}

/// Without the zeros that a program adds when it stores a whole number as a float.
#[cfg(feature = "frames")]
pub(super) fn telling(value: f64, padding: u8) -> u8 {
    if value.fract() == 0.0 {
        padding & !MOST
    } else {
        padding
    }
}

#[cfg(test)]
mod tests {
    use super::{padding_of, spelled};

    #[test]
    fn a_value_and_its_padding_give_the_spelling_back() {
        for text in [
            "0", "00", "007", "100", "0.50", "008.5", "250.10", "-1.200", "10.0", "0.000", "0,50",
            "12",
        ] {
            let value = text.replace(',', ".").parse().unwrap();
            assert_eq!(
                spelled(value, padding_of(text.as_bytes()), text.contains(',')),
                text
            );
        }
    }
}
