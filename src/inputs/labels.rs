//! From labels of any ordered type to class numbers.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use crate::outcomes::{Result, ensure, limits};

/// A class label: any `Ord + Clone` type, such as `bool`, an integer, a string or an enum.
///
/// Classes are the sorted distinct labels. [`Dataset::event`](crate::Dataset::event) says which of them scores speak of.
///
/// ```compile_fail
/// // Floats have no total order. Compare or round them first.
/// logitron::LogisticRegression::new().fit(&[[0.0], [1.0]], &[0.0, 1.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a class label, because it is not `Ord + Clone`",
    note = "turn float labels into `bool` or integers, such as `y.iter().map(|&y| y > 0.0)`",
    note = "for probabilities as targets, use `Dataset::soft`"
)]
pub trait Label: Ord + Clone {}

#[diagnostic::do_not_recommend]
impl<L: Ord + Clone> Label for L {}

/// The first row of each class, in the order of the classes, and each row's class.
pub(crate) fn encode<'a, L: Ord + 'a>(
    rows: usize,
    label: impl Fn(usize) -> &'a L,
) -> Result<(Vec<usize>, Vec<u16>)> {
    let mut codes = vec![0_u16; rows];
    // Each entry is a label, its first row, and its code in order of appearance.
    let mut seen: Vec<(&L, usize, u16)> = Vec::new();
    let mut row = 0;
    while row < rows {
        if let [(first, _, a), (second, _, b)] = seen[..] {
            // Two classes are the common case, and need no branch that depends on the label.
            while row < rows {
                let label = label(row);
                let (is_first, is_second) = (label == first, label == second);
                if !(is_first | is_second) {
                    break;
                }
                codes[row] = a * is_first as u16 + b * is_second as u16;
                row += 1;
            }
            if row == rows {
                break;
            }
        }
        let label = label(row);
        codes[row] = match seen.binary_search_by(|(known, ..)| (*known).cmp(label)) {
            Ok(place) => seen[place].2,
            Err(place) => {
                ensure!(
                    seen.len() < limits::CLASSES,
                    Classes,
                    "the labels have more than {} classes, the limit: if the target is continuous, bin it or use regression",
                    limits::CLASSES
                );
                seen.insert(place, (label, row, seen.len() as u16));
                seen[place].2
            }
        };
        row += 1;
    }
    renumber(
        &mut codes,
        &seen.iter().map(|entry| entry.2).collect::<Vec<_>>(),
    );
    Ok((seen.iter().map(|entry| entry.1).collect(), codes))
}

fn renumber(codes: &mut [u16], sorted: &[u16]) {
    match sorted {
        _ if sorted.is_sorted() => {}
        [_, _] => codes.iter_mut().for_each(|code| *code ^= 1),
        _ => {
            let mut class = vec![0; sorted.len()];
            sorted
                .iter()
                .enumerate()
                .for_each(|(rank, &code)| class[usize::from(code)] = rank as u16);
            codes
                .iter_mut()
                .for_each(|code| *code = class[usize::from(*code)]);
        }
    }
}

/// A label as text, if it is a string, a primitive or a file's. Labels need not be printable, so no trait can do this.
pub(crate) fn spell<L>(label: &L) -> Option<String> {
    macro_rules! known {
        ($($type:ty),+) => {$(
            if typeid::of::<L>() == typeid::of::<$type>() {
                // SAFETY: the types are the same but for lifetimes, and the reference does not outlive this call.
                return Some(unsafe { &*std::ptr::from_ref(label).cast::<$type>() }.to_string());
            }
        )+};
    }
    known!(
        &str,
        &&str,
        String,
        &String,
        Box<str>,
        Cow<'_, str>,
        Rc<str>,
        Arc<str>,
        char,
        bool
    );
    known!(
        i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
    );
    #[cfg(feature = "io")]
    known!(super::Class, &super::Class);
    None
}
