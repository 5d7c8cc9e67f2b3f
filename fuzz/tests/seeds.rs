//! Keeps the targets in working order between runs of the fuzzer.

#[test]
fn every_target_has_seeds_and_passes_them() {
    for target in spanwarden_fuzz::TARGETS {
        let seeds = (target.seeds)().unwrap();
        assert!(!seeds.is_empty(), "{}", target.name);
        seeds.iter().step_by(seeds.len().div_ceil(20)).for_each(|seed| (target.check)(seed));
    }
}
