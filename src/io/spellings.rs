//! The distinct texts of a column.

use hashbrown::HashMap;

use super::levels::{Place, Spelling};
use crate::kernel::{no_memory, reserve};
use crate::outcomes::Result;

#[derive(Default)]
pub(super) struct Spellings {
    /// In order of appearance.
    pub list: Vec<Spelling>,
    /// Their places: by a [`short_key`], or else by their bytes.
    short: HashMap<(u64, u64, u8), u32>,
    long: HashMap<Box<[u8]>, u32>,
}

impl Spellings {
    /// The code of a cell that has been seen before, which is counted once more.
    #[inline(always)]
    pub fn count(&mut self, cell: &[u8]) -> Option<u32> {
        let code = match short_key(cell) {
            Some(key) => *self.short.get(&key)?,
            None => *self.long.get(cell)?,
        };
        self.list[code as usize].count += 1;
        Some(code)
    }

    /// The code of a new cell. Another may have had the same plain `text`.
    pub fn add(&mut self, cell: &[u8], text: String, first: Place) -> Result<u32> {
        let is_plain = cell == text.as_bytes();
        let code = match self.count(text.as_bytes()) {
            Some(code) => code,
            None => {
                let code = self.list.len() as u32;
                self.index(text.as_bytes(), code)?;
                reserve(&mut self.list, 1)?;
                self.list.push(Spelling {
                    text,
                    count: 1,
                    first,
                });
                code
            }
        };
        if !is_plain {
            self.index(cell, code)?;
        }
        Ok(code)
    }

    fn index(&mut self, cell: &[u8], code: u32) -> Result<()> {
        if let Some(key) = short_key(cell) {
            self.short.try_reserve(1).map_err(|_| no_memory())?;
            self.short.insert(key, code);
        } else {
            self.long.try_reserve(1).map_err(|_| no_memory())?;
            self.long.insert(cell.into(), code);
        }
        Ok(())
    }
}

/// A cell of up to 16 bytes as four stretches of them, which may overlap, and its length. These compare far more quickly, and
/// words of mixed lengths take the same branch.
#[inline(always)]
fn short_key(cell: &[u8]) -> Option<(u64, u64, u8)> {
    let length = cell.len();
    let [outer, inner] = match length {
        4..=16 => {
            let at = |start: usize| {
                Some(u64::from(u32::from_le_bytes(
                    *cell.get(start..)?.first_chunk()?,
                )))
            };
            let step = (length - 1) / 8 * 4;
            [
                at(0)? << 32 | at(length - 4)?,
                at(step)? << 32 | at(length - 4 - step)?,
            ]
        }
        0..4 => [
            cell.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)),
            0,
        ],
        _ => return None,
    };
    Some((outer, inner, length as u8))
}
