//! Loads: the steady state against a simulation, what runs teach, and the search.

use crate::configs::*;
use crate::simulation::{SGLANG, VLLM, simulate};
use crate::{assert_near, deploy};
use kernelcast_deployment::Deployment;
use kernelcast_deployment::serving::{Calibration, Load, Run, ServingAnswer, ServingBasis, Targets};
use rand::{Rng, SeedableRng};

fn llama(framework: &str, tp: u32) -> Deployment {
    deploy(&llama_70b(), |options| (options.framework, options.tp) = (Some(framework.into()), tp))
}

fn serve(deployment: &Deployment, load: &Load) -> ServingAnswer {
    deployment.serve(load, &Calibration::default()).unwrap()
}

fn changed(mut load: Load, change: impl FnOnce(&mut Load)) -> Load {
    change(&mut load);
    load
}

fn spread(answer: &ServingAnswer) -> f64 {
    (answer.tpot.high_ms / answer.tpot.low_ms).ln()
}

#[test]
fn the_steady_state_is_that_of_a_simulation() {
    let mut misses = Vec::new();
    for engine in [VLLM, SGLANG] {
        let deployment = llama(engine.name, 4);
        let capacity = serve(&deployment, &Load::closed_loop(2000.0, 200.0, 256.0)).requests_per_s;
        let few_slots = changed(Load::closed_loop(1000.0, 200.0, 64.0), |load| load.max_num_seqs = Some(16.0));
        let slots_capacity = serve(&deployment, &few_slots).requests_per_s;
        for (load, requests) in [
            (Load::closed_loop(1000.0, 200.0, 1.0), 40),
            (Load::closed_loop(1000.0, 200.0, 8.0), 400),
            (Load::closed_loop(4000.0, 400.0, 32.0), 1000),
            (Load::closed_loop(30_000.0, 300.0, 6.0), 300),
            (Load::closed_loop(4000.0, 10.0, 32.0), 1000),
            (changed(Load::closed_loop(8000.0, 200.0, 16.0), |load| load.prefix = 6000.0), 600),
            (changed(Load::closed_loop(2000.0, 300.0, 64.0), |load| load.num_prompts = Some(640.0)), 640),
            (changed(Load::closed_loop(2000.0, 300.0, 64.0), |load| load.num_prompts = Some(64.0)), 64),
            (few_slots, 1500),
            (changed(Load::poisson(2000.0, 2000.0, 2.0), |load| load.num_prompts = Some(40.0)), 40),
            (
                changed(Load::poisson(1000.0, 200.0, 1.5 * slots_capacity), |load| {
                    (load.num_prompts, load.max_num_seqs) = (Some(1000.0), Some(16.0));
                }),
                1000,
            ),
            (Load::poisson(2000.0, 200.0, 0.1 * capacity), 400),
            (Load::poisson(2000.0, 200.0, 0.5 * capacity), 2000),
            (Load::poisson(2000.0, 200.0, 0.75 * capacity), 6000),
            (changed(Load::poisson(1000.0, 200.0, 0.85 * slots_capacity), |load| load.max_num_seqs = Some(16.0)), 6000),
        ] {
            let (answer, [ttft_ms, tpot_ms, requests_per_s]) =
                (serve(&deployment, &load), simulate(&deployment, &engine, &load, requests));
            let rate_ratio = if load.num_prompts.is_some() { 1.0 } else { answer.requests_per_s / requests_per_s };
            let ratios = [answer.ttft.ms / ttft_ms, answer.tpot.ms / tpot_ms, rate_ratio];
            if ratios.iter().zip([0.3, 0.1, 0.03]).any(|(ratio, allowed)| ratio.ln().abs() > allowed) {
                misses.push(format!("{} {load:?}: {ratios:?}", engine.name));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn requests_past_the_caches_room_wait_and_a_rate_past_the_capacity_is_overloaded() {
    // The cache has 0.9 x 151.4 - 2.5 - 70.55 GB, and a request takes 163,840 bytes for each of 8,500 tokens.
    let (deployment, room) = (llama("vllm", 2), 63.21e9 / 163_840.0 / 8500.0);
    let [fits, waits] = [40.0, 90.0].map(|users| serve(&deployment, &Load::closed_loop(8000.0, 1000.0, users)));
    assert!(
        !fits.is_queued
            && waits.notes[0].words.contains(&format!("the cache has room for {:.0} requests", f64::floor(room))),
        "{waits:?}"
    );
    assert_near(waits.ttft.ms, 1e3 * (90.0 - room) / waits.requests_per_s, 0.05, "Little's law");

    let [below, above] =
        [0.98, 1.02].map(|share| serve(&deployment, &Load::poisson(8000.0, 1000.0, share * waits.requests_per_s)));
    assert!(!below.is_overloaded && below.ttft.ms.is_finite() && below.ttft.high_ms.is_infinite(), "{below:?}");
    assert!(above.is_overloaded && above.ttft.ms.is_infinite() && above.notes[0].code == "overloaded", "{above:?}");
    assert_near(above.requests_per_s, waits.requests_per_s, 1e-6, "capacity");
    assert!(serve(&llama("vllm", 1), &Load::closed_loop(10.0, 10.0, 1.0)).notes[0].code == "out_of_memory");
}

#[test]
fn more_load_is_never_faster_and_every_interval_holds_its_answer() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for (framework, tp, ep, pp, drafted) in [("vllm", 8, 8, 1, 0), ("sglang", 1, 8, 1, 2), ("trtllm", 4, 1, 2, 0)] {
        let deployment = deploy(&qwen3_235b(), |options| {
            (options.framework, options.tp, options.ep, options.pp) = (Some(framework.into()), tp, ep, pp);
            options.speculative_tokens = drafted;
        });
        for _ in 0..150 {
            let mut size = |most: f64| most.powf(random.r#gen::<f64>()).round();
            let (isl, osl, level, is_open) = (size(1e5), size(1e4), size(1e3), size(4.0) > 2.0);
            let load = |level: f64| {
                if is_open { Load::poisson(isl, osl, level / 30.0) } else { Load::closed_loop(isl, osl, level) }
            };
            let [light, heavy] = [level, 2.0 * level].map(|level| serve(&deployment, &load(level)));
            let request_ms = |answer: &ServingAnswer| answer.ttft.ms + (osl - 1.0) * answer.tpot.ms;
            assert!(
                request_ms(&heavy) >= 0.99 * request_ms(&light),
                "{framework} {:?}\n{light:?}\n{heavy:?}",
                load(level)
            );
            for interval in [light.ttft, light.tpot] {
                assert!(
                    0.0 < interval.low_ms && interval.low_ms <= interval.ms && interval.ms <= interval.high_ms,
                    "{light:?}"
                );
            }
        }
    }
}

/// Runs that are this many times slower than the model says.
fn slower<'a>(deployment: &'a Deployment, runs: &[(f64, f64)]) -> Vec<Run<'a>> {
    let run = |&(users, factor): &(f64, f64)| {
        let load = Load::closed_loop(2000.0, 500.0, users);
        let answer = serve(deployment, &load);
        Run::new(deployment, load, factor * answer.ttft.ms, factor * answer.tpot.ms)
    };
    runs.iter().map(run).collect()
}

#[test]
fn one_run_helps_a_wild_one_does_little_harm_and_other_layouts_learn_less() {
    let (deployment, asked) = (llama("vllm", 4), Load::closed_loop(2000.0, 500.0, 24.0));
    let taught = |target: &Deployment, runs: &[(f64, f64)]| {
        let (answer, prior) = (
            target.serve(&asked, &Calibration::fit(&slower(&deployment, runs)).unwrap()).unwrap(),
            serve(target, &asked),
        );
        (answer.tpot.ms / prior.tpot.ms, spread(&answer) / spread(&prior), answer.basis)
    };
    let (shift, narrowing, basis) = taught(&deployment, &[(16.0, 1.25)]);
    assert!((1.2..1.3).contains(&shift) && narrowing < 0.5 && basis == ServingBasis::Runs, "{shift} {narrowing}");
    let (shift, narrowing, basis) = taught(&llama("vllm", 8), &[(16.0, 1.25)]);
    assert!(
        (1.005..1.2).contains(&shift) && narrowing > 0.8 && basis == ServingBasis::OtherLayout,
        "{shift} {narrowing}"
    );
    assert_eq!(taught(&llama("sglang", 4), &[(16.0, 1.25)]), (1.0, 1.0, ServingBasis::Kernels));

    let with_a_wild_one = [(4.0, 1.25), (16.0, 5.0), (64.0, 1.25)];
    assert_near(taught(&deployment, &with_a_wild_one).0, 1.25, 0.04, "one of three is wild");
    let fits = Calibration::fit(&slower(&deployment, &with_a_wild_one)).unwrap().fits().to_vec();
    assert_eq!(Vec::from_iter(fits.iter().map(|fit| fit.is_outlier)), [false, true, false]);
    assert_near(taught(&deployment, &[(4.0, 2.0), (16.0, 2.0), (64.0, 2.0)]).0, 2.0, 0.1, "three runs agree");
    assert_near(taught(&deployment, &[(8.0, 4.0), (64.0, 4.0)]).0, 4.0, 0.1, "two runs agree");
    assert!(taught(&deployment, &[(16.0, 4.0)]).0 < 2.0);
}

#[test]
fn runs_at_rates_near_the_capacity_teach_the_speed() {
    let deployment = llama("vllm", 4);
    let capacity = serve(&deployment, &Load::closed_loop(4000.0, 500.0, 256.0)).requests_per_s;
    let asked = Load::closed_loop(4000.0, 500.0, 64.0);
    for slowdown in [0.8, 1.3] {
        // A slower server at some rate has the requests of the model at a higher one.
        let runs = [0.8, 0.9].map(|share| {
            let answer = serve(&deployment, &Load::poisson(4000.0, 500.0, share * capacity));
            let load = Load::poisson(4000.0, 500.0, share * capacity / slowdown);
            Run::new(&deployment, load, slowdown * answer.ttft.ms, slowdown * answer.tpot.ms)
        });
        let taught = deployment.serve(&asked, &Calibration::fit(&runs).unwrap()).unwrap();
        assert_near(taught.tpot.ms / serve(&deployment, &asked).tpot.ms, slowdown, 0.05, "TPOT");
    }
}

#[test]
fn a_runs_left_out_prediction_is_that_of_a_fit_without_it() {
    let deployment = llama("vllm", 4);
    let runs = slower(&deployment, &[(4.0, 1.1), (64.0, 1.2), (16.0, 1.12)]);
    let left_out = Calibration::fit(&runs).unwrap().fits()[2];
    let without =
        deployment.serve(&Load::closed_loop(2000.0, 500.0, 16.0), &Calibration::fit(&runs[..2]).unwrap()).unwrap();
    assert_near(left_out.left_out_tpot_ms.unwrap(), without.tpot.ms, 0.005, "TPOT");
    assert_near(left_out.left_out_ttft_ms.unwrap(), without.ttft.ms, 0.005, "TTFT");
}

#[test]
fn a_search_finds_the_edge_of_its_targets() {
    let (deployment, none) = (llama("vllm", 4), Calibration::default());
    let (targets, load) =
        (Targets { max_ttft_ms: Some(1000.0), max_tpot_ms: Some(30.0) }, Load::closed_loop(4000.0, 500.0, 1.0));
    let meets = |load: Load| targets.shortfall(&serve(&deployment, &load)) <= 1.0;
    let users = deployment.most_users(&load, &targets, &none).unwrap();
    assert_eq!([users, users + 1.0].map(|users| meets(Load::closed_loop(4000.0, 500.0, users))), [true, false]);

    let fleet = deployment.fleet(&load, 20.0, &targets, &none).unwrap().unwrap();
    let shares = [fleet.replicas, fleet.replicas - 1]
        .map(|replicas| meets(Load::poisson(4000.0, 500.0, 20.0 / replicas as f64)));
    assert_eq!(shares, [true, false]);
    assert!(fleet.fewest_replicas < fleet.replicas && fleet.most_replicas > Some(fleet.replicas), "{fleet:?}");
    assert_eq!(deployment.fleet(&load, 20.0, &Targets { max_tpot_ms: Some(1.0), ..targets }, &none).unwrap(), None);
}
