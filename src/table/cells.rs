//! The cells of one column, and joining chunks of them.

use std::collections::HashMap;

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Table;

/// Its place in a hash table, and its allocation.
const BYTES_PER_SPELLING: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum Cells {
    /// NaN is missing; every other value is finite.
    Numbers(Vec<f64>),
    Text(Text),
}

/// Trimmed text, with each distinct spelling stored once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    /// For each row, an index into `spellings`.
    pub codes: Vec<u32>,
    pub spellings: Vec<String>,
}

impl Text {
    pub fn cell(&self, row: usize) -> &str {
        &self.spellings[self.codes[row] as usize]
    }

    /// The number of rows with each spelling.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.spellings.len()];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        counts
    }
}

#[derive(Default)]
pub(super) struct TextBuilder {
    codes: Vec<u32>,
    known: HashMap<String, u32>,
    /// The memory that the distinct spellings take.
    bytes: usize,
}

impl TextBuilder {
    fn code(&mut self, cell: &str) -> u32 {
        self.known.get(cell).copied().unwrap_or_else(|| {
            let code = self.known.len() as u32;
            self.known.insert(cell.into(), code);
            self.bytes += cell.len() + BYTES_PER_SPELLING;
            code
        })
    }

    pub fn push(&mut self, cell: &str) {
        let code = self.code(cell.trim());
        self.codes.push(code);
    }

    pub fn finish(self) -> Text {
        let mut spellings = vec![String::new(); self.known.len()];
        self.known.into_iter().for_each(|(spelling, code)| spellings[code as usize] = spelling);
        Text { codes: self.codes, spellings }
    }
}

pub(super) fn retain<T>(values: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    values.retain(|_| keep.next() == Some(&true));
}

impl Cells {
    /// The cells as text; numbers are spelled in the shortest way that reads back the same.
    pub fn to_text(&self) -> std::borrow::Cow<'_, Text> {
        match self {
            Self::Text(text) => std::borrow::Cow::Borrowed(text),
            Self::Numbers(numbers) => {
                let mut text = TextBuilder::default();
                numbers
                    .iter()
                    .for_each(|number| text.push(&if number.is_nan() { String::new() } else { number.to_string() }));
                std::borrow::Cow::Owned(text.finish())
            }
        }
    }

    pub(super) fn retain(&mut self, keep: &[bool]) {
        match self {
            Self::Numbers(numbers) => retain(numbers, keep),
            Self::Text(text) => {
                // Spellings that only the dropped rows had must go too.
                retain(&mut text.codes, keep);
                let mut kept = TextBuilder::default();
                (0..text.codes.len()).for_each(|row| kept.push(text.cell(row)));
                *text = kept.finish();
            }
        }
    }

    pub fn hash(&self) -> u128 {
        match self {
            Self::Numbers(numbers) => xxh3_128(bytemuck::cast_slice(numbers)),
            Self::Text(text) => {
                let mut hasher = Xxh3::new();
                hasher.update(bytemuck::cast_slice(&text.codes));
                hasher.update(text.spellings.join("\0").as_bytes());
                hasher.digest128()
            }
        }
    }
}

/// One column, growing by a chunk at a time.
#[derive(Default)]
pub(super) struct Joiner {
    numbers: Vec<f64>,
    text: TextBuilder,
}

impl Joiner {
    fn append(&mut self, cells: &Cells) {
        match cells {
            Cells::Numbers(numbers) => self.numbers.extend_from_slice(numbers),
            Cells::Text(text) => {
                let codes: Vec<u32> = text.spellings.iter().map(|spelling| self.text.code(spelling)).collect();
                self.text.codes.extend(text.codes.iter().map(|&code| codes[code as usize]));
            }
        }
    }

    pub fn text_bytes(&self) -> usize {
        self.text.bytes
    }

    pub fn is_mixed(&self) -> bool {
        !self.numbers.is_empty() && !self.text.codes.is_empty()
    }

    pub fn finish(self) -> Cells {
        if self.text.codes.is_empty() { Cells::Numbers(self.numbers) } else { Cells::Text(self.text.finish()) }
    }
}

pub(super) fn join_all(whole: &mut [Joiner], chunks: &[Table]) {
    whole.par_iter_mut().enumerate().for_each(|(index, column)| {
        chunks.iter().for_each(|chunk| column.append(&chunk.columns[index]));
    });
}
