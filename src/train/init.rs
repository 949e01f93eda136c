//! A run's first weights, drawn from its own stream.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::config::Init;
use crate::model::Shape;
use crate::random::Key;

pub(super) fn draw(shape: &Shape, init: Init, key: Key) -> Vec<f32> {
    let mut random = key.stream();
    let mut parameters = vec![0.0; shape.parameters()];
    let drawn_layers = shape.hidden().len() + usize::from(init == Init::He);
    for (index, layer) in shape.layers().take(drawn_layers).enumerate() {
        let mut fill = |values: &mut [f32], spread: f32| {
            for row in values.chunks_mut(layer.outputs) {
                for unit in 0..row.len() {
                    // Of two opposite units, one is active for every input.
                    let mirrors = init == Init::Mirrored && unit % 2 == 1;
                    row[unit] = if mirrors { -row[unit - 1] } else { spread * random.sample::<f32, _>(StandardNormal) };
                }
            }
        };
        // Without biases, every first cut would pass through the mean row.
        let scatters_cuts = init == Init::Mirrored && index == 0;
        let he = (2.0 / layer.inputs as f32).sqrt();
        fill(&mut parameters[layer.weights], if scatters_cuts { 2.0 * he } else { he });
        if scatters_cuts {
            fill(&mut parameters[layer.biases], 1.0);
        }
    }
    parameters
}
