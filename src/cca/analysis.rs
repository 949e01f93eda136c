//! CCA as a statistician asks for it: between any two blocks of columns, with tests, coefficients and scores.

use std::path::{Path, PathBuf};

use polars::prelude::DataFrame;
use serde::Serialize;

use super::moments::Side;
use super::problem::{Problem, Ridge, Solved};
use super::significance::{FTest, PermutationTest, Shuffles, Tests};
use super::{Block, Pair, check_size, column_of};
use crate::config::{ColumnRef, Config};
use crate::dataset::{Scaling, UnitCount, open_source};
use crate::random::Key;
use crate::table::{OutputColumn, Source, TableWriter};
use crate::{Backend, Error, Note, Result};

const SCORED_ROWS_AT_ONCE: usize = 1 << 16;

/// What to analyse, besides the table, seed and ridge that a [`Config`] gives.
#[derive(Clone, Debug, Default)]
pub struct CcaRequest {
    /// Two blocks of columns. Without them, the features are set against `data.target`: its classes, or its number.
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
    /// What is independent among them. Where that is not each row, the tests are of the units' means, while the
    /// correlations and coefficients are still those of all rows.
    pub units: UnitCount,
    /// The canonical correlations, largest first.
    pub correlations: Vec<f64>,
    /// What was added to the diagonals of the correlation matrices.
    pub ridge: f64,
    /// For each root, Wilks's test that it and all later ones are zero. With a ridge there are none, and the units'
    /// means may have fewer roots than the rows.
    pub wilks: Vec<FTest>,
    /// Pillai's test that all roots are zero, unless there is a ridge or the units are too few.
    pub pillai: Option<FTest>,
    /// The same hypothesis, tested by shuffling.
    pub permutation: Option<PermutationTest>,
    /// The first block.
    pub x: BlockAnalysis,
    /// The second block.
    pub y: BlockAnalysis,
    /// What was left out or regularised.
    #[serde(flatten, with = "crate::note::in_json")]
    pub notes: Vec<Note>,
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

impl CcaAnalysis {
    /// Reads the config's table and analyses it.
    pub fn run(config: &Config, request: &CcaRequest, backend: &Backend) -> Result<Self> {
        check(config, request)?;
        Self::of_source(&open_source(config)?, config, request, backend)
    }

    /// Analyses a frame in place of the config's table.
    pub fn on_frame(frame: &DataFrame, config: &Config, request: &CcaRequest, backend: &Backend) -> Result<Self> {
        check(config, request)?;
        Self::of_source(&Source::from_frame(frame, &config.data)?, config, request, backend)
    }

    fn of_source(source: &Source, config: &Config, request: &CcaRequest, backend: &Backend) -> Result<Self> {
        let problem = match &request.blocks {
            Some([x, y]) => Problem::between(source, config, x, y)?,
            None => Problem::against_target(source, config)?,
        };
        let Problem { blocks: Pair { x, y }, rows, .. } = &problem;
        check_size(rows.len(), x.names.len(), "choose fewer columns")?;
        check_size(rows.len(), y.names.len(), "choose fewer columns")?;

        let host = backend.host();
        let x_scaling = Scaling::standardise_for_analysis(&x.inputs, rows);
        let y_scaling = Scaling::standardise_for_analysis(&y.inputs, rows);
        let blocks = Pair {
            x: Block { inputs: &x.inputs, scaling: &x_scaling },
            y: Block { inputs: &y.inputs, scaling: &y_scaling },
        };
        let ridge = Ridge { size: config.cca.ridge.unwrap_or(0.0), on_both_blocks: request.blocks.is_some() };
        let solved = Solved::new(blocks, rows, ridge, &host.device).ok_or_else(|| {
            Error::Model("one block does not vary over the complete rows, so nothing can correlate with it".into())
        })?;

        let shuffles = Shuffles { count: request.permutations, key: Key::new(config.seed).named("permutations") };
        let tests = Tests::new(&solved, &problem.units, shuffles);
        if let Some(path) = &request.scores {
            write_scores(&solved, &problem.lines, path, config)?;
        }
        Ok(Self::new(&problem, &solved, ridge, tests))
    }

    fn new(problem: &Problem, solved: &Solved, asked: Ridge, tests: Tests) -> Self {
        let Solved { blocks, moments, solution, .. } = solved;
        let ridge = solved.ridge.size;
        let mut notes = problem.notes.clone();
        notes.extend((ridge > asked.size).then_some(Note::RidgeAdded { ridge }));
        notes.extend(solution.is_perfect().then_some(Note::PerfectCorrelation));
        notes.extend(tests.notes);

        let ranks = moments.ranks();
        Self {
            rows: problem.rows.len(),
            units: problem.units.summary(),
            correlations: solution.correlations.clone(),
            ridge,
            wilks: tests.wilks,
            pillai: tests.pillai,
            permutation: tests.permutation,
            x: BlockAnalysis::new(solved, &problem.blocks.x.names, ranks.x, blocks.x.scaling, &solution.sides.x),
            y: BlockAnalysis::new(solved, &problem.blocks.y.names, ranks.y, blocks.y.scaling, &solution.sides.y),
            notes,
        }
    }
}

impl BlockAnalysis {
    fn new(solved: &Solved, columns: &[String], rank: usize, scaling: &Scaling, side: &Side) -> Self {
        let roots = solved.solution.roots();
        let to_sample = to_sample_variance(solved.rows.len());
        let by_column = |matrix: &[f64]| matrix.chunks(roots).map(<[f64]>::to_vec).collect::<Vec<_>>();
        let mut raw_coefficients = by_column(&side.weights);
        for (weights, scale) in raw_coefficients.iter_mut().zip(&scaling.scale) {
            weights.iter_mut().for_each(|weight| *weight = *weight * scale * to_sample);
        }
        let varying = scaling.scale.iter().filter(|&&scale| scale != 0.0).count() as f64;
        let redundancy = solved.solution.correlations.iter().enumerate().map(|(root, rho)| {
            let explained: f64 = column_of(&side.loadings, roots, root).map(|loading| loading * loading).sum();
            rho * rho * explained / varying
        });
        Self {
            columns: columns.to_vec(),
            rank,
            raw_coefficients,
            standardised_coefficients: by_column(&side.weights),
            loadings: by_column(&side.loadings),
            redundancy: redundancy.collect(),
        }
    }
}

/// Columns are standardised with divisor `n`, and this factor gives variates of variance 1 with `n − 1`.
fn to_sample_variance(rows: usize) -> f64 {
    ((rows - 1) as f64 / rows as f64).sqrt()
}

/// Refuses a wrong config, or an output that cannot be written, before any work.
fn check(config: &Config, request: &CcaRequest) -> Result<()> {
    config.check()?;
    if let Some(path) = &request.scores {
        open_scores(path, config, Vec::new())?;
    }
    Ok(())
}

fn open_scores(path: &Path, config: &Config, names: Vec<String>) -> Result<TableWriter> {
    let table_files: Vec<&Path> = config.data.path.as_deref().into_iter().collect();
    TableWriter::create(Some(path), &table_files, names)
}

/// Each row's line, then its variates in the first block, `u1`, `u2`, …, and in the second, `v1`, `v2`, ….
fn write_scores(solved: &Solved, lines: &[u32], path: &Path, config: &Config) -> Result<()> {
    let Solved { blocks, solution, .. } = solved;
    let roots = solution.roots();
    let to_sample = to_sample_variance(solved.rows.len());
    let mut names = vec!["line".to_owned()];
    for letter in ['u', 'v'] {
        names.extend((1..=roots).map(|root| format!("{letter}{root}")));
    }
    let mut writer = open_scores(path, config, names)?;
    for rows in solved.rows.chunks(SCORED_ROWS_AT_ONCE) {
        let mut columns = vec![OutputColumn::Counts(rows.iter().map(|&row| lines[row as usize]).collect())];
        for (block, side) in [(blocks.x, &solution.sides.x), (blocks.y, &solution.sides.y)] {
            let scores = block.project(rows, &side.weights, solved.device);
            let variate = |root: usize| column_of(&scores, roots, root).map(|score| score * to_sample).collect();
            columns.extend((0..roots).map(|root| OutputColumn::F64(variate(root))));
        }
        writer.write(&[columns])?;
    }
    writer.finish()?;
    Ok(())
}
