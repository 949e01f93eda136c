//! Every step is held to Burn's autodiff on the CPU, and that to finite differences and to Burn's own optimisers.

mod by_hand;
mod case;
mod reference;

use std::collections::BTreeSet;

use burn::optim::{AdamWConfig, GradientsParams, SgdConfig, momentum::MomentumConfig};
use burn::tensor::activation::log_softmax;
use burn::tensor::{Tensor, TensorData};

use self::case::{ALL_RUNS, Case, TASKS, Table, all_backends, assert_close, cpu, plain};
use self::reference::Reference;
use super::burn_step::BurnStep;
use super::{Recipe, Steps};
use crate::config::{ClassWeights, Optimizer, Precision, StepChoice, Strength, Task, TrainingConfig};
use crate::model::{Mlp, to_floats};
use crate::task::Loss;

const SMALL_TABLE: Table = Table { rows: 60, columns: 4, clusters: 3, task: Task::Classification };

#[cfg(feature = "flex")]
#[test]
fn the_fused_step_matches_autodiff_in_every_instruction_set() {
    use super::fused::{FusedStep, INSTRUCTION_SETS};

    let backend = cpu();
    let random = (0..36).map(|seed| Case::random(seed, [6, 40, 150][seed as usize % 3], 400));
    let shared_by_threads =
        TASKS.map(|task| Case::new(36, Table { rows: 1100, columns: 40, clusters: 5, task }, &[260, 140], &plain(1)));
    for case in random.chain(shared_by_threads) {
        let reference = Reference::new(&case);
        let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
        for name in INSTRUCTION_SETS {
            reference.assert_within_rounding(&FusedStep::with_instruction_set(&case.matrix, name), &steps, name);
        }
    }
}

#[test]
fn bf16_changes_a_gradient_by_its_rounding_alone_and_only_where_it_is_offered() {
    let backend = cpu();
    for task in TASKS {
        let gradient = |precision| {
            let config = TrainingConfig { optimizer: Some(Optimizer::Sgd), precision: Some(precision), ..plain(1) };
            let case = Case::new(6, Table { rows: 301, columns: 55, clusters: 4, task }, &[131, 70], &config);
            let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
            let mut training = case.start(&steps, &[0]);
            training.advance().unwrap();
            to_floats(training.stack.state.first_moment)
        };
        let rounded = gradient(Precision::Bf16);
        let exact = gradient(Precision::F32);
        // A factor moves by up to one part in 256, and a few rows cross a kink.
        assert_close(&rounded, &exact, 0.03, "bf16");
        assert_eq!(rounded != exact, Steps::has_bf16(&backend, StepChoice::Auto));
    }
}

#[test]
fn each_backend_matches_autodiff_on_the_cpu() {
    for backend in all_backends() {
        for seed in 100..112 {
            let case = Case::random(seed, 20, 200);
            let choice = if seed < 102 { StepChoice::Burn } else { StepChoice::Auto };
            let steps = Steps::new(&backend, choice, &case.matrix);
            let step = steps.for_shape(&case.shape, &case.recipe).unwrap();
            Reference::new(&case).assert_within_rounding(step, &steps, backend.name());
        }
    }
}

#[cfg(feature = "wgpu")]
#[test]
fn the_gpu_kernel_matches_autodiff_in_both_arrangements() {
    use super::gpu::{GpuStep, fits};

    let backend = all_backends().into_iter().find(|backend| backend.is_gpu()).unwrap();
    let limits = backend.gpu.unwrap();
    for seed in 400..412 {
        let case = Case::random(seed, [6, 20, 150][seed as usize % 3], 300);
        assert!(fits(&case.shape, 300, limits));
        let reference = Reference::new(&case);
        let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
        let mut step = GpuStep::new(BurnStep::new(&case.matrix, &backend), limits);
        for (resides, name) in [(true, "resident"), (false, "spread")] {
            step.resides = Some(resides);
            reference.assert_within_rounding(&step, &steps, name);
        }
    }
}

#[test]
fn every_step_reads_fences_and_ramps_as_the_saved_model_does() {
    let host = cpu();
    for backend in all_backends() {
        for (seed, choice) in (300..306).zip([StepChoice::Burn, StepChoice::Auto, StepChoice::Auto].into_iter().cycle())
        {
            let mut case = Case::random(seed, 8, 200);
            let pipelines = case.with_curves();
            let steps = Steps::new(&backend, choice, &case.matrix);
            for (trained, mut pipeline) in case.finish(case.start(&steps, &ALL_RUNS)).into_iter().zip(pipelines) {
                pipeline.body.members[0].network = trained.network.unwrap();
                let expected = pipeline.on(&host).unwrap().outputs(&case.dataset.inputs, &case.dataset.all_own_rows());
                assert_close(&trained.outputs, &expected.unwrap(), 1e-3, backend.name());
            }
        }
    }
}

#[test]
fn gradients_match_finite_differences() {
    const NUDGE: f64 = 1e-7;
    let backend = cpu();
    for task in TASKS {
        let sgd = TrainingConfig { optimizer: Some(Optimizer::Sgd), ..plain(1) };
        let case = Case::new(1, Table { task, ..SMALL_TABLE }, &[12, 9], &sgd);
        let steps = Steps::new(&backend, StepChoice::Burn, &case.matrix);
        let mut training = case.start(&steps, &[0]);
        let parameters = by_hand::widen(&to_floats(training.stack.state.parameters.clone()));
        let loss_with = |index: usize, nudge: f64| {
            let mut moved = parameters.clone();
            moved[index] += nudge;
            by_hand::mean_loss(&case, &moved)
        };
        let slope = |index: usize| ((loss_with(index, NUDGE) - loss_with(index, -NUDGE)) / (2.0 * NUDGE)) as f32;
        let expected: Vec<f32> = (0..parameters.len()).map(slope).collect();

        training.advance().unwrap();
        let loss = by_hand::mean_loss(&case, &parameters) as f32;
        assert_close(&training.monitors[0].history, &[loss], 1e-5, &format!("the loss for {task:?}"));
        // After one batch from rest, SGD's velocity is the gradient.
        let gradient = to_floats(training.stack.state.first_moment);
        assert_close(&gradient, &expected, 1e-5, &format!("the gradient for {task:?}"));
    }
}

#[test]
fn the_stacked_update_matches_burns_optimisers() {
    let backend = cpu();
    for (optimizer, decay) in [(Optimizer::Adam, 0.2), (Optimizer::Sgd, 0.0)] {
        let config = TrainingConfig { optimizer: Some(optimizer), weight_decay: Some(decay), ..plain(12) };
        let case = Case::new(2, SMALL_TABLE, &[7, 5], &config);
        let steps = Steps::new(&backend, StepChoice::Burn, &case.matrix);
        let training = case.start(&steps, &[0]);
        let inputs = case.dataset.inputs.scaled::<f32>(&case.dataset.all_own_rows(), &case.scalings[0]);
        let inputs = TensorData::new(inputs, [1, 60, case.shape.inputs()]);
        let inputs = Tensor::<3>::from_data(inputs, &backend.device).autodiff();
        let one_hot = case.matrix.labels().iter().flat_map(|&label| [0, 1, 2].map(|class| f32::from(class == label)));
        let targets = BurnStep::new(&case.matrix, &backend).floats(one_hot.collect(), [1, 60, 3]).autodiff();

        let mut mlp = Mlp::trainable(&case.shape, &training.stack.state.parameters);
        let mut adam = AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(decay as f32).init();
        let mut sgd = SgdConfig::new().with_momentum(Some(MomentumConfig::new().with_dampening(0.0))).init();
        for _ in 0..12 {
            let loss = (log_softmax(mlp.forward(inputs.clone()), 2) * targets.clone()).sum() / -60.0;
            let gradients = GradientsParams::from_grads(loss.backward(), &mlp);
            mlp = if optimizer == Optimizer::Adam {
                adam.step(0.01, mlp, gradients)
            } else {
                sgd.step(0.01, mlp, gradients)
            };
        }
        assert_close(&case.finish(training)[0].outputs, &to_floats(mlp.forward(inputs)), 1e-4, "Burn's optimiser");
    }
}

#[test]
fn a_run_alone_equals_that_run_in_a_stack() {
    const ORDER: [usize; 3] = [2, 0, 1];
    for backend in all_backends() {
        for seed in 200..if backend.is_gpu() { 202 } else { 212 } {
            let case = Case::random(seed, 20, 200);
            let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
            for (stacked, run) in case.finish(case.start(&steps, &ORDER)).into_iter().zip(ORDER) {
                let stacked = stacked.network.unwrap();
                let alone = case.finish(case.start(&steps, &[run])).remove(0).network.unwrap();
                // Burn's products may sum in another order when a batch is padded; the fused step never does.
                let tolerance = if backend.is_flex() { 0.0 } else { 1e-3 };
                assert_close(&stacked.parameters, &alone.parameters, tolerance, backend.name());
            }
        }
    }
}

#[test]
fn a_pause_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    for backend in all_backends() {
        for seed in 300..if backend.is_gpu() { 302 } else { 312 } {
            let case = Case::random(seed, 20, 200);
            let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
            let mut before = case.start(&steps, &ALL_RUNS);
            before.advance_by(1).unwrap();
            before.save(&path, "a job").unwrap();
            let mut after = case.start(&steps, &ALL_RUNS);
            after.restore(&path, "a job").unwrap();
            assert_eq!(after.epoch, 1);
            let unbroken = case.finish(case.start(&steps, &ALL_RUNS));
            for (resumed, unbroken) in case.finish(after).into_iter().zip(unbroken) {
                assert_eq!(resumed.network, unbroken.network);
                // Other backends may sum an epoch's losses in another order.
                let tolerance = if backend.is_flex() { 0.0 } else { 1e-6 };
                assert_close(&resumed.history, &unbroken.history, tolerance, backend.name());
            }
        }
    }
}

#[test]
fn the_state_of_another_job_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    let backend = cpu();
    let case = Case::new(4, SMALL_TABLE, &[5], &plain(2));
    let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
    let mut saved = case.start(&steps, &[0]);
    saved.advance_by(1).unwrap();
    saved.save(&path, "a job").unwrap();

    let mut other = case.start(&steps, &[0]);
    assert!(other.restore(&path, "another job").is_err());
    assert_eq!(other.epoch, 0);
    assert!(case.start(&steps, &ALL_RUNS).restore(&path, "a job").is_err());
}

#[test]
fn early_stopping_keeps_the_best_epoch() {
    const PATIENCE: usize = 5;
    const EPOCHS: usize = 2000;
    let backend = cpu();
    let config = TrainingConfig { patience: Some(PATIENCE), validation_fraction: Some(0.3), ..plain(EPOCHS) };
    for task in TASKS {
        let case = Case::new(3, Table { rows: 80, columns: 20, clusters: 2, task }, &[64], &config);
        assert!(case.sets[0].stops_early());
        let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
        let stopped = case.finish(case.start(&steps, &[0])).remove(0);
        assert!(stopped.history.len() < EPOCHS);
        let mut cut_short = case.start(&steps, &[0]);
        (0..stopped.history.len() - PATIENCE).for_each(|_| cut_short.advance().unwrap());
        assert_eq!(stopped.network.unwrap().parameters, to_floats(cut_short.stack.state.parameters));
    }
}

#[test]
fn the_temperature_is_fitted_on_a_fair_sample() {
    let case = Case::new(5, Table { rows: 4000, clusters: 2, ..SMALL_TABLE }, &[2], &plain(1));
    let sample = &case.sets[0].temperature_rows;
    assert_eq!(sample.iter().collect::<BTreeSet<_>>().len(), 2048);
    // The classes alternate, and chance moves this count by about 16.
    let of_first_class = sample.iter().filter(|&&row| case.matrix.labels()[row as usize] == 0).count();
    assert!(of_first_class.abs_diff(1024) < 80, "{of_first_class}");

    let small = &case.sets[2];
    assert_eq!(small.temperature_rows, small.rows);
}

#[test]
fn a_recipe_for_numbers_has_nothing_that_needs_classes() {
    let config = TrainingConfig { class_weights: Some(ClassWeights::Balanced), ..TrainingConfig::default() };
    let recipe = Recipe::new(&config, 1000, Task::Regression);
    assert_eq!(recipe.loss, Loss::Squared);
    assert_eq!(recipe.label_smoothing, 0.0);
    assert_eq!(recipe.class_weights, ClassWeights::None);
    assert_eq!(recipe.dropout, 0.03);
}

#[test]
fn a_recipes_config_leaves_nothing_to_the_table() {
    for task in TASKS {
        let config = Recipe::new(&TrainingConfig::default(), 100, task).to_config();
        assert_eq!(Recipe::new(&config, 100_000, task).to_config(), config);
    }
}

#[test]
fn weight_decay_rises_with_depth_only_when_strong_and_on_few_rows() {
    for task in TASKS {
        let rises = |rows: usize, strength: Strength| {
            let recipe = Recipe::new(&TrainingConfig::default(), rows, task);
            recipe.at_strength(strength, &[32; 3]).weight_decay > recipe.at_strength(strength, &[32]).weight_decay
        };
        assert!(rises(1000, Strength::Strong));
        assert!(!rises(1000, Strength::Medium));
        assert!(!rises(30_000, Strength::Strong));
    }
}
