//! How one split's networks read the table.

use super::screening::most_telling;
use super::shared::View;
use crate::config::RecipeName;
use crate::dataset::Scaling;
use crate::model::{Network, Piece, Pipeline};
use crate::plan::Study;
use crate::random::Key;
use crate::task::Head;
use crate::train::{Matrix, Recipe, SetSpec, Steps, TrainingSet};

/// All of a pipeline but its network.
pub(super) struct Reading {
    encoder: Scaling,
    pieces: Vec<Piece>,
    pub head: Head,
}

impl Reading {
    pub fn new(study: &Study, view: &View, curves: bool) -> Self {
        if let Some(start) = &study.start {
            let alike = start.networks().find(|member| member.has_ramps(start.pipeline.width()) == curves);
            let pieces = alike.map(|member| member.pieces.clone()).unwrap_or_default();
            return Self { encoder: start.pipeline.encoder.clone(), pieces, head: start.pipeline.head };
        }
        let head = Head::fit(&view.dataset.targets, view.rows);
        let inputs = &study.settings.inputs;
        if inputs.has_fences {
            let basis = view.basis();
            let pieces = match inputs.screened {
                Some(count) => most_telling(view, count).into_iter().map(|input| basis.linear[input]).collect(),
                None if curves => basis.pieces(&inputs.ramps),
                None => basis.linear.clone(),
            };
            return Self { encoder: basis.scaling, pieces, head };
        }
        let encoder = match study.settings.recipe.name {
            RecipeName::Tuned => view.standard.with_unit_indicators(&view.dataset.inputs),
            RecipeName::Plain => view.standard.clone().into_owned(),
        };
        Self { encoder, pieces: Vec::new(), head }
    }

    /// A matrix for this split alone.
    pub fn matrix(&self, view: &View) -> Matrix {
        let sources: Vec<u32> = self.pieces.iter().map(|piece| piece.source).collect();
        // The encoder is scaled by the ordinary values, however wild some others are.
        let matrix = Matrix::new(&view.dataset, &self.encoder);
        if sources.is_empty() { matrix } else { matrix.with_sources(&sources) }
    }

    pub fn training_set(&self, view: &View, rows: &[u32], steps: &Steps, recipe: &Recipe, key: Key) -> TrainingSet {
        let spec = SetSpec { rows, scaling: &self.encoder, pieces: &self.pieces, head: self.head, key };
        TrainingSet::new(&view.dataset, steps.matrix, recipe, spec)
    }

    pub fn pipeline(&self, network: Network) -> Pipeline {
        Pipeline::with_pieces(self.encoder.clone(), self.pieces.clone(), network, self.head)
    }
}
