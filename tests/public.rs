//! `--models public`, with a few made-up tables in place of NVIDIA's, and a script in place of pip.

use crate::util::{Dir, assert_near, files_in, gemm_table};
use std::fs;
use std::path::PathBuf;

const QUERY: &str = "predict --models public device=H200 framework=sglang op=gemm m=300 n=512";

fn with_tables() -> Dir {
    let (dir, fp8) = (Dir::new(), gemm_table().replace("bfloat16", "fp8"));
    let folder = "nvidia/aisimulate_core/systems/data/h200_sxm/gemm/sglang";
    dir.write(&format!("{folder}/0.5.9/gemm_perf.txt"), gemm_table() + fp8.split_once('\n').unwrap().1);
    dir.write(&format!("{folder}/0.5.14/gemm_perf.txt"), gemm_table());
    dir
}

fn cached_models(dir: &Dir) -> Vec<PathBuf> {
    let folders = fs::read_dir(dir.path("cache/kernelcast")).unwrap().map(|entry| entry.unwrap().path());
    folders.filter(|folder| folder.is_dir()).flat_map(|folder| files_in(&folder, "kcm")).collect()
}

#[test]
fn a_query_trains_only_the_newest_version_that_measured_its_categories() {
    let dir = with_tables();
    dir.ok("list --models public").prints(&["0.5.14, 0.5.9"]).says(&["NVIDIA", "Apache-2.0"]);
    dir.expect(1, &format!("{QUERY} gemm_dtype=int8")).says(&["known: bfloat16, fp8"]);
    assert!(cached_models(&dir).is_empty());

    for (trained, (dtype, version)) in (1..).zip([("fp8", "0.5.9"), ("bf16", "0.5.14")]) {
        let ran = dir.ok(&format!("{QUERY} gemm_dtype={dtype}"));
        assert!(ran.says(&["training"]).rows()[0]["filled_in"].contains(&format!("version={version}")));
        assert_near(ran.latency(), 0.005 + 1.3e-8 * 300.0 * 512.0, 0.05);
        assert_eq!(cached_models(&dir).len(), trained);
    }
    assert_eq!(dir.ok(QUERY).stderr, "");
}

#[test]
fn two_runs_at_once_a_damaged_cache_and_no_cache_all_give_the_answer() {
    let dir = with_tables();
    let runs =
        std::thread::scope(|scope| [(); 2].map(|()| scope.spawn(|| dir.ok(QUERY))).map(|run| run.join().unwrap()));
    assert_eq!(runs[0].stdout, runs[1].stdout);

    let model = cached_models(&dir).remove(0);
    for file in [model.with_file_name("index"), model] {
        let bytes = fs::read(&file).unwrap();
        fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(dir.ok(QUERY).says(&["training"]).stdout, runs[0].stdout);

    fs::remove_dir_all(dir.path("cache")).unwrap();
    dir.write("cache", "no folder can be made here");
    assert_eq!(dir.ok(QUERY).says(&["warning", "this work again"]).stdout, runs[0].stdout);
}

#[test]
fn the_cache_is_listed_and_cleared_and_keeps_no_earlier_releases_models() {
    let dir = with_tables();
    dir.ok("cache").prints(&["is empty"]);
    let hash = "0123456789abcdef";
    let [unnamed, earlier, later] = [hash.to_owned(), format!("0.2.9-{hash}-{hash}"), format!("99.0.0-{hash}-{hash}")]
        .map(|name| format!("cache/kernelcast/models-{name}/gemm.kcm"));
    let (wheel, foreign) = ("cache/kernelcast/aisimulate-0.13.whl", "cache/kernelcast/models-h200-tuned/gemm.kcm");
    let partial = "cache/kernelcast/downloads/killed/part.whl";
    for file in [&unnamed, &earlier, &later, wheel, foreign, partial] {
        dir.write(file, "contents");
    }
    let are_there = |files: &[&str]| Vec::from_iter(files.iter().map(|file| dir.path(file).exists()));
    dir.ok("cache").prints(&["1 model of an earlier build", "1 model of release 99.0.0", "the public sweeps"]);

    dir.ok(QUERY).says(&["removed the models of an earlier build"]);
    assert_eq!(are_there(&[&unnamed, &earlier, &later]), [false, false, true]);
    dir.ok("cache").prints(&[&format!("1 model of release {}", env!("CARGO_PKG_VERSION"))]);

    dir.ok("cache --clear").says(&["removed 1 model"]);
    assert_eq!(are_there(&[&later, wheel, foreign]), [false, true, true]);
    dir.ok(QUERY).says(&["training"]);
    dir.ok("cache --clear all").prints(&["is empty"]);
    assert_eq!(are_there(&[wheel, partial, foreign]), [false, false, true]);
}

#[test]
fn models_that_are_needed_together_are_counted_down_and_answer_as_they_do_alone() {
    let with_two_gpus = || {
        let (dir, table) = (with_tables(), gemm_table().replace("H200", "L40S"));
        dir.write("nvidia/aisimulate_core/systems/data/l40s/gemm/sglang/0.5.14/gemm_perf.txt", table);
        dir
    };
    let (together, alone) = (with_two_gpus(), with_two_gpus());
    let of_both = "predict --donors public device=B200 op=gemm gemm_dtype=bf16 m=300 n=512";
    let ran = together.ok(of_both);
    ran.says(&["training 2 public models", "in about", "1 left, about"]);
    assert_eq!(ran.stderr.matches("trained nvidia-").count(), 2);

    alone.ok(&QUERY.replace("H200", "L40S")).says(&["training a public model"]);
    assert_eq!(alone.ok(of_both).stdout, ran.stdout);
}

#[test]
fn the_public_models_are_donors_and_a_folder_of_that_name_wins() {
    let dir = with_tables();
    let answer = dir.ok("predict --donors public device=B200 op=gemm gemm_dtype=fp8 m=300 n=512").rows();
    assert_eq!(answer[0]["basis"], "transferred");
    dir.expect(2, "train --donors public --device B200 -o all").says(&["name an op"]);

    dir.write("t.csv", gemm_table());
    dir.ok("train t.csv -o public");
    assert!(dir.ok(QUERY).rows()[0]["model_id"].ends_with("0.5.10"));
}

#[test]
fn what_exists_is_known_without_a_download() {
    let dir = Dir::new();
    dir.expect(1, "predict device=L40S op=gemm m=1").says(&["--models public"]);
    dir.ok("list --models public").prints(&["NVIDIA L40S", "dsv41_module", "glm53_attention_module"]);
    dir.expect(1, "predict --models public device=H100 op=gemm m=1").says(&["framework: sglang, trtllm, vllm"]);
    dir.expect(1, QUERY).says(&["no Python here has it", "KERNELCAST_PUBLIC"]);
}

#[cfg(unix)]
#[test]
fn a_failed_download_and_a_wrong_file_are_refused() {
    use std::os::unix::fs::PermissionsExt;
    let wheel = "aisimulate-0.13.0.dev202610270000000085-cp311-abi3-manylinux_2_28_x86_64.whl";
    let gone = "echo 'ERROR: Could not find a version (from versions: 0.12.0, 0.14.0)' >&2; exit 1";
    let wrong_file = format!("echo other > $TMPDIR/{wheel}");
    // pip's settings may have paths that are relative to the user's folder.
    let relative = "if [ -e bin/python3 ] && [ $PIP_REQUIRE_VIRTUALENV = false ]; then echo no route >&2; fi; exit 1";
    for (download, message) in [(relative, "no route"), (gone, "no longer has"), (&wrong_file, "SHA-256")] {
        let dir = Dir::with("bin/python3", format!("#!/bin/sh\nif [ $3 = download ]; then {download}; fi\n"));
        fs::set_permissions(dir.path("bin/python3"), fs::Permissions::from_mode(0o755)).unwrap();
        dir.expect(1, QUERY).says(&["120 MB", "NVIDIA's", message]);
        assert!(!dir.path("cache/kernelcast").join(wheel).exists());
    }
    Dir::with("nvidia", "no wheel").expect(1, QUERY).says(&["SHA-256"]);
}

#[test]
fn a_table_that_says_nothing_of_itself_goes_by_its_path() {
    let row = |power: u32| {
        format!("\"{{\"\"k\"\":512,\"\"n\"\":64}}\",1,0,{},{},20\n", 1 << power, 0.1 * f64::from(power + 1))
    };
    let table = format!("geometry,batch_size,prefix,x,latency,sample_count\n{}", (0..10).map(row).collect::<String>());
    let dir = Dir::with("data/gb200/dsv41/sglang/dev-1aa0/dsv41_module_perf.txt", table);
    dir.ok("train data -o m");
    let query = "predict --models m device=GB200 op=dsv41_module framework=sglang version=dev-1aa0 x=4";
    assert_near(dir.ok(&format!("{query} geometry={{\"k\":512,\"n\":64}}")).latency(), 0.3, 1e-6);
}
