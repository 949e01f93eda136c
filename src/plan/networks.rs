//! The networks that `[model]` asks for.

use crate::config::ModelConfig;
use crate::dataset::Dataset;
use crate::evaluate::TWIN_SUFFIX;
use crate::model::{Member, Model, Shape};
use crate::{Error, Result, limits};

const DEFAULT_DEPTHS: [usize; 3] = [1, 2, 3];
const NARROW_WIDTHS: [usize; 3] = [8, 32, 128];
const WIDE_WIDTHS: [usize; 3] = [16, 64, 256];
/// From this many rows, the default widths are the wide ones.
const ROWS_FOR_WIDE: usize = 10_000;
/// A longer name would make too long a file name.
const LONGEST_NAME: usize = 80;

#[derive(Clone)]
pub(crate) struct Architecture {
    pub shape: Shape,
    /// Its column in the grid: the width of every layer, or the number of parameters that it was matched to.
    pub size: Option<usize>,
    /// Whether it has ramps where the other networks have none, and the reverse.
    pub is_twin: bool,
}

impl Architecture {
    pub fn name(&self) -> String {
        name_of(self.shape.hidden()) + if self.is_twin { TWIN_SUFFIX } else { "" }
    }
}

/// `[model]` with its defaults filled in.
pub(super) fn fill(given: &ModelConfig, rows: usize, start: Option<&Model>) -> Result<ModelConfig> {
    if let Some(start) = start {
        return shape_of_checkpoint(given, start);
    }
    let mut model = given.clone();
    if model.hidden.is_none() {
        model.depths.get_or_insert(DEFAULT_DEPTHS.into());
        if model.parameters.is_none() {
            model.widths.get_or_insert(if rows < ROWS_FOR_WIDE { NARROW_WIDTHS } else { WIDE_WIDTHS }.into());
        }
    }
    Ok(model)
}

fn shape_of_checkpoint(given: &ModelConfig, start: &Model) -> Result<ModelConfig> {
    let shapes: Vec<Vec<usize>> = start.networks().map(|member| member.network.shape.hidden().to_vec()).collect();
    let wanted = given.with_hidden(Some(shapes.clone()));
    let problem = if shapes.is_empty() {
        "the checkpoint has no hidden layer; start from a network in the run's models folder".into()
    } else if *given != wanted && *given != given.with_hidden(None) {
        format!("the checkpoint has hidden layers {shapes:?}; leave [model] out, or give exactly those")
    } else {
        return Ok(wanted);
    };
    Err(Error::setting("training.start_from", problem))
}

/// The distinct networks of a filled `[model]`.
pub(super) fn list(model: &ModelConfig, dataset: &Dataset) -> Result<Vec<Architecture>> {
    let listed = model.hidden.as_deref().unwrap_or_default();
    let depths = model.depths.as_deref().unwrap_or_default();
    let sizes = model.parameters.as_deref().or(model.widths.as_deref()).unwrap_or_default();
    let count = listed.len() + depths.len() * sizes.len();
    if count > limits::NETWORKS {
        return Err(Error::setting("model", format!("asks for {count} networks; the limit is {}", limits::NETWORKS)));
    }
    let inputs = dataset.inputs.width();
    let shape = |hidden: &[usize]| Shape::new(inputs, hidden, dataset.targets.outputs());
    let as_listed = |hidden: &Vec<usize>| Architecture {
        shape: shape(hidden),
        size: hidden.iter().all(|width| *width == hidden[0]).then_some(hidden[0]),
        is_twin: false,
    };
    let in_grid = |depth: usize, size: usize| {
        let parameters = |width: usize| shape(&vec![width; depth]).parameters();
        let width = if model.parameters.is_some() { nearest_width(size, parameters) } else { size };
        Architecture { shape: shape(&vec![width; depth]), size: Some(size), is_twin: false }
    };
    let grid = depths.iter().flat_map(|&depth| sizes.iter().map(move |&size| in_grid(depth, size)));

    let mut networks: Vec<Architecture> = Vec::new();
    for network in listed.iter().map(as_listed).chain(grid) {
        let parameters = network.shape.parameters();
        if parameters > limits::PARAMETERS {
            let name = name_of(network.shape.hidden());
            let limit = limits::PARAMETERS;
            return Err(Error::Limit(format!("the network {name} has {parameters} parameters; the limit is {limit}")));
        }
        if networks.iter().all(|earlier| earlier.shape != network.shape) {
            networks.push(network);
        }
    }
    Ok(networks)
}

/// The largest network of two layers again or, failing that, the largest of all. Networks with and without ramps err
/// in different ways, so an ensemble gains more from one of the other kind than from any further shape.
pub(super) fn twin(networks: &[Architecture]) -> Option<Architecture> {
    let model = networks.iter().max_by_key(|one| (one.shape.hidden().len() == 2, one.shape.parameters()))?;
    Some(Architecture { shape: model.shape.clone(), size: None, is_twin: true })
}

/// Each network of a checkpoint. `curves` says whether those that are not twins have ramps.
pub(super) fn of_checkpoint(start: &Model, curves: bool, dataset: &Dataset) -> Result<Vec<Architecture>> {
    let width = dataset.inputs.width();
    let architecture = |member: &Member| {
        let hidden = Some(vec![member.network.shape.hidden().to_vec()]);
        let listed = list(&ModelConfig { hidden, ..ModelConfig::default() }, dataset)?.remove(0);
        let is_twin = member.has_ramps(width) != curves;
        Ok(Architecture { size: listed.size.filter(|_| !is_twin), is_twin, ..listed })
    };
    start.networks().map(architecture).collect()
}

fn nearest_width(wanted: usize, parameters: impl Fn(usize) -> usize) -> usize {
    let widths: Vec<usize> = (1..=limits::WIDTH).collect();
    let first_above = widths.partition_point(|&width| parameters(width) < wanted);
    let neighbours = widths[first_above.saturating_sub(1)..].iter().take(2).copied();
    neighbours.min_by_key(|&width| parameters(width).abs_diff(wanted)).unwrap_or(limits::WIDTH)
}

fn name_of(hidden: &[usize]) -> String {
    let widths = hidden.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    match widths.len() {
        ..=LONGEST_NAME => widths,
        _ => format!("{}-layers-{:08x}", hidden.len(), xxhash_rust::xxh3::xxh3_64(widths.as_bytes()) as u32),
    }
}
