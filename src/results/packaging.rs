//! A finalist as a model that can be saved.

use super::finalist::Finalist;
use crate::config::DataConfig;
use crate::dataset::Unit;
use crate::evaluate::Rung;
use crate::model::{Extent, Model, Provenance, SeenRows};
use crate::plan::Study;
use crate::task::Band;

/// What the saved models of one study have in common.
pub(super) struct Packager<'a> {
    study: &'a Study,
    /// `None` if the study started from a checkpoint that does not say what it saw.
    seen: Option<SeenRows>,
    extents: Vec<Option<Extent>>,
}

impl<'a> Packager<'a> {
    pub fn new(study: &'a Study) -> Self {
        let earlier = study.start.as_ref().map_or(Some(SeenRows::default()), |start| start.seen.clone());
        let own_hashes = || {
            let mut hashes = study.dataset.inputs.row_hashes();
            hashes.truncate(study.dataset.own_rows);
            hashes
        };
        let extents = Extent::of_features(&study.dataset, study.start.as_ref().map_or(&[], |start| &start.extents));
        Self { study, seen: earlier.map(|earlier| earlier.and(&own_hashes())), extents }
    }

    /// `None` if the finalist could not be fitted on all rows.
    pub fn model(&self, finalist: &Finalist, band: Option<Band>) -> Option<Model> {
        let Study { dataset, settings, backend, .. } = self.study;
        let pipeline = finalist.saved.clone()?;
        let provenance = Provenance {
            name: finalist.name.clone(),
            version: crate::VERSION.into(),
            backend: backend.name().into(),
            rows: dataset.own_rows,
            rows_hash: dataset.rows_hash.clone(),
            seed: settings.seed,
            settings: finalist.description.clone(),
        };
        Some(Model {
            schema: dataset.schema.clone(),
            decision: settings.decision,
            band,
            seen: self.seen.clone().filter(|_| finalist.rung == Rung::Network),
            fits_f32: dataset.inputs.fit_f32(dataset.own_rows, &pipeline.encoder),
            extents: self.extents.clone(),
            pipeline,
            reading: DataConfig::default().or_dialect_of(&settings.as_config().data),
            groups: if let Unit::Group { column } = &dataset.units.unit { Some(column.clone()) } else { None },
            equation: None,
            provenance,
            loaded_from: None,
        })
    }
}
