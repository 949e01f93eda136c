//! The models that an experiment compares.

use crate::config::{CcaRule, Config, Method, ModelConfig};
use crate::dataset::Dataset;
use crate::model::{Model, Shape};
use crate::{Error, Result, limits};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Cca(CcaRule),
    Logistic,
    Network,
}

pub(crate) struct Candidate {
    pub name: String,
    pub kind: Kind,
    pub shape: Shape,
    /// Its column in the grid: the width of every layer, or the number of parameters that it was matched to.
    pub size: Option<usize>,
}

/// Lists the baselines and then the networks, filling in the config's defaults for them.
pub(super) fn resolve(config: &mut Config, dataset: &Dataset, start: Option<&Model>) -> Result<Vec<Candidate>> {
    let shape = |hidden: &[usize]| Shape::new(dataset.inputs.width(), hidden, dataset.classes());
    if let Some(start) = start {
        adopt_shape(&mut config.model, start)?;
    }
    let mut networks: Vec<Candidate> = Vec::new();
    for (hidden, size) in hidden_layers(&mut config.model, dataset.own_rows, &shape)? {
        let (name, shape) = (name_of(&hidden), shape(&hidden));
        if shape.parameters() > limits::PARAMETERS {
            return Err(Error::Limit(format!(
                "the network {name} has {} parameters; the limit is {}",
                shape.parameters(),
                limits::PARAMETERS
            )));
        }
        if networks.iter().all(|earlier| earlier.name != name) {
            networks.push(Candidate { name, kind: Kind::Network, shape, size });
        }
    }

    let rule = *config.cca.rule.get_or_insert(CcaRule::Pooled);
    let mut baselines = Vec::new();
    if *config.output.baselines.get_or_insert(true) {
        crate::cca::check_size(
            dataset.own_rows,
            dataset.inputs.width(),
            "use fewer columns, or set output.baselines = false",
        )?;
        baselines.push(("cca", Kind::Cca(rule)));
        // The per-class rule is not linear, so it cannot stand for linear models in a verdict.
        let needs_pooled = rule == CcaRule::PerClass && config.method() != Method::Resubstitution;
        baselines.extend(needs_pooled.then_some(("cca-pooled", Kind::Cca(CcaRule::Pooled))));
        baselines.push(("logistic", Kind::Logistic));
    }
    let baselines =
        baselines.into_iter().map(|(name, kind)| Candidate { name: name.into(), kind, shape: shape(&[]), size: None });
    Ok(baselines.chain(networks).collect())
}

fn adopt_shape(model: &mut ModelConfig, start: &Model) -> Result<()> {
    let wanted = ModelConfig { hidden: Some(vec![start.hidden().to_vec()]), ..ModelConfig::default() };
    let problem = if start.hidden().is_empty() {
        "the checkpoint is a linear model; start from a network in the run's models folder".into()
    } else if *model != wanted && *model != ModelConfig::default() {
        format!("the checkpoint has hidden layers {:?}; leave [model] out, or give exactly those", start.hidden())
    } else {
        *model = wanted;
        return Ok(());
    };
    Err(Error::setting("training.start_from", problem))
}

/// Each network's hidden layers, with its size in the grid.
fn hidden_layers(
    model: &mut ModelConfig,
    rows: usize,
    shape: &dyn Fn(&[usize]) -> Shape,
) -> Result<Vec<(Vec<usize>, Option<usize>)>> {
    let check_count = |count: usize| match count {
        ..=limits::NETWORKS => Ok(()),
        _ => Err(Error::setting("model", format!("asks for {count} networks; the limit is {}", limits::NETWORKS))),
    };
    if let Some(listed) = &model.hidden {
        check_count(listed.len())?;
        return Ok(listed
            .iter()
            .map(|hidden| (hidden.clone(), hidden.iter().all(|width| *width == hidden[0]).then(|| hidden[0])))
            .collect());
    }
    let depths = model.depths.get_or_insert_with(|| vec![1, 2, 3]);
    let matched = model.parameters.is_some();
    let sizes = match &model.parameters {
        Some(counts) => counts,
        None => model.widths.get_or_insert_with(|| if rows < 3000 { vec![8, 32, 128] } else { vec![16, 64, 256] }),
    };
    check_count(depths.len() * sizes.len())?;
    let widths: Vec<usize> = (1..=limits::WIDTH).collect();
    let network = |depth: usize, size: usize| {
        let parameters = |width: usize| shape(&vec![width; depth]).parameters();
        let first_above = widths.partition_point(|&width| parameters(width) < size);
        let nearest = widths[first_above.saturating_sub(1)..]
            .iter()
            .take(2)
            .min_by_key(|&&width| parameters(width).abs_diff(size));
        (vec![*nearest.filter(|_| matched).unwrap_or(&size); depth], Some(size))
    };
    Ok(depths.iter().flat_map(|&depth| sizes.iter().map(move |&size| network(depth, size))).collect())
}

/// The widths, unless they would make too long a file name.
fn name_of(hidden: &[usize]) -> String {
    let widths = hidden.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    match widths.len() {
        ..=80 => widths,
        _ => format!("{}-layers-{:08x}", hidden.len(), xxhash_rust::xxh3::xxh3_64(widths.as_bytes()) as u32),
    }
}
