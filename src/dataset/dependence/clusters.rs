//! Coarse clusters that part few near rows. Overlapping subjects cannot be told apart, but need only stay together.

use rayon::prelude::*;

use super::points::Neighbour;
use super::sets::Partition;

/// More clusters would part more subjects, and fewer would seldom allow a verdict.
const FEWEST_CLUSTERS: usize = 14;
/// Times the root of the rows. A larger table has narrower intervals, so its clusters must leak less as well.
const CLUSTERS_BY_ROOT: f64 = 0.7;
/// A round takes away at most one cluster in this many, so that weak bonds wait for the strong.
const ROUND_DIVISOR: usize = 4;
/// Twice what a million rows need. It bounds the cost where many rows have the same few neighbours.
const MOST_ROUNDS: usize = 50;

/// The links between two clusters.
struct Bond {
    /// Their roots, the lower first.
    ends: [u32; 2],
    weight: f32,
}

/// Average linkage over each point's nearest others, which keeps the clusters of about one size.
pub(super) fn gather(nearest: &[Vec<Neighbour>]) -> Partition {
    let wanted = ((CLUSTERS_BY_ROOT * (nearest.len() as f64).sqrt()) as usize).max(FEWEST_CLUSTERS);
    let mut bonds = Vec::new();
    for (others, own) in nearest.iter().zip(0_u32..) {
        // The nearer a neighbour, the likelier it is of the same subject.
        let bond = |(other, rank): (&Neighbour, u8)| Bond { ends: [own, other.place], weight: 1.0 / f32::from(rank) };
        bonds.extend(others.iter().zip(1_u8..).map(bond));
    }
    let mut partition = Partition::new(nearest.len());
    for _ in 0..MOST_ROUNDS {
        pool(&mut bonds, &mut partition);
        if bonds.is_empty() || partition.count() <= wanted {
            break;
        }
        let goal = (partition.count() - partition.count() / ROUND_DIVISOR).max(wanted);
        let mut is_taken = vec![false; nearest.len()];
        for ends in strongest_first(&bonds, &mut partition) {
            if partition.count() > goal && ends.iter().all(|&end| !is_taken[end as usize]) {
                partition.join(ends[0], ends[1]);
                ends.iter().for_each(|&end| is_taken[end as usize] = true);
            }
        }
    }
    partition
}

/// Leaves one bond for each pair of linked clusters.
fn pool(bonds: &mut Vec<Bond>, partition: &mut Partition) {
    bonds.retain_mut(|bond| {
        bond.ends = bond.ends.map(|end| partition.root(end));
        bond.ends.sort_unstable();
        bond.ends[0] != bond.ends[1]
    });
    // Stable, so that the weights add up in one order however many threads there are.
    bonds.par_sort_by_key(|bond| bond.ends);
    bonds.dedup_by(|next, kept| {
        let is_same = next.ends == kept.ends;
        if is_same {
            kept.weight += next.weight;
        }
        is_same
    });
}

/// The ends of the bonds, by their weight for each pair of rows.
fn strongest_first(bonds: &[Bond], partition: &mut Partition) -> impl Iterator<Item = [u32; 2]> + use<> {
    let averaged = |bond: &Bond| {
        let pairs = partition.size(bond.ends[0]) as f32 * partition.size(bond.ends[1]) as f32;
        Bond { ends: bond.ends, weight: bond.weight / pairs }
    };
    let mut bonds: Vec<Bond> = bonds.iter().map(averaged).collect();
    bonds.par_sort_unstable_by(|a, b| b.weight.total_cmp(&a.weight).then(a.ends.cmp(&b.ends)));
    bonds.into_iter().map(|bond| bond.ends)
}
