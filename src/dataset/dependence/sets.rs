//! Sets of rows that belong together, and their union.

use rayon::prelude::*;

/// The sets of two or more rows with equal keys. Each is in the file's order.
pub(super) fn equal_sets(rows: impl Iterator<Item = u32>, mut key_of: impl FnMut(u32) -> u64) -> Vec<Vec<u32>> {
    let mut keyed: Vec<(u64, u32)> = rows.map(|row| (key_of(row), row)).collect();
    keyed.par_sort_unstable_by_key(|&entry| entry);
    let sets = keyed.chunk_by(|a, b| a.0 == b.0).filter(|set| set.len() > 1);
    sets.map(|set| set.iter().map(|&(_, row)| row).collect()).collect()
}

/// The rows beyond the first of each set.
pub(super) fn repeats(sets: &[Vec<u32>]) -> usize {
    sets.iter().map(|set| set.len() - 1).sum()
}

/// Pairs of rows from one set. They lie far apart in it, so that they do not merely show the likeness of neighbours.
pub(super) fn pairs(sets: &[Vec<u32>]) -> impl Iterator<Item = [u32; 2]> {
    sets.iter().flat_map(|set| set.iter().zip(&set[set.len().div_ceil(2)..]).map(|(&a, &b)| [a, b]))
}

/// Union-find, in which a unit's root is its first row.
#[derive(Clone)]
pub(super) struct Partition {
    parents: Vec<u32>,
    /// Right at roots only.
    sizes: Vec<u32>,
    count: usize,
}

impl Partition {
    pub fn new(rows: usize) -> Self {
        Self { parents: (0..rows as u32).collect(), sizes: vec![1; rows], count: rows }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn root(&mut self, mut row: u32) -> u32 {
        while self.parents[row as usize] != row {
            let grandparent = self.parents[self.parents[row as usize] as usize];
            self.parents[row as usize] = grandparent;
            row = grandparent;
        }
        row
    }

    /// The number of rows in this row's unit.
    pub fn size(&mut self, row: u32) -> usize {
        let root = self.root(row);
        self.sizes[root as usize] as usize
    }

    pub fn join(&mut self, a: u32, b: u32) {
        let roots = [self.root(a), self.root(b)];
        let first = roots[0].min(roots[1]) as usize;
        let last = roots[0].max(roots[1]) as usize;
        if first != last {
            self.parents[last] = first as u32;
            self.sizes[first] += self.sizes[last];
            self.count -= 1;
        }
    }

    pub fn join_all(&mut self, sets: &[Vec<u32>]) {
        sets.iter().flat_map(|set| set.array_windows()).for_each(|&[row, next]| self.join(row, next));
    }

    /// Refuses sets that cut across the units, as products do customers: together they would chain up the whole table.
    pub fn join_unless_crossed(&mut self, sets: &[Vec<u32>]) -> bool {
        let coarser = self.count.min(self.parents.len() - repeats(sets));
        let mut joined = self.clone();
        joined.join_all(sets);
        let nests = 2 * joined.count >= coarser;
        if nests {
            *self = joined;
        }
        nests
    }

    /// The first row of each unit, in the file's order.
    pub fn firsts(&self) -> Vec<u32> {
        (0..self.parents.len() as u32).filter(|&row| self.parents[row as usize] == row).collect()
    }

    pub fn codes(&mut self) -> Vec<u32> {
        (0..self.parents.len() as u32).map(|row| self.root(row)).collect()
    }
}
