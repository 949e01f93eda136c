//! Sharing a study's jobs out among processes.

use std::str::FromStr;

use super::Jobs;
use crate::task::argmax;

const MOST_SHARDS: usize = 100_000;

/// One of several equal shares of an experiment's work, written `I/N` with `I` from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| number.trim().parse::<usize>().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) && count <= MOST_SHARDS => {
                Ok(Self { index: number - 1, count })
            }
            _ => Err(format!("expected I/N, with I from 1 to N and N at most {MOST_SHARDS}")),
        }
    }
}

impl Shard {
    /// Each job, longest first, goes to the shard with the least work so far.
    pub(super) fn keep_own(self, jobs: &Jobs, longest_first: &mut Vec<usize>) {
        let mut room = vec![0.0; self.count.min(longest_first.len())];
        longest_first.retain(|&job| {
            let shard = argmax(&room);
            room[shard] -= jobs.all[job].cost;
            shard == self.index
        });
    }
}
