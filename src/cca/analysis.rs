//! CCA as a statistician asks for it: between any two blocks of columns, with tests, coefficients and scores.

use std::path::PathBuf;

use serde::Serialize;

use super::significance::{self, FTest, PermutationTest};
use super::{Block, Moments, Side, discriminant};
use crate::config::{ColumnRef, Config};
use crate::dataset::{Dataset, Encoded, Inputs, Role, Scaling, column_blocks, open_source};
use crate::random::Key;
use crate::table::{OutputColumn, TableWriter};
use crate::wording::{counted, quoted};
use crate::{Backend, Error, Result};

const DEFAULT_PERMUTATIONS: usize = 999;
/// Beyond this many rows × ranks, shuffling takes far longer than the analysis and the F tests are accurate anyway.
const MOST_DEFAULT_PERMUTATION_WORK: usize = 2_000_000;

/// What to analyse, besides the table, seed and ridge that a [`Config`] gives.
#[derive(Clone, Debug, Default)]
pub struct CcaRequest {
    /// Two blocks of columns. Without them, the features are set against the classes of `data.target`.
    pub blocks: Option<[Vec<ColumnRef>; 2]>,
    /// Shuffles for the permutation test. The default is 999, or none on a large table.
    pub permutations: Option<usize>,
    /// A CSV or Parquet file for each row's variates.
    pub scores: Option<PathBuf>,
}

/// A full canonical correlation analysis.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CcaAnalysis {
    /// The rows that were used.
    pub rows: usize,
    /// The canonical correlations, largest first.
    pub correlations: Vec<f64>,
    /// What was added to the diagonals of the correlation matrices.
    pub ridge: f64,
    /// For each root, Wilks's test that it and all later ones are zero. With a ridge there are none.
    pub wilks: Vec<FTest>,
    /// Pillai's test that all roots are zero, unless there is a ridge.
    pub pillai: Option<FTest>,
    /// The same hypothesis, tested by shuffling.
    pub permutation: Option<PermutationTest>,
    /// The first block.
    pub x: BlockAnalysis,
    /// The second block.
    pub y: BlockAnalysis,
    /// What was left out or regularised.
    pub notes: Vec<String>,
}

/// One block's share of an analysis. Each matrix has a row for each column and an entry for each root.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlockAnalysis {
    /// The columns, with categories as `column=level`.
    pub columns: Vec<String>,
    /// The number of independent columns.
    pub rank: usize,
    /// On centred columns in their own units; they give variates of sample variance 1.
    pub raw_coefficients: Vec<Vec<f64>>,
    /// On standardised columns.
    pub standardised_coefficients: Vec<Vec<f64>>,
    /// Correlations of the columns with this block's variates.
    pub loadings: Vec<Vec<f64>>,
    /// For each root, the share of this block's variance that the other block's variate explains.
    pub redundancy: Vec<f64>,
}

/// Both blocks with the names of their inputs, the rows to use, and every row's line.
struct Problem {
    blocks: [(Vec<String>, Inputs); 2],
    rows: Vec<u32>,
    lines: Vec<u32>,
    notes: Vec<String>,
}

impl Problem {
    fn read(config: &Config, request: &CcaRequest) -> Result<Self> {
        let source = open_source(config)?;
        let Some([x, y]) = &request.blocks else {
            let dataset = Dataset::read(&source, config, None)?;
            let classes = (dataset.schema.labels.classes.clone(), discriminant::class_indicators(&dataset));
            let rows = dataset.all_own_rows();
            let Dataset { schema, inputs, lines, account, .. } = dataset;
            let remarkable = account
                .columns
                .iter()
                .filter(|column| column.role == Role::LeftOut || column.detail.contains("filled"));
            let mut notes: Vec<String> = remarkable
                .map(|column| format!("{} ({}): {}.", quoted(&column.name), column.role, column.detail))
                .collect();
            notes.extend(account.notes);
            return Ok(Self { blocks: [(schema.input_names(), inputs), classes], rows, lines, notes });
        };
        let mut notes = Vec::new();
        let (blocks, lines) = column_blocks(&source, &config.data, [x, y], &mut notes)?;
        let mut rows = blocks[0].1.all_rows();
        for column in blocks.iter().flat_map(|(_, inputs)| &inputs.columns) {
            if let Encoded::Numbers { values, .. } = column {
                rows.retain(|&row| !values[row as usize].is_nan());
            }
        }
        let incomplete = lines.len() - rows.len();
        notes
            .extend((incomplete > 0).then(|| format!("{} left out for a missing number.", counted(incomplete, "row"))));
        Ok(Self { blocks, rows, lines, notes })
    }
}

impl CcaAnalysis {
    /// Reads the config's table and analyses it.
    pub fn run(config: &Config, request: &CcaRequest, backend: &Backend) -> Result<Self> {
        config.check()?;
        let table_files: Vec<_> = config.data.path.as_deref().into_iter().collect();
        let open_scores = |names| {
            request.scores.as_deref().map(|path| TableWriter::create(Some(path), &table_files, names)).transpose()
        };
        // The names are not known yet, but an output that cannot be written is refused before any work.
        open_scores(Vec::new())?;
        let Problem { blocks: named, rows, lines, mut notes } = Problem::read(config, request)?;
        named.iter().try_for_each(|(names, _)| super::check_size(rows.len(), names.len(), "choose fewer columns"))?;

        let device = &backend.host().device;
        let scalings = [0, 1].map(|side| Scaling::standardise_for_analysis(&named[side].1, &rows));
        let blocks = [0, 1].map(|side| Block { inputs: &named[side].1, scaling: &scalings[side] });
        let moments = Moments::new(blocks, &rows, device);
        let moments = moments.ok_or_else(|| {
            Error::Model("one block does not vary over the complete rows, so nothing can correlate with it".into())
        })?;
        let ranks = moments.ranks();
        let ridge = config.cca.ridge.filter(|&ridge| ridge > 0.0).unwrap_or_else(|| {
            let needed = moments.needed_ridge(rows.len());
            notes.extend((needed > 0.0).then(|| {
                format!("With so few rows a correlation of 1 would arise by itself, so a ridge of {needed} was added. Judge the result by the permutation test.")
            }));
            needed
        });
        let ridges = [ridge, if request.blocks.is_some() { ridge } else { 0.0 }];
        let solution = moments.solve(ridges);
        let correlations = solution.correlations;
let roots = solution.sides[0].weights.len() / named[0].0.len();
        if correlations[0] > 1.0 - 1e-9 {
            notes.push("A correlation of 1 means that one block determines part of the other exactly; look for a column that copies another.".into());
        }

        let affordable = rows.len() * ranks[0] * ranks[1] <= MOST_DEFAULT_PERMUTATION_WORK || ridge > 0.0;
        let permutations = request.permutations.unwrap_or(if affordable { DEFAULT_PERMUTATIONS } else { 0 });
        let key = Key::new(config.seed).named("permutations");
        let permutation = (permutations > 0)
            .then(|| significance::permutation((&moments, ridges), (blocks, &rows), permutations, key, device));

        // Columns were standardised with divisor n, and statisticians' variates have variance 1 with n - 1.
        let to_sample = ((rows.len() - 1) as f64 / rows.len() as f64).sqrt();
        let names = ["u", "v"].iter().flat_map(|side| (1..=roots).map(move |root| format!("{side}{root}")));
        if let Some(mut writer) = open_scores(std::iter::once("line".into()).chain(names).collect())? {
            for rows in rows.chunks(1 << 16) {
                let mut columns = vec![OutputColumn::Counts(rows.iter().map(|&row| lines[row as usize]).collect())];
                for (block, side) in blocks.iter().zip(&solution.sides) {
                    let scores = block.project(rows, &side.weights, device);
                    columns.extend((0..roots).map(|root| {
                        OutputColumn::F64(scores[root..].iter().step_by(roots).map(|score| score * to_sample).collect())
                    }));
                }
                writer.write(&[columns])?;
            }
            writer.finish()?;
        }

        let [x, y] = [0, 1].map(|side| {
            BlockAnalysis::new(
                named[side].0.clone(),
                ranks[side],
                &solution.sides[side],
                &scalings[side],
                &correlations,
                to_sample,
            )
        });
        let wilks = if ridge == 0.0 { significance::wilks(&correlations, rows.len(), ranks) } else { Vec::new() };
        let pillai = (ridge == 0.0).then(|| significance::pillai(&correlations, rows.len(), ranks));
        Ok(Self { rows: rows.len(), correlations, ridge, wilks, pillai, permutation, x, y, notes })
    }
}

impl BlockAnalysis {
    fn new(
        columns: Vec<String>,
        rank: usize,
        side: &Side,
        scaling: &Scaling,
        correlations: &[f64],
        to_sample: f64,
    ) -> Self {
        let roots = correlations.len();
        let by_column = |matrix: &[f64]| matrix.chunks(roots).map(<[f64]>::to_vec).collect::<Vec<_>>();
        let raw = side
            .weights
            .chunks(roots)
            .zip(&scaling.scale)
            .map(|(row, scale)| row.iter().map(|weight| weight * scale * to_sample).collect());
        let varying = scaling.scale.iter().filter(|&&scale| scale != 0.0).count() as f64;
        let redundancy = correlations.iter().enumerate().map(|(root, rho)| {
            rho * rho * side.loadings[root..].iter().step_by(roots).map(|loading| loading * loading).sum::<f64>()
                / varying
        });
        Self {
            columns,
            rank,
            raw_coefficients: raw.collect(),
            standardised_coefficients: by_column(&side.weights),
            loadings: by_column(&side.loadings),
            redundancy: redundancy.collect(),
        }
    }
}
